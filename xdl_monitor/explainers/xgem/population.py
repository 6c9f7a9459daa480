"""The rows that a VAE or an oracle is fitted to, and judged on."""

from dataclasses import dataclass

import numpy as np

from xdl_monitor.data.sample import Floats, Inputs, Ints, Mask
from xdl_monitor.perturbation.space import Space

_MAX_WEIGHT = 10.0


@dataclass(frozen=True)
class Population:
    """A space's rows, each with a target label and a group. Group −1 leaves a row out.

    `fold_keys` are random numbers that follow a row from one sample to the next, so a row that was
    held out of a fit is still held out when a later audit judges that fit.

    `strata` are what the rows are balanced on: the labels or, for a regression, finer bands.
    """

    space: Space
    labels: Ints
    groups: Ints
    fold_keys: Ints
    strata: Ints

    def fold(self, index: int, count: int) -> Mask:
        """Return which rows are in fold number `index`, out of `count`."""
        return np.asarray((self.fold_keys % count == index) & (self.groups >= 0))

    def inputs(self, rows: Ints | Mask) -> Inputs:
        return {name: column.take(rows) for name, column in self.space.inputs.items()}

    def sampling_weights(self, rows: Mask) -> Floats:
        """Return these rows' probabilities, so that each (stratum, group) is about as likely."""
        cells = self.strata[rows] * (self.groups.max() + 1) + self.groups[rows]
        sizes = np.bincount(cells)
        weights = np.minimum(len(cells) / np.count_nonzero(sizes) / sizes[cells], _MAX_WEIGHT)
        return np.asarray(weights / weights.sum())

    def oracle_weights(self, rows: Mask) -> Floats:
        """Return probabilities under which groups are about as likely, and unrelated to strata.

        The strata keep their shares. To make them alike would rest an oracle on a few rare rows.
        """
        strata, groups = self.strata[rows], self.groups[rows]
        cells, sizes = strata * (groups.max() + 1) + groups, np.bincount(groups)
        expected = np.bincount(strata)[strata] * sizes[groups] / len(groups)
        weights = np.minimum(expected / np.bincount(cells)[cells], _MAX_WEIGHT)
        weights *= np.minimum(len(groups) / np.count_nonzero(sizes) / sizes[groups], _MAX_WEIGHT)
        return np.asarray(weights / weights.sum())
