"""Weighted means and the area under the ROC curve, with each row's influence on them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from xdl_monitor.data.sample import Floats, Mask


@dataclass(frozen=True)
class Metric:
    """An estimate, and how much each row adds to it. These influences sum to 0."""

    value: float
    influence: Floats

    def __sub__(self, other: "Metric") -> "Metric":
        return Metric(self.value - other.value, self.influence - other.influence)

    def times(self, factor: float) -> "Metric":
        return Metric(factor * self.value, factor * self.influence)

    def over(self, other: "Metric") -> "Metric":
        ratio = self.value / other.value
        return Metric(ratio, (self.influence - ratio * other.influence) / other.value)

    def complement(self) -> "Metric":
        return Metric(1 - self.value, -self.influence)

    def log(self, floor: float) -> "Metric":
        """Return the logarithm of a mean of values that are not negative, plus a positive `floor`.

        A row's influence is the effect of leaving it out. So one huge value widens the error by as
        much as it raises the estimate, which a linear approximation would not.
        """
        value = self.value + floor
        influence = -np.log(np.maximum(value - self.influence, floor) / value)
        return Metric(float(np.log(value)), influence - influence.mean())


def weighted_mean(values: Floats | Mask, weights: Floats) -> Metric:
    shares = weights / weights.sum()
    mean = float((weights * values).sum() / weights.sum())  # exactly 1 if every value is
    return Metric(mean, shares * (values - mean))


def average(metrics: Sequence[Metric]) -> Metric:
    """Return the mean of several metrics of the same rows."""
    influence = np.mean([metric.influence for metric in metrics], axis=0)
    return Metric(float(np.mean([metric.value for metric in metrics])), influence)


def auc(scores: Floats, positives: Floats, negatives: Floats) -> Metric:
    """Return the chance that a positive outscores a negative, with ties counted as half.

    Each row counts as a positive and as a negative by the weights given, so outcomes may be
    probabilities. The influences are DeLong's.
    """
    ranks = np.unique(scores, return_inverse=True)[1]

    def share_below(shares: Floats) -> Floats:
        tied = np.bincount(ranks, shares)
        return np.asarray((np.cumsum(tied) - tied / 2)[ranks])

    positives, negatives = positives / positives.sum(), negatives / negatives.sum()
    beaten, beating = share_below(negatives), 1 - share_below(positives)
    area = float(positives @ beaten)
    return Metric(area, positives * (beaten - area) + negatives * (beating - area))


def kolmogorov_smirnov(scores: Floats, positives: Floats, negatives: Floats) -> Metric:
    """Return the most by which the share of positives above a score exceeds that of negatives.

    The weights are as in `auc`. The influences take that score as given.
    """
    ranks = np.unique(scores, return_inverse=True)[1]
    surplus = positives / positives.sum() - negatives / negatives.sum()
    is_above = ranks > np.cumsum(np.bincount(ranks, surplus)).argmin()
    return weighted_mean(is_above, positives) - weighted_mean(is_above, negatives)
