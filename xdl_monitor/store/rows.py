"""Converts an audit's record to table rows, and reads it back."""

from datetime import datetime
from functools import lru_cache
from typing import Any

from sqlmodel import Session, select

from xdl_monitor.results import AuditResult, Measure
from xdl_monitor.results.wording import printable
from xdl_monitor.store.errors import StoreError
from xdl_monitor.store.tables import AuditRow, FindingRow, MeasureRow

_MAX_IMPORTANCES = 200


def audit_row(record: AuditResult, recorded_at: datetime) -> AuditRow:
    return AuditRow(
        id=record.id,
        name=record.name,
        status=record.status,
        revision=record.revision,
        since=record.window.since,
        until=record.window.until,
        recorded_at=recorded_at,
        model_sha256=record.model.sha256,
        model_version=record.model.version and printable(record.model.version),
        rows_sampled=record.rows.sampled,
        result=record.canonical_json(),
    )


def measure_rows(record: AuditResult) -> list[MeasureRow]:
    """Return a row for each measure, the top importances and the rule book's coverage."""
    by_step = [(part.name, m) for part in record.checks_and_summaries() for m in part.measures]
    by_step += [("accuracy", measure) for measure in record.accuracy]
    by_step += [
        ("explain", Measure(name="importance", subject=item.feature, value=item.importance))
        for item in record.importance[:_MAX_IMPORTANCES]
    ]
    if record.rule_book.rows:
        coverage = record.rule_book.coverage
        by_step.append(("anchors", Measure(name="coverage", subject="model", value=coverage)))
    return [
        MeasureRow(
            audit_id=record.id,
            position=position,
            step=step,
            lower=measure.interval[0] if measure.interval else None,
            upper=measure.interval[1] if measure.interval else None,
            **storable(measure.model_dump(exclude={"interval"})),
        )
        for position, (step, measure) in enumerate(by_step)
    ]


def finding_rows(record: AuditResult) -> list[FindingRow]:
    columns = (f.model_dump(include=set(FindingRow.model_fields)) for f in record.findings)
    return [FindingRow(audit_id=record.id, **storable(values)) for values in columns]


def read_record(session: Session, audit_id: str) -> AuditResult | None:
    """Return a stored audit without its blobs, or None if there is none with this id."""
    stored = session.exec(select(AuditRow.result).where(AuditRow.id == audit_id)).first()
    try:
        return None if stored is None else _parse(stored)
    except ValueError:
        raise StoreError(f"The stored audit {audit_id} is damaged. Run `xdl verify`.") from None


@lru_cache(maxsize=8)  # a view reads the same few records again for each finding
def _parse(stored: str) -> AuditResult:
    return AuditResult.model_validate_json(stored)


def storable(columns: dict[str, Any]) -> dict[str, Any]:
    """Escape NUL in text columns, which PostgreSQL refuses. The JSON records keep it."""
    return {k: v.replace("\0", "\\x00") if isinstance(v, str) else v for k, v in columns.items()}
