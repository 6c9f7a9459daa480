"""A sample that the model has scored, and the part of it whose outcomes are known."""

from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property

import numpy as np
from scipy.stats import rankdata

from xdl_monitor.checks.shared.filled_labels import FilledLabels
from xdl_monitor.checks.shared.label_coverage import CoverageGap, find_coverage_gap
from xdl_monitor.data.sample import Floats, Inputs, Ints, Sample
from xdl_monitor.explainers.reliance import BorrowedReliance, Reliance
from xdl_monitor.models.outputs.labels import UNMATCHED
from xdl_monitor.perturbation.capabilities import SupportsTraits
from xdl_monitor.perturbation.space import Space
from xdl_monitor.stats.folds import explained_share
from xdl_monitor.stats.intervals import by_cluster

_RELIANCE_FLIP_RATE = 0.01
_RELIANCE_STRENGTH = 0.1
_MIN_MINORITY_SHARE = 0.01
_MIN_DAYS = 4
_MIN_CALENDAR_SHARE = 0.2
_MIN_ROWS_PER_WINDOW = 100
_MAX_WINDOWS = 26


@dataclass(frozen=True)
class Cohort:
    """A sample of rows that the model has scored, such as the traffic or the reference.

    Attributes
    ----------
    sample
        The rows as they were read, with their `ids`.
    space
        The model's inputs and scores for the rows, and the means to perturb them.
    labels
        Each row's true value, or the index of its true class. It is NaN for a row without a label,
        and infinite for a label that the model could not give. Most checks want `outcomes`.
    part_of
        Another cohort and these rows' positions in it, if their reliance is to be read from there.
    """

    sample: Sample
    space: Space
    labels: Floats
    part_of: "tuple[Cohort, Ints] | None" = None

    @cached_property
    def outcomes(self) -> Floats:
        """Each row's true class or value. NaN if it has none, or none that the model could give."""
        return np.where(self.labels == UNMATCHED, np.nan, self.labels)

    @cached_property
    def reliance(self) -> Reliance:
        """How replacing each feature changes each row's scores and decision."""
        if self.part_of is None:
            return Reliance(self.space)
        whole, rows = self.part_of
        return BorrowedReliance(self.space, whole.reliance, rows)

    @property
    def has_traits(self) -> bool:
        """Whether the rows are described by `traits`, as texts and images are."""
        return isinstance(self.space, SupportsTraits)

    @cached_property
    def traits(self) -> Inputs:
        """Columns that describe texts or images, such as their length. A table has none."""
        return self.space.traits(self.sample) if isinstance(self.space, SupportsTraits) else {}

    @cached_property
    def clusters(self) -> Ints:
        """Each row's cluster. Rows of one `traffic.group` share one, and any other has its own."""
        groups, alone = self.sample.groups, np.arange(len(self.sample))
        if groups is None:
            return alone
        codes = np.where(groups.is_missing[groups.codes], len(groups.values) + alone, groups.codes)
        return np.unique(codes, return_inverse=True)[1]

    @cached_property
    def days(self) -> Ints | None:
        """Each row's day, numbered from 0, or None if the rows have no times or span few days."""
        if self.sample.times is None:
            return None
        distinct, days = np.unique(self.sample.times.cells() // 86_400, return_inverse=True)
        return days if len(distinct) >= _MIN_DAYS else None

    def error(self, influence: Floats) -> float:
        """Return an estimate's standard error, given the rows' influences on it, which sum to 0.

        Rows of one cluster are not independent, and nor are those of one day. The larger of the two
        errors counts.
        """
        error = float(np.linalg.norm(by_cluster(influence, self.clusters)))
        if self.days is None:
            return error
        by_day = by_cluster(influence, self.days)
        return max(error, float(np.linalg.norm(by_day) * np.sqrt(len(by_day) / (len(by_day) - 1))))

    def follows_calendar(self, feature: int) -> bool:
        """Return whether the day tells much about a column's value, as it does about the weather.

        Ask this of ordinary windows: a column that broke midway also seems to follow the calendar.
        """
        if self.days is None or (column := self.space.column(feature)) is None:
            return False
        if column.is_numeric:
            targets = rankdata(column.codes)[:, None]
        else:
            levels = self.space.levels(feature)
            targets = (levels[:, None] == np.unique(levels)).astype(float)
        return explained_share(self.days, targets, self.clusters)[0] >= _MIN_CALENDAR_SHARE

    def take(self, rows: Ints) -> "Cohort":
        """Return the cohort of some of the rows, whose features are replaced among themselves."""
        sample = self.sample.take(rows)
        space = self.space.for_sample(sample.features, self.space.scores[rows])
        return Cohort(sample, space, self.labels[rows])

    def windows(self, length: timedelta, *, spares_queries: bool = False) -> list["Cohort"]:
        """Cut the rows into consecutive periods of this length, or longer if rows are few.

        The result is empty if the rows have no times, or fill only one period. If it
        `spares_queries`, a period's features are replaced as in the whole, and not measured again.
        """
        if (key := (length, spares_queries)) not in self._windows:
            self._windows[key] = [
                replace(self.take(rows), part_of=(self, rows) if spares_queries else None)
                for rows in self._rows_by_window(length)
            ]
        return self._windows[key]

    def _rows_by_window(self, length: timedelta) -> list[Ints]:
        if self.sample.times is None or self.sample.times.is_missing.all():
            return []
        times = self.sample.times.cells()
        periods = (times - np.nanmin(times)) // length.total_seconds()
        least = max(_MIN_ROWS_PER_WINDOW, len(times) // (2 * _MAX_WINDOWS))
        windows: list[Ints] = []
        pending = np.zeros(len(times), bool)
        for period in np.unique(periods[~np.isnan(periods)]):
            pending |= periods == period
            if pending.sum() >= least:
                windows.append(np.flatnonzero(pending))
                pending[:] = False
        return windows[:: len(windows) // _MAX_WINDOWS or 1] if len(windows) > 1 else []

    @cached_property
    def _windows(self) -> dict[tuple[timedelta, bool], list["Cohort"]]:
        return {}

    @property
    def independent_rows(self) -> int:
        """The number of clusters."""
        return int(self.clusters.max()) + 1

    @property
    def weights(self) -> Floats:
        """Each row's sampling weight. All are 1 unless rare outcomes were oversampled."""
        weights = self.sample.weights
        return np.ones(len(self.sample)) if weights is None else weights.cells()

    @property
    def minority_share(self) -> float:
        """The share of rows that do not get the commonest decision."""
        counts = np.unique(self.space.answers, return_counts=True)[1]
        return float(1 - counts.max() / counts.sum())

    @property
    def is_one_sided(self) -> bool:
        """Whether nearly all rows are on one side of the cut-off, so flip rates say nothing."""
        return (
            bool(self.space.model.output_spec.classes) and self.minority_share < _MIN_MINORITY_SHARE
        )

    def relies_on(self, feature: int) -> bool:
        """Return whether the feature changes 1% of decisions, or moves the scores a good deal."""
        return (
            self.reliance.flip_rate(feature) >= _RELIANCE_FLIP_RATE
            or self.reliance.strength(feature) >= _RELIANCE_STRENGTH
        )


@dataclass(frozen=True)
class Labelled:
    """The rows with true outcomes, from the latest window whose outcomes have arrived.

    Attributes
    ----------
    matured
        A uniform sample of that window, which may include rows without a label.
    tested
        A sample with as many labelled rows, and as many rare outcomes, as can be had.
    filled
        The labels that seem filled in rather than observed. Both samples leave them out.
    """

    matured: Cohort
    tested: Cohort
    filled: FilledLabels | None = None

    @cached_property
    def coverage_gap(self) -> CoverageGap | None:
        cohort = self.matured
        # The test needs independent rows, so it counts only the first of each cluster.
        is_first = np.zeros(len(cohort.sample), bool)
        is_first[np.unique(cohort.clusters, return_index=True)[1]] = True
        return find_coverage_gap(cohort.space, ~np.isnan(cohort.labels), is_first)

    @property
    def is_selective(self) -> bool:
        """Whether having an outcome depends on the model's answer, which biases any error rate."""
        return self.coverage_gap is not None
