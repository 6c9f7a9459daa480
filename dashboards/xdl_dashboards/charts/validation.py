"""Draws the compliance report's charts of calibration, and of a figure over time."""

from collections.abc import Sequence
from datetime import datetime
from itertools import cycle
from typing import NamedTuple

from xdl_dashboards.charts.axes import Axes
from xdl_dashboards.charts.canvas import Canvas, Pen, drawing
from xdl_dashboards.charts.scales import Span, date_ticks
from xdl_dashboards.charts.style import BLUE, GREEN, GREY, INK, VERMILION
from xdl_monitor.results import Measure
from xdl_monitor.results.record import Interval
from xdl_monitor.results.validation import CalibrationBand

_MODEL_STYLES = ((BLUE, "circle"), (VERMILION, "diamond"), (GREEN, "square"), (INK, "triangle"))
_MODEL_PENS = [Pen(colour, shape, "solid", width=1, size=4) for colour, shape in _MODEL_STYLES]
_GUIDE = Pen(GREY, dash="dash")
_CALIBRATION_HEIGHT, _TREND_HEIGHT = 165, 90


class Point(NamedTuple):
    """One model's figure, on the window that starts at `date`."""

    model: str
    date: datetime
    measure: Measure


@drawing
def draw_calibration(
    canvas: Canvas, bands: Sequence[CalibrationBand], x_label: str, y_label: str, *, is_share: bool
) -> None:
    observed = Pen(BLUE, "circle", "solid", width=1)
    canvas.legend([(observed, "A band, with its interval"), (_GUIDE, "Perfect calibration")])
    values = [v for b in bands for v in (b.predicted, b.observed, *b.interval) if v is not None]
    span, ends = Span.around(values, is_share=is_share), (min(values), max(values))
    axes = Axes.plane(canvas, span, span, y_label, _CALIBRATION_HEIGHT)
    axes.plot(ends, ends, _GUIDE)
    _estimates(axes, [(band.predicted, band.observed, band.interval) for band in bands], observed)
    axes.x_axis()
    canvas.x_label(x_label)


@drawing
def draw_over_time(
    canvas: Canvas, points: Sequence[Point], name: str, reference: float | None, *, is_share: bool
) -> None:
    """Join each model's points. Models that are too many to tell apart all look alike."""
    models = list(dict.fromkeys(point.model for point in points))
    are_few = len(models) <= len(_MODEL_PENS)
    keys = list(zip(cycle(_MODEL_PENS if are_few else _MODEL_PENS[:1]), models))
    named = keys if are_few and len(models) > 1 else []
    if reference is not None:
        named = [*named, (_GUIDE, "The latest model, on the reference")]
    if named:
        canvas.legend(named)
    x = Span.around(point.date.timestamp() for point in points)
    values = (v for _, _, measure in points for v in (measure.value, *(measure.interval or ())))
    y = Span.around([*values, reference], is_share=is_share)
    axes = Axes.plane(canvas, x, y, f"{name}, with its interval", _TREND_HEIGHT)
    if reference is not None:
        axes.plot((x.low, x.high), (reference, reference), _GUIDE)
    for pen, model in keys:
        own = [(date.timestamp(), measure) for of, date, measure in points if of == model]
        _estimates(axes, [(at, m.value, m.interval) for at, m in own], pen)
    axes.x_axis(date_ticks([point.date for point in points], axes.width))
    canvas.x_label("Start of the window")


def _estimates(
    axes: Axes, points: Sequence[tuple[float, float | None, Interval | None]], pen: Pen
) -> None:
    """Draw each point's x, y and interval, as far as it has them."""
    band = Pen(pen.colour, dash="solid", width=4.5, opacity=0.3)
    for x, _, interval in points:
        axes.canvas.plot([None if y is None else axes.at(x, y) for y in interval or ()], band)
    axes.canvas.plot([None if y is None else axes.at(x, y) for x, y, _ in points], pen)
