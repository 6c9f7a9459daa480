"""The `Store`, which records and reads audits, and the functions that open one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from datetime import UTC, datetime
from functools import partial

from sqlalchemy import URL
from sqlmodel import Session, func, select

from xdl_monitor.config import Channel, Settings
from xdl_monitor.errors import expand_id
from xdl_monitor.results import AuditResult, Integrity, TrackedFinding
from xdl_monitor.results.redaction import restore_blobs, split_blobs
from xdl_monitor.store import chain, rows
from xdl_monitor.store.database import Database
from xdl_monitor.store.erasures import Erasures
from xdl_monitor.store.errors import StoreError
from xdl_monitor.store.excerpts import rows_version
from xdl_monitor.store.findings import Findings, track_findings
from xdl_monitor.store.history import AuditSummary, history
from xdl_monitor.store.integrity import check_integrity
from xdl_monitor.store.last_audits import (
    LastAudits,
    clear_failed_attempt,
    last_audits,
    note_failed_attempt,
)
from xdl_monitor.store.location import store_exists, store_url
from xdl_monitor.store.operational_alerts import track_problems
from xdl_monitor.store.outbox import Outbox, queue_alerts, queue_audit
from xdl_monitor.store.schedule import Schedule
from xdl_monitor.store.tables import AuditRow, BlobRow, HoldingRow
from xdl_monitor.store.timeline import TimelineEntry, is_newest, timeline


class Store:
    """Everything that is stored under one audit name.

    With `redacts`, it neither writes nor reads blobs, so it handles no row-level data.
    """

    def __init__(self, database: Database, name: str, *, redacts: bool = False) -> None:
        self._database, self._name, self._redacts = database, name, redacts
        self.erasures = Erasures(database, name)
        self.findings = Findings(database, name)
        self.outbox = Outbox(database, name)
        self.schedule = Schedule(database, name)

    def named(self, name: str) -> "Store":
        """Return what the same database holds under another audit name, without its blobs."""
        return Store(self._database, name, redacts=True)

    def add(
        self,
        results: Sequence[AuditResult],
        views: Sequence[str] = (),
        channels: Sequence[Channel] = (),
        *,
        is_quiet: bool = False,
    ) -> list[AuditResult]:
        """Record one window's results, update the findings and queue deliveries, all atomically.

        Returns the results with their revision numbers. A repeated audit adds no record, but can
        still change findings, as when a model is rolled back. An audit of a window older than the
        newest changes none. With `is_quiet`, only resolutions are announced, and other alerts stay
        due.
        """
        with self._database.writing() as session:
            now = datetime.now(UTC)
            updates_findings = is_newest(session, self._name, results[-1].window, now)
            added = [_add_audit(session, result, now, self._redacts) for result in results]
            for result in results:
                queue_audit(session, result.id, views if result.rows.sampled else ())
            if updates_findings:
                clear_failed_attempt(session, self._name)
                announce = bool(channels) and not is_quiet
                alerts = track_findings(session, results, now, announce=announce)
                alerts += track_problems(session, results, now) if announce else []
                queue_alerts(session, alerts, channels)
        return added

    def note_failed_attempt(self) -> None:
        """Note that an audit raised an error, until the newest window is next recorded."""
        with self._database.writing() as session:
            note_failed_attempt(session, self._name, datetime.now(UTC))

    def find(self, audit_id: str) -> AuditResult | None:
        """Return an audit with the blobs that it still holds, or None if it is not stored."""
        with self._database.reading() as session:
            record = rows.read_record(session, audit_id)
            return record and restore_blobs(record, partial(self._read_blob, session, audit_id))

    def records(self, audit_ids: Iterable[str]) -> list[AuditResult]:
        """Return the stored audits with these ids. They are quick to read, having no blobs."""
        with self._database.reading() as session:
            records = (rows.read_record(session, audit_id) for audit_id in audit_ids)
            return [record for record in records if record]

    def expand_id(self, start: str) -> str:
        """Expand the prefix of an audit's id."""
        return expand_id(start, (audit.id for audit in self.history()), "audit", "xdl history")

    def integrity(self, earlier_head: str | None = None) -> Integrity:
        with self._database.reading() as session:
            return check_integrity(session, self._name, earlier_head)

    def get(self, audit_id: str) -> AuditResult:
        """Return an audit that is known to be stored, with the blobs that it still holds."""
        result = self.find(audit_id)
        assert result is not None
        return result

    def artefacts(self, results: Sequence[AuditResult]) -> dict[str, str]:
        """Return the content of these results' artefacts by key, where it is still stored.

        If several results have a key, the first wins.
        """
        held = {
            artefact.key: (result.id, artefact.sha256)
            for result in reversed(results)
            for artefact in result.artefacts()
            if artefact.key
        }
        with self._database.reading() as session:
            blobs = {key: self._read_blob(session, *holding) for key, holding in held.items()}
            return {key: content for key, content in blobs.items() if content}

    def earlier(self, until: datetime | None, audit_id: str) -> list[TimelineEntry]:
        """Return the other audits whose windows ended by `until`, the oldest first.

        If `audit_id` is stored already, only audits recorded before it are given, so that a repeat
        sees the same history.
        """
        with self._database.reading() as session:
            audits = timeline(session, self._name)
        if stored := next((audit for audit in audits if audit.id == audit_id), None):
            audits = [audit for audit in audits if audit.recorded_at < stored.recorded_at]
        if until is not None:
            audits = [audit for audit in audits if (end := audit.window.until) and end <= until]
        return audits

    def history(self) -> list[AuditSummary]:
        """Return a summary of each audit, the newest first."""
        with self._database.reading() as session:
            return history(session, self._name)

    def last_audits(self) -> LastAudits:
        """Return the newest audits, at a cost that hardly grows with the history."""
        with self._database.reading() as session:
            return last_audits(session, self._name)

    def exclusive(self, purpose: str) -> AbstractContextManager[None]:
        """Return a lock that one process at a time can hold, for this purpose and audit name."""
        return self._database.exclusive(f"{purpose} {self._name}")

    def _read_blob(self, session: Session, audit_id: str, sha256: str) -> str | None:
        holding = None if self._redacts else session.get(HoldingRow, (audit_id, sha256))
        blob = session.get(BlobRow, sha256) if holding else None
        return blob.content if blob else None


