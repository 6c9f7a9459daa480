"""Cuts a column into the narrow bins that a slice is made of, and words a choice of them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from xdl_monitor.data.sample import Column, Floats, Ints, Mask
from xdl_monitor.results import Condition

BINS = 100
"""The most bins for a column's values. Two more follow them."""
MISSING, UNNAMED = BINS, BINS + 1
WIDTH = BINS + 2
# Conditions are stored for good, so they name no value that only a few rows have.
_MIN_ROWS_TO_NAME = 5


@dataclass(frozen=True)
class BinnedColumn:
    """A column, and the bin of each of its distinct values.

    Numbers are cut near their percentiles, at the round `limits`. Each common category is a bin,
    and the others are `UNNAMED`, which no slice includes, and a rule only by naming what it lacks.
    """

    name: str
    column: Column
    bin_of_value: Ints
    limits: Floats

    @classmethod
    def of(cls, name: str, column: Column) -> Self:
        if column.is_numeric:
            limits = _round_limits(column.cells())
            bins = np.searchsorted(limits, column.values)
        else:
            counts, limits = column.counts(), np.zeros(0)
            commonest = np.argsort(-counts, kind="stable")[:BINS]
            named = commonest[counts[commonest] >= _MIN_ROWS_TO_NAME]
            bins = np.full(len(counts), UNNAMED)
            bins[named] = np.arange(len(named))
        return cls(name, column, np.where(column.is_missing, MISSING, bins), limits)

    def conditions(self, chosen: Mask) -> list[Condition]:
        """Word a range of numbers, a set of categories, or the missing value."""
        name, is_chosen = self.name, chosen[self.bin_of_value] & (self.column.counts() > 0)
        if chosen[MISSING]:
            return [Condition(feature=name, op="missing")]
        values = self.column.values[is_chosen].tolist()
        if not self.column.is_numeric:
            if len(values) == 1:
                return [Condition(feature=name, op="==", value=values[0])]
            is_other = ~is_chosen & ~self.column.is_missing & (self.column.counts() > 0)
            can_name_others = (self.bin_of_value[is_other] != UNNAMED).all()
            if chosen[UNNAMED] or (can_name_others and 0 < 2 * is_other.sum() < len(values)):
                others = tuple(self.column.values[is_other].tolist())
                return [Condition(feature=name, op="not in", value=others)]
            return [Condition(feature=name, op="in", value=tuple(values))]
        if len(values) == 1 and np.isfinite(values[0]):
            return [Condition(feature=name, op="==", value=_plain(values[0]))]
        first, last = np.flatnonzero(chosen)[[0, -1]]
        limits = []
        if first > 0:
            limits.append(Condition(feature=name, op=">", value=_plain(self.limits[first - 1])))
        if last < len(self.limits):
            limits.append(Condition(feature=name, op="<=", value=_plain(self.limits[last])))
        return limits


def _round_limits(cells: Floats) -> Floats:
    """Return the roundest number from each percentile up to, but not including, the next."""
    ordered = np.sort(cells[np.abs(cells) < np.finfo(np.float32).max])
    if len(ordered) < 2 * _MIN_ROWS_TO_NAME:
        return np.zeros(0)
    # The ends are left out, since a limit there would tell of the most extreme rows.
    ranks = np.linspace(_MIN_ROWS_TO_NAME - 1, len(ordered) - _MIN_ROWS_TO_NAME, BINS)
    percentiles = np.unique(ordered[ranks.astype(int)])
    below, above = percentiles[:-1], percentiles[1:]
    step = 10.0 ** np.ceil(np.log10(above - below))
    coarse, fine = (np.ceil(below / size - 1e-9) * size for size in (step, step / 10))
    limits = np.where(coarse < above - 1e-9 * step, coarse, fine)
    return np.unique([float(f"{limit:.15g}") + 0.0 for limit in limits])


def _plain(number: float) -> int | float:
    return int(number) if float(number).is_integer() and abs(number) < 2**53 else float(number)
