"""Compares a feature's association with outcomes, or with other features, to the baseline's."""

import math
from dataclasses import dataclass, replace

from xdl_monitor.results import Estimate
from xdl_monitor.stats.yardstick import Yardstick

_CLEAR_IN_ERRORS = 3.0
_ALPHA_OF_DRIFT = 0.05
# Chance adds one squared error per level to a squared association, and seldom twice that.
_CHANCE_PER_LEVEL = 2.0


@dataclass(frozen=True)
class Association:
    """A statistic that is 0 for a feature that has come loose, today and at the baseline.

    The reference may be the training data, in which the model has fitted each level's chance
    deviation. So only what exceeds that much counts as something to lose. A few weeks do
    not show how seasons differ, so a fall of up to `ordinary_drift` does not count either.
    """

    now: Estimate
    yardstick: Yardstick
    levels: int
    ordinary_drift: float = 0.0

    @property
    def kept(self) -> float:
        """Today's value as a share of the baseline's."""
        level = self.yardstick.level.value
        return self.now.value / level if level else 1.0

    @property
    def was_clear(self) -> bool:
        """Whether the baseline has the association beyond doubt."""
        error = self.yardstick.level.error
        return self._beyond_fitting > max(_CLEAR_IN_ERRORS * error, self.ordinary_drift)

    @property
    def fall(self) -> float:
        """How far the value fell towards 0, or past it."""
        return abs(self.yardstick.level.value) * (1 - self.kept)

    def exceeds_drift(self, times: float = 1.0) -> bool:
        """Return whether the value fell, and by clearly more than `times` the ordinary drift.

        The baseline's own error counts only for the first, so that a small one hides no fault.
        """
        exact = replace(self.yardstick, level=Estimate(self.yardstick.level.value))
        return (
            self._least_fall(self.yardstick, _ALPHA_OF_DRIFT) > 0
            and self._least_fall(exact, _ALPHA_OF_DRIFT) > times * self.ordinary_drift
        )

    def has_weakened(self, alpha: float) -> bool:
        """Return whether the value fell by more than chance, fitting or drift can explain."""
        fitted = abs(self.yardstick.level.value) - self._beyond_fitting
        return self.exceeds_drift() and self._least_fall(self.yardstick, alpha) > fitted

    def kept_interval(self, alpha: float) -> tuple[float, float]:
        """Return a confidence interval for `kept`, which allows for how ordinary windows vary."""
        _, ends = self.yardstick.change(self.now, alpha)
        low, high = sorted(1 + end / self.yardstick.level.value for end in ends)
        return low, high

    def _least_fall(self, yardstick: Yardstick, alpha: float) -> float:
        """Return a lower confidence bound on `fall`."""
        _, (low, high) = yardstick.change(self.now, 2 * alpha)
        return -high if yardstick.level.value > 0 else low

    @property
    def _beyond_fitting(self) -> float:
        value, error = self.yardstick.level
        fitted = _CHANCE_PER_LEVEL * (self.levels - 1) * error**2 * self.yardstick.is_reference
        return math.sqrt(max(0.0, value**2 - fitted))
