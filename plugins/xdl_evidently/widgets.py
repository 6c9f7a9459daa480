"""Builds the widgets of a snapshot's page.

Users' text goes only into the places that Evidently shows literally, never into Markdown.
"""

from collections.abc import Sequence

from xdl_dashboards import consequences, formatting
from xdl_dashboards.charts import specs
from xdl_evidently import figures
from xdl_evidently.evidently_internals import (
    BaseWidgetInfo,
    CounterData,
    WidgetSize,
    counter,
    plotly_figure,
    table_data,
)
from xdl_monitor.results import AuditResult, CheckResult, Evidence, Summary
from xdl_monitor.results.wording import cell, percent

MAX_FEATURES = 12
_MAX_BLOCKS = 4


def findings(audit: AuditResult) -> list[BaseWidgetInfo]:
    verdict = CounterData(label=formatting.scope(audit), value=formatting.headline(audit))
    rows = [
        (f.severity, f.kind, f.subject, consequences.described(f), f.advice)
        for group in audit.findings_by_subject().values()
        for f in group
    ]
    return [
        counter(counters=[verdict]),
        *_table("", ["Take care"], [[caveat] for caveat in formatting.audit_caveats(audit)]),
        *_table("Findings", ["Severity", "Check", "Subject", "Finding", "What to do"], rows),
    ]


def check(result: CheckResult) -> list[BaseWidgetInfo]:
    if result.status == "skipped":
        return []
    title = f"Check {result.name}: {result.status}"
    charts = [
        plotly_figure(title=title, figure=figures.draw_intervals(chart))
        for measures in specs.measures_with_verdicts(result).values()
        if (chart := specs.interval_chart(measures))
    ]
    return [*charts, *measures_and_evidence("" if charts else title, result)]


def measures_and_evidence(title: str, source: CheckResult | Summary) -> list[BaseWidgetInfo]:
    evidence = [
        widget
        for block in source.evidence[:_MAX_BLOCKS]
        for widget in _evidence(block.title, block)
    ]
    return [*_table(title, *formatting.measure_table(source.measures)), *evidence]


def accuracy(audit: AuditResult) -> list[BaseWidgetInfo]:
    return _table("Accuracy", ["Measure", "Value", "Interval"], formatting.accuracy_rows(audit))


def rule_book(audit: AuditResult) -> list[BaseWidgetInfo]:
    rows = [
        (
            " and ".join(formatting.rule_conditions(anchor)),
            formatting.rule_answer(anchor),
            percent(anchor.precision or 0),
            percent(anchor.coverage or 0),
            formatting.rule_accuracy(anchor),
        )
        for anchor in audit.rule_book_anchors()
    ]
    title = f"Rule book, covering {percent(audit.rule_book.coverage)} of the traffic"
    return _table(title, ["If", "The model answers", "Precision", "Covers", "Right"], rows)


def importance(audit: AuditResult) -> BaseWidgetInfo:
    warning = " (unreliable)" if audit.has_unreliable_explanations else ""
    figure = figures.draw_bars(specs.importance_bars(audit.importance[:MAX_FEATURES]))
    return plotly_figure(title=f"What the model relies on{warning}", figure=figure)


def examples(audit: AuditResult) -> list[BaseWidgetInfo]:
    """Show the texts or images behind the findings, and the first few picked explanations."""
    blocks = [(block.title, block) for block in list(audit.features_shown().values())[:_MAX_BLOCKS]]
    blocks += [
        (f"Row {picked.row}: {cell(picked.prediction)}", audit.shown_rows[picked.row])
        for picked in audit.picked_explanations()[:_MAX_BLOCKS]
        if picked.row in audit.shown_rows
    ]
    return [widget for title, block in blocks for widget in _evidence(title, block)]


def _evidence(title: str, block: Evidence) -> list[BaseWidgetInfo]:
    if block.kind == "withheld" or block.kind == "pairs":  # only reports show exemplars
        return []
    if block.kind == "table":
        return _table(title, block.columns, block.rows)
    if block.kind == "outcomes":
        figure = figures.draw_outcomes(specs.outcome_chart(block))
        return [plotly_figure(title=title, figure=figure)]
    if block.kind == "series":
        figure = figures.draw_lines(specs.line_chart(block))
    else:
        figure = figures.draw_media(block)
    return [plotly_figure(title=title, figure=figure, size=WidgetSize.HALF)]


def _table(
    title: str, columns: Sequence[str], rows: Sequence[Sequence[str]]
) -> list[BaseWidgetInfo]:
    return [table_data(title=title, column_names=columns, data=rows)] if rows else []
