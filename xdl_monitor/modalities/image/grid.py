"""The fixed 4 by 4 grid of regions."""

from itertools import product

import numpy as np

from xdl_monitor.data.sample import Ints
from xdl_monitor.results import Region

_ROWS = ("top", "upper", "lower", "bottom")
_COLUMNS = ("left", "centre-left", "centre-right", "right")
SIDE = len(_ROWS)

NAMES = tuple(
    f"{row} {column} " + ("corner" if row in ("top", "bottom") and "-" not in column else "region")
    for row, column in product(_ROWS, _COLUMNS)
)


def region(cell: int) -> Region:
    """Return a cell's top, left, bottom and right, as fractions of the image."""
    row, column = divmod(cell, SIDE)
    return row / SIDE, column / SIDE, (row + 1) / SIDE, (column + 1) / SIDE


def cells(height: int, width: int) -> Ints:
    """Return the cell of the grid that each pixel is in."""
    rows, columns = (np.arange(size) * SIDE // size for size in (height, width))
    return np.asarray(rows[:, None] * SIDE + columns)
