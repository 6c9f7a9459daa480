"""The section that tells each finding of a period, from its opening to its resolution."""

from xdl_dashboards.report.blocks import (
    BREAK,
    Block,
    Card,
    Facts,
    Paragraph,
    Section,
    Span,
    Table,
    Text,
    badge,
)
from xdl_dashboards.report.compliance import cells, stories
from xdl_dashboards.report.content import Report, ReportedFinding
from xdl_dashboards.report.sections.evidence import evidence_blocks
from xdl_dashboards.wording import consequences, formatting, measure_text
from xdl_monitor.results import FindingEvent
from xdl_monitor.results.tracking import ONSETS


def section(report: Report) -> Section:
    """Return a card for each finding, with its history and the decisions on it."""
    examples = dict(report.latest.shown_features) if report.latest else {}

    def card(finding: ReportedFinding) -> Card:
        example = examples.pop(finding.subject, None) if finding.state != "resolved" else None
        blocks = _describe(finding, report)
        for evidence in filter(None, (finding.picture, example)):
            blocks += [Paragraph(evidence.title, "heading"), *evidence_blocks(evidence)]
        if rows := [_event_row(event, finding) for event in finding.history]:
            blocks.append(Table(["Date", "Event", "Details"], rows))
        title = [*stories.badges(finding), finding.title]
        return Card(title, blocks, finding.severity if finding.is_open else "")

    lead = (
        f"As they stood at {formatting.timestamp(report.as_of)}. What an audit saw is dated by the "
        "end of its window, and a person's decision by when it was made."
    )
    blocks: list[Block] = [Paragraph(lead if report.findings else "There were none.")]
    blocks += [card(finding) for finding in report.findings if finding.worst_severity != "info"]
    if notes := [card(finding) for finding in report.findings if finding.worst_severity == "info"]:
        blocks += [Paragraph("Notes, which do not count towards the verdict", "heading"), *notes]
    return Section("findings", "Findings and decisions", blocks)


def _describe(finding: ReportedFinding, report: Report) -> list[Block]:
    effects: list[str | Span] = []
    for effect in finding.effects:
        text = effect.title if effect.severity == "info" else effect.summary
        effects += [BREAK, badge(effect.severity), " ", text]
    measured = f"{measure_text.evidence(finding)}. {finding.meaning}"
    origin = f"Finding {finding.id} of the {finding.kind} check, as audit {finding.audit} saw it."
    advice = "" if finding.state == "resolved" else finding.advice
    extent = consequences.extent(finding, f"{finding.summary} {advice}")
    told: list[tuple[str, Text]] = [
        ("When", stories.when(finding)),
        ("How sure", stories.certainty(finding, report)),
        ("Cost", stories.cost(finding, " ".join(extent))),
        ("Effects", effects[1:]),
        ("Cause", f"It is now an effect of finding {finding.cause}." if finding.cause else ""),
        ("What to do", advice),
        ("Measure", Span(f"{measured} {origin}", "quiet")),
    ]
    body = [Paragraph(stories.body(finding))] if finding.body else []
    return [*body, Facts([(name, text) for name, text in told if text])]


def _event_row(event: FindingEvent, finding: ReportedFinding) -> list[Text]:
    date, told, small_print = event.at, [], []
    if event.by:
        told.append(f"By {event.by}" + (f", until {event.until:%Y-%m-%d}." if event.until else "."))
    elif event.event != "lapsed" and (window := finding.windows.get(event.audit or "")):
        date = min(window.until or date, date)
        small_print = [f"Audit {event.audit} of {cells.dates(window)}, run on {event.at:%Y-%m-%d}."]
    if event.why:
        told.append(event.why)
    if (seen := event.seen) and event.event != "held":
        small_print.append(f"It stood at {measure_text.estimate_and_severity(seen)}.")
        if event.event in ONSETS and seen.summary != finding.summary:
            told.append(seen.summary)
        elif event.event == "confirmed":
            told.append("The same was found in newer data.")
    details: list[str | Span] = [" ".join(told), BREAK] if told else []
    details.append(Span(" ".join(small_print), "quiet"))
    label: list[str | Span] = [Span(formatting.EVENT_NAMES[event.event], "bold")]
    if event.event in ONSETS:
        label += [BREAK, badge(event.severity)]
    return [f"{date:%Y-%m-%d}", label, details if small_print else " ".join(told)]
