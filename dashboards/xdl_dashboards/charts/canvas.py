"""What all SVG charts share: a wide and a narrow drawing of each, and their axes."""

import io
import re
import textwrap
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Concatenate, ParamSpec

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.dates import num2date
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from xdl_dashboards.charts.style import GREY, INK
from xdl_monitor.results.wording import printable

_P = ParamSpec("_P")

INCHES_PER_LINE = 0.19
_WIDE, _NARROW = 8.6, 3.6
_CHARACTERS_PER_INCH = 11.5
_BREAKS = re.compile(r"(\s+|(?<=[_-]))")  # a long column name may break after an underscore
_STYLE: dict[Any, Any] = {
    # Text stays text, so the browser finds a font for any script, whatever Matplotlib lacks.
    "svg.fonttype": "none",
    "svg.hashsalt": "xdl",
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.titlesize": "medium",
    "axes.formatter.useoffset": False,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), INK),
}


class Canvas:
    """A figure of a fixed width. Whoever draws on it adds to its `height`, in inches."""

    def __init__(self, *, is_narrow: bool) -> None:
        self.figure, self.is_narrow = Figure(layout="constrained"), is_narrow
        self.width, self.height = _NARROW if is_narrow else _WIDE, 0.0

    def wrapped(self, text: str, share: float = 1.0, max_lines: int = 3) -> str:
        """Break a user's text into lines that fit this share of the width."""
        length = int(share * self.width * _CHARACTERS_PER_INCH)
        wrapper = textwrap.TextWrapper(length)
        wrapper.wordsep_re = _BREAKS
        lines = wrapper.wrap(printable(text))
        if len(lines) > max_lines:
            lines[max_lines - 1 :] = [lines[max_lines - 1][: length - 1] + "…"]
        return "\n".join(lines)

    def label_share(self, labels: Sequence[str]) -> float:
        """Return the share of the width that rows with these labels give to them."""
        needed = (max(map(len, map(printable, labels)), default=0) + 2) / (
            self.width * _CHARACTERS_PER_INCH
        )
        return min(needed, 0.45 if self.is_narrow else 0.35)

    def rows(self, axes: Axes, labels: Sequence[str], *, adds_height: bool = True) -> Axes:
        """Give the axes a row for each label, from the top down."""
        share = self.label_share(labels)
        shown = [self.wrapped(label, share, 2) for label in labels]
        axes.set_yticks(range(len(labels)), shown)
        axes.set_ylim(len(labels) - 0.5, -0.5)
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        axes.xaxis.set_major_locator(MaxNLocator(3 if self.is_narrow else 6, steps=[1, 2, 5, 10]))
        if adds_height:
            self.height += len(labels) * (0.4 if "\n" in "".join(shown) else 0.28)
        return axes

    def legend(self, marks: Sequence[Artist], labels: Sequence[str]) -> None:
        """Put a legend on top, in as many columns as fit."""
        shown = [self.wrapped(label, 0.85) for label in labels]
        each = max(map(len, shown)) / _CHARACTERS_PER_INCH + 0.5
        columns = max(1, min(len(shown), int(self.width / each)))
        self.figure.legend(
            marks, shown, loc="outside upper left", ncols=columns, frameon=False, columnspacing=1
        )
        lines = sum(label.count("\n") + 1.2 for label in shown)
        self.height += INCHES_PER_LINE * lines / columns + 0.15

    def x_label(self, text: str) -> None:
        """Label the horizontal axis, across the whole width, since rows' labels take much of it."""
        shown = self.wrapped(text)
        self.figure.supxlabel(shown, fontsize="medium")
        self.height += INCHES_PER_LINE * (shown.count("\n") + 1) + 0.4

    def dates(self, axes: Axes, dates: Sequence[float]) -> None:
        """Mark a few of the `date2num` dates that were drawn, each with its day, month and year."""
        distinct = sorted(set(dates))
        least_gap = (distinct[-1] - distinct[0]) / (2.5 if self.is_narrow else 8)
        ticks = distinct[-1:]
        for date in distinct[-2::-1]:
            if ticks[-1] - date >= least_gap:
                ticks.append(date)
        days = {num2date(tick).date() for tick in ticks}
        under = "%Y" if len(days) == len(ticks) else "%H:%M"

        def label(tick: float, _: int) -> str:
            date = num2date(tick)
            return f"{date.day} {date:%b}\n{date:{under}}"

        axes.set_xticks(ticks[::-1])
        axes.xaxis.set_major_formatter(FuncFormatter(label))
        self.height += 0.5

    def as_svg(self) -> str:
        self.figure.set_size_inches(self.width, self.height)
        text = io.StringIO()
        # Without a date or a version, the same chart always gives the same bytes.
        blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        self.figure.savefig(text, format="svg", transparent=True, metadata=blank)
        svg = text.getvalue()
        return svg[svg.index("<svg") :]


@dataclass(frozen=True)
class Drawing:
    """A chart that can be drawn at either width. A phone would shrink a wide one past reading."""

    draw: Callable[[Canvas], None]

    def as_svg(self, *, is_narrow: bool) -> str:
        # A notebook's user may have chosen another style for their own plots.
        with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")
            canvas = Canvas(is_narrow=is_narrow)
            self.draw(canvas)
            return canvas.as_svg()


def drawing(draw: Callable[Concatenate[Canvas, _P], None]) -> Callable[_P, Drawing]:
    """Turn a function that draws on a canvas into one that takes no canvas and gives a Drawing."""
    return lambda *args, **kwargs: Drawing(lambda canvas: draw(canvas, *args, **kwargs))
