"""Ratios of, and gaps between, the rates of several groups, with intervals.

A comparison's interval is recovered from those of its two rates (Zou and Donner's MOVER), so it
holds for small groups, rates of 0 and clustered rows. `alpha` is split among all pairs of groups.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import permutations
from typing import NamedTuple

import numpy as np

from xdl_monitor.data.sample import Floats, Mask
from xdl_monitor.stats.intervals import exact_interval

_RATIO_GRID = np.linspace(0, 1, 1001)


@dataclass(frozen=True)
class IntervalEstimate:
    value: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class Rate(IntervalEstimate):
    """A share of some `rows`, with its standard `error`. `clusters` counts independent rows."""

    rows: int
    error: float
    clusters: int | None = None

    def margins(self, alpha: float) -> tuple[float, float]:
        """Return how far an interval at level `alpha` extends below and above the value."""
        low, high = exact_interval(self.value, self.error, self.clusters or self.rows, alpha)
        return self.value - low, high - self.value


class PairwiseGaps(NamedTuple):
    """Square tables of each row's group less each column's: the gaps, and their intervals."""

    value: Floats
    low: Floats
    high: Floats

    def clearest(self, among: Mask) -> tuple[int, int]:
        """Return the pair whose gap is surely the widest. A tiny group's may only seem so."""
        lows = np.where(among & ~np.eye(len(among), dtype=bool), self.low, -np.inf)
        higher, lower = divmod(int(lows.argmax()), len(among))
        return higher, lower

    def of(self, pair: tuple[int, int]) -> IntervalEstimate:
        value, low, high = (float(table[pair]) for table in self)
        return IntervalEstimate(value, (low, high))


def ratios_to_highest(rates: Mapping[str, Rate], alpha: float) -> dict[str, IntervalEstimate]:
    """Return each group's rate over the highest rate.

    Which rate is highest is uncertain too, so each is compared with every other.
    """
    highest = max(rate.value for rate in rates.values())
    intervals: dict[str, list[tuple[float, float]]] = {group: [] for group in rates}
    for (group, rate), (_, baseline) in permutations(rates.items(), 2):
        # A ratio r is plausible if the interval of `rate - r * baseline` includes 0.
        low, high = _difference_interval(rate, baseline, _RATIO_GRID, alpha / _pairs(rates))
        ends = _RATIO_GRID[low >= 0].max(initial=0), _RATIO_GRID[high <= 0].min(initial=1)
        intervals[group].append(ends)
    return {
        group: IntervalEstimate(
            rate.value / highest, tuple(np.min(intervals[group], axis=0).tolist())
        )
        for group, rate in rates.items()
    }


def gaps_to_lowest(rates: Mapping[str, Rate], alpha: float) -> dict[str, IntervalEstimate]:
    """Return each group's rate minus the lowest rate."""
    lowest = min(rate.value for rate in rates.values())
    intervals: dict[str, list[Floats]] = {group: [np.zeros(2)] for group in rates}
    for (group, rate), (_, baseline) in permutations(rates.items(), 2):
        ends = _difference_interval(rate, baseline, np.ones(1), alpha / _pairs(rates))
        intervals[group].append(np.ravel(ends))
    return {
        group: IntervalEstimate(
            rate.value - lowest, tuple(np.max(intervals[group], axis=0).tolist())
        )
        for group, rate in rates.items()
    }


def _pairs(rates: Mapping[str, Rate]) -> float:
    return len(rates) * (len(rates) - 1) / 2


def _difference_interval(
    rate: Rate, baseline: Rate, factors: Floats, alpha: float
) -> tuple[Floats, Floats]:
    """Return the ends of the interval of `rate - factor * baseline`, for each factor."""
    down, up = rate.margins(alpha)
    baseline_down, baseline_up = baseline.margins(alpha)
    difference = rate.value - factors * baseline.value
    return (
        difference - np.hypot(down, factors * baseline_up),
        difference + np.hypot(up, factors * baseline_down),
    )


def pairwise_gaps(rates: Mapping[str, Rate], alpha: float, factor: float = 1) -> PairwiseGaps:
    """Return `factor` times each group's rate, minus each other group's."""
    values = np.array([rate.value for rate in rates.values()])
    down, up = np.array([rate.margins(alpha / _pairs(rates)) for rate in rates.values()]).T
    gaps = factor * values[:, None] - values
    low, high = np.hypot(factor * down[:, None], up), np.hypot(factor * up[:, None], down)
    return PairwiseGaps(gaps, gaps - low, gaps + high)
