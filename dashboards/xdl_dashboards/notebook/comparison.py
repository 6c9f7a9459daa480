"""The comparison of two models in a notebook."""

from xdl_dashboards.report.blocks import Banner, Block, Paragraph, Table, Text, badge
from xdl_dashboards.wording import comparisons
from xdl_monitor.results import Comparison


def comparison_blocks(comparison: Comparison) -> list[Block]:
    verdict, _, grounds = comparison.summary.partition(". ")
    gate = comparison.gate
    return [
        Banner(verdict.removesuffix("."), grounds, "passed" if gate.passed else "warning"),
        Paragraph(["Release gate: ", badge("passed" if gate.passed else "failed")]),
        *(Paragraph(objection.reason, "point") for objection in gate.objections),
        *(Paragraph(warning, "caveat") for warning in comparison.warnings),
        *_accuracy(comparison),
        *_decisions(comparison),
        *_findings(comparison),
    ]


def _accuracy(comparison: Comparison) -> list[Block]:
    accuracy = comparison.accuracy
    if not accuracy.metrics:
        return []
    blocks: list[Block] = [Paragraph("Accuracy", "heading")]
    for lead, gaps in comparisons.metric_groups(accuracy):
        rows = [comparisons.metric_row(gap) for gap in gaps]
        blocks += [Paragraph(lead, "quiet"), Table(comparisons.METRIC_COLUMNS, rows)]
    return [*blocks, Paragraph(accuracy.selection, "caveat")] if accuracy.selection else blocks


def _decisions(comparison: Comparison) -> list[Block]:
    blocks: list[Block] = [Paragraph("What would change", "heading")]
    blocks.append(Paragraph(comparisons.change(comparison)))
    if not comparison.decisions.overall.share:
        return blocks
    blocks += [Paragraph(move, "point") for move in comparisons.moves(comparison)]
    if cut_offs := comparisons.cut_offs(comparison):
        blocks.append(Paragraph(cut_offs))
    columns, rows = comparisons.for_whom(comparison)
    return [*blocks, Table(columns, rows)] if rows else blocks


def _findings(comparison: Comparison) -> list[Block]:
    rows: list[list[Text]] = [
        [entry.finding.title, badge(entry.status), entry.reason] for entry in comparison.findings
    ]
    table = Table(["Finding", "With the challenger", "Why"], rows)
    return [Paragraph("Findings", "heading"), table] if rows else []
