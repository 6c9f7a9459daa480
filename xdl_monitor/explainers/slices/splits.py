"""Finds each column's best condition, given the sums of a per-row number in its bins.

A condition's worth is a log-likelihood ratio, less the logarithm of the number of conditions like
it. So a narrower range or a longer list of categories has to earn its place.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from xdl_monitor.data.sample import Floats, Ints, Mask
from xdl_monitor.explainers.slices.bins import BINS, MISSING, WIDTH

Gain = Callable[[Floats, Floats], Floats]
"""The log-likelihood ratio of sets of rows, given the sums of their values and their sizes."""

_COARSE_STEP = 5


class Splits(NamedTuple):
    """For each column: the `chosen` bins, their `gain`, and the `cost` of choosing them."""

    chosen: Mask
    gain: Floats
    cost: Floats


def best_ranges(sums: Floats, sizes: Floats, bins: Ints, gain: Gain, *, is_fine: bool) -> Splits:
    """Choose a range of each numeric column's `bins`. With two ends it is coarse, unless fine."""
    starts, stops = _ranges(1 if is_fine else _COARSE_STEP)
    totals = [np.cumsum(np.hstack([0 * x[:, :1], x[:, :BINS]]), axis=1) for x in (sums, sizes)]
    gains = gain(*(total[:, stops] - total[:, starts] for total in totals))
    ends = (starts > 0).astype(int) + (stops < bins[:, None])
    costs = ends * range_cost(bins)[:, None]
    worth = np.where((ends > 0) & (starts < bins[:, None]), gains - costs, -np.inf)
    columns, best, position = np.arange(len(sums)), worth.argmax(axis=1), np.arange(WIDTH)
    chosen = (position >= starts[best, None]) & (position < stops[best, None])
    cost = costs[columns, best]
    return _or_missing(Splits(chosen, worth[columns, best] + cost, cost), sums, sizes, gain)


def best_sets(sums: Floats, sizes: Floats, bins: Ints, gain: Gain) -> Splits:
    """Choose a set of each column's categories, from among those with the highest means."""
    # Shrinking the means keeps a category of a few lucky rows from coming first.
    most = bins.max()
    is_present = sizes[:, :most] > 0
    means = np.where(is_present, sums[:, :most] / (sizes[:, :most] + 5), -np.inf)
    order = np.argsort(-means, axis=1, kind="stable")
    gains = gain(*(np.take_along_axis(x, order, axis=1).cumsum(axis=1) for x in (sums, sizes)))
    taken, present = np.arange(1, most + 1), is_present.sum(axis=1, keepdims=True)
    costs = set_cost(np.minimum(taken, bins[:, None]), bins[:, None])
    takes_all = (taken == present) & ~sizes[:, BINS:].any(axis=1, keepdims=True)
    worth = np.where((taken <= present) & ~takes_all, gains - costs, -np.inf)
    columns, best = np.arange(len(sums)), worth.argmax(axis=1)
    chosen = np.zeros(sums.shape, bool)
    np.put_along_axis(chosen, order, taken <= best[:, None] + 1, axis=1)
    cost = costs[columns, best]
    return _or_missing(Splits(chosen, worth[columns, best] + cost, cost), sums, sizes, gain)


def range_cost(bins: Ints) -> Floats:
    """Return the cost of one end of a range. Neighbouring limits hardly differ, so count as one."""
    return np.asarray(np.log(np.clip(bins, 2, 10)))


def set_cost(taken: Ints, bins: Ints) -> Floats:
    return np.asarray(gammaln(bins + 1) - gammaln(taken + 1) - gammaln(bins - taken + 1))


def _or_missing(splits: Splits, sums: Floats, sizes: Floats, gain: Gain) -> Splits:
    gains = gain(sums[:, MISSING], sizes[:, MISSING])
    is_better = gains > splits.gain - splits.cost
    chosen = np.where(is_better[:, None], np.arange(WIDTH) == MISSING, splits.chosen)
    return Splits(chosen, np.where(is_better, gains, splits.gain), splits.cost * ~is_better)


@cache
def _ranges(step: int) -> tuple[Ints, Ints]:
    """Return the ranges to try: those with one end, and those with both ends on a grid."""
    starts, stops = np.triu_indices(BINS + 1, 1)
    is_open = (starts == 0) | (stops == BINS)
    # A column of few values has only the first bins, and any range of them may matter.
    is_kept = is_open | (stops <= 12) | ((starts % step == 0) & (stops % step == 0))
    return starts[is_kept], stops[is_kept]
