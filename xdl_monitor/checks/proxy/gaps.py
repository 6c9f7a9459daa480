"""Differences between groups in the mean of a value for each row, and the widest of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.shared.groups import Attribute, contrasts
from xdl_monitor.data.sample import Floats
from xdl_monitor.stats.metrics import Metric, weighted_mean

Pair = tuple[int, int]
"""The group whose mean is taken, and the group whose mean is taken from it."""


class Gap(NamedTuple):
    """A difference between two groups' means, with an interval that allows for their choice."""

    pair: Pair
    metric: Metric
    interval: tuple[float, float]

    @property
    def size(self) -> float:
        return self.metric.value


@dataclass(frozen=True)
class Groups:
    """A cohort's rows, by their group of one attribute."""

    cohort: Cohort
    attribute: Attribute

    def mean(self, values: Floats, group: int) -> Metric:
        return weighted_mean(values, self._weights * (self.attribute.groups == group))

    def difference(self, values: Floats, pair: Pair) -> Metric:
        return self.mean(values, pair[0]) - self.mean(values, pair[1])

    def gap(self, values: Floats, pair: Pair, alpha: float) -> Gap:
        """Return a pair's gap. The chance `alpha` is shared among all that could be chosen."""
        metric = self.difference(values, pair)
        return Gap(pair, metric, self.interval(metric, pair, alpha))

    def interval(self, metric: Metric, pair: Pair, alpha: float) -> tuple[float, float]:
        reach = self._errors_reached(alpha)[pair] * self.cohort.error(metric.influence)
        return metric.value - float(reach), metric.value + float(reach)

    def widest(self, values: Floats, alpha: float) -> tuple[Gap, float]:
        """Return the gap that is surely widest, and the most that any pair's gap may be.

        Going by the lower end of the interval keeps a small group from being chosen by its noise.
        """
        is_known = self.attribute.groups >= 0
        groups, weights = self.attribute.groups[is_known], self._weights[is_known]
        shares = weights / np.bincount(groups, weights)[groups]
        means = np.bincount(groups, shares * values[is_known])
        variances = np.bincount(groups, (shares * (values[is_known] - means[groups])) ** 2)
        reach = self._errors_reached(alpha) * np.sqrt(np.add.outer(variances, variances))
        sizes = np.subtract.outer(means, means)
        np.fill_diagonal(sizes, -np.inf)
        np.fill_diagonal(reach, 0)
        pairs = (divmod(int(ends.argmax()), len(means)) for ends in (sizes - reach, sizes + reach))
        surest, largest = (self.gap(values, pair, alpha) for pair in pairs)
        return surest, max(surest.interval[1], largest.interval[1])

    def _errors_reached(self, alpha: float) -> Floats:
        """Return Student's multiplier for each pair, as a group's spread may rest on few rows.

        Pairs share `alpha` by their precision, so that small groups cost large ones little power.
        """
        if alpha not in self._multipliers:
            rows = self._independent_rows
            precisions = 1 / np.add.outer(1 / rows, 1 / rows)
            shares = precisions / np.triu(precisions, 1).sum()
            freedom = np.minimum.outer(rows, rows) - 1
            self._multipliers[alpha] = -stdtrit(freedom, alpha * shares / 2)
        return self._multipliers[alpha]

    @cached_property
    def _multipliers(self) -> dict[float, Floats]:
        return {}

    @cached_property
    def _independent_rows(self) -> Floats:
        groups, clusters = self.attribute.groups, self.cohort.clusters
        indices = range(len(self.attribute.values))
        return np.array([len(np.unique(clusters[groups == group])) for group in indices], float)

    @cached_property
    def _weights(self) -> Floats:
        return self.cohort.weights


@dataclass(frozen=True)
class ScoreGap:
    """The widest gap in mean score, among all pairs of groups and all classes.

    Attributes
    ----------
    output
        The column of the scores that it is in.
    at_most
        The most that any pair's gap may be, in any class.
    spread
        The standard deviation of the scores, in the class where that is largest.
    choices
        The number of classes that it was chosen from.
    """

    groups: Groups
    output: int
    gap: Gap
    at_most: float
    spread: float
    choices: int

    @classmethod
    def of(cls, groups: Groups, alpha: float) -> "ScoreGap":
        scores = groups.cohort.space.scores.astype(float)
        outputs = contrasts(range(scores.shape[1]))
        widest = {k: groups.widest(scores[:, k], alpha / len(outputs)) for k in outputs}
        output = max(widest, key=lambda k: widest[k][0].interval[0])
        at_most = max(ceiling for _, ceiling in widest.values())
        spread = float(np.sqrt(np.cov(scores.T, aweights=groups.cohort.weights, ddof=0).max()))
        return cls(groups, output, widest[output][0], at_most, spread, len(outputs))

    @property
    def scores(self) -> Floats:
        return self.groups.cohort.space.scores[:, self.output].astype(float)

    @property
    def is_clear(self) -> bool:
        return self.gap.interval[0] > 0
