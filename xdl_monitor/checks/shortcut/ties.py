"""Compares a feature's tie to the outcomes, or to the other features, with the baseline's."""

import math
from dataclasses import dataclass

from xdl_monitor.results import Estimate
from xdl_monitor.stats.yardstick import Yardstick

_CLEAR_IN_ERRORS = 3.0
# Chance gives a squared tie of one squared error for each level, and seldom twice that.
_CHANCE_PER_LEVEL = 2.0


@dataclass(frozen=True)
class Tie:
    """A statistic that is 0 for a feature that has come loose, today and at the baseline.

    The reference may be the training data, in which the model has fitted each level's chance
    deviation. So only what exceeds that much counts as a tie that could be lost.
    """

    now: Estimate
    yardstick: Yardstick
    levels: int

    @property
    def kept(self) -> float:
        """Today's tie as a share of the baseline's."""
        level = self.yardstick.level.value
        return self.now.value / level if level else 1.0

    @property
    def was_clear(self) -> bool:
        """Whether the baseline has the tie beyond doubt."""
        return self._beyond_fitting > _CLEAR_IN_ERRORS * self.yardstick.level.error

    def least_fall(self, alpha: float) -> float:
        """Return a lower confidence bound on how far the tie fell towards 0, or past it."""
        _, (low, high) = self.yardstick.change(self.now, 2 * alpha)
        return -high if self.yardstick.level.value > 0 else low

    def has_weakened(self, alpha: float) -> bool:
        """Return whether the tie fell by more than chance and fitting could account for."""
        return self.least_fall(alpha) > abs(self.yardstick.level.value) - self._beyond_fitting

    def kept_interval(self, alpha: float) -> tuple[float, float]:
        """Return a confidence interval for `kept`, which allows for how ordinary windows vary."""
        _, ends = self.yardstick.change(self.now, alpha)
        low, high = sorted(1 + end / self.yardstick.level.value for end in ends)
        return low, high

    @property
    def _beyond_fitting(self) -> float:
        value, error = self.yardstick.level
        fitted = _CHANCE_PER_LEVEL * (self.levels - 1) * error**2 * self.yardstick.is_reference
        return math.sqrt(max(0.0, value**2 - fitted))
