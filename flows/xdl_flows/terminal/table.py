"""Prints a table whose last column wraps, with no spaces at the ends of its lines."""

import textwrap
from collections.abc import Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style

from xdl_monitor.results.wording import printable

_MIN_LAST_COLUMN_WIDTH = 20
_COLUMN_GAP = 2


class Line(NamedTuple):
    """A paragraph in a cell, with its Rich style. A command does not wrap, so it can be copied."""

    text: str = ""
    style: str = ""
    wraps: bool = True


Cell = list[Line]


def cell(text: str, style: str = "") -> Cell:
    """Return a cell of one paragraph, or an empty one. Cells are joined with `+`."""
    return [Line(text, style)] if text else []


def command_cell(command: str) -> Cell:
    return [Line(command, "cyan", wraps=False)]


def print_table(rows: Sequence[Sequence[Cell]], headings: Sequence[str] = ()) -> None:
    """Print the rows. One whose cells are all empty is a blank line.

    This does not use Rich's `Table`, which takes most of a second for a thousand rows.
    """
    if headings:
        rows = [[cell(heading, "dim") for heading in headings], *rows]
    if not rows:
        return
    console = Console()
    rows = [[[line._replace(text=printable(line.text)) for line in c] for c in row] for row in rows]
    *fixed_columns, _ = zip(*rows, strict=True)
    widths = [_column_width(column) for column in fixed_columns]
    room = max(_MIN_LAST_COLUMN_WIDTH, console.width - sum(widths))
    segments = []
    for *cells, last in rows:
        wrapped = [Line(part, line.style) for line in last for part in _wrap(line, room)]
        # A row takes as many lines of the screen as its tallest cell.
        for parts in zip_longest(*cells, wrapped or [Line()], fillvalue=Line()):
            padding = 0
            for (text, style, _), width in zip(parts, [*widths, 0], strict=True):
                if text:
                    segments += [Segment(" " * padding), Segment(text, Style.parse(style))]
                    padding = 0
                padding += width - cell_len(text)
            segments.append(Segment.line())
    console.print(Segments(segments), crop=False)


@lru_cache  # a history names the same findings night after night
def _wrap(line: Line, room: int) -> list[str]:
    if not line.wraps:
        return [line.text]
    # Dates and names such as "Never-married" stay whole.
    return textwrap.wrap(line.text, room, break_on_hyphens=False)


def _column_width(column: Sequence[Cell]) -> int:
    return _COLUMN_GAP + max((cell_len(line.text) for lines in column for line in lines), default=0)
