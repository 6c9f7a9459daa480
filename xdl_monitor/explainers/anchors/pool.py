"""The real and perturbed rows, with their answers, on which every candidate box is rated."""

import numpy as np

from xdl_monitor.data.sample import Floats, Ints, Mask
from xdl_monitor.perturbation.grid import Box, Rows


def rows_in(box: Box, cells: Ints) -> Mask:
    is_inside = np.ones(len(cells), bool)
    for axis, bins in box.items():
        is_inside &= bins.take(cells[:, axis])
    return is_inside


class Pool:
    """The sample's `real` rows, then `mixed` rows, then draws from each box that has been tested.

    Those draws crowd the boxes that they came from. So a perturbed row's weight is one over how
    densely its place has been drawn from, and a box that reaches beyond them is still rated fairly.
    """

    def __init__(self, real: Rows, mixed: Rows) -> None:
        self.cells, self.answers = real
        self._append(mixed)
        self.real = slice(len(real.cells))
        self.mixed = slice(len(real.cells), len(self.cells))
        self._density = np.ones(len(mixed.cells))
        self._sources: list[tuple[Box, float]] = []

    @property
    def weights(self) -> Floats:
        """The weight of each perturbed row."""
        return 1 / self._density

    def add(self, box: Box, draws: Rows) -> None:
        """Add draws from a box that holds a real row."""
        is_inside = rows_in(box, self.cells)
        density = len(draws.cells) / is_inside[: self.mixed.stop].sum()
        self._sources.append((box, density))
        of_old = self._density + density * is_inside[self.mixed.start :]
        of_new = 1 + sum(added * rows_in(source, draws.cells) for source, added in self._sources)
        self._density = np.hstack([of_old, of_new])
        self._append(draws)

    def _append(self, rows: Rows) -> None:
        # The search reads one axis at a time, so each is kept contiguous.
        self.cells = np.hstack([self.cells.T, rows.cells.T]).T
        self.answers = np.concatenate([self.answers, rows.answers])
