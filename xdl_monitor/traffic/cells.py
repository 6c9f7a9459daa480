"""Reads a column's cells as the numbers or the text that the model takes."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from xdl_monitor.results import Floats, Mask


def as_text(array: pa.ChunkedArray) -> NDArray[Any]:
    """Strings, with None for the missing."""
    cells = pc.cast(array, pa.string()).to_pylist()
    return np.array([cell or None for cell in cells], object)


def as_numbers(array: pa.ChunkedArray) -> tuple[Floats, Mask]:
    """Floats, with NaN for the missing, and which cells are not numbers at all."""
    unreadable = np.zeros(len(array), bool)
    if pa.types.is_floating(array.type):
        return pc.cast(array, pa.float64()).to_numpy(), unreadable
    numbers = np.full(len(array), np.nan)
    for row, cell in enumerate(as_text(array)):
        try:
            numbers[row] = float({"true": 1, "false": 0, None: np.nan}.get(cell, cell))
        except ValueError:
            unreadable[row] = True
    return numbers, unreadable
