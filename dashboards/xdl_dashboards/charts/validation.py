"""Draws the compliance report's charts of calibration, and of a figure over time."""

from collections.abc import Sequence
from datetime import datetime
from itertools import cycle
from typing import NamedTuple

import numpy as np
from matplotlib.axis import Axis
from matplotlib.dates import date2num
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from xdl_dashboards.charts.canvas import Canvas, drawing
from xdl_dashboards.charts.style import BLUE, GREEN, GREY, INK, LINE, VERMILION
from xdl_monitor.results import Measure
from xdl_monitor.results.validation import CalibrationBand

_MODEL_STYLES = ((BLUE, "o"), (VERMILION, "D"), (GREEN, "s"), (INK, "^"))


class Point(NamedTuple):
    """One model's figure, on the window that starts at `date`."""

    model: str
    date: datetime
    measure: Measure


@drawing
def draw_calibration(
    canvas: Canvas, bands: Sequence[CalibrationBand], x_label: str, y_label: str, *, is_share: bool
) -> None:
    axes = canvas.figure.subplots()
    x, y, low, high = np.array([(b.predicted, b.observed, *b.interval) for b in bands], float).T
    ends = min(*x, *low), max(*x, *high)
    marks = axes.plot(x, y, "o-", color=BLUE, linewidth=1) + axes.plot(ends, ends, "--", color=GREY)
    axes.vlines(x, low, high, color=BLUE, linewidth=5, alpha=0.3)
    axes.set_ylabel(canvas.wrapped(y_label, 2.4 / canvas.width))
    for axis in (axes.xaxis, axes.yaxis):
        _number(axis, is_share)
    canvas.legend(marks, ["A band, with its interval", "Perfect calibration"])
    canvas.x_label(x_label)
    canvas.height += 2.4


@drawing
def draw_over_time(
    canvas: Canvas, points: Sequence[Point], name: str, reference: float | None, *, is_share: bool
) -> None:
    """Join each model's points. Models that are too many to tell apart all look alike."""
    axes, marks = canvas.figure.subplots(), []
    models = list(dict.fromkeys(point.model for point in points))
    are_few = len(models) <= len(_MODEL_STYLES)
    styles = cycle(_MODEL_STYLES if are_few else _MODEL_STYLES[:1])
    for model, (colour, marker) in zip(models, styles, strict=False):
        own = [(date2num(p.date), p.measure) for p in points if p.model == model]
        x, y, low, high = np.array([(at, m.value, *(m.interval or ())) for at, m in own], float).T
        marks += axes.plot(x, y, f"{marker}-", color=colour, linewidth=1, markersize=4)
        axes.vlines(x, low, high, color=colour, linewidth=4, alpha=0.3)
    axes.set_ylabel(canvas.wrapped(f"{name}, with its interval", 1.6 / canvas.width))
    _number(axes.yaxis, is_share)
    legend = dict(zip(models, marks, strict=True)) if are_few and len(models) > 1 else {}
    if reference is not None:
        legend["The latest model, on the reference"] = axes.axhline(
            reference, linestyle="--", color=GREY
        )
    if legend:
        canvas.legend([*legend.values()], [*legend])
    canvas.dates(axes, [date2num(point.date) for point in points])
    canvas.x_label("Start of the window")
    canvas.height += 1.1


def _number(axis: Axis, is_share: bool) -> None:
    axis.grid(color=LINE, linewidth=0.6)
    axis.set_major_formatter(PercentFormatter(1) if is_share else StrMethodFormatter("{x:,.10g}"))
