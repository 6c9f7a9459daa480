"""Measures a change against how far ordinary windows stray, and not against sampling error alone.

Real weeks differ by several times their standard errors. So this is a random-effects model: each
window's true value lies around the baseline's level, with a spread that is estimated from the
ordinary windows.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtrit

from xdl_monitor.data.sample import Floats
from xdl_monitor.results import Estimate

_MIN_WINDOWS_FOR_TREND = 5
# Student's t on one or two degrees of freedom is so wide that it would excuse any fault.
_PRIOR_DEGREES = 3


class Scatter(NamedTuple):
    """The squared deviations of some windows beyond their sampling errors, summed."""

    excess: float = 0.0
    degrees: int = 0

    @classmethod
    def around(cls, level: Estimate, windows: Sequence[Estimate]) -> Self:
        """Measure the parts of a reference against the whole. Its seasons count as ordinary."""
        if len(windows) < 2:
            return cls()
        values, errors = np.array(windows).T
        return cls._of(values - level.value, errors, len(windows) - 1)

    @classmethod
    def over_time(cls, windows: Sequence[Estimate], times: Sequence[float]) -> Self:
        """Measure windows against their trend, so that a slow drift does not excuse itself."""
        if len(windows) < 2:
            return cls()
        values, errors = np.array(windows).T
        terms = 2 if len(windows) >= _MIN_WINDOWS_FOR_TREND else 1
        design = np.vander(np.subtract(times, np.mean(times)), terms)
        residuals = values - design @ np.linalg.lstsq(design, values)[0]
        return cls._of(residuals, errors, len(windows) - terms)

    @classmethod
    def _of(cls, deviations: Floats, errors: Floats, degrees: int) -> Self:
        return cls(float((deviations**2).sum() - degrees * (errors**2).mean()), degrees)


@dataclass(frozen=True)
class Yardstick:
    """What one statistic was at the baseline, and how it varies between ordinary windows.

    Attributes
    ----------
    level, windows
        Its value at the baseline, and how many windows that rests on.
    scatters
        How the windows of the reference, and those of earlier audits, deviate.
    source
        The baseline in words, such as "the reference".
    is_reference
        Whether the level is the reference's, and not that of earlier audits.
    """

    level: Estimate
    windows: int
    scatters: Sequence[Scatter]
    source: str
    is_reference: bool

    @property
    def degrees(self) -> int:
        """The degrees of freedom of `spread`. At 0, nothing is known of how windows vary."""
        return sum(scatter.degrees for scatter in self.scatters)

    @property
    def spread(self) -> float:
        """The standard deviation of ordinary windows, less that from sampling."""
        excess = sum(max(0.0, scatter.excess) for scatter in self.scatters)
        return math.sqrt(excess / self.degrees) if self.degrees else 0.0

    def change(self, now: Estimate, alpha: float) -> tuple[float, tuple[float, float]]:
        """Return how far `now` is above the level, with a two-sided interval.

        In an ordinary window, the interval misses 0 with chance `alpha`.
        """
        between = self.spread**2 * (1 + 1 / self.windows)
        variance = now.error**2 + self.level.error**2 + between
        # Satterthwaite's approximation, in which only the spread is uncertain.
        share = between / variance if between else 0.0
        degrees = (self.degrees + _PRIOR_DEGREES) / max(share**2, 1e-6)
        half_width = float(stdtrit(degrees, 1 - alpha / 2)) * math.sqrt(variance)
        difference = now.value - self.level.value
        return difference, (difference - half_width, difference + half_width)


def mean_of(estimates: Sequence[Estimate]) -> Estimate:
    """Return the mean of independent estimates."""
    values, errors = np.array(estimates).T
    return Estimate(float(values.mean()), float(np.linalg.norm(errors)) / len(errors))