@contextmanager
def open_store(settings: Settings) -> Iterator[Store]:
    """Open the store that the settings name, creating or migrating it if need be."""
    database = Database(store_url(settings))
    try:
        yield Store(database, settings.name, redacts=settings.store.redact)
    finally:
        database.engine.dispose()


@contextmanager
def store_reader() -> Iterator[Callable[[Settings], Store | None]]:
    """Yield a function that opens an audit's store to read, or gives None if it has none yet.

    It creates and migrates nothing. Audits that share a database share one connection, and one
    that cannot be opened is tried only once.
    """
    opened: dict[URL, Database | StoreError] = {}

    def read(settings: Settings) -> Store | None:
        if not store_exists(settings):
            return None
        if (url := store_url(settings)) not in opened:
            try:
                opened[url] = new = Database(url, only_reads=True)
                stack.callback(new.engine.dispose)
            except StoreError as error:
                opened[url] = error
        if isinstance(database := opened[url], StoreError):
            raise database
        return Store(database, settings.name, redacts=True) if database.has_schema else None

    with ExitStack() as stack:
        yield read


def stored_audits(settings: Settings) -> list[AuditSummary]:
    """Return the history of audits, without creating a store if there is none."""
    if not store_exists(settings):
        return []
    with open_store(settings) as store:
        return store.history()


def stored_findings(settings: Settings) -> list[TrackedFinding]:
    """Return the tracked findings, without creating a store if there is none."""
    if not store_exists(settings):
        return []
    with open_store(settings) as store:
        return store.findings.all()


def _add_audit(session: Session, result: AuditResult, now: datetime, redacts: bool) -> AuditResult:
    """Write the audit unless it is stored already, and return it with its revision number."""
    known = session.exec(select(AuditRow.revision).where(AuditRow.id == result.id)).first()
    result = result.model_copy(update={"revision": known or _next_revision(session, result)})
    if known is None:
        record, blobs = split_blobs(result)
        session.add(rows.audit_row(record, now))
        session.flush()  # the rows below refer to it
        session.add_all([*rows.measure_rows(record), *rows.finding_rows(record)])
        chain.append(session, record.name, "audit", record.id)
        for sha256 in () if redacts else blobs:
            session.merge(BlobRow(sha256=sha256, content=blobs[sha256]))
            session.add(HoldingRow(audit_id=record.id, sha256=sha256))
    return result


def _next_revision(session: Session, result: AuditResult) -> int:
    same_window = select(func.max(AuditRow.revision)).where(
        AuditRow.name == result.name,
        AuditRow.since == result.window.since,
        AuditRow.until == result.window.until,
    )
    if rows_version(result):
        same_window = same_window.where(AuditRow.model_version == result.model.version)
    return (session.exec(same_window).one() or 0) + 1
