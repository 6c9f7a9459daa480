"""A result as table rows, and back."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from pydantic import TypeAdapter

from xdl_monitor.results import (
    AuditResult,
    Evidence,
    Measure,
    WithheldEvidence,
    digest,
)
from xdl_monitor.results.wording import printable
from xdl_monitor.store.tables import AuditRow, BlobRow, FindingRow, MeasureRow

_MOST_IMPORTANCES = 200
_EVIDENCE: TypeAdapter[Evidence] = TypeAdapter(Evidence)


def audit_row(result: AuditResult, recorded_at: datetime) -> tuple[AuditRow, list[BlobRow]]:
    """The record, and the blobs that its artefacts and evidence of raw traffic were moved to."""
    blobs = [BlobRow(sha256=a.sha256, content=a.content) for a in result.artefacts() if a.content]

    def set_apart(block: Evidence) -> Evidence:
        if isinstance(block, WithheldEvidence) or not block.holds_traffic:
            return block
        sha256 = digest(block.model_dump(mode="json"))
        blobs.append(BlobRow(sha256=sha256, content=block.canonical_json()))
        return WithheldEvidence(title=block.title, sha256=sha256)

    row = AuditRow(
        id=result.id,
        name=result.name,
        status=result.status,
        revision=result.revision,
        since=result.window.since,
        until=result.window.until,
        recorded_at=recorded_at,
        model_sha256=result.model.sha256,
        model_version=result.model.version and printable(result.model.version),
        rows_sampled=result.rows.sampled,
        result=result.with_evidence(set_apart).canonical_json(),
    )
    return row, blobs


def result_of(row: AuditRow, find_blob: Callable[[str], BlobRow | None]) -> AuditResult:
    """The result, with whichever of its blobs still exist put back."""

    def put_back(block: Evidence) -> Evidence:
        blob = find_blob(block.sha256) if isinstance(block, WithheldEvidence) else None
        return _EVIDENCE.validate_json(blob.content) if blob else block

    return AuditResult.model_validate_json(row.result).with_evidence(put_back)


def measure_rows(result: AuditResult) -> list[MeasureRow]:
    by_step = [(check.name, measure) for check in result.checks for measure in check.measures]
    by_step += [
        ("explain", Measure(name="importance", subject=item.feature, value=item.importance))
        for item in result.importance[:_MOST_IMPORTANCES]
    ]
    if result.anchors:
        coverage = result.rule_book.coverage
        by_step.append(("anchors", Measure(name="coverage", subject="model", value=coverage)))
    return [
        MeasureRow(
            audit_id=result.id,
            position=position,
            step=step,
            lower=measure.interval[0] if measure.interval else None,
            upper=measure.interval[1] if measure.interval else None,
            **storable(measure.model_dump(exclude={"interval"})),
        )
        for position, (step, measure) in enumerate(by_step)
    ]


def finding_rows(result: AuditResult) -> list[FindingRow]:
    columns = (f.model_dump(include=set(FindingRow.model_fields)) for f in result.findings)
    return [FindingRow(audit_id=result.id, **storable(own)) for own in columns]


def storable(columns: dict[str, Any]) -> dict[str, Any]:
    """PostgreSQL refuses NUL in text. The records, being JSON, keep it."""
    return {k: v.replace("\0", "\\x00") if isinstance(v, str) else v for k, v in columns.items()}
