"""Measures how far true outcomes bear out one feature's main effect, and what is at stake.

Support is c/b in `outcome ~ a + b·rest + c·main`. The intercept and b absorb a shifted base rate
and general miscalibration. Support falls too when a correlated feature breaks. The feature's own
correlation with outcomes does not, so that tells the culprit from the bystander.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.shared.known_outcomes import KnownOutcomes
from xdl_monitor.checks.shortcut.effects import Effect, effect_of
from xdl_monitor.data.sample import Floats
from xdl_monitor.perturbation.capabilities import SupportsMarks
from xdl_monitor.results import Estimate, Statistics
from xdl_monitor.stats.regressions import linear_slopes, logit_slopes

_MIN_SLOPE_IN_ERRORS = 3.0
_MIN_SLOPE = 1e-3
# A network that has memorised its pictures is overconfident about those, and not about a mark.
_MIN_SLOPE_BESIDE_A_MARK = 0.3
# Outcomes follow a regularised model's margins this many times over, or more.
_TIMID_SLOPE = 1.25
_TINY = 1e-300
_ORDINARY_DRIFT = 0.1
# Under this variance of the classes, as when one in seven is positive, correlations shrink with it.
_LOPSIDED_VARIANCE = 0.25


@dataclass(frozen=True)
class Support:
    """What outcomes say of one feature. A loss is the Brier score, or the squared error.

    Attributes
    ----------
    support
        1 where outcomes follow the main effect as the model expects, and 0 where they ignore it.
    correlation, expected_correlation
        The main effect's correlation with outcomes, and what that would be if the model were right.
    ordinary_drift
        How far a correlation with these outcomes wanders over the seasons, with nothing broken.
    stake
        The share of the loss that the main effect accounts for if outcomes ignore it.
    loss_added
        The loss with the feature, relative to that with the scores averaged over its values.
    effect_size, levels
        The main effect's standard deviation, and how many levels it has.
    is_mark
        Whether the feature is a mark in an image.
    if_calibrated
        For a timid classifier of texts, the same measures with its scores spread out as far as
        outcomes warrant. Scores near the middle hide what a word costs in decisions.
    """

    support: Estimate
    correlation: Estimate
    expected_correlation: float
    ordinary_drift: float
    stake: float
    loss_added: Estimate
    effect_size: Estimate
    levels: int
    is_mark: bool = False
    if_calibrated: "Support | None" = None

    @property
    def statistics(self) -> Statistics:
        """What later audits compare with."""
        names = ("support", "correlation", "effect_size")
        return {name: getattr(self, name) for name in names}


def measure_support(cohort: Cohort, feature: int) -> Support:
    """Measure a feature on the cohort's labelled rows."""
    rows, effect = _Estimator(cohort), effect_of(cohort, feature)
    scores, from_margins = cohort.space.scores, cohort.space.model.task.from_margins
    # Both come from smoothed margins, so that the feature gets no credit or blame for smoothing.
    with_it, without = from_margins(effect.rest + effect.main), from_margins(effect.rest)
    moved, losses = with_it - without, rows.losses(scores)
    # Removing a common word also shifts every score, which a retrained model would make up for.
    if cohort.space.column(feature) is not None:
        with_it, without = scores, cohort.reliance.averaged_scores(feature)
    with_and_without = rows.losses(with_it), rows.losses(without)
    if cohort.space.model.output_spec.has_only_labels:
        # A mean of labels has less squared error than one label, whatever the feature does.
        with_and_without = rows.calibrated_losses(with_it), rows.calibrated_losses(without)
    is_mark = isinstance(cohort.space, SupportsMarks) and cohort.space.is_mark(feature)
    support, slope = rows.support(effect, _MIN_SLOPE_BESIDE_A_MARK if is_mark else _MIN_SLOPE)
    measured = Support(
        support=support,
        correlation=rows.correlation(effect.main),
        expected_correlation=rows.expected_correlation(effect.main, scores),
        ordinary_drift=rows.ordinary_drift(losses),
        stake=rows.stake(moved, losses),
        loss_added=rows.excess(*with_and_without),
        effect_size=Estimate(effect.size),
        levels=effect.levels,
        is_mark=is_mark,
    )
    if slope < _TIMID_SLOPE or not (rows.classes and cohort.space.text(0)):
        return measured
    centre = effect.rest.mean(axis=0)
    rest = centre + slope * (effect.rest - centre)
    scores, without = from_margins(rest + slope * effect.main), from_margins(rest)
    calibrated = replace(
        measured,
        expected_correlation=rows.expected_correlation(effect.main, scores),
        stake=rows.stake(scores - without, rows.losses(scores)),
        loss_added=rows.excess(rows.losses(scores), rows.losses(without)),
    )
    return replace(measured, if_calibrated=calibrated)


