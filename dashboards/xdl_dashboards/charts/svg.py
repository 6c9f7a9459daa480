"""Draws the reports' charts with Matplotlib. Each is called without the canvas: see `drawing`."""

from collections.abc import Mapping, Sequence
from datetime import datetime

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import date2num
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from xdl_dashboards.charts.canvas import INCHES_PER_LINE, Canvas, drawing
from xdl_dashboards.charts.specs import (
    VERDICT_STYLES,
    Bar,
    Dots,
    IntervalChart,
    IntervalRow,
    LineChart,
    OutcomeChart,
)
from xdl_dashboards.charts.style import BLUE, GREY, INK, LINE, VERMILION
from xdl_dashboards.wording import measure_text

_MARKERS = {"circle": "o", "diamond": "D", "square": "s"}
_LINE_STYLES = {"solid": "-", "dash": "--", "dashdot": "-.", "dot": ":"}
# Each status's colour, marker and marker size.
_STATUS_MARKS = {
    "passed": (BLUE, "o", 4),
    "flagged": (VERMILION, "D", 8),
    "noted": (GREY, "d", 5),
    "inconclusive": (GREY, "|", 10),
    "failed": (INK, "x", 8),
}


@drawing
def draw_bars(canvas: Canvas, bars: Sequence[Bar]) -> None:
    axes = canvas.rows(canvas.figure.subplots(), [bar.label for bar in bars])
    values = [bar.value for bar in bars]
    drawn = axes.barh(range(len(bars)), values, color=[bar.colour for bar in bars], height=0.62)
    axes.bar_label(drawn, [bar.caption for bar in bars], padding=4)
    axes.set_xlim(0, (2.9 if canvas.is_narrow else 1.3) * max(values) or 1)
    axes.xaxis.set_visible(False)
    axes.spines["bottom"].set_visible(False)
    canvas.height += 0.1


@drawing
def draw_intervals(canvas: Canvas, chart: IntervalChart) -> None:
    axes = canvas.rows(canvas.figure.subplots(), [row.label for row in chart.rows])
    left, right = _x_limits(chart.rows)
    marks = {}
    for y, row in enumerate(chart.rows):
        colour, shape = VERDICT_STYLES[row.verdict]
        ends = (left if row.low is None else row.low, right if row.high is None else row.high)
        axes.plot(ends, (y, y), color=colour, linewidth=2)
        (marks[row.verdict],) = axes.plot(row.value, y, _MARKERS[shape], color=colour)
    thresholds, centres = [row.threshold for row in chart.rows], np.arange(len(chart.rows))
    axes.vlines(thresholds, centres - 0.5, centres + 0.5, color=INK, linewidth=1)
    shared = measure_text.measure_value(thresholds[0]) if len(set(thresholds)) == 1 else ""
    marks[f"limit {shared}".strip()] = Line2D([], [], color=INK, marker="|", ms=12, linestyle="")
    axes.set_xlim(left, right)
    canvas.legend([*marks.values()], [*marks])
    canvas.x_label(chart.x_label)


@drawing
def draw_lines(canvas: Canvas, chart: LineChart) -> None:
    axes, drawn = canvas.figure.subplots(), []
    for line in chart.lines:
        drawn += axes.plot(chart.x, line.y, _LINE_STYLES[line.dash], color=line.colour)
        if line.low:
            axes.fill_between(
                chart.x, line.low, line.high, color=line.colour, alpha=0.12, linewidth=0
            )
    axes.locator_params(axis="x", integer=all(x == round(x) for x in chart.x))
    axes.set_ylabel(canvas.wrapped(chart.y_label, 2.4 / canvas.width))
    canvas.legend(drawn, [line.label for line in chart.lines])
    canvas.x_label(chart.x_label)
    canvas.height += 2.3


@drawing
def draw_outcomes(canvas: Canvas, chart: OutcomeChart) -> None:
    """Draw the periods side by side or, on a phone, one above the other."""
    count = len(chart.panels)
    shape = (count, 1) if canvas.is_narrow else (1, count)
    grid = canvas.figure.subplots(*shape, sharex=True, sharey=True, squeeze=False)
    for index, (axes, panel) in enumerate(zip(grid.flat, chart.panels, strict=True)):
        is_new_row = canvas.is_narrow or index == 0
        canvas.rows(axes, chart.values, adds_height=is_new_row)
        title = canvas.wrapped(panel.title, (0.9 - canvas.label_share(chart.values)) / shape[1], 4)
        axes.set_title(title, loc="left", fontweight="bold")
        canvas.height += is_new_row * (INCHES_PER_LINE * title.count("\n") + 0.8)
        axes.grid(axis="y", color=LINE)
        axes.tick_params(labelbottom=True)
        marks = [_dots(axes, dots) for dots in panel.dots]
    axes.xaxis.set_major_locator(MaxNLocator(3 if canvas.is_narrow else 5, steps=[1, 2, 5, 10]))
    numbers = PercentFormatter(1) if chart.is_share else StrMethodFormatter("{x:,.10g}")
    axes.xaxis.set_major_formatter(numbers)
    canvas.legend(marks, [dots.label for dots in chart.panels[-1].dots])
    canvas.x_label(chart.x_label)


@drawing
def draw_timeline(canvas: Canvas, audits: Sequence[tuple[datetime, Mapping[str, str]]]) -> None:
    """Draw each check's status at each window's start. One that tested nothing has no mark."""
    names = list(dict.fromkeys(name for _, checks in audits for name in checks))
    axes, drawn = canvas.rows(canvas.figure.subplots(), names), []
    for status, (colour, marker, size) in _STATUS_MARKS.items():
        marks = [
            (date2num(date), names.index(name))
            for date, checks in audits
            for name in checks
            if checks[name] == status
        ]
        x, y = np.reshape(marks, (-1, 2)).T
        drawn += axes.plot(x, y, marker, color=colour, markersize=size)
    canvas.legend([*drawn, *axes.plot([], [], " ")], [*_STATUS_MARKS, "no mark: not tested"])
    canvas.dates(axes, [date2num(date) for date, _ in audits])
    canvas.x_label("Start of the window")


def _dots(axes: Axes, dots: Dots) -> Line2D:
    values, rows = np.array(dots.x, float), np.arange(len(dots.x))
    if dots.low:
        ends = np.array([dots.low, dots.high], float)
        axes.hlines(rows, *ends, color=dots.colour, linewidth=7, alpha=0.3)
    style = _MARKERS[dots.shape] + _LINE_STYLES[dots.dash]
    return axes.plot(values, rows, style, color=dots.colour, linewidth=1.2)[0]


def _x_limits(rows: Sequence[IntervalRow]) -> tuple[float, float]:
    """Return a range that shows zero, every estimate and every threshold.

    A very wide interval runs off the chart, so that it does not squash the others.
    """
    points = [row.threshold for row in rows] + [row.value for row in rows]
    ends = [end for row in rows for end in (row.low, row.high) if end is not None]
    lowest, highest = min(0, *points), max(points)
    span = highest - lowest or 1
    left = max(min([lowest, *ends]), lowest - span)
    right = min(max([highest, *ends]), highest + span)
    return left - 0.04 * span, right + 0.04 * span
