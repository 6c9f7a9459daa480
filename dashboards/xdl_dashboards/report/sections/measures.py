"""Shows the checks' own measures, each with the meaning that its glossary gives it."""

from collections.abc import Mapping, Sequence

from xdl_dashboards.charts import specs, svg
from xdl_dashboards.report.blocks import Block, Chart, Paragraph, Span, Table
from xdl_dashboards.wording import measure_text
from xdl_monitor.errors import listing
from xdl_monitor.results import CheckResult, Finding, Measure

_MAX_PASSES_LISTED = 8


def judged(check: CheckResult) -> list[Block]:
    """Return the measures that have verdicts. A chart sets flagged ones beside their peers."""
    blocks: list[Block] = []
    for name, measures in specs.measures_with_verdicts(check).items():
        hidden = len(measures) - specs.MAX_INTERVALS
        all_passed = all(measure.verdict == "passed" for measure in measures)
        stands_out = len(measures) > 1 and measures[0].verdict == "flagged"
        if stands_out and (chart := specs.interval_chart(measures)):
            blocks.append(Chart(svg.draw_intervals(chart), f"{chart.x_label} against its limit"))
        elif all_passed and len(measures) > _MAX_PASSES_LISTED:
            tests = f"{len(measures):,} tests of {name.replace('_', ' ')}"
            blocks.append(Paragraph(f"All {tests} passed."))
            hidden = 0
        else:
            blocks.append(Table(*measure_text.measure_table(measures[: specs.MAX_INTERVALS])))
        note = f"{hidden:,} more are not shown here." if hidden > 0 else ""
        unjudged = [m.subject for m in check.measures if m.name == name and not m.verdict]
        if unjudged:
            note += f" Measured, and given no verdict: {listing(unjudged)}."
        blocks.append(_definition(name, check.glossary.get(name, ""), note.strip()))
    return blocks


def measures_with_glossary(measures: Sequence[Measure], glossary: Mapping[str, str]) -> list[Block]:
    names = dict.fromkeys(measure.name for measure in measures)
    definitions = (_definition(name, glossary[name]) for name in names if name in glossary)
    return [Table(*measure_text.measure_table(measures)), *definitions]


def behind(finding: Finding, check: CheckResult) -> list[Block]:
    """Return the measure that raised a finding."""
    meaning = check.glossary.get(finding.measure, "")
    return [
        Paragraph(f"{measure_text.evidence(finding)}."),
        _definition(finding.measure, meaning),
    ]


def _definition(name: str, *sentences: str) -> Paragraph:
    label = Span(f"{measure_text.measure_name(name)}. ", "bold")
    return Paragraph([label, " ".join(filter(None, sentences))], "quiet")
