"""The directional measure, which decides the confounding check.

It is how far the oracle's probability of a group rises when a row gains a class, and falls when a
row loses it. The unit is the gap in that probability between the group's real rows and the others.
A weak oracle shrinks the move and the gap alike, so the measure means the same whatever its skill.
"""

import math
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np
from scipy.special import stdtrit

from xdl_monitor.checks.confounding.attribute_audit import INTERVAL_ALPHA
from xdl_monitor.checks.confounding.options import MIN_EXEMPLARS
from xdl_monitor.checks.confounding.search import Chances, Readings
from xdl_monitor.data.sample import Floats, Ints, Mask

_MAX_DEGREES = 1e6


@dataclass(frozen=True)
class Uncertainty:
    """A standard error, and its degrees of freedom."""

    error: float
    degrees: float = _MAX_DEGREES

    def half_width(self, alpha: float) -> float:
        return float(stdtrit(self.degrees, 1 - alpha / 2)) * self.error

    def __add__(self, other: "Uncertainty") -> "Uncertainty":
        """Combine independent errors, with Satterthwaite's degrees of freedom."""
        error = math.hypot(self.error, other.error)
        doubt = self.error**4 / self.degrees + other.error**4 / other.degrees
        return Uncertainty(error, min(error**4 / doubt, _MAX_DEGREES) if doubt else _MAX_DEGREES)


@dataclass(frozen=True)
class Direction:
    """The directional measure for one class, the `target`, and one group.

    `value` is positive if the class goes with the group, and 0 if unrelated.
    """

    target: int
    group: int
    value: float
    uncertainty: Uncertainty

    def interval(self, alpha: float, threshold: float) -> tuple[float, float]:
        """Return a 95% interval for the absolute value, capped at 1.

        Its low end is lowered where needed, so that a model with no direction is flagged with a
        probability of at most `alpha`.
        """
        half_width = self.uncertainty.half_width(INTERVAL_ALPHA)
        reach = max(half_width, self.uncertainty.half_width(alpha) - threshold)
        low, high = np.clip([abs(self.value) - reach, abs(self.value) + half_width], 0, 1)
        return float(low), float(high)

    def confirmed_by(self, other: Self) -> Self:
        """Return as much of the lean as another measurement of it shows too."""
        if self.value * other.value <= 0:
            return replace(other, value=0.0)
        return min(self, other, key=lambda direction: abs(direction.value))


def measure_direction(
    readings: Readings, chances: Chances, target: int, group: int, clusters: Ints
) -> Direction | None:
    """Return the measure, or None if too few exemplars start in the group or outside it."""
    unit, unit_error = chances.scale.unit(group)
    starts = chances.before[..., group]
    looks_like_group = starts.mean(axis=1) > 0.5
    by_gain = {True: readings.targets == target, False: readings.decisions == target}
    by_oracle, influence = np.zeros(starts.shape[1]), np.zeros(len(starts))

    def is_thin(cell: Mask) -> bool:
        return len(np.unique(clusters[readings.rows[cell]])) < MIN_EXEMPLARS

    # Any change draws an unusual row towards the average. That cancels out if the four cells count
    # alike: gaining or losing the class, from inside or outside the group.
    for gains_class, was_member in product((True, False), repeat=2):
        same_start = looks_like_group == was_member
        cell, ends = same_start & by_gain[gains_class], chances.after
        if is_thin(cell):
            # A wholly biased model leaves this cell empty. Random moves show what chance would do.
            cell, ends = same_start & by_gain[not gains_class], chances.control
        if is_thin(cell):
            return None
        moves = (ends[cell, :, group] - starts[cell]) * (1 if gains_class else -1) / (2 * unit)
        by_oracle += moves.mean(axis=0)
        influence[cell] += (moves.mean(axis=1) - moves.mean()) / len(moves)
    value, count = float(by_oracle.mean()), len(by_oracle)
    jackknife = Uncertainty(math.sqrt((count - 1) * by_oracle.var()), max(1, count - 1))
    spread = uncertainty(influence, readings, clusters) + jackknife
    spread += Uncertainty(abs(value) * unit_error)
    return Direction(target, group, value, spread)


def uncertainty(influence: Floats, readings: Readings, clusters: Ints) -> Uncertainty:
    """Return the uncertainty of an estimate, given each exemplar's `influence` on it.

    The generators searched from different rows, so the variance between them includes that of rows.
    The excess is estimated from only a few generators.
    """
    row_variance = np.square(np.bincount(clusters[readings.rows], influence)).sum()
    by_generator = np.bincount(readings.generators, influence)
    rows, count = Uncertainty(math.sqrt(row_variance)), len(by_generator)
    if count == 1:
        return rows
    excess = np.square(by_generator).sum() * count / (count - 1) - row_variance
    return rows + Uncertainty(math.sqrt(max(0, excess)), count - 1)
