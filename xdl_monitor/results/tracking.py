"""Records that follow findings across audits: their history, decisions and alerts."""

from datetime import datetime
from typing import Literal, Self

from xdl_monitor.results.checks import Finding, Severity
from xdl_monitor.results.record import Interval, Record
from xdl_monitor.results.rows import Window

State = Literal["open", "acknowledged", "accepted", "resolved", "reopened"]
EventKind = Literal[
    "opened",
    "confirmed",
    "worsened",
    "held",
    "acknowledged",
    "accepted",
    "lapsed",
    "resolved",
    "reopened",
]
ONSETS: tuple[EventKind, ...] = ("opened", "reopened", "worsened")
"""The events at which a finding began, or took a turn for the worse."""

AlertKind = Literal[
    "opened",
    "worsened",
    "resolved",
    "failed",
    "no_traffic",
    "rejected",
    "store_lost",
    "undelivered",
    "inconclusive",
    "test",
]


class Acceptance(Record):
    """A person's decision to tolerate a finding: who made it (`by`), `why`, and `until` when."""

    by: str
    why: str
    until: datetime


class Sighting(Record):
    """A snapshot of a finding as one audit reported it.

    `audit` is that audit's id, and `at` the end of its window. The other fields are as in
    `Finding`.
    """

    audit: str
    at: datetime
    severity: Severity
    measure: str
    estimate: float | None
    interval: Interval | None
    threshold: float | None
    summary: str

    @classmethod
    def of(cls, finding: Finding, audit: str, at: datetime) -> Self:
        return cls.model_validate(dict(finding) | {"audit": audit, "at": at})


class FindingEvent(Record):
    """One entry in a finding's history, made by an audit or by a person's decision.

    Attributes
    ----------
    at, event, severity
        When it happened, what happened, and the finding's severity at that time.
    audit
        The id of the audit that caused the event, or that the decision responded to.
    by, why
        Who decided, if a person did, and the reason.
    until
        When an acceptance was due to end.
    seen
        The finding as that audit reported it, if it did.
    """

    at: datetime
    event: EventKind
    severity: Severity
    audit: str | None = None
    by: str | None = None
    why: str | None = None
    until: datetime | None = None
    seen: Sighting | None = None


class TrackedFinding(Finding):
    """A finding with its state and history across audits.

    It has the fields of a `Finding`, from the latest audit that reported it, and these.

    Attributes
    ----------
    state
        "open", "acknowledged", "accepted", "resolved" or "reopened".
    since, last_seen
        The ends of the first and the latest window that showed it, since it was last opened.
    first_rows_from
        When the rows that first showed it begin. It is None if the log has no times.
    audit
        The id of the latest audit that reported it.
    cause
        The id of the finding that it is an effect of, if any. Only that one alerts.
    acceptance
        The acceptance in force, if any.
    history
        Its events, oldest first.
    """

    state: State
    since: datetime
    last_seen: datetime
    audit: str
    first_rows_from: datetime | None = None
    cause: str | None = None
    acceptance: Acceptance | None = None
    history: tuple[FindingEvent, ...] = ()

    @property
    def onset(self) -> datetime:
        """The start of the rows that first showed it or, if that is unknown, their end."""
        return min(self.first_rows_from or self.since, self.since)

    @property
    def is_open(self) -> bool:
        """Whether it counts towards the verdict. An effect counts only as part of its cause."""
        return self.state not in ("accepted", "resolved") and self.cause is None

    @property
    def opening(self) -> FindingEvent | None:
        """The event that last opened or reopened the finding."""
        return next((e for e in self.history[::-1] if e.event in ("opened", "reopened")), None)

    @property
    def decision(self) -> FindingEvent | None:
        """The acknowledgement or acceptance that is in force, if any."""
        if self.state not in ("acknowledged", "accepted"):
            return None
        return next((e for e in self.history[::-1] if e.event == self.state), None)


class Erasure(Record):
    """One run of `xdl erase`: when it ran (`at`), who ran it (`by`) and `why`.

    It applies to the audits whose windows ended by `until`, or to all if that is None. `blobs` is
    how many blobs it erased.
    """

    at: datetime
    by: str
    why: str | None
    until: datetime | None
    blobs: int = 0


class Alert(Record):
    """A notification about a finding, or about an operational problem such as a failed audit.

    Attributes
    ----------
    id, name
        The alert's id, and the audit's name.
    event, reason
        What happened, and why in words.
    severity
        Decides which channels get the alert. A resolution has the severity that its finding was
        announced with, so that it reaches the same people.
    raised_at, window, audit
        When it was raised, and the window and id of the audit that raised it.
    finding, check
        The finding or the check that it is about, if any.
    file
        The audit file, for the commands that a message suggests. It is filled in on sending.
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
    file: str | None = None
