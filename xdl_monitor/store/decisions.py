"""How people acknowledge or accept a finding, and when an acceptance ends."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from xdl_monitor.errors import InputError
from xdl_monitor.results import Acceptance, AuditResult, Finding, is_worse
from xdl_monitor.results.plain_measures import figure, level
from xdl_monitor.results.wording import series
from xdl_monitor.store.excerpts import model_setup
from xdl_monitor.store.finding_state import FindingState, Transition
from xdl_monitor.store.seen_rows import SeenRows
from xdl_monitor.store.severity import has_worsened
from xdl_monitor.store.standing import GapWindows, flagged_measures, is_standing, overlap, read


def acknowledge(tracked: FindingState, by: str, why: str | None, now: datetime) -> Transition:
    transition = _begin_decision(tracked, now)
    transition.update(state="acknowledged", acceptance=None)
    transition.add_event("acknowledged", why, by)
    return transition


def accept(tracked: FindingState, acceptance: Acceptance, now: datetime) -> Transition:
    if acceptance.until <= now:
        raise InputError(
            f"An acceptance must end in the future, not on {acceptance.until:%Y-%m-%d}."
        )
    transition = _begin_decision(tracked, now)
    transition.update(state="accepted", acceptance=acceptance)
    transition.add_event("accepted", acceptance.why, acceptance.by)
    return transition


def expire_acceptance(tracked: FindingState, now: datetime) -> Transition:
    """Reopen the finding if its acceptance has run out, and otherwise change nothing."""
    transition = Transition(tracked, now)
    if tracked.acceptance and tracked.acceptance.until <= now:
        lapse(transition, f"It was accepted until {tracked.acceptance.until:%Y-%m-%d}.")
    return transition


def lapse(transition: Transition, why: str) -> None:
    transition.update(state="reopened", acceptance=None, has_lapsed=True)
    transition.add_event("lapsed", why)


def is_left_to_windows(decided: FindingState) -> bool:
    """Return whether `follow` alone judges it. Its severity strays with its figures.

    A finding from version 0.1 has no windows yet. If it is about `directional`, its figures are on
    another scale, so the first audit since the upgrade stands for what was decided on.
    """
    return decided.windows is not None or decided.measure == "directional"


def why_worse(finding: Finding, decided: FindingState) -> str | None:
    """Say how the finding has worsened since a person decided on it, or return None."""
    then = decided.decided_on
    if then is None or is_left_to_windows(decided) or not has_worsened(finding, then):
        return None
    if is_worse(finding.severity, then.severity):
        return f"Its severity was {then.severity} when it was {decided.state}."
    old, new = (
        level(then.measure, then.estimate or 0),
        figure(finding.measure, finding.estimate or 0),
    )
    return f"It stood at {old} when it was {decided.state}, and is now at {new}."


def follow(transition: Transition, result: AuditResult, *, is_reported: bool) -> str | None:
    """Add an audit to a standing finding's windows. Say how it has worsened, if it was decided."""
    tracked = transition.tracked
    if not is_standing(tracked):
        return None
    reading = read(tracked, result, SeenRows.of(result, transition.now))
    if not (is_reported or (tracked.windows and reading.values)):
        return None
    before = tracked.windows or GapWindows.starting_with(reading)
    flagged = flagged_measures(tracked, result) if is_reported else []
    windows, worse = before.after(reading, flagged)
    transition.update(windows=windows)
    return before.describe(worse, tracked.state) if worse and tracked.is_decided else None


def link_to_known_gap(
    transition: Transition, result: AuditResult, earlier: Iterable[FindingState]
) -> None:
    """Make a finding an effect of a gap that people know of, if it is only another view of that.

    What was told of an attribute may show in its intersection on another night, or the reverse.
    """
    tracked = transition.tracked
    if tracked.cause or tracked.announced or tracked.is_decided:
        return
    for other in earlier:
        is_known = other.state != "resolved" and (other.announced or other.is_decided)
        windows = other.windows if is_known and overlap(tracked, other) else None
        if windows and not windows.rises(flagged_measures(tracked, result)):
            transition.update(cause=other.id)


def why_model_changed(before: FindingState, live: Sequence[AuditResult]) -> str | None:
    for new in map(model_setup, live):
        if new["path"] not in before.models:
            return "The model file changed."
        known = [old for old in before.setups if old["path"] == new["path"]]
        if known and new not in known:
            keys = sorted(key for key in {*new, *known[0]} if new.get(key) != known[0].get(key))
            return f"The model's {series(keys)} changed."
    return None


def _begin_decision(tracked: FindingState, now: datetime) -> Transition:
    if tracked.state == "resolved":
        raise InputError(f"The finding {tracked.id} is resolved, so there is nothing to decide.")
    transition = expire_acceptance(tracked, now)
    transition.audit = tracked.audit
    transition.update(has_worsened=False)
    if tracked.windows:
        transition.update(windows=GapWindows.starting_with(tracked.windows.latest))
    return transition
