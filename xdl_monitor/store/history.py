"""Lists an audit name's stored audits in brief, as `xdl history` shows them."""

from collections import defaultdict
from itertools import groupby, pairwise

from pydantic import Field
from sqlmodel import Session, col, select

from xdl_monitor.results import Record, Window
from xdl_monitor.store.excerpts import ModelSetup, model_setup, parse_model_excerpt, rows_version
from xdl_monitor.store.tables import AuditRow, FindingRow
from xdl_monitor.store.timeline import TimelineEntry, oldest_first

_ROWS_PER_FETCH = 100


class FindingSummary(Record):
    """A finding as the history lists it."""

    id: str
    kind: str
    subject: str
    severity: str


class AuditSummary(TimelineEntry):
    """A stored audit as the history lists it.

    `is_new_model` is true if its model file, tokenizer or a `[model]` setting differs from those of
    the previous audit. `rows_version` is the version whose rows were audited, if not all were.
    """

    name: str
    status: str
    revision: int
    is_new_model: bool = False
    rows_version: str | None = Field(None, exclude=True)
    findings: tuple[FindingSummary, ...]


def history(session: Session, name: str) -> list[AuditSummary]:
    """Return the audits with the newest window first, and its newest revision first."""
    # Plain rows, since making an ORM object of each would take most of the time.
    connection, findings = session.connection(), defaultdict(list)
    columns = (getattr(FindingRow, field) for field in ("audit_id", *FindingSummary.model_fields))
    found = select(*columns).join(AuditRow).where(AuditRow.name == name)
    for finding in connection.execute(found).mappings():
        findings[finding["audit_id"]].append(FindingSummary(**finding))
    audits, setups = [], {}
    query = select(AuditRow).where(AuditRow.name == name).order_by(col(AuditRow.number))
    for row in connection.execute(query.execution_options(yield_per=_ROWS_PER_FETCH)):
        excerpt = parse_model_excerpt(str(row.result))
        summary = AuditSummary(
            rows_version=rows_version(excerpt) if excerpt else row.model_version,
            window=Window(since=row.since, until=row.until),
            findings=tuple(sorted(findings[row.id], key=lambda f: (f.kind, f.subject))),
            **row._asdict(),
        )
        audits.append(summary)
        if row.model_sha256 and excerpt:
            setups[row.id] = model_setup(excerpt)
    audits = oldest_first(audits)
    changed = _audits_of_new_models([audit for audit in audits if audit.id in setups], setups)
    return [a.model_copy(update={"is_new_model": a.id in changed}) for a in reversed(audits)]


def _audits_of_new_models(audits: list[AuditSummary], setups: dict[str, ModelSetup]) -> set[str]:
    """Return the ids of the audits whose model setup the previous run did not have."""
    # One run records an audit for each model version in service, all with the same time.
    runs = (list(run) for _, run in groupby(audits, key=lambda audit: audit.recorded_at))
    return {
        audit.id
        for previous, run in pairwise(runs)
        for audit in run
        if setups[audit.id] not in (setups[earlier.id] for earlier in previous)
        and previous[0].is_misdated == audit.is_misdated
    }
