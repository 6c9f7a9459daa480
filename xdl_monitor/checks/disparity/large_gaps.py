"""The default rule for errors: a gap is flagged if it is both large and certain.

Large is judged on the estimate, and certain on an interval that allows for every pair of groups.
A gap that is neither flagged nor surely small stays unsettled, but withholds no pass.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from xdl_monitor.data.sample import Mask
from xdl_monitor.stats.proportions import (
    IntervalEstimate,
    PairwiseGaps,
    Rate,
    pairwise_gaps,
    ratios_to_highest,
)

LARGE_GAP = 0.1
LARGE_RATIO = 0.5
"""Where errors are rare, a few points are much: one group may have half as many as another."""
_CERTAIN_RATIO = 0.8
"""A ratio must surely be below this, as a few rare errors can give any estimate."""


@dataclass(frozen=True)
class Contrast:
    """The pair of groups that differ most clearly, and the worse group of every flagged pair."""

    higher: str
    lower: str
    size: IntervalEstimate
    worse_off: list[str]


def large_and_certain(gaps: PairwiseGaps, limit: float) -> Mask:
    return (gaps.value > limit) & (gaps.low > 0)


def clearest_gap(groups: list[str], gaps: PairwiseGaps, is_flagged: Mask) -> Contrast | None:
    if not is_flagged.any():
        return None
    pair = gaps.clearest(is_flagged)
    worse_off = [groups[index] for index in np.flatnonzero(is_flagged.any(axis=1))]
    return Contrast(groups[pair[0]], groups[pair[1]], gaps.of(pair), worse_off)


def clearest_ratio(rates: Mapping[str, Rate], alpha: float) -> Contrast | None:
    """Return the pair whose rates surely differ most in ratio, or None if all are 0."""
    if not any(rate.value for rate in rates.values()):
        return None
    groups, values = list(rates), np.array([rate.value for rate in rates.values()])
    gaps = pairwise_gaps(rates, alpha, _CERTAIN_RATIO)
    is_flagged = (values < LARGE_RATIO * values[:, None]) & (gaps.low > 0)
    is_ordered = (values[:, None] >= values) & (values[:, None] > 0)
    higher, lower = (
        groups[index] for index in gaps.clearest(is_flagged if is_flagged.any() else is_ordered)
    )
    pairs = len(groups) * (len(groups) - 1) / 2
    ratio = ratios_to_highest({name: rates[name] for name in (higher, lower)}, alpha / pairs)[lower]
    worse_off = [groups[index] for index in np.flatnonzero(is_flagged.any(axis=1))]
    return Contrast(higher, lower, ratio, worse_off)


def has_closed(gap: float, limit: float) -> bool:
    """Return whether a gap is narrow enough to end its finding.

    Few samples can prove a gap small. Stopping halfway keeps one near its limit from flapping.
    """
    return gap <= limit / 2
