"""What the store remembers of a finding between audits, and one change to that."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pydantic import Field

from xdl_monitor.results import (
    AlertKind,
    EventKind,
    Finding,
    FindingEvent,
    Severity,
    Sighting,
    TrackedFinding,
)
from xdl_monitor.store.excerpts import ModelSetup
from xdl_monitor.store.seen_rows import SeenRows
from xdl_monitor.store.standing import GapWindows


class FindingState(TrackedFinding):
    """A tracked finding, plus the bookkeeping that decides its next alert. It is stored as JSON.

    Its times are the ends of windows.

    Attributes
    ----------
    peak, peak_since
        Its severity when it last opened or worsened, and when that was.
    largest
        The finding as it was when it did most harm.
    first_rows, first_warned
        The row fingerprint and the time of the audit that a later one must confirm.
    last_rows, last_warned
        The rows that last showed it, and when it was last a warning or worse.
    models, setups
        The file hashes and the setups of the models that were in service at the latest audit.
    decided_on
        The figures that a person acknowledged or accepted. Read from the history, and not stored.
    windows
        For a finding about fairness, the windows that tell whether it has worsened.
    symptoms
        For a column, the ways in which it has been broken since it was last sound.
    is_confirmed
        Whether a second audit has found it in new rows.
    is_stale
        Whether it went unconfirmed for so long that its next sighting counts as the first.
    is_wavering
        Whether it came back after it was announced and resolved, and has only been borderline.
    is_held, last_held
        Whether broken inputs kept the latest audit from judging it, and when they last did.
    announced, announced_at
        The worst severity that an alert has given for it, and when the last alert was raised.
    announced_as
        The id of another finding whose alert was about the same fault.
    has_lapsed, has_worsened
        Whether an acceptance ended or the column broke in another way, and whether it grew worse
        after a decision, with no alert sent since.
    """

    peak: Severity
    peak_since: datetime | None = None
    largest: Finding | None = None
    first_rows: str
    first_warned: datetime | None = None
    last_rows: SeenRows | None = None
    last_warned: datetime | None = None
    models: tuple[str | None, ...]
    setups: tuple[ModelSetup, ...] = ()
    decided_on: Sighting | None = Field(None, exclude=True)
    windows: GapWindows | None = None
    symptoms: tuple[str, ...] = ()
    is_confirmed: bool = False
    is_stale: bool = False
    is_wavering: bool = False
    is_held: bool = False
    last_held: datetime | None = None
    announced: Severity | None = None
    announced_at: datetime | None = None
    announced_as: str | None = None
    has_lapsed: bool = False
    has_worsened: bool = False

    @property
    def is_decided(self) -> bool:
        return self.state in ("acknowledged", "accepted")

    @property
    def latest_rows(self) -> SeenRows:
        """The rows that last showed it. Of a state stored without them, only the time is known."""
        return self.last_rows or SeenRows(until=self.last_seen)

    def with_history(self, history: Sequence[FindingEvent] = ()) -> TrackedFinding:
        """Return the finding as users see it: with this history, and without the bookkeeping."""
        return TrackedFinding.model_validate(dict(self) | {"history": history})


@dataclass
class Transition:
    """A finding's new state, the events that led to it, and the alert to raise, if any."""

    tracked: FindingState
    now: datetime
    audit: str | None = None
    events: list[FindingEvent] = field(default_factory=list)
    alert: AlertKind | None = None

    def update(self, **fields: Any) -> None:
        self.tracked = self.tracked.model_copy(update=fields)

    def add_event(self, event: EventKind, why: str | None = None, by: str | None = None) -> None:
        acceptance = self.tracked.acceptance if event == "accepted" else None
        entry = FindingEvent(
            at=self.now,
            event=event,
            severity=self.tracked.severity,
            audit=self.audit,
            by=by,
            why=why,
            until=acceptance.until if acceptance else None,
        )
        self.events.append(entry)
