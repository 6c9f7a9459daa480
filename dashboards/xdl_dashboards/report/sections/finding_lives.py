"""The section that tells each finding of a period, from its opening to its resolution."""

from xdl_dashboards import consequences, formatting
from xdl_dashboards.report.blocks import Block, Card, Paragraph, Section, Span, Table, badge
from xdl_dashboards.report.content import Report, ReportedFinding
from xdl_dashboards.report.sections.evidence import evidence_blocks
from xdl_monitor.results import EventKind, Finding, FindingEvent
from xdl_monitor.results.wording import subject_label

_EVENT_LABELS: dict[EventKind, str] = {
    "opened": "Found",
    "confirmed": "Confirmed on new rows",
    "worsened": "Worsened",
    "acknowledged": "Acknowledged",
    "accepted": "Risk accepted",
    "lapsed": "Acceptance lapsed",
    "resolved": "Resolved",
    "reopened": "Found again",
}


def for_period(report: Report) -> Section:
    """Return a card for each finding, with its history and the decisions on it."""
    examples = dict(report.latest.shown_features) if report.latest else {}
    windows = {audit.id: f", of {audit.window}" for audit in report.audits if audit.window.until}
    cards = []
    for finding in report.findings:
        example = examples.pop(finding.subject, None) if finding.state != "resolved" else None
        blocks = [*_describe_finding(finding), *(evidence_blocks(example) if example else ())]
        if rows := [_event_row(event, windows) for event in finding.history]:
            columns = ["Recorded", "Event", "Stood at", "By"]
            if any(event.why for event in finding.history):
                columns.append("Reason")
            blocks.append(Table(columns, [row[: len(columns)] for row in rows]))
        attribute = (
            f" for {finding.qualifier}" if finding.kind == "proxy" and finding.qualifier else ""
        )
        title = f"{_subject_title(finding)}: {finding.kind}{attribute} "
        tone = finding.severity if finding.is_open else ""
        cards.append(
            Card([title, badge(finding.severity), " ", badge(finding.state)], blocks, tone)
        )
    lead = (
        f"As they stood at {formatting.timestamp(report.as_of)}." if cards else "There were none."
    )
    return Section("findings", "Findings and decisions", [Paragraph(lead), *cards])


def _describe_finding(finding: ReportedFinding) -> list[Block]:
    first = finding.first
    seen = [f"As last seen on {finding.last_seen:%Y-%m-%d}, by audit {finding.audit}."]
    if first.audit != finding.audit:
        seen.append(
            f"First seen on {first.at:%Y-%m-%d}, at {formatting.estimate_and_severity(first)}."
        )
    if finding.cause:
        seen.append(f"Since then it has been an effect of finding {finding.cause}.")
    advice = Paragraph([Span("What to do. ", "bold"), finding.advice])
    return [
        Paragraph(finding.question, "quiet"),
        Paragraph(finding.summary),
        *_consequences(finding),
        *([advice] if finding.state != "resolved" else []),
        Paragraph([Span(f"{formatting.evidence(finding)}. ", "bold"), finding.meaning], "quiet"),
        Paragraph(" ".join([f"Finding {finding.id}.", *seen]), "quiet"),
    ]


def _consequences(finding: Finding) -> list[Block]:
    """Return the finding's related features and harm, and a point for each of its effects."""
    extent = consequences.extent(finding, finding.summary)
    blocks: list[Block] = [Paragraph(" ".join(extent))] if extent else []
    if finding.effects:
        blocks.append(Paragraph(Span("Effects", "bold")))
    for effect in finding.effects:
        kind = Span(f" {effect.kind.capitalize()}. ", "bold")
        blocks.append(Paragraph([badge(effect.severity), kind, effect.summary], "point"))
    return blocks


def _event_row(event: FindingEvent, windows: dict[str, str]) -> list[str]:
    until = f" until {event.until:%Y-%m-%d}" if event.until else ""
    level = formatting.estimate_and_severity(event.seen) if event.seen else ""
    by = event.by or (f"Audit {event.audit}{windows.get(event.audit, '')}" if event.audit else "")
    return [f"{event.at:%Y-%m-%d}", _EVENT_LABELS[event.event] + until, level, by, event.why or ""]


def _subject_title(finding: Finding) -> str:
    if finding.about == "model":
        return "The model as a whole"
    return subject_label(finding.subject, finding.about, starts=True)
