"""Decides which findings raise an alert, so that one fault raises one, whatever it leads to.

A fault's findings may come on different nights, and in any order: a drop in performance before the
broken column is named, or after it is mended, if outcomes are late.
"""

from collections.abc import Collection
from datetime import datetime, timedelta

from xdl_monitor.results import is_worse
from xdl_monitor.results.causes import explains, share_a_feature, symptom_of
from xdl_monitor.store.clearing import has_retired_measure
from xdl_monitor.store.finding_state import FindingState, Transition

_TIME_FOR_EFFECTS = timedelta(days=21)
"""How long an effect may take to be noticed, beyond the time that its rows take to arrive."""


def began_with(effect: FindingState, cause: FindingState) -> bool:
    """Return whether an effect began soon enough to be part of its cause, and not a new fault."""
    if (cause.kind, effect.kind) == ("shortcut", "inputs"):
        return True  # one column that came loose, however late its ties show it
    lag = (effect.peak_since or effect.since) - (cause.peak_since or cause.since)
    # The columns of one outage break together.
    leeway = timedelta() if effect.kind == cause.kind else _TIME_FOR_EFFECTS
    return lag <= effect.latest_rows.span + leeway


def earlier_alert(finding: FindingState, others: Collection[FindingState]) -> str | None:
    """Return the id of an unresolved finding whose alert was about the same fault, if any."""
    if finding.announced or not finding.is_at_least("warning"):
        return None
    told = (other for other in others if other.announced and other.state != "resolved")
    same = [other for other in told if _is_same_incident(finding, other)]
    # A decision or a critical alert covers more than a warning does.
    same.sort(key=lambda other: (other.announced != "critical", other.id != finding.announced_as))
    return same[0].id if same else None


def announce(transition: Transition, findings: Collection[FindingState], at: datetime) -> None:
    """Set any alert that is due. A critical one alerts at once, a warning once confirmed."""
    tracked = transition.tracked
    is_urgent = tracked.severity == "critical" and not tracked.is_wavering
    is_certain = tracked.is_confirmed or is_urgent
    if tracked.state not in ("open", "reopened") or tracked.severity == "info" or not is_certain:
        return
    if tracked.cause or (not tracked.announced and _is_told_by_another(tracked, findings)):
        return
    announced = tracked.announced
    if announced and (tracked.has_worsened or is_worse(tracked.severity, announced)):
        transition.alert = "worsened"
    elif announced is None or tracked.has_lapsed:
        transition.alert = "opened"
    if transition.alert:
        was_worse = announced and is_worse(announced, tracked.severity)
        transition.update(announced=announced if was_worse else tracked.severity)
        transition.update(announced_at=at, announced_as=None, has_lapsed=False, has_worsened=False)


def _is_same_incident(finding: FindingState, told: FindingState) -> bool:
    """Return whether `finding` is a better account of what was already announced as `told`."""
    is_linked = told.id == finding.announced_as
    is_effect, is_shared = told.cause == finding.id, share_a_feature(finding, told)
    is_replaced = has_retired_measure(told) and finding.kind == "inputs"
    if is_shared and is_replaced and (is_linked or told.state != "accepted"):
        return True
    # An old alert about something else must not silence a new fault.
    is_critical = finding.severity == "critical"
    told_from = (told.peak_since if is_critical else told.announced_at) or told.since
    is_recent = (finding.peak_since or finding.since) - told_from <= finding.latest_rows.span
    is_explained = is_effect or (is_shared and explains(finding, told))
    if is_critical and symptom_of(finding):
        # A break shows no later than its effects, so an earlier alert that does not name the
        # column or its outage may well be about something else.
        is_named = is_shared or told.kind == finding.kind
        return is_recent and is_named and (is_linked or is_explained)
    is_on_feature = is_shared and is_effect and told.state != "accepted"
    return is_linked or is_on_feature or (is_recent and is_explained)


def _is_told_by_another(finding: FindingState, others: Collection[FindingState]) -> bool:
    if finding.has_lapsed or finding.has_worsened:  # a person's decision on this one has ended
        return False
    return any(_was_told_as(finding, other) or _lingers_after(finding, other) for other in others)


def _was_told_as(finding: FindingState, told: FindingState) -> bool:
    if told.id != finding.announced_as or told.announced is None:
        return False
    return not (told.has_lapsed or told.has_worsened or is_worse(finding.severity, told.announced))


def _lingers_after(effect: FindingState, cause: FindingState) -> bool:
    """Return whether a cause that people know of was still at work in the effect's rows."""
    is_known = cause.announced or cause.announced_as or cause.is_decided
    if not is_known or is_worse(effect.severity, cause.peak) or not began_with(effect, cause):
        return False
    if effect.kind == cause.kind and cause.state == "resolved" and effect.since > cause.last_seen:
        return False  # another column that breaks after the repair is another outage
    is_over = effect.latest_rows.are_newer_than(cause.latest_rows)
    return not is_over and explains(cause.largest or cause, effect)
