"""Where each finding stood at a period's end."""

from collections.abc import Sequence
from datetime import datetime

from xdl_dashboards.report.content import ReportedFinding
from xdl_dashboards.report.period import Period
from xdl_monitor.results import SEVERITIES, AuditResult, FindingEvent
from xdl_monitor.store import AuditSummary, Store, replayed


def findings_of(
    period: Period, live: Sequence[AuditResult], store: Store, as_of: datetime
) -> tuple[ReportedFinding, ...]:
    """Those that were unresolved at any time in it, with the open and the severe first.

    `live` has the last window's audit of each version in service.
    """
    sightings: dict[str, list[AuditSummary]] = {}
    for audit in (*period.earlier, *period.audits):
        for found in audit.findings:
            sightings.setdefault(found.id, []).append(audit)
    histories, within = store.findings.histories(), {audit.id for audit in period.audits}
    findings = []
    for finding_id, seen in sightings.items():
        history = [line for line in histories.get(finding_id, ()) if line.at < as_of]
        was_left = history and (history[-1].event != "resolved" or history[-1].audit in within)
        if was_left or seen[-1].id in within:
            (record,) = store.records([seen[-1].id])
            findings.append(_reported(finding_id, record, seen, history, live, as_of))
    rank = {"accepted": 1, "resolved": 2}
    findings.sort(key=lambda f: (rank.get(f.state, 0), -SEVERITIES.index(f.severity), f.since))
    return tuple(findings)


def _reported(
    finding_id: str,
    record: AuditResult,
    seen: Sequence[AuditSummary],
    history: Sequence[FindingEvent],
    live: Sequence[AuditResult],
    as_of: datetime,
) -> ReportedFinding:
    finding = next(own for own in record.findings if own.id == finding_id)
    check = next(own for own in record.checks if own.name == finding.kind)
    state, acceptance = replayed(history, as_of)
    # An audit of a past window, made after later ones, leaves no history.
    if state in (None, "resolved") and any(record.id == own.id for own in live):
        state = "open"
    elif state is None:
        statuses = ({c.name: c.status for c in own.checks}.get(finding.kind) for own in live)
        state = "resolved" if live and {*statuses} <= {"passed", "flagged"} else "open"
    openers = [line.audit for line in history if line.event in ("opened", "reopened")][-1:]
    return ReportedFinding(
        **dict(finding),
        state=state,
        since=next((audit for audit in seen if audit.id in openers), seen[0]).at,
        last_seen=seen[-1].at,
        audit=record.id,
        acceptance=acceptance,
        history=tuple(history),
        question=check.question,
        meaning=check.glossary.get(finding.measure, ""),
    )
