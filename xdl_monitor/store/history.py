"""The list of an audit name's stored audits."""

from collections import defaultdict
from datetime import datetime
from itertools import groupby, pairwise

from sqlalchemy.orm import defer
from sqlmodel import Session, col, func, select

from xdl_monitor.results import Record, Window
from xdl_monitor.store.tables import AuditRow, FindingRow


class FindingSummary(Record):
    id: str
    kind: str
    subject: str
    severity: str


class AuditSummary(Record):
    """One line of the history. `is_new_model` marks a model that the audit before lacked."""

    id: str
    name: str
    status: str
    revision: int
    window: Window
    recorded_at: datetime
    model_sha256: str | None
    model_version: str | None
    is_new_model: bool
    rows_sampled: int
    findings: tuple[FindingSummary, ...]

    @property
    def at(self) -> datetime:
        return self.window.until or self.recorded_at


def history(session: Session, name: str) -> list[AuditSummary]:
    """With the newest window first, and its newest revision first."""
    findings = defaultdict(list)
    for found in session.exec(select(FindingRow).join(AuditRow).where(AuditRow.name == name)):
        findings[found.audit_id].append(FindingSummary.model_validate(dict(found)))
    audits = session.exec(
        select(AuditRow)
        .options(defer(AuditRow.result))  # type: ignore[arg-type]
        .where(AuditRow.name == name)
        .order_by(func.coalesce(AuditRow.until, AuditRow.recorded_at), col(AuditRow.number))
    ).all()
    changes = _changes_of_model([audit for audit in audits if audit.model_sha256])
    return [
        AuditSummary(
            window=Window(since=audit.since, until=audit.until),
            findings=tuple(sorted(findings[audit.id], key=lambda f: (f.kind, f.subject))),
            is_new_model=audit.id in changes,
            **audit.model_dump(exclude={"result"}),
        )
        for audit in reversed(audits)
    ]


def _changes_of_model(audits: list[AuditRow]) -> set[str]:
    together = (list(same) for _, same in groupby(audits, key=lambda audit: audit.recorded_at))
    return {
        audit.id
        for before, after in pairwise(together)
        for audit in after
        if audit.model_sha256 not in (own.model_sha256 for own in before)
    }
