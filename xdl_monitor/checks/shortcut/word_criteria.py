"""The rules for words and concepts, of which a model has learnt thousands, each from few texts.

Those that are tested have the largest effects, and so the most fitting noise. How much that is can
be read off the tested ones themselves, since most of them are sound. This is the empirical null of
Efron's large-scale testing.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.shortcut.diagnosis import Z_95, Criteria
from xdl_monitor.checks.shortcut.support import Support, measure_correlation, measure_support

# So few features have this stake that choosing among thousands does not explain it.
_BEYOND_FITTING = 0.05
_NEGLIGIBLE_LOSS = 0.001
_MIN_PEERS = 10
# A sound model uses words like "it" only to offset others, with up to twice the usual effect.
_HEAVY = 2.5
_LEVELS_OF_A_WORD = 2  # a concept has one more for each further word
_MEDIAN_OF_NORMAL_SIZES = float(ndtri(0.75))


@dataclass(frozen=True)
class WordCriteria(Criteria):
    """Diagnoses each word or concept as one among all the `features` measured on a `cohort`."""

    cohort: Cohort
    features: Sequence[int]

    def plainly_misleads(self, now: Support, among: int) -> bool:
        """Return whether outcomes oppose the feature, or fail it by more than noise would."""
        if self.runs_backwards(now) or self._falls_short_of_its_peers(now):
            return True
        if now.if_calibrated and self.plainly_misleads(now.if_calibrated, among):
            return True
        if super().plainly_misleads(now, among):
            return now.stake >= _BEYOND_FITTING or self._misleads(now, self._errors)
        return (
            self._is_ignored(now)
            and self._surely_costs(now)
            and self._misleads(now, self._errors)  # which may spare measuring the noise
            and self._misleads(now, self._errors * self._noise)
        )

    def runs_backwards(self, now: Support) -> bool:
        """Return whether outcomes go against the feature. Fitting noise they would only ignore."""
        value, error = now.correlation
        margin = max(now.ordinary_drift, self._errors * error)
        return (
            value < min(0, now.expected_correlation) - margin
            and now.support.value + Z_95 * now.support.error < self.min_support
            and now.loss_added.value > _NEGLIGIBLE_LOSS
        )

    def find_backwards(self, features: Sequence[int]) -> list[int]:
        """Return the features that run backwards, with no fit of those that plainly do not."""
        links = {f: measure_correlation(self.cohort, f)["correlation"] for f in features}
        opposed = (f for f, (value, error) in links.items() if value < -self._errors * error)
        return [f for f in opposed if self.runs_backwards(measure_support(self.cohort, f))]

    def _falls_short_of_its_peers(self, now: Support) -> bool:
        """Return whether a heavy word goes with outcomes far less than the others do, for its size.

        In a long text, one word is too small a part of the score to be judged by support alone.
        But a sound word goes with other words that point its way, so its correlation is plain.
        """
        seems_to_mislead = now.support.value < self.min_support and now.loss_added.value > 0
        if now.levels > _LEVELS_OF_A_WORD or not seems_to_mislead:
            return False
        (value, error), size = now.correlation, now.effect_size.value
        correlation_per_size, usual_size = self._peers
        margin, least = self._errors * error, self.min_support * correlation_per_size * size
        return size > _HEAVY * usual_size and value < min(margin, least - margin)

    def _is_ignored(self, now: Support) -> bool:
        """Return whether the correlation falls short. One that is clearly there must surely do."""
        value, error = now.correlation
        margin = Z_95 * error if value > Z_95 * error else 0
        return value + margin < self.min_support * now.expected_correlation

    def _surely_costs(self, now: Support) -> bool:
        """Return whether support is clearly low, at a clear cost, however small the stake."""
        (value, error), (added, added_error) = now.support, now.loss_added
        return value + Z_95 * error < self.min_support and added > Z_95 * added_error

    def _culprits(self, accused: Mapping[int, Support]) -> list[int]:
        """Name them all, since words seldom go together closely enough to offset each other."""
        return list(accused)

    def _is_harmless(self, now: Support) -> bool:
        now = now.if_calibrated or now
        return super()._is_harmless(now) and not self._surely_costs(now)

    @property
    def _errors(self) -> float:
        """How many standard errors it takes to condemn one of so many features."""
        return max(Z_95, float(ndtri(1 - self.alpha / max(1, len(self.features)))))

    @cached_property
    def _peers(self) -> tuple[float, float]:
        """The medians, over the words, of correlation per effect size and of effect size."""
        words = (feature for feature in self.features if not self.cohort.space.members(feature))
        links = [measure_correlation(self.cohort, word) for word in words]
        pairs = [(link["correlation"].value, link["effect_size"].value) for link in links]
        ratios = [correlation / size for correlation, size in pairs if size]
        if len(ratios) < _MIN_PEERS:
            return 0.0, math.inf
        return float(np.median(ratios)), float(np.median([size for _, size in pairs]))

    @cached_property
    def _noise(self) -> float:
        """How widely the supports scatter around 1, in standard errors, less those that are out."""
        supports = [measure_support(self.cohort, feature).support for feature in self.features]
        gaps = [(value - 1) / error for value, error in supports if error]
        sizes = [abs(gap) for gap in gaps if gap > -self._errors]
        if len(sizes) < _MIN_PEERS:
            return 1.0
        return max(1.0, float(np.median(sizes)) / _MEDIAN_OF_NORMAL_SIZES)


def criteria_for(context: Context, tested: Cohort, min_support: float) -> Criteria:
    """Return the rules for the kind of input, given its rows with outcomes."""
    if context.space.text(0):
        return WordCriteria(min_support, context.alpha, tested, context.features)
    return Criteria(min_support, context.alpha)
