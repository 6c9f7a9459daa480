"""Tells whether two audits saw the same rows, so that one bad day does not count twice."""

from datetime import datetime, timedelta
from typing import Self

from xdl_monitor.config import LabelSettings
from xdl_monitor.results import AuditResult, Record
from xdl_monitor.store.timeline import is_future, window_date

_KINDS_THAT_READ_OUTCOMES = ("shortcut", "performance")
_SPAN_WITHOUT_TIMES = timedelta(days=7)


class SeenRows(Record):
    """The rows that a finding rests on.

    Attributes
    ----------
    since, until
        When the earliest of them may be from, and the end of the audit's window. `since` is None
        if the log has no usable times.
    fingerprint
        The sample's row fingerprint, which then stands in for the times.
    """

    since: datetime | None = None
    until: datetime
    fingerprint: str = ""

    @classmethod
    def of(cls, result: AuditResult, now: datetime, kind: str | None = None) -> Self:
        """Return an audit's window, extended back to late outcomes if that `kind` reads them."""
        since = None if is_future(result.window.until, now) else result.window.since
        if since and kind in _KINDS_THAT_READ_OUTCOMES:
            delay = result.settings.get("labels", {}).get("delay")
            since -= LabelSettings(delay=delay).delay or timedelta()
        until = window_date(result.window, now)
        return cls(since=since, until=until, fingerprint=result.rows.fingerprint)

    @property
    def span(self) -> timedelta:
        """How long a fault can take to pass through the rows."""
        return self.until - self.since if self.since else _SPAN_WITHOUT_TIMES

    def are_newer_than(self, earlier: "SeenRows") -> bool:
        """Return whether all are from after the `earlier` rows or, without times, half are new."""
        if self.since:
            return self.since >= earlier.until
        rows = set(self.fingerprint.split())
        return 2 * len(rows & set(earlier.fingerprint.split())) <= len(rows)
