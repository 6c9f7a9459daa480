"""Works out the state that each finding was in at the end of a period."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import cache, partial

from xdl_dashboards.report.content import Extent, ReportedFinding
from xdl_dashboards.report.period import Period, separate_windows
from xdl_monitor.results import AuditResult, Finding, FindingEvent, Impact, Sighting
from xdl_monitor.results.broken_inputs import suspect_columns
from xdl_monitor.results.tracking import ONSETS
from xdl_monitor.store import AuditSummary, Store, replay_events, severity_key, why_cleared
from xdl_monitor.store.holding import needs_sound_inputs
from xdl_monitor.store.seen_rows import SeenRows
from xdl_monitor.store.severity import pressing_first

Events = Mapping[str, Sequence[FindingEvent]]
"""Each finding's history, by its id."""


def findings_in_period(
    period: Period,
    live: Sequence[AuditResult],
    store: Store,
    as_of: datetime,
    events: Events | None = None,
) -> tuple[ReportedFinding, ...]:
    """Return the findings that were unresolved at any time in the period.

    Open ones come first, and then the most pressing. `live` holds the last window's audit of each
    model version in service.
    """
    sightings: dict[str, list[AuditSummary]] = {}
    for audit in (*period.earlier, *period.audits):
        for finding in audit.findings:
            sightings.setdefault(finding.id, []).append(audit)
    # A misdated audit is otherwise ignored, but it may have opened a finding that is still open.
    for audit in period.misdated:
        for finding in audit.findings:
            sightings.setdefault(finding.id, [audit])
    histories = store.findings.histories() if events is None else events
    in_period = {audit.id for audit in period.audits}
    dated, causes_in = [*period.earlier, *period.audits], cache(partial(_causes_in, store))
    by_id, causes = {}, {}
    for finding_id, seen_in in sightings.items():
        history = [event for event in histories.get(finding_id, ()) if event.at < as_of]
        was_unresolved = history and (
            history[-1].event != "resolved" or history[-1].audit in in_period
        )
        if was_unresolved or seen_in[-1].id in in_period:
            seen_in = _with_sightings_as_effect(finding_id, seen_in, history, dated, causes_in)
            by_id[finding_id] = _reconstruct(finding_id, seen_in, history, live, store, as_of)
            causes[finding_id] = causes_in(by_id[finding_id].audit).get(finding_id, "")
    for finding_id, cause_id in causes.items():
        if cause_id in by_id and by_id[cause_id].state != "resolved":
            by_id[finding_id] = by_id[finding_id].model_copy(update={"cause": cause_id})
    for cause in [finding for finding in by_id.values() if finding.state == "accepted"]:
        for effect in cause.effects:
            history = [event for event in histories.get(effect.id, ()) if event.at < as_of]
            if _came_after_acceptance(effect, history, cause):
                seen_in = sightings[cause.id][-1:]
                by_id[effect.id] = _reconstruct(effect.id, seen_in, history, live, store, as_of)
    audits = {audit.id: audit for audit in (*period.misdated, *period.earlier, *period.audits)}
    return tuple(sorted((_with_dates(finding, audits) for finding in by_id.values()), key=_order))


def with_extent(finding: ReportedFinding, results: Sequence[AuditResult]) -> ReportedFinding:
    """Add in how many separate windows these results saw a finding, and what it cost in them."""
    seen = {r.id: f for r in results for f in r.all_findings() if f.id == finding.id}
    separate = separate_windows([result for result in results if result.id in seen])
    extent = Extent(windows=len({result.window.until or result.id for result in separate}))
    impacts = [seen[result.id].impact or Impact() for result in separate]
    counts = [
        (impact.decisions_in_window, *impact.decisions_in_window_interval)
        for impact in impacts
        if impact.decisions_in_window is not None and impact.decisions_in_window_interval
    ]
    # A log without times may hold the same rows again, among new ones.
    if counts and len(counts) == len(separate) and all(r.window.until for r in separate):
        total, low, high = map(sum, zip(*counts, strict=True))
        extent = Extent(windows=extent.windows, decisions=total, decisions_interval=(low, high))
    return finding.model_copy(update={"extent": extent})


def _causes_in(store: Store, audit_id: str) -> dict[str, str]:
    """Return the id of each effect's cause in one audit."""
    causes = (cause for record in store.records([audit_id]) for cause in record.findings)
    return {effect.id: cause.id for cause in causes for effect in cause.effects}


