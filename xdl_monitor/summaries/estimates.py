"""Turns a cohort's rows into measures, whose intervals allow for weights and clusters."""

from dataclasses import dataclass

import numpy as np

from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.data.sample import Floats, Mask
from xdl_monitor.results import Measure
from xdl_monitor.stats.intervals import by_cluster, exact_interval, normal_interval
from xdl_monitor.stats.metrics import Metric, weighted_mean
from xdl_monitor.stats.proportions import IntervalEstimate

_MAX_CLASSES = 20


@dataclass(frozen=True)
class Rows:
    """The rows of a `cohort` that are `chosen`. Values are given for all of the cohort's rows."""

    cohort: Cohort
    chosen: Mask
    alpha: float

    def __len__(self) -> int:
        return int(self.chosen.sum())

    @property
    def independent(self) -> int:
        """The number of clusters among them."""
        return int(np.count_nonzero(np.bincount(self.cohort.clusters[self.chosen])))

    def where(self, condition: Mask) -> "Rows":
        return Rows(self.cohort, self.chosen & condition, self.alpha)

    def metric(self, values: Floats | Mask) -> Metric:
        """Return the weighted mean, with the influence of each chosen row."""
        return weighted_mean(values[self.chosen], self.cohort.weights[self.chosen])

    def share(self, values: Floats | Mask) -> IntervalEstimate:
        """Estimate the mean of values from 0 to 1."""
        return self.bounded(self.metric(values))

    def mean(self, values: Floats, least: float = -np.inf) -> IntervalEstimate:
        return self.normal(self.metric(values), least)

    def bounded(self, metric: Metric, size: int | None = None) -> IntervalEstimate:
        """Estimate a metric from 0 to 1. If it has no error, `size` rows are taken to show it."""
        value, error = float(np.clip(metric.value, 0, 1)), self._error(metric)
        interval = exact_interval(value, error, size or self.independent, self.alpha)
        return IntervalEstimate(value, interval)

    def normal(
        self, metric: Metric, least: float = -np.inf, most: float = np.inf
    ) -> IntervalEstimate:
        low, high = normal_interval(metric.value, self._error(metric), self.alpha)
        return IntervalEstimate(metric.value, (max(least, low), min(most, high)))

    def _error(self, metric: Metric) -> float:
        clusters = self.cohort.clusters[self.chosen]
        return float(np.linalg.norm(by_cluster(metric.influence, clusters)))


def as_measure(
    name: str, estimate: IntervalEstimate, subject: str = "model", *, of_class: str | None = None
) -> Measure:
    return Measure(
        name=name,
        subject=subject,
        qualifier=of_class,
        value=estimate.value,
        interval=estimate.interval,
    )


def is_finite(estimate: IntervalEstimate) -> bool:
    """Return whether it can be recorded. The square of a huge value cannot."""
    return bool(np.isfinite([estimate.value, *estimate.interval]).all())


def commonest_classes(classes: Floats, weights: Floats) -> list[int]:
    """Return the indexes of the classes that occur most, the commonest first."""
    is_a_class = np.isfinite(classes)
    sizes = np.bincount(classes[is_a_class].astype(int), weights[is_a_class])
    by_size = np.argsort(-sizes, kind="stable")[:_MAX_CLASSES]
    return [label for label in by_size.tolist() if sizes[label]]
