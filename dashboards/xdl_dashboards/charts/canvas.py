"""What all SVG charts share: a wide and a narrow drawing of each, with lines, marks and text.

The SVG is written directly, since a plotting library takes seconds for one page's charts. Lengths
are in points, from the top left.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Concatenate, Literal, ParamSpec
from xml.etree.ElementTree import Element, SubElement, tostring

from xdl_dashboards.charts.lettering import (
    FONT_SIZE,
    FONTS,
    LINE_HEIGHT,
    height_of,
    width_of,
    wrapped,
)
from xdl_dashboards.charts.specs import Dash
from xdl_dashboards.charts.style import INK

_P = ParamSpec("_P")

XY = tuple[float, float]
Anchor = Literal["start", "middle", "end"]

GAP = 4
_WIDE, _NARROW = 620, 260
_KEY_WIDTH = 20
_DASHES = {"solid": "none", "dash": "5 2.5", "dashdot": "8 2 1.5 2", "dot": "1.5 2.5"}
# The corners of each shape but the circle, at a size of 2.
_OUTLINES: dict[str, Sequence[XY]] = {
    "square": ((-1, -1), (1, -1), (1, 1), (-1, 1)),
    "diamond": ((0, -1.4), (1.4, 0), (0, 1.4), (-1.4, 0)),
    "thin diamond": ((0, -1.4), (0.8, 0), (0, 1.4), (-0.8, 0)),
    "triangle": ((0, -1), (1, 1), (-1, 1)),
    "stroke": ((0, -1), (0, 1)),
    "cross": ((-1, -1), (1, 1), (0, 0), (1, -1), (-1, 1), (0, 0)),
}


@dataclass(frozen=True)
class Pen:
    """How points are drawn: each as a `shape`, and joined by a line if there is a `dash`."""

    colour: str
    shape: str | None = None
    dash: Dash | None = None
    width: float = 1.5
    size: float = 6
    opacity: float = 1


class Canvas:
    """A picture of a fixed width, filled from the top down. Each part adds to its `height`."""

    def __init__(self, *, is_narrow: bool) -> None:
        self.is_narrow, self.width = is_narrow, _NARROW if is_narrow else _WIDE
        self.height: float = GAP
        self._root = Element("svg", xmlns="http://www.w3.org/2000/svg")

    def plot(self, points: Sequence[XY | None], pen: Pen) -> None:
        """Draw points. A None breaks their line."""
        if pen.dash:
            for is_gap, run in groupby(points, lambda point: point is None):
                if not is_gap:
                    self._add(
                        "polyline",
                        points=_listed(filter(None, run)),
                        fill="none",
                        stroke=pen.colour,
                        stroke_width=pen.width,
                        stroke_dasharray=_DASHES[pen.dash],
                        opacity=pen.opacity,
                    )
        if pen.shape:
            radius, paint = pen.size / 2, {"fill": pen.colour, "stroke": pen.colour}
            for x, y in filter(None, points):
                if pen.shape == "circle":
                    self._add("circle", cx=x, cy=y, r=radius, **paint)
                else:
                    corners = (
                        (x + radius * dx, y + radius * dy) for dx, dy in _OUTLINES[pen.shape]
                    )
                    self._add("polygon", points=_listed(corners), **paint)

    def fill(self, corners: Iterable[XY], colour: str, opacity: float = 1) -> None:
        self._add("polygon", points=_listed(corners), fill=colour, opacity=opacity)

    def text(self, x: float, y: float, text: str, anchor: Anchor = "start", **style: str) -> None:
        """Write lines that are centred on the height `y`. `style` has further SVG attributes."""
        baseline = y - (height_of(text) - LINE_HEIGHT) / 2 + 0.35 * FONT_SIZE
        for number, line in enumerate(text.split("\n")):
            at = baseline + number * LINE_HEIGHT
            self._add("text", x=x, y=at, text_anchor=anchor, **style).text = line

    def legend(self, keys: Sequence[tuple[Pen, str]]) -> None:
        """Add a legend, with as many keys to a row as fit."""
        x, row_height = 0.0, 0.0
        for pen, label in keys:
            shown = wrapped(label, self.width - _KEY_WIDTH - 3 * GAP)
            width = _KEY_WIDTH + 2 * GAP + width_of(shown)
            if x and x + width > self.width:
                self.height, x, row_height = self.height + row_height, 0, 0
            y = self.height + height_of(shown) / 2
            line = [(x + GAP, y), (x + GAP + _KEY_WIDTH, y)]
            self.plot(line, Pen(pen.colour, dash=pen.dash, width=pen.width))
            self.plot([(x + GAP + _KEY_WIDTH / 2, y)], pen)
            self.text(x + _KEY_WIDTH + 2 * GAP, y, shown)
            x, row_height = x + width + 2 * GAP, max(row_height, height_of(shown) + GAP)
        self.height += row_height + 2 * GAP

    def x_label(self, text: str) -> None:
        """Label the horizontal axis, across the whole width, since rows' labels take much of it."""
        shown = wrapped(text, self.width - 2 * GAP)
        self.text(self.width / 2, self.height + height_of(shown) / 2, shown, "middle")
        self.height += height_of(shown)

    def as_svg(self) -> str:
        height = round(self.height + GAP)
        self._root.attrib |= {
            "width": f"{self.width}pt",
            "height": f"{height}pt",
            "viewBox": f"0 0 {self.width} {height}",
            # Text stays text, so the browser finds a font for any script.
            "font-family": FONTS,
            "font-size": str(FONT_SIZE),
            "fill": INK,
        }
        return tostring(self._root, encoding="unicode")

    def _add(self, tag: str, **attributes: str | float) -> Element:
        texts = {
            name.replace("_", "-"): value if isinstance(value, str) else f"{round(value, 2):g}"
            for name, value in attributes.items()
        }
        return SubElement(self._root, tag, texts)


@dataclass(frozen=True)
class Drawing:
    """A chart that can be drawn at either width. A phone would shrink a wide one past reading."""

    draw: Callable[[Canvas], None]

    def as_svg(self, *, is_narrow: bool) -> str:
        canvas = Canvas(is_narrow=is_narrow)
        self.draw(canvas)
        return canvas.as_svg()


def drawing(draw: Callable[Concatenate[Canvas, _P], None]) -> Callable[_P, Drawing]:
    """Turn a function that draws on a canvas into one that takes no canvas and gives a Drawing."""
    return lambda *args, **kwargs: Drawing(lambda canvas: draw(canvas, *args, **kwargs))


def _listed(points: Iterable[XY]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
