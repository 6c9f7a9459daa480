"""Orders an audit name's audits in time, even when a window's end cannot be trusted.

A stray row or a mistyped date can end a window in the future. If audits were ordered by that end,
such an audit would stay the newest for ever.
"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import TypeVar

from sqlmodel import Session, col, select

from xdl_monitor.results import Record, Window
from xdl_monitor.store.tables import AuditRow

# Allows for a log in another time zone, and for a window that ends at the coming midnight.
_MAX_LEAD = timedelta(days=1)
_EARLIEST = datetime.min.replace(tzinfo=UTC)


class DatedAudit(Record):
    """The fields that decide an audit's place in the timeline."""

    window: Window
    recorded_at: datetime
    rows_sampled: int

    @property
    def at(self) -> datetime:
        """The time that the audit stands for: see `window_date`."""
        return window_date(self.window, self.recorded_at)

    @property
    def is_premature(self) -> bool:
        """Whether its window was far from over when it was recorded."""
        return is_future(self.window.until, self.recorded_at)

    @property
    def is_misdated(self) -> bool:
        """Whether its window had not even begun, so that all of its rows must be misdated."""
        return self.is_premature and (self.window.since or _EARLIEST) > self.recorded_at


class TimelineEntry(DatedAudit):
    """A stored audit in the timeline."""

    id: str
    model_sha256: str | None
    model_version: str | None


_AuditT = TypeVar("_AuditT", bound=DatedAudit)


def is_future(time: datetime | None, now: datetime) -> bool:
    """Return whether `time` is more than a day after `now`."""
    return time is not None and time > now + _MAX_LEAD


def window_date(window: Window, recorded_at: datetime) -> datetime:
    """Return the window's end or, if that is missing or in the future, when it was recorded."""
    if window.until is None or is_future(window.until, recorded_at):
        return recorded_at
    return window.until


def timeline(session: Session, name: str) -> list[TimelineEntry]:
    """Return the audits that had traffic, oldest first."""
    return oldest_first(_read_entries(session, name))


def is_newest(session: Session, name: str, window: Window, now: datetime) -> bool:
    """Return whether an audit of this window, recorded now, would come last."""
    new = DatedAudit(window=window, recorded_at=now, rows_sampled=1)
    return oldest_first([*_read_entries(session, name), new])[-1] is new


def oldest_first(audits: Sequence[_AuditT]) -> list[_AuditT]:
    """Sort audits into timeline order. Pass them in the order of recording, which breaks ties."""
    ranked = sorted(zip(_sort_keys(audits), audits, strict=True), key=lambda pair: pair[0])
    return [audit for _, audit in ranked]


def _sort_keys(audits: Iterable[DatedAudit]) -> Iterator[tuple[bool, datetime]]:
    """Yield each audit's sort key.

    Misdated audits sort first. An audit with no end, or a future one, follows the newest so far.
    """
    newest = _EARLIEST
    for audit in audits:
        since, until = audit.window.since, audit.window.until
        if until is None or audit.is_premature:
            time = max(newest, since or _EARLIEST)
        else:
            time = min(until, audit.recorded_at)
        yield not audit.is_misdated, time
        if audit.rows_sampled and not audit.is_misdated:
            newest = max(newest, time)


def _read_entries(session: Session, name: str) -> list[TimelineEntry]:
    columns = "id", "model_sha256", "model_version", "since", "until", "recorded_at", "rows_sampled"
    query = select(*(getattr(AuditRow, column) for column in columns))
    query = query.where(AuditRow.name == name, AuditRow.rows_sampled > 0)
    rows = session.connection().execute(query.order_by(col(AuditRow.number))).mappings()
    return [TimelineEntry(window=Window.model_validate(dict(row)), **row) for row in rows]
