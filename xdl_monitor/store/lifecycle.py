"""How audits change a finding's state.

These are pure functions: each returns a `Transition`, which `findings` then stores. An effect is
tracked like any other finding, so that nothing is lost when it is folded under a cause or outlasts
one. `announcing` decides the alerts, `decisions` has what people do, and `holding` what broken
inputs put off.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from xdl_monitor.results import (
    Acceptance,
    AuditResult,
    EventKind,
    Finding,
    FindingEvent,
    State,
    is_worse,
)
from xdl_monitor.results.broken_inputs import suspect_columns
from xdl_monitor.results.causes import size_of
from xdl_monitor.store import announcing, decisions, holding, symptoms
from xdl_monitor.store.clearing import why_cleared
from xdl_monitor.store.excerpts import model_setup
from xdl_monitor.store.finding_state import FindingState, Transition
from xdl_monitor.store.seen_rows import SeenRows
from xdl_monitor.store.severity import is_borderline, severity_key
from xdl_monitor.store.timeline import window_date

_QUIET_PERIOD = timedelta(days=21)
"""How long a doubtful finding must go without a warning to count as gone."""
_RELAPSE_PERIOD = timedelta(days=90)
"""A finding that is back within this time may never have gone."""
_STATE_AFTER: dict[EventKind, State] = {
    "opened": "open",
    "acknowledged": "acknowledged",
    "accepted": "accepted",
    "lapsed": "reopened",
    "resolved": "resolved",
    "reopened": "reopened",
}


@dataclass(frozen=True)
class _Reported:
    """A finding, the audit that reports it, and the id of the cause that it is listed under."""

    finding: Finding
    result: AuditResult
    cause: str | None


def apply_audit(
    states: Mapping[str, FindingState],
    live: Sequence[AuditResult],
    now: datetime,
    *,
    announce: bool,
) -> list[Transition]:
    """Return a transition for each finding that is unresolved or that these audits report.

    `live` has the newest window's audit of each model in service, and is empty if it had no
    traffic. Without `announce`, only resolutions alert. Other alerts stay due for a later audit,
    unless their finding is resolved first.
    """
    reported = _worst_reports(live)
    present = [_on_present(states.get(id_), entry, live, now) for id_, entry in reported.items()]
    _detach_late_effects(present)
    broken = suspect_columns(t.tracked for t in present if t.tracked.is_open)
    muted = {
        i for i, r in reported.items() if broken and holding.is_muted(states.get(i), r.finding)
    }
    present = [transition for transition in present if transition.tracked.id not in muted]
    for transition in present if broken else ():
        holding.keep_ordinary_windows(transition, states.get(transition.tracked.id))
    absent = [
        _on_absent(tracked, live, now, broken, is_muted=tracked.id in muted)
        for tracked in states.values()
        if tracked.id in muted or (tracked.id not in reported and tracked.state != "resolved")
    ]

    def current() -> dict[str, FindingState]:
        return {**states, **{t.tracked.id: t.tracked for t in (*absent, *present)}}

    if live:
        _link_to_earlier_alerts(present, current())
        for transition in present:
            result = reported[transition.tracked.id].result
            decisions.link_to_known_gap(transition, result, states.values())
        _resolve_absent(absent, states, [transition.tracked for transition in present], live)
        _release_effects(absent, current())
    for transition in (*absent, *present) if announce else ():
        at = window_date(live[-1].window, now) if live else now
        announcing.announce(transition, current().values(), at)
    return [*absent, *present]


def replay_events(
    history: Sequence[FindingEvent], now: datetime | None = None
) -> tuple[State | None, Acceptance | None]:
    """Return the state and the acceptance that these events lead to.

    If `now` is given, an acceptance that has run out by then counts as lapsed.
    """
    state: State | None = None
    acceptance = None
    for entry in history:
        if entry.event == "worsened":
            state = "open" if state in ("acknowledged", "accepted") else state
            acceptance = None
        elif entry.event in _STATE_AFTER:
            state, acceptance = _STATE_AFTER[entry.event], None
        if entry.event == "accepted" and entry.until:
            acceptance = Acceptance(by=entry.by or "", why=entry.why or "", until=entry.until)
    has_lapsed = now and acceptance and acceptance.until <= now
    return ("reopened", None) if has_lapsed else (state, acceptance)


def _worst_reports(live: Sequence[AuditResult]) -> dict[str, _Reported]:
    """Return each finding and effect by its id, as the model version that has it worst shows it."""
    worst: dict[str, _Reported] = {}
    for result in live:
        for cause in result.findings:
            for finding in (cause, *cause.effects):
                known = worst.get(finding.id)
                if known is None or severity_key(finding) >= severity_key(known.finding):
                    cause_id = None if finding is cause else cause.id
                    worst[finding.id] = _Reported(finding, result, cause_id)
    return worst


def _on_present(
    before: FindingState | None, reported: _Reported, live: Sequence[AuditResult], now: datetime
) -> Transition:
    """Open, confirm or worsen a finding that an audit reports."""
    finding, result = reported.finding, reported.result
    rows = SeenRows.of(result, now, finding.kind)
    seen = rows.until
    if before and before.audit == result.id and before.state != "resolved":
        seen = min(seen, before.last_seen)  # repeating an audit does not make it later
    latest: dict[str, Any] = dict(finding) | {
        "last_seen": seen,
        "last_rows": rows.model_copy(update={"until": seen}),
        "audit": result.id,
        "cause": reported.cause,
    }
    if before is None or before.state == "resolved" or symptoms.is_another_fault(before, finding):
        transition = _open(before, latest, live, now)
        decisions.follow(transition, result, is_reported=True)
    elif before.announced and finding.severity == "info" and _has_gone(before, live, seen):
        transition = Transition(before, now, result.id)
        _resolve(transition, "It is now only a note.")
        return transition
    else:
        transition = _carry_over(before, result, live, now)
        # `since` can move back, because a misdated audit may have opened the finding.
        transition.update(**latest, since=min(before.since, seen))
        _confirm(transition, SeenRows.of(result, now))
        _worsen(transition, finding, result)
    largest = transition.tracked.largest
    if largest is None or size_of(finding) >= size_of(largest):
        transition.update(largest=finding)
    if finding.is_at_least("warning"):
        is_wavering = transition.tracked.is_wavering and is_borderline(finding)
        transition.update(last_warned=seen, is_wavering=is_wavering)
        symptoms.remember(transition, finding)
    return transition


def _open(
    before: FindingState | None, latest: dict[str, Any], live: Sequence[AuditResult], now: datetime
) -> Transition:
    seen = latest["last_seen"]
    first = {
        "state": "reopened" if before else "open",
        "since": seen,
        "first_rows_from": latest["last_rows"].since,
        "peak": latest["severity"],
        "last_warned": seen,
        "first_rows": latest["last_rows"].fingerprint,
        "is_stale": latest["severity"] == "info",  # a note confirms no warning
    }
    tracked = FindingState.model_validate(latest | first | _model_fields(live))
    transition = Transition(tracked, now, tracked.audit)
    if before and before.state != "resolved":
        symptoms.take_over(transition, before)
        return transition
    if before and (before.announced or before.is_wavering):
        is_recent = _time_since_warning(before, seen) < _RELAPSE_PERIOD
        is_wavering = is_recent and not decisions.why_model_changed(before, live)
        transition.update(is_wavering=is_wavering, last_warned=before.last_warned)
    transition.add_event("reopened" if before else "opened")
    return transition


def _confirm(transition: Transition, rows: SeenRows) -> None:
    """Confirm a warning that is found again in new rows, unless it was last found long ago."""
    tracked = transition.tracked
    if tracked.is_confirmed:
        return
    # The minimum, because a misdated audit may have been the first.
    first_seen = min(tracked.first_warned or tracked.since, rows.until)
    if tracked.severity == "info":
        _mark_stale(transition, rows.until)
    elif tracked.is_stale:
        transition.update(is_stale=False, first_warned=rows.until, first_rows=rows.fingerprint)
    elif rows.are_newer_than(SeenRows(until=first_seen, fingerprint=tracked.first_rows)):
        transition.update(is_confirmed=True)
        transition.add_event("confirmed")


def _worsen(transition: Transition, finding: Finding, result: AuditResult) -> None:
    tracked = transition.tracked
    why = decisions.why_worse(finding, tracked) if tracked.is_decided else None
    why = decisions.follow(transition, result, is_reported=True) or why
    is_followed = tracked.is_decided and decisions.is_left_to_windows(tracked)
    if why or (is_worse(finding.severity, tracked.peak) and not is_followed):
        # Any decision was about a milder finding, so it no longer holds.
        state = "open" if tracked.is_decided else tracked.state
        transition.update(state=state, acceptance=None, has_worsened=tracked.is_decided)
        transition.update(peak=finding.severity, peak_since=tracked.last_seen)
        transition.add_event("worsened", why)


def _on_absent(
    before: FindingState,
    live: Sequence[AuditResult],
    now: datetime,
    broken: Sequence[str],
    *,
    is_muted: bool,
) -> Transition:
    """Carry over a finding that is not reported, or that the `broken` columns made a note."""
    if not live:
        return decisions.expire_acceptance(before, now)
    transition, at = _carry_over(before, live[-1], live, now), window_date(live[-1].window, now)
    if is_muted or (broken and holding.needs_sound_inputs(before, live)):
        # Each note gets an event, by which a report knows not to quote it.
        holding.hold(transition, broken, at, is_news=is_muted or not before.is_held)
    else:
        decisions.follow(transition, live[-1], is_reported=False)
        _mark_stale(transition, at)
    return transition


def _mark_stale(transition: Transition, at: datetime) -> None:
    if _time_since_warning(transition.tracked, at) >= _QUIET_PERIOD:
        transition.update(is_stale=not transition.tracked.is_confirmed)


def _detach_late_effects(present: Sequence[Transition]) -> None:
    findings = {transition.tracked.id: transition.tracked for transition in present}
    for transition in present:
        tracked = transition.tracked
        cause = findings.get(tracked.cause or "")
        if cause and not announcing.began_with(tracked, cause):
            transition.update(cause=None)


def _link_to_earlier_alerts(
    present: Sequence[Transition], findings: Mapping[str, FindingState]
) -> None:
    for transition in present:
        earlier = announcing.earlier_alert(transition.tracked, findings.values())
        transition.update(announced_as=earlier)


def _resolve_absent(
    absent: Sequence[Transition],
    before: Mapping[str, FindingState],
    present: Sequence[FindingState],
    live: Sequence[AuditResult],
) -> None:
    """Resolve each finding that no audit reports, but only if every audit shows it to be over."""
    # The alert about a fault stays open for as long as the fault is found, under any name.
    still_found = {id_ for tracked in present for id_ in (tracked.announced_as, tracked.cause)}
    for transition in absent:
        tracked = before[transition.tracked.id]
        reasons = [why_cleared(tracked, result) for result in live]
        at = window_date(live[-1].window, transition.now)
        may_return = tracked.is_wavering and tracked.announced and not _has_gone(tracked, live, at)
        if transition.tracked.acceptance and tracked.windows:
            # An accepted gap that dips is no news, and resolving it would end the acceptance.
            may_return = _time_since_warning(tracked, at) < _RELAPSE_PERIOD
        is_kept = transition.tracked.is_held or tracked.id in still_found or may_return
        if all(reasons) and not is_kept:
            # What was carried over, such as the end of an acceptance, no longer matters.
            transition.tracked, transition.events = tracked, []
            _resolve(transition, reasons[-1])


def _release_effects(absent: Sequence[Transition], findings: Mapping[str, FindingState]) -> None:
    """Resolve unreported effects with their cause, unless announced or decided on separately."""
    for transition in absent:
        tracked = transition.tracked
        cause = findings.get(tracked.cause or "")
        if cause is None or cause.state != "resolved" or tracked.state == "resolved":
            continue
        if tracked.announced or tracked.is_decided:
            transition.update(cause=None)
        else:
            _resolve(transition, "Its cause is resolved.")


def _resolve(transition: Transition, why: str | None) -> None:
    transition.alert = "resolved" if transition.tracked.announced else None
    transition.update(state="resolved", acceptance=None)
    transition.add_event("resolved", why)


def _has_gone(tracked: FindingState, live: Sequence[AuditResult], at: datetime) -> bool:
    """Return whether a finding that could waver has stayed away for long, or its model has left."""
    is_quiet = _time_since_warning(tracked, at) >= _QUIET_PERIOD
    return is_quiet or decisions.why_model_changed(tracked, live) is not None


def _time_since_warning(tracked: FindingState, at: datetime) -> timedelta:
    """Return how long it has been quiet. That time starts again after broken inputs."""
    warned = tracked.last_warned or tracked.last_seen
    return at - max(warned, tracked.last_held or warned)


def _carry_over(
    before: FindingState, result: AuditResult, live: Sequence[AuditResult], now: datetime
) -> Transition:
    """Keep a finding unresolved. Its acceptance ends if it ran out or the model changed."""
    transition = decisions.expire_acceptance(before, now)
    transition.audit = result.id
    transition.update(is_held=False)
    if transition.tracked.acceptance and (why := decisions.why_model_changed(before, live)):
        decisions.lapse(transition, why)
    transition.update(**_model_fields(live), last_warned=before.last_warned or before.last_seen)
    return transition


def _model_fields(live: Sequence[AuditResult]) -> dict[str, Any]:
    models = tuple(result.model.sha256 for result in live)
    return {"models": models, "setups": tuple(map(model_setup, live))}
