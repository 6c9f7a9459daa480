"""A window's predictions beside their outcomes, and the metrics of how well they agree."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from xdl_monitor.checks.shared.known_outcomes import KnownOutcomes
from xdl_monitor.data.sample import Floats, Ints, Mask
from xdl_monitor.results import Estimate
from xdl_monitor.stats.metrics import Metric, auc, average, weighted_mean

MIN_EVENTS = 15
"""The fewest independent rows, of other than the commonest outcome, that metrics may rest on."""
CHANCE_AUC = 0.5
_MIN_CASES_PER_CLASS = 5
_MAX_CLASSES_RANKED = 20
_BANDS = 10
# A band's means are stored for good, so they must not give away a few rows.
_MIN_ROWS_PER_BAND = 30
_MIN_PROBABILITY = 1e-9


class Predictions(KnownOutcomes):
    """The model's predictions for the rows that have an outcome.

    `predicted` and `observed` have a column for each class, or one for the value. Scores that are
    not probabilities are taken at their decision, so that their Brier score is the error rate.
    """

    def rescored(self, scores: Floats) -> "Predictions":
        """Return these rows with other scores. A model that gives only labels still does."""
        space = self.cohort.space
        if self.has_only_labels:
            scores = self.as_columns(space.model.task.decide(scores))
        of_all_rows = space.scores.copy()
        of_all_rows[self.is_known] = scores
        return Predictions(replace(self.cohort, space=space.for_sample(space.inputs, of_all_rows)))

    @cached_property
    def predicted(self) -> Floats:
        if self.cohort.space.model.output_spec.kind == "scores":
            return self.as_columns(self.cohort.space.answers[self.is_known])
        return self.scores

    @cached_property
    def residuals(self) -> Floats:
        return self.observed - self.predicted

    @cached_property
    def gives_only_decisions(self) -> bool:
        """Whether the model is a classifier without probabilities."""
        return bool(self.classes) and bool((self.predicted.max(axis=1) == 1).all())

    @property
    def has_only_labels(self) -> bool:
        """Whether the model has no scores to rank by. Its `auc` is then its balanced accuracy."""
        return self.cohort.space.model.output_spec.has_only_labels

    @property
    def ranking_name(self) -> str:
        """The name under which `auc` is reported."""
        return "balanced_accuracy" if self.has_only_labels else "auc"

    def estimate(self, metric: Metric) -> Estimate:
        return Estimate(metric.value, self.error(metric.influence))

    def mean(self, values: Floats | Mask) -> Metric:
        return weighted_mean(values, self.weights)

    def losses(self, differences: Floats) -> Floats:
        """Return each row's loss. Classes count by half, which gives the usual Brier score."""
        return np.asarray(np.square(differences).sum(axis=1) / (2 if self.classes else 1))

    @cached_property
    def loss(self) -> Metric:
        """The Brier score, or the mean squared error."""
        return self.mean(self.losses(self.residuals))

    @cached_property
    def constant_loss(self) -> Metric:
        """The loss of always predicting these rows' mean outcome."""
        return self.mean(self.losses(self.centred(self.observed)))

    @cached_property
    def claimed_losses(self) -> Floats:
        """Each row's expected loss if its probabilities are right. A value claims nothing."""
        if not self.classes:
            return np.zeros(len(self.weights))
        return np.asarray(1 / 2 - self.losses(self.predicted))

    @cached_property
    def auc(self) -> Metric | None:
        """The AUC, or its mean over the commonest classes, each against the rest."""
        return self.auc_of(self.scores)

    def auc_of(self, scores: Floats, among: Mask | bool = True) -> Metric | None:
        """Return the AUC of other scores, in all rows or `among` some."""
        return self._auc_given(self.observed, scores, among)

    @cached_property
    def claimed_auc(self) -> Metric | None:
        """The AUC that these rows would give if outcomes followed the model's probabilities."""
        chances = np.clip(self.scores, _MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
        return self._auc_given(chances, self.scores, among=True)

    @cached_property
    def calibration_pairs(self) -> tuple[Floats, Floats]:
        """One predicted number for each row, and the outcome that it is compared with.

        That is the value, the chance of the second of two classes, or that of the likeliest class.
        """
        column = self.predicted.argmax(axis=1) if len(self.classes) > 2 else -1
        rows = np.arange(len(self.weights))
        return self.predicted[rows, column], self.observed[rows, column]

    @cached_property
    def bands(self) -> Ints:
        """Each row's band, among up to ten of about equal size, in order of the prediction."""
        order = np.argsort(self.calibration_pairs[0], kind="stable")
        bands = int(np.clip(len(order) // _MIN_ROWS_PER_BAND, 1, _BANDS))
        return np.asarray(np.argsort(order) * bands // len(order))

    def by_band(self, values: Floats) -> Floats:
        """Return the mean of the values in each band."""
        sums = np.bincount(self.bands, self.weights * values)
        return np.asarray(sums / np.bincount(self.bands, self.weights))

    @cached_property
    def calibration_error(self) -> Metric:
        """The mean distance between what a band predicts and what comes of it."""
        predicted, observed = self.calibration_pairs
        gaps = observed - predicted
        return self.mean(gaps * np.sign(self.by_band(gaps))[self.bands])

    def centred(self, values: Floats) -> Floats:
        return np.asarray(values - np.average(values, axis=0, weights=self.weights))

    def _auc_given(self, outcomes: Floats, scores: Floats, among: Mask | bool) -> Metric | None:
        counted = np.reshape(among, (-1, 1))
        cases = (self.observed * counted).sum(axis=0)
        commonest = np.argsort(-cases, kind="stable")[:_MAX_CLASSES_RANKED]
        ranked = commonest[cases[commonest] >= _MIN_CASES_PER_CLASS]
        if not self.classes or len(ranked) < 2:
            return None
        weights = self.weights[:, None] * counted
        positives, negatives = weights * outcomes, weights * (1 - outcomes)
        return average([auc(scores[:, k], positives[:, k], negatives[:, k]) for k in ranked])
