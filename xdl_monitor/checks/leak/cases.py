"""The rows with outcomes that the leak check searches, and the clues that it finds in them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.stats import rankdata

from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.shared.known_outcomes import KnownOutcomes
from xdl_monitor.checks.shared.verdicts import MIN_ROWS
from xdl_monitor.data.names import is_missing
from xdl_monitor.data.sample import Column, Floats, Ints, Mask
from xdl_monitor.results import Measure, Severity
from xdl_monitor.stats.folds import explained_share

MIN_OUTCOMES = 200
MIN_ROWS_PER_CLASS = 30
_MIN_SHARED_VARIANCE = 0.7
_MAX_LEVELS_COMPARED = 30


@dataclass(frozen=True)
class Clue:
    """A measure of how much some features tell about the outcome.

    Attributes
    ----------
    features
        The features that it is about. The first is the measure's subject.
    claim
        A sentence that says what they tell, for when the measure is flagged.
    severity
        How far that goes beyond what a sound feature gives. "info" makes it a question.
    """

    measure: Measure
    features: tuple[int, ...]
    claim: str
    severity: Severity = "info"


class Cases(KnownOutcomes):
    """The rows that have an outcome, with their features."""

    def __init__(self, cohort: Cohort) -> None:
        super().__init__(cohort)
        self.space = cohort.space
        self.clusters = np.unique(cohort.clusters[self.is_known], return_inverse=True)[1]

    def __len__(self) -> int:
        return len(self.outcomes)

    @cached_property
    def members(self) -> dict[int, Mask]:
        """The rows of each class that has enough of them, starting with the commonest."""
        sizes = np.bincount(self.outcomes.astype(int)) if self.classes else np.zeros(0)
        common = np.argsort(-sizes, kind="stable")[: np.sum(sizes >= MIN_ROWS_PER_CLASS)]
        return {label: self.outcomes == label for label in common.tolist()}

    @property
    def are_enough(self) -> bool:
        """Whether there are enough outcomes to search, and they vary enough."""
        if len(self) < MIN_OUTCOMES or self.clusters.max() + 1 < MIN_ROWS:
            return False
        has_common_class = bool(self.members) or not self.classes
        return has_common_class and int(self.is_event.sum()) >= MIN_ROWS_PER_CLASS

    @cached_property
    def ranks(self) -> Floats:
        """The outcomes' ranks."""
        return np.asarray(rankdata(self.outcomes))

    def name(self, feature: int) -> str:
        return self.space.features[feature]

    def levels(self, feature: int) -> Ints:
        """Return each row's category or bin."""
        return self.space.levels(feature)[self.is_known]

    def column(self, feature: int) -> Column:
        """Return the values of a feature that is a table's column."""
        column = self.space.column(feature)
        assert column is not None
        return column.take(self.is_known)

    def numbers(self, feature: int) -> Floats | None:
        """Return a numeric column with its gaps filled by the median, or None for any other."""
        if not (column := self.column(feature)).is_numeric:
            return None
        cells = column.cells()
        is_finite = np.isfinite(cells)
        return np.where(is_finite, cells, np.median(cells[is_finite]) if is_finite.any() else 0)

    def is_blank(self, feature: int) -> Mask:
        """Mark the rows in which a column is missing or zero."""
        column = self.column(feature)
        if column.is_numeric:
            return np.asarray(column.is_missing | (column.values == 0))[column.codes]
        return np.array([text is None or is_missing(text) for text in column.values])[column.codes]

    def go_together(self, one: int, other: int) -> bool:
        """Return whether either of two columns mostly decides the other."""
        if self.space.column(one) is None or self.space.column(other) is None:
            return False
        return max(self._fit(one, other), self._fit(other, one)) >= _MIN_SHARED_VARIANCE

    def dummies(self, feature: int) -> Floats:
        """Return a column of 0 and 1 for each of the feature's commonest levels."""
        levels = self.levels(feature)
        commonest = np.argsort(-np.bincount(levels), kind="stable")[:_MAX_LEVELS_COMPARED]
        return np.asarray(levels[:, None] == commonest, float)

    def _fit(self, given: int, feature: int) -> float:
        numbers = self.numbers(feature)
        targets = self.dummies(feature) if numbers is None else rankdata(numbers)[:, None]
        return explained_share(self.levels(given), targets, self.clusters)[0]
