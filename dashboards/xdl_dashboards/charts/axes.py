"""The part of a chart where its data goes: a row for each label, or a plane with two scales."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from xdl_dashboards.charts.canvas import GAP, XY, Canvas, Pen
from xdl_dashboards.charts.lettering import LINE_HEIGHT, height_of, width_of, wrapped
from xdl_dashboards.charts.scales import Span, Ticks
from xdl_dashboards.charts.style import GREY, LINE

_SPINE = Pen(GREY, dash="solid", width=0.8)
_GRID = Pen(LINE, dash="solid", width=0.7)
_ROW_PADDING = 7


@dataclass(frozen=True)
class Axes:
    """A box on a canvas, and the values along its sides."""

    canvas: Canvas
    x: Span
    y: Span
    left: float
    right: float
    top: float
    bottom: float

    @classmethod
    def plane(cls, canvas: Canvas, x: Span, y: Span, y_label: str, height: float) -> Self:
        """Add axes with a labelled vertical scale. They reach to the right edge."""
        top, label, ticks = canvas.height + GAP, wrapped(y_label, height), y.ticks(6)
        at = GAP + height_of(label) / 2, top + height / 2
        canvas.text(*at, label, "middle", transform="rotate(-90 {:g} {:g})".format(*at))
        left = height_of(label) + max(map(width_of, ticks.values())) + 4 * GAP
        axes = cls(canvas, x, y, left, canvas.width - GAP, top, top + height)
        axes.grid(ticks)
        for value, text in ticks.items():
            canvas.text(left - GAP, axes.at(x.low, value)[1], text, "end")
        canvas.plot([(left, top), (left, axes.bottom)], _SPINE)
        canvas.height = axes.bottom
        return axes

    @property
    def width(self) -> float:
        return self.right - self.left

    def at(self, x: float, y: float) -> XY:
        return self.x.place(x, self.left, self.right), self.y.place(y, self.bottom, self.top)

    def plot(self, xs: Iterable[float | None], ys: Iterable[float], pen: Pen) -> None:
        """Draw the points. An x of None breaks their line."""
        points = [None if x is None else self.at(x, y) for x, y in zip(xs, ys, strict=True)]
        self.canvas.plot(points, pen)

    def grid(self, ys: Iterable[float]) -> None:
        for y in ys:
            self.plot((self.x.low, self.x.high), (y, y), _GRID)

    def x_axis(self, ticks: Ticks | None = None) -> None:
        """Draw the horizontal scale, by default with round numbers."""
        canvas, bottom = self.canvas, self.bottom
        canvas.plot([(self.left, bottom), (self.right, bottom)], _SPINE)
        for value, text in (ticks or self.x.ticks_across(self.width)).items():
            x, half = self.at(value, 0)[0], width_of(text) / 2
            canvas.plot([(x, bottom), (x, bottom + GAP)], _SPINE)
            y = bottom + 1.5 * GAP + height_of(text) / 2
            canvas.text(min(x, canvas.width - half), y, text, "middle")
            canvas.height = max(canvas.height, bottom + height_of(text) + 3 * GAP)


class Rows:
    """A chart's row labels, wrapped to leave most of the width. `left` is where its data starts."""

    def __init__(self, canvas: Canvas, labels: Sequence[str]) -> None:
        room = canvas.width * (0.45 if canvas.is_narrow else 0.35)
        self._canvas, self._labels = canvas, [wrapped(label, room, 2) for label in labels]
        self.left = max(map(width_of, self._labels), default=0) + 3 * GAP

    def columns(self, count: int) -> list[tuple[float, float]]:
        """Return the left and right edges of this many axes, side by side."""
        each = (self._canvas.width - self.left + 3 * GAP) / count
        return [(self.left + each * n, self.left + each * (n + 1) - 4 * GAP) for n in range(count)]

    def add(self, x: Span, columns: int = 1, least_height: float = 0) -> list[Axes]:
        """Add the labels, from the top down, and axes beside them in which y counts the rows."""
        canvas, count = self._canvas, max(1, len(self._labels))
        each = max(map(height_of, self._labels), default=LINE_HEIGHT) + _ROW_PADDING
        each = max(each, least_height / count)
        top, y = canvas.height, Span(count - 0.5, -0.5)
        canvas.height += each * count
        for number, label in enumerate(self._labels):
            canvas.text(self.left - 2 * GAP, top + each * (number + 0.5), label, "end")
        return [Axes(canvas, x, y, *edges, top, canvas.height) for edges in self.columns(columns)]
