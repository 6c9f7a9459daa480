"""The grid on which a table's rule book is searched for."""

from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from xdl_monitor.data.sample import Floats, Ints, Mask
from xdl_monitor.results import Condition

Box = dict[int, Mask]
"""A rule, as the bins that it allows on each of a few axes."""


class Rows(NamedTuple):
    """Some rows' cells in the grid, and the model's answers for them."""

    cells: Ints
    answers: Floats


class Grid(Protocol):
    """A sample cut into bins along *axes*: its columns, and flags such as "is missing".

    Attributes
    ----------
    cells
        Each sampled row's bin on each axis, with shape (rows, axes).
    is_ordered
        Marks the axes of which a rule takes a range of bins. Of the others it takes any set.
    is_usable
        Marks the bins that a rule may allow, with shape (axes, bins). Bins are numbered as a
        `BinnedColumn`'s are.
    """

    cells: Ints
    is_ordered: Mask
    is_usable: Mask

    def mixed(self, count: int, rng: np.random.Generator) -> Rows:
        """Score sampled rows that have some of their values from other rows."""

    def draws(self, box: Box, count: int, rng: np.random.Generator) -> Rows:
        """Score new, independent draws that meet a box. These define its precision."""

    def conditions(self, box: Box) -> tuple[Condition, ...]:
        """Return a box's conditions as they are reported."""


@runtime_checkable
class SupportsGrid(Protocol):
    """A space whose rows share their parts, so that a rule can be sought for many at once."""

    def grid(self) -> Grid: ...
