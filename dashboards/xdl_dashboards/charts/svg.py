"""Draws the reports' charts. Each is called without the canvas: see `drawing`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from xdl_dashboards.charts.axes import Axes, Rows
from xdl_dashboards.charts.canvas import GAP, Canvas, Pen, drawing
from xdl_dashboards.charts.lettering import height_of, width_of, wrapped
from xdl_dashboards.charts.scales import Span, date_ticks
from xdl_dashboards.charts.specs import (
    VERDICT_STYLES,
    Bar,
    Dots,
    IntervalChart,
    IntervalRow,
    LineChart,
    OutcomeChart,
    Panel,
)
from xdl_dashboards.charts.style import BLUE, GREY, INK, VERMILION
from xdl_dashboards.wording import measure_text

_BAR_WIDTH = 12
_PLANE_HEIGHT = 160
_LEAST_HEIGHT = 72  # a line between only two rows needs room to slope
_BOLD_WIDENING = 1.15
_LIMIT = Pen(INK, dash="solid", width=1)
_STATUS_PENS = {
    "passed": Pen(BLUE, "circle", size=4),
    "flagged": Pen(VERMILION, "diamond", size=8),
    "noted": Pen(GREY, "thin diamond", size=5),
    "inconclusive": Pen(GREY, "stroke", size=10),
    "failed": Pen(INK, "cross", size=8),
}


@drawing
def draw_bars(canvas: Canvas, bars: Sequence[Bar]) -> None:
    span = Span(0, max(bar.value for bar in bars) or 1)
    (axes,) = Rows(canvas, [bar.label for bar in bars]).add(span)
    # The bars are as long as leaves room for each caption after its own.
    lengths = [
        (axes.width - width_of(bar.caption)) * span.high / bar.value
        for bar in bars
        if bar.value > 0
    ]
    axes = replace(axes, right=axes.left + min(lengths, default=axes.width))
    for row, bar in enumerate(bars):
        axes.plot((0, bar.value), (row, row), Pen(bar.colour, dash="solid", width=_BAR_WIDTH))
        x, y = axes.at(bar.value, row)
        canvas.text(x + GAP, y, bar.caption)


@drawing
def draw_intervals(canvas: Canvas, chart: IntervalChart) -> None:
    pens = {row.verdict: Pen(*VERDICT_STYLES[row.verdict]) for row in chart.rows}
    thresholds = {row.threshold for row in chart.rows}
    shared = measure_text.measure_value(*thresholds) if len(thresholds) == 1 else ""
    limit = Pen(INK, "stroke", size=12), f"limit {shared}".strip()
    canvas.legend([*((pen, verdict) for verdict, pen in pens.items()), limit])
    span = _x_limits(chart.rows)
    (axes,) = Rows(canvas, [row.label for row in chart.rows]).add(span)
    for y, row in enumerate(chart.rows):
        ends = span.low if row.low is None else row.low, span.high if row.high is None else row.high
        axes.plot(ends, (y, y), Pen(pens[row.verdict].colour, dash="solid", width=2))
        axes.plot([row.value], [y], pens[row.verdict])
        axes.plot([row.threshold] * 2, (y - 0.5, y + 0.5), _LIMIT)
    axes.x_axis()
    canvas.x_label(chart.x_label)


@drawing
def draw_lines(canvas: Canvas, chart: LineChart) -> None:
    pens = [Pen(line.colour, dash=line.dash) for line in chart.lines]
    canvas.legend([(pen, line.label) for pen, line in zip(pens, chart.lines, strict=True)])
    x = Span.around(chart.x, is_whole=all(value == round(value) for value in chart.x))
    y = Span.around(value for line in chart.lines for value in (*line.y, *line.low, *line.high))
    axes = Axes.plane(canvas, x, y, chart.y_label, _PLANE_HEIGHT)
    for pen, line in zip(pens, chart.lines, strict=True):
        if line.low:
            outline = map(axes.at, [*chart.x, *chart.x[::-1]], [*line.low, *line.high[::-1]])
            canvas.fill(outline, line.colour, opacity=0.12)
        axes.plot(chart.x, line.y, pen)
    axes.x_axis()
    canvas.x_label(chart.x_label)


@drawing
def draw_outcomes(canvas: Canvas, chart: OutcomeChart) -> None:
    """Draw the periods side by side or, on a phone, one above the other."""
    canvas.legend([(_pen_of(dots), dots.label) for dots in chart.panels[-1].dots])
    every = [dots for panel in chart.panels for dots in panel.dots]
    span = Span.around((x for d in every for x in (*d.x, *d.low, *d.high)), is_share=chart.is_share)
    rows = Rows(canvas, chart.values)
    for panels in [[panel] for panel in chart.panels] if canvas.is_narrow else [chart.panels]:
        _titles(canvas, panels, rows.columns(len(panels)))
        for axes, panel in zip(rows.add(span, len(panels), _LEAST_HEIGHT), panels, strict=True):
            axes.grid(range(len(chart.values)))
            for dots in panel.dots:
                _dots(axes, dots)
            axes.x_axis()
    canvas.x_label(chart.x_label)


@drawing
def draw_timeline(canvas: Canvas, audits: Sequence[tuple[datetime, Mapping[str, str]]]) -> None:
    """Draw each check's status at each window's start. One that tested nothing has no mark."""
    keys = [(pen, status) for status, pen in _STATUS_PENS.items()]
    canvas.legend([*keys, (Pen(INK), "no mark: not tested")])
    names = list(dict.fromkeys(name for _, checks in audits for name in checks))
    dates = [date for date, _ in audits]
    (axes,) = Rows(canvas, names).add(Span.around(date.timestamp() for date in dates))
    for status, pen in _STATUS_PENS.items():
        marks = [
            axes.at(date.timestamp(), names.index(name))
            for date, checks in audits
            for name in checks
            if checks[name] == status
        ]
        canvas.plot(marks, pen)
    axes.x_axis(date_ticks(dates, axes.width))
    canvas.x_label("Start of the window")


def _titles(canvas: Canvas, panels: Sequence[Panel], edges: Sequence[tuple[float, float]]) -> None:
    left, right = edges[0]
    titles = [wrapped(panel.title, (right - left) / _BOLD_WIDENING, 4) for panel in panels]
    canvas.height += max(map(height_of, titles)) + GAP
    for title, (left, _) in zip(titles, edges, strict=True):
        canvas.text(left, canvas.height - GAP - height_of(title) / 2, title, font_weight="bold")


def _pen_of(dots: Dots) -> Pen:
    return Pen(dots.colour, dots.shape, dots.dash, width=1.2)


def _dots(axes: Axes, dots: Dots) -> None:
    band = Pen(dots.colour, dash="solid", width=7, opacity=0.3)
    for row, ends in enumerate(zip(dots.low, dots.high, strict=True)):
        axes.plot(ends, (row, row), band)
    axes.plot(dots.x, range(len(dots.x)), _pen_of(dots))


def _x_limits(rows: Sequence[IntervalRow]) -> Span:
    """Return a range that shows zero, every estimate and every threshold.

    A very wide interval runs off the chart, so that it does not squash the others.
    """
    points = [row.threshold for row in rows] + [row.value for row in rows]
    ends = [end for row in rows for end in (row.low, row.high) if end is not None]
    lowest, highest = min(0, *points), max(points)
    span = highest - lowest or 1
    left = max(min([lowest, *ends]), lowest - span)
    right = min(max([highest, *ends]), highest + span)
    return Span(left - 0.04 * span, right + 0.04 * span)
