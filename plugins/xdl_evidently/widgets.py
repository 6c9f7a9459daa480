"""What a snapshot shows. Users' text goes only where Evidently keeps it literal."""

import html
from collections.abc import Sequence

import plotly.graph_objects as go
from evidently.legacy.model.widget import BaseWidgetInfo
from evidently.legacy.renderers.html_widgets import CounterData, counter, plotly_figure, table_data

from xdl_dashboards import phrases
from xdl_evidently.evidence import widgets_of
from xdl_monitor.results import AuditResult, CheckResult, Importance
from xdl_monitor.results.wording import cell, percent

_BLOCKS_SHOWN = 4


def findings(audit: AuditResult) -> list[BaseWidgetInfo]:
    verdict = CounterData(label=phrases.scope(audit), value=phrases.headline(audit))
    rows = [
        (f.severity, f.kind, f.subject, f.summary, f.advice)
        for group in audit.findings_by_subject().values()
        for f in group
    ]
    return [
        counter(counters=[verdict]),
        *_table("", ["Take care"], [[caveat] for caveat in phrases.caveats(audit)]),
        *_table("Findings", ["Severity", "Check", "Subject", "Finding", "What to do"], rows),
    ]


def measures(check: CheckResult) -> list[BaseWidgetInfo]:
    rows = [
        (
            phrases.measure_name(measure.name),
            phrases.subject(measure),
            phrases.figure(measure.value),
            phrases.interval(measure),
            phrases.figure(measure.threshold),
            measure.verdict or "",
        )
        for measure in check.measures
        if check.status != "skipped"
    ]
    columns = ["Measure", "Subject", "Value", "Interval", "Threshold", "Verdict"]
    evidence = [w for block in check.evidence[:2] for w in widgets_of(block.title, block)]
    return [*_table(f"Check {check.name}: {check.status}", columns, rows), *evidence]


def rule_book(audit: AuditResult) -> list[BaseWidgetInfo]:
    rows = [
        (
            " and ".join(phrases.premise(anchor)),
            phrases.answer(anchor),
            percent(anchor.precision or 0),
            percent(anchor.coverage or 0),
        )
        for anchor in audit.rule_book_anchors()
    ]
    title = f"Rule book, covering {percent(audit.rule_book.coverage)} of the traffic"
    return _table(title, ["If", "The model answers", "Precision", "Covers"], rows)


def importance(items: Sequence[Importance]) -> list[BaseWidgetInfo]:
    bars = go.Bar(
        x=[item.importance for item in items],
        y=[html.escape(item.feature, quote=False) for item in items],  # Plotly reads tags
        orientation="h",
        marker_color="#0072b2",
    )
    figure = go.Figure(bars, {"yaxis": {"autorange": "reversed", "type": "category"}})
    return [plotly_figure(title="What the model relies on", figure=figure)]


def shown(audit: AuditResult) -> list[BaseWidgetInfo]:
    """The texts or images behind the findings, and the first few picked explanations."""
    blocks = [
        (block.title, block) for block in list(audit.features_shown().values())[:_BLOCKS_SHOWN]
    ]
    blocks += [
        (f"Row {picked.row}: {cell(picked.prediction)}", audit.shown_rows[picked.row])
        for picked in audit.picked_explanations()[:_BLOCKS_SHOWN]
        if picked.row in audit.shown_rows
    ]
    return [widget for title, block in blocks for widget in widgets_of(title, block)]


def _table(title: str, columns: list[str], rows: Sequence[Sequence[str]]) -> list[BaseWidgetInfo]:
    return [table_data(title=title, column_names=columns, data=rows)] if rows else []
