"""The sections on the checks: an overview of their verdicts, and the evidence for each."""

from collections.abc import Iterable, Mapping, Sequence

from xdl_dashboards import formatting
from xdl_dashboards.charts import specs, svg
from xdl_dashboards.report.blocks import (
    BREAK,
    Block,
    Chart,
    Fold,
    Paragraph,
    Section,
    Span,
    Table,
    Text,
    badge,
)
from xdl_dashboards.report.content import AuditLine
from xdl_dashboards.report.sections.evidence import evidence_cards
from xdl_monitor.results import AuditResult, CheckResult, Measure
from xdl_monitor.results.wording import series

_MAX_PASSES_LISTED = 8


def overview(result: AuditResult, audits: Sequence[AuditLine] = ()) -> Section:
    """Return the table of verdicts, with a timeline if there are several `audits`."""
    rows: list[list[Text]] = [
        [[_name_or_link(c), BREAK, c.question], badge(result.shown_status(c)), c.reason]
        for c in result.applicable_checks
    ]
    blocks: list[Block] = [Paragraph(caveat, "caveat") for caveat in formatting.all_caveats(result)]
    blocks.append(Table(["Check", "Verdict", "Why"], rows))
    if result.switched_off:
        blocks.append(Paragraph(f"Switched off by checks.only: {series(result.switched_off)}."))
    if not result.accuracy:
        why = "the true outcomes are too few, or no fair sample of the traffic"
        blocks.append(Paragraph(f"Accuracy was not assessed: {why}."))
    if len(dated := [(audit.at, audit.checks) for audit in audits if audit.checks]) > 1:
        title = "Verdicts of every audit in the period"
        lead = Paragraph(f"This section and the next ones are of the latest audit, {result.id}.")
        blocks = [
            lead,
            *blocks,
            Paragraph(title, "heading"),
            Chart(svg.draw_timeline(dated), title),
        ]
    return Section("checks", "Checks", blocks)


def evidence_sections(result: AuditResult) -> list[Section]:
    return [
        Section(
            f"check-{check.name}",
            f"The {check.name} check",
            _evidence(check),
            badge(result.shown_status(check)),
        )
        for check in result.checks
        if _has_evidence(check)
    ]


def _has_evidence(check: CheckResult) -> bool:
    return bool(check.measures) and check.status != "skipped"


def _name_or_link(check: CheckResult) -> Span:
    name = check.name.capitalize()
    return Span(name, "link", f"check-{check.name}") if _has_evidence(check) else Span(name, "bold")


def _evidence(check: CheckResult) -> list[Block]:
    blocks: list[Block] = [Paragraph([Span(f"{check.question} ", "bold"), check.reason])]
    for name, measures in specs.measures_with_verdicts(check).items():
        hidden = len(measures) - specs.MAX_INTERVALS
        all_passed = all(measure.verdict == "passed" for measure in measures)
        if chart := specs.interval_chart(measures):
            blocks.append(Chart(svg.draw_intervals(chart), "Intervals against the threshold"))
        elif all_passed and len(measures) > _MAX_PASSES_LISTED:
            blocks.append(Paragraph(f"{len(measures):,} pass on their {name.replace('_', ' ')}."))
            hidden = 0
        else:
            blocks.append(_table(measures[: specs.MAX_INTERVALS]))
        note = f" {hidden:,} more are not shown here." if hidden > 0 else ""
        blocks += _definitions(check.glossary, [name], note)
    details = measures_with_glossary(check.measures, check.glossary)
    for artefact in check.artefacts:
        origin = f"{artefact.origin}, SHA-256 {artefact.sha256}"
        details.append(Paragraph(f"The {artefact.role} for {artefact.subject}: {origin}", "quiet"))
    return [*blocks, *evidence_cards(check.evidence), Fold("All measures", details)]


def measures_with_glossary(measures: Sequence[Measure], glossary: Mapping[str, str]) -> list[Block]:
    return [_table(measures), *_definitions(glossary, glossary)]


def _table(measures: Sequence[Measure]) -> Table:
    return Table(*formatting.measure_table(measures))


def _definitions(glossary: Mapping[str, str], names: Iterable[str], note: str = "") -> list[Block]:
    meanings = {formatting.measure_name(name): glossary.get(name, "") for name in names}
    return [
        Paragraph([Span(f"{label}. ", "bold"), meaning + note], "quiet")
        for label, meaning in meanings.items()
    ]
