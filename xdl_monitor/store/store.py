"""Adds audits to the store and reads them back."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import Engine
from sqlalchemy.orm import defer
from sqlmodel import Session, col, func, select

from xdl_monitor.config import Settings
from xdl_monitor.results import AuditResult, Record, Window
from xdl_monitor.store import rows
from xdl_monitor.store.database import connect, store_url
from xdl_monitor.store.tables import AuditRow, BlobRow, DeliveryRow, FindingRow


class FindingSummary(Record):
    id: str
    kind: str
    subject: str
    severity: str


class AuditSummary(Record):
    """One line of the history."""

    id: str
    name: str
    status: str
    revision: int
    window: Window
    recorded_at: datetime
    model_sha256: str | None
    rows_sampled: int
    findings: tuple[FindingSummary, ...]


class Store:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def add(self, result: AuditResult, targets: Sequence[str]) -> AuditResult:
        """Record the result, unless it is there already, and queue it for each target.

        Returns it with its revision: 1 for a window's first audit, and one more for each after.
        """
        with Session(self._engine) as session, session.begin():
            revision = session.exec(
                select(AuditRow.revision).where(AuditRow.id == result.id)
            ).first()
            result = result.model_copy(
                update={"revision": revision or _next_revision(session, result)}
            )
            if revision is None:
                audit, blobs = rows.audit_row(result, datetime.now(UTC))
                session.add(audit)
                session.flush()  # the rows below refer to it
                session.add_all([*rows.measure_rows(result), *rows.finding_rows(result)])
                for blob in blobs:
                    session.merge(blob)
            for target in targets:
                # Queued again on a repeat, which restores a deleted view. Deliveries overwrite.
                session.merge(DeliveryRow(audit_id=result.id, target=target, delivered_at=None))
        return result

    def get(self, audit_id: str) -> AuditResult:
        with Session(self._engine) as session:
            row = session.exec(select(AuditRow).where(AuditRow.id == audit_id)).one()
            return rows.result_of(row, lambda sha256: session.get(BlobRow, sha256))

    def earlier(self, name: str, until: datetime | None, audit_id: str) -> Iterator[AuditResult]:
        """Other audits whose windows ended no later, the latest first.

        If this audit is stored already, only those that it could see when it was.
        """
        query = select(AuditRow.id).where(AuditRow.name == name)
        if until is not None:
            query = query.where(col(AuditRow.until) <= until)
        with Session(self._engine) as session:
            number = session.exec(select(AuditRow.number).where(AuditRow.id == audit_id)).first()
            if number is not None:
                query = query.where(col(AuditRow.number) < number)
            order = col(AuditRow.until).desc(), col(AuditRow.number).desc()
            ids = session.exec(query.order_by(*order)).all()
        return map(self.get, ids)

    def history(self, name: str) -> list[AuditSummary]:
        """The audits of this name, with the newest window first, and its newest revision first."""
        with Session(self._engine) as session:
            findings = defaultdict(list)
            for found in session.exec(
                select(FindingRow).join(AuditRow).where(AuditRow.name == name)
            ):
                findings[found.audit_id].append(FindingSummary.model_validate(dict(found)))
            audits = session.exec(
                select(AuditRow)
                .options(defer(AuditRow.result))  # type: ignore[arg-type]
                .where(AuditRow.name == name)
                .order_by(
                    func.coalesce(AuditRow.until, AuditRow.recorded_at).desc(),
                    col(AuditRow.number).desc(),
                )
            )
            return [
                AuditSummary(
                    window=Window(since=audit.since, until=audit.until),
                    findings=tuple(sorted(findings[audit.id], key=lambda f: (f.kind, f.subject))),
                    **audit.model_dump(exclude={"result"}),
                )
                for audit in audits
            ]

    def undelivered(self, name: str, target: str) -> list[tuple[str, datetime]]:
        """The ids of the audits that the target still lacks, and when each was recorded."""
        with Session(self._engine) as session:
            pending = session.exec(
                select(AuditRow.id, AuditRow.recorded_at)
                .join(DeliveryRow)
                .where(AuditRow.name == name, DeliveryRow.target == target)
                .where(col(DeliveryRow.delivered_at).is_(None))
                .order_by(col(AuditRow.number))
            )
            return [(audit_id, recorded_at) for audit_id, recorded_at in pending]

    def mark_delivered(self, audit_id: str, target: str) -> None:
        with Session(self._engine) as session, session.begin():
            session.merge(
                DeliveryRow(audit_id=audit_id, target=target, delivered_at=datetime.now(UTC))
            )


@contextmanager
def open_store(settings: Settings) -> Iterator[Store]:
    """The store that the settings name, created or migrated if need be."""
    engine = connect(store_url(settings))
    try:
        yield Store(engine)
    finally:
        engine.dispose()


def store_exists(settings: Settings) -> bool:
    return Path(str(store_url(settings).database)).exists()


def stored_audits(settings: Settings) -> list[AuditSummary]:
    """The audit's history, without creating a store just to find it empty."""
    if not store_exists(settings):
        return []
    with open_store(settings) as store:
        return store.history(settings.name)


def _next_revision(session: Session, result: AuditResult) -> int:
    same_window = select(func.max(AuditRow.revision)).where(
        AuditRow.name == result.name,
        AuditRow.since == result.window.since,
        AuditRow.until == result.window.until,
    )
    return (session.exec(same_window).one() or 0) + 1
