"""Measures the gap between a segment's outcomes and what the model promised for them.

Outcomes that are merely hard to predict leave no gap, if the model's scores admit as much.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.performance.predictions import Predictions
from xdl_monitor.checks.segments.recalibration import fitted_line, recalibrated_chances
from xdl_monitor.checks.shared.descriptions import Description
from xdl_monitor.data.sample import Floats, Inputs, Ints, Mask
from xdl_monitor.results import Estimate

MIN_SEGMENT_ROWS = 10
"""The fewest independent rows that a gap may rest on."""
ERRORS, HIGHER, LOWER, SPREAD = "errors", "higher", "lower", "spread"
_MAX_CLASSES_SEARCHED = 6
# In standard deviations of the outcomes. Without a limit, one huge value would make a segment.
_MAX_RESIDUAL = 3.0
_MAD_TO_DEVIATION = 1.4826
# A gap is about one event: a class, or a mistake. However many classes there are, whether that
# happens has a standard deviation of a half at most, though the loss grows with their number.
_MAX_EVENT_SPREAD = 0.5


@dataclass(frozen=True)
class Direction:
    """One way for outcomes to stray, and how far each row's does.

    Attributes
    ----------
    name
        `ERRORS`: more mistakes than promised or, for values, outcomes nearer the middle than
        predicted. `HIGHER` and `LOWER`: values that are so. `SPREAD`: values further off than is
        usual for their prediction. Any other is about the class at index `outcome` being commoner.
    promised, usual
        Each row's gap from the model's own prediction, and from the recalibrated one.
    variances
        The variance of each row's gap, if the recalibrated prediction is right.
    """

    name: str
    promised: Floats
    usual: Floats
    variances: Floats
    outcome: int | None = None


class Gap(NamedTuple):
    """A segment's mean gap, as a probability or in the outcome's units, on so many `clusters`."""

    value: float
    error: float
    clusters: int

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.value, self.error)

    @property
    def strength(self) -> float:
        return self.value / self.error

    def interval(self, alpha: float) -> tuple[float, float]:
        """Return bounds, each of which is wrong with chance `alpha`."""
        margin = float(stdtrit(self.clusters - 1, 1 - alpha)) * self.error
        return self.value - margin, self.value + margin


class Residuals(Predictions):
    """The labelled rows, with the gap of any set of them."""

    def __init__(self, cohort: Cohort, description: Description) -> None:
        super().__init__(cohort)
        self.description = description

    def alike(self, cohort: Cohort) -> "Residuals":
        """Return another cohort's labelled rows, described by the same columns."""
        return Residuals(cohort, self.description)

    @cached_property
    def columns(self) -> Inputs:
        inputs = self.description.columns(self.cohort)
        return {name: column.take(self.is_known) for name, column in inputs.items()}

    @cached_property
    def clusters(self) -> Ints:
        return self.cohort.clusters[self.is_known]

    @cached_property
    def answers(self) -> Floats:
        return self.cohort.space.answers[self.is_known]

    @cached_property
    def outcome_spread(self) -> float:
        """The standard deviation of the outcomes, or of whether a row has a given class."""
        return self._spread(self.constant_loss.value)

    @cached_property
    def expected(self) -> Floats:
        """The recalibrated predictions."""
        if self.classes:
            return recalibrated_chances(self.predicted, self.observed, self.weights)
        intercept, slope = fitted_line(self.predicted[:, 0], self._capped, self.weights)
        return np.asarray(intercept + (1 + slope) * self.predicted)

    @cached_property
    def usual_error(self) -> float:
        """The root of the recalibrated model's loss, and never 0."""
        misses = self.observed - self.expected if self.classes else self._misses[:, None]
        return max(self._spread(self.mean(self.losses(misses)).value), 0.01 * self.outcome_spread)

    @cached_property
    def scales(self) -> Floats:
        """For values, the robust spread of the errors among rows with a like prediction."""
        by_band = [self._misses[self.bands == band] for band in range(self.bands.max() + 1)]
        deviations = np.array([np.median(np.abs(band - np.median(band))) for band in by_band])
        scales = np.maximum(_MAD_TO_DEVIATION * deviations, 0.1 * self.usual_error)
        return np.asarray(scales[self.bands])

    @cached_property
    def directions(self) -> dict[str, Direction]:
        listed = self._class_directions() if self.classes else self._value_directions()
        return {direction.name: direction for direction in listed}

    def gap(self, rows: Mask, direction: str, min_rows: int = MIN_SEGMENT_ROWS) -> Gap | None:
        """Return the lesser of the gaps from the promised and the usual, if rows are enough."""
        clusters = len(np.unique(self.clusters[rows]))
        if clusters < min_rows or (way := self.directions.get(direction)) is None:
            return None
        shares = self.weights * rows / self.weights[rows].sum()
        gaps = min(way.promised, way.usual, key=lambda gaps: float(shares @ gaps))
        value = float(shares @ gaps)
        # A few rows may agree by chance, so the error is at least what the model itself implies.
        least = math.sqrt(shares**2 @ np.maximum(way.variances, self.usual_error**2))
        return Gap(value, max(self.error(shares * (gaps - value)), least), clusters)

    def days_with_gap(self, rows: Mask, direction: str) -> float:
        """Return the effective number of days over which a gap is spread, if rows have days."""
        if self.cohort.days is None:
            return math.inf
        gaps = self.weights * rows * self.directions[direction].usual
        by_day = np.maximum(np.bincount(self.cohort.days[self.is_known], gaps), 0)
        return float(by_day.sum() ** 2 / (by_day @ by_day)) if by_day.any() else 0.0

    def mean_in(self, rows: Mask, values: Floats | Mask) -> float:
        return float(np.average(values[rows], weights=self.weights[rows]))

    def _spread(self, loss: float) -> float:
        return min(math.sqrt(loss), _MAX_EVENT_SPREAD if self.classes else math.inf)

    @cached_property
    def _capped(self) -> Floats:
        """The residuals of values, kept within a limit of their median."""
        residuals, limit = self.residuals[:, 0], _MAX_RESIDUAL * self.outcome_spread
        middle = np.median(residuals)
        return np.asarray(np.clip(residuals, middle - limit, middle + limit))

    @cached_property
    def _misses(self) -> Floats:
        return self._capped + (self.predicted - self.expected)[:, 0]

    def _class_directions(self) -> list[Direction]:
        rows, likeliest = np.arange(len(self.weights)), self.predicted.argmax(axis=1)
        is_right, chance = self.observed[rows, likeliest], self.expected[rows, likeliest]
        # A bare label promises only that it is more often right than wrong.
        promise = 0.5 if self.gives_only_decisions else self.predicted[rows, likeliest]
        errors = Direction(ERRORS, promise - is_right, chance - is_right, chance * (1 - chance))
        if self.gives_only_decisions:
            return [errors]
        commonest = np.argsort(-self.observed.sum(axis=0), kind="stable")[:_MAX_CLASSES_SEARCHED]
        commoner = [
            Direction(
                f"class {k}",
                self.residuals[:, k],
                self.observed[:, k] - self.expected[:, k],
                self.expected[:, k] * (1 - self.expected[:, k]),
                int(k),
            )
            for k in sorted(commonest)
        ]
        return [*commoner, errors]

    def _value_directions(self) -> list[Direction]:
        values, misses, variances = self.predicted[:, 0], self._misses, self.scales**2
        inwards = np.sign(np.median(values) - values)
        beyond = np.abs(misses) - self.by_band(np.abs(misses))[self.bands]
        return [
            Direction(HIGHER, self._capped, misses, variances),
            Direction(LOWER, -self._capped, -misses, variances),
            Direction(ERRORS, inwards * self._capped, inwards * misses, variances),
            Direction(SPREAD, beyond, beyond, variances),
        ]