def measure_correlation(cohort: Cohort, feature: int) -> Statistics:
    """Return the part of `Support.statistics` that needs no fit, which is all a baseline needs."""
    effect = effect_of(cohort, feature)
    correlation = _Estimator(cohort).correlation(effect.main)
    return {"correlation": correlation, "effect_size": Estimate(effect.size)}


class _Estimator(KnownOutcomes):
    """Estimates a feature's statistics from the rows that have an outcome."""

    @cached_property
    def _shares(self) -> Floats:
        return np.asarray(self.weights / self.weights.sum())

    def ordinary_drift(self, losses: Floats) -> float:
        """Scale the drift to the model's errors, since only what it cannot explain wanders."""
        variance = self._spread(self.observed) ** 2
        if self.classes:
            variance = max(variance, _LOPSIDED_VARIANCE)
        return _ORDINARY_DRIFT * math.sqrt(min(1.0, self.mean(losses) / variance))

    def mean(self, values: Floats) -> float:
        return float(self._shares @ values)

    def losses(self, scores: Floats) -> Floats:
        return np.asarray(((scores[self.is_known] - self.observed) ** 2).sum(axis=1))

    def calibrated_losses(self, scores: Floats) -> Floats:
        """Return the losses of the linear function of these scores that fits the outcomes best."""
        terms = np.column_stack([np.ones(len(self.outcomes)), scores[self.is_known]])
        root = np.sqrt(self._shares)[:, None]
        slopes = np.linalg.lstsq(root * terms, root * self.observed)[0]
        return np.asarray(((terms @ slopes - self.observed) ** 2).sum(axis=1))

    def excess(self, losses: Floats, others: Floats) -> Estimate:
        """Return by what share the mean of `losses` exceeds that of `others`."""
        base = self.mean(others)
        if not base:
            return Estimate(0.0)
        ratio = self.mean(losses) / base
        return Estimate(ratio - 1, self.error(self._shares * (losses - ratio * others) / base))

    def correlation(self, main: Floats) -> Estimate:
        effects, targets = map(self._standardised, (main[self.is_known], self.observed))
        products = (effects * targets).sum(axis=1)
        value = self.mean(products)
        influence = products - value / 2 * (effects**2 + targets**2).sum(axis=1)
        error = self.error(self._shares * influence)
        if self.cohort.space.text(0):
            # That error is far too small if a rare word's few texts all have one outcome.
            error = max(error, self.error(self._shares * (products - value)))
        return Estimate(value, error)

    def stake(self, moved: Floats, losses: Floats) -> float:
        return self.mean((moved[self.is_known] ** 2).sum(axis=1)) / max(self.mean(losses), _TINY)

    def expected_correlation(self, main: Floats, scores: Floats) -> float:
        products = (self._standardised(main[self.is_known]) * scores[self.is_known]).sum(axis=1)
        return self.mean(products) / self._spread(self.observed)

    def support(self, effect: Effect, min_slope: float) -> tuple[Estimate, float]:
        """Return c/b, with its error if the feature were sound, and b, or 1 if that is unclear."""
        rest, main = effect.rest[self.is_known], effect.main[self.is_known]
        # Sampling by outcome moves only the intercept, so the rows need no weights.
        fit = logit_slopes if self.classes else linear_slopes
        slopes = fit(rest, main, self.outcomes)
        if slopes.estimates[0] < 0:
            # The other features cannot be worth less than nothing. Such a fit flatters this one.
            slopes = fit(np.zeros_like(rest), main, self.outcomes)
        (b, c), (on_b, on_c) = slopes.estimates, slopes.influence.T
        if b > max(min_slope, _MIN_SLOPE_IN_ERRORS * self.error(on_b)):
            return Estimate(float(c / b), self.error(on_c - on_b) / float(b)), float(b)
        # The other features say nothing, as when this one decides alone, so c is judged by itself.
        # Nothing then absorbs overconfidence, so an effect of many log-odds counts as one.
        scale = max(1.0, math.sqrt(2) * effect.size) if self.classes else 1.0
        return Estimate(float(c) * scale, self.error(on_c) * scale), 1.0

    def _spread(self, values: Floats) -> float:
        variance = self.mean(((values - self._shares @ values) ** 2).sum(axis=1))
        return math.sqrt(variance) or math.inf

    def _standardised(self, values: Floats) -> Floats:
        return np.asarray((values - self._shares @ values) / self._spread(values))