def _with_sightings_as_effect(
    finding_id: str,
    seen_in: Sequence[AuditSummary],
    history: Sequence[FindingEvent],
    audits: Sequence[AuditSummary],
    causes_in: Callable[[str], Mapping[str, str]],
) -> list[AuditSummary]:
    """Add the audits that opened it and last saw it as an effect, which their summaries omit."""
    order = {audit.id: position for position, audit in enumerate(audits)}
    if seen_in[-1].id not in order:
        return list(seen_in)
    end = history[-1].audit if history and history[-1].event == "resolved" else None
    later = audits[order[seen_in[-1].id] + 1 : order.get(end or "", len(audits))]
    held = {event.audit for event in history if event.event == "held"}
    openers = [event.audit for event in history if event.event in ("opened", "reopened")][-1:]
    known = {audit.id: audit for audit in seen_in}
    for candidates in [audit for audit in audits if audit.id in openers], later[::-1]:
        possible = (audit for audit in candidates if audit.findings and audit.id not in held)
        if audit := next((a for a in possible if finding_id in causes_in(a.id)), None):
            known[audit.id] = audit
    return sorted(known.values(), key=lambda audit: order[audit.id])


def _with_dates(finding: ReportedFinding, audits: Mapping[str, AuditSummary]) -> ReportedFinding:
    named = finding.first.audit, *(event.audit or "" for event in finding.history)
    windows = {audit: audits[audit].window for audit in named if audit in audits}
    resolved_at = None
    for last in finding.history[-1:]:
        if last.event == finding.state == "resolved":
            resolved_at = audits.get(last.audit or "", last).at
    return finding.model_copy(update={"windows": windows, "resolved_at": resolved_at})


def _order(finding: ReportedFinding) -> tuple[float, ...]:
    rank = {"accepted": 1, "resolved": 2}.get(finding.state, 1 if finding.cause else 0)
    return rank, *pressing_first(finding)


def _came_after_acceptance(
    effect: Finding, history: Sequence[FindingEvent], cause: ReportedFinding
) -> bool:
    """Return whether an effect is a fault that whoever accepted its cause did not know of."""
    if cause.decision is None or effect.severity == "info":
        return False
    onsets = (e.at for e in history if e.event in ONSETS)
    return any(onset > cause.decision.at for onset in onsets)


def _reconstruct(
    finding_id: str,
    seen_in: Sequence[AuditSummary],
    history: Sequence[FindingEvent],
    live: Sequence[AuditResult],
    store: Store,
    as_of: datetime,
) -> ReportedFinding:
    """Reconstruct one finding at `as_of`, from the audits that saw it and its history."""
    held = {event.audit for event in history if event.event == "held"}
    seen_in = [audit for audit in seen_in if audit.id not in held] or seen_in
    last_window = [audit for audit in seen_in if audit.at == seen_in[-1].at]
    finding, record = _worst_sighting(finding_id, last_window, store)
    check = next(check for check in record.checks if check.name == finding.kind)
    state, acceptance = replay_events(history, as_of)
    # An audit of a past window, made after later ones, leaves no history, so infer the state.
    if state in (None, "resolved") and any(record.id == result.id for result in live):
        state = "open"
    elif state is None:
        state = (
            "resolved" if live and all(_is_cleared(finding, result) for result in live) else "open"
        )
    openers = [event.audit for event in history if event.event in ("opened", "reopened")][-1:]
    opener = next((audit for audit in seen_in if audit.id in openers), seen_in[0])
    first, first_record = _worst_sighting(finding_id, [opener], store)
    pictures = (block for block in check.evidence if block.kind == "outcomes")
    return ReportedFinding(
        **dict(finding),
        state=state,
        first=Sighting.of(first, opener.id, opener.at),
        since=opener.at,
        first_rows_from=SeenRows.of(first_record, opener.recorded_at, finding.kind).since,
        last_seen=seen_in[-1].at,
        audit=record.id,
        acceptance=acceptance,
        history=tuple(history),
        question=check.question,
        meaning=check.glossary.get(finding.measure, ""),
        picture=next((picture for picture in pictures if picture.subject == finding.subject), None),
    )


def _worst_sighting(
    finding_id: str, audits: Sequence[AuditSummary], store: Store
) -> tuple[Finding, AuditResult]:
    """Return a finding at its worst among one window's audits, with the audit that saw it.

    Only each model version's newest revision counts, and versions in service come before retired
    ones.
    """
    records = store.records({audit.rows_version: audit.id for audit in audits}.values())
    sightings = (
        (f, result) for result in records[::-1] for f in result.all_findings() if f.id == finding_id
    )
    return max(sightings, key=lambda pair: (not pair[1].model.is_retired, severity_key(pair[0])))


def _is_cleared(finding: Finding, result: AuditResult) -> bool:
    """Return whether a later result clears a finding that has no history.

    Later audits were not told to test its subject, so a check that ran without doubt about it is
    enough.
    """
    if suspect_columns(result.findings) and needs_sound_inputs(finding, [result]):
        return False
    if why_cleared(finding, result):
        return True
    check = next((check for check in result.checks if check.name == finding.kind), None)
    if check is None or check.status not in ("passed", "flagged"):
        return False
    return all(m.verdict != "inconclusive" for m in check.measures if m.subject == finding.subject)
