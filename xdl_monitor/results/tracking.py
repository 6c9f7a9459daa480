"""A finding across audits, what people decided about it, and the alerts that tell of it."""

from datetime import datetime
from typing import Literal

from xdl_monitor.results.audit import Window
from xdl_monitor.results.checks import Finding, Severity
from xdl_monitor.results.record import Record

State = Literal["open", "acknowledged", "accepted", "resolved", "reopened"]
EventKind = Literal[
    "opened", "confirmed", "worsened", "acknowledged", "accepted", "lapsed", "resolved", "reopened"
]
AlertKind = Literal[
    "opened", "worsened", "resolved", "failed", "no_traffic", "inconclusive", "test"
]


class Acceptance(Record):
    by: str
    why: str
    until: datetime


class FindingEvent(Record):
    """One line of a finding's history: the work of an `audit`, or `by` a person.

    `until` is when an acceptance was to end.
    """

    at: datetime
    event: EventKind
    severity: Severity
    audit: str | None = None
    by: str | None = None
    why: str | None = None
    until: datetime | None = None


class TrackedFinding(Finding):
    """A finding as the latest `audit` to show it worded it.

    `since` and `last_seen` are the ends of the first and the latest window to show it, since it was
    last opened.
    """

    state: State
    since: datetime
    last_seen: datetime
    audit: str
    acceptance: Acceptance | None = None
    history: tuple[FindingEvent, ...] = ()


class Erasure(Record):
    """So many `blobs` were erased, of the audits whose windows ended by `until`, or of all."""

    at: datetime
    by: str
    why: str | None
    until: datetime | None
    blobs: int = 0


class Alert(Record):
    """News of a `finding`, or of trouble with the audits themselves, which `reason` explains.

    A resolution has the severity that its finding was announced with, so it reaches the same ears.
    """

    id: str
    name: str
    event: AlertKind
    severity: Severity
    raised_at: datetime
    window: Window = Window()
    audit: str | None = None
    finding: TrackedFinding | None = None
    check: str | None = None
    reason: str = ""
