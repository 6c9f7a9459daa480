"""Measures how much each prediction rests on each feature, once, for all the checks to read."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from xdl_monitor.data.sample import Floats, Ints
from xdl_monitor.models.outputs.task import MANY_CLASSES
from xdl_monitor.perturbation.space import Space


class _Replaced(NamedTuple):
    sizes: Floats
    flips: Floats
    scores: Floats


class Reliance:
    """The effect on each row of replacing a feature with other values from the sample.

    Effects are on the `margins`: a classifier's centred log-probabilities, or a regression's value.
    A feature is measured on first use, and then cached.
    """

    def __init__(self, space: Space) -> None:
        self._space = space
        self.margins = space.model.task.margins(space.scores)
        self._measured: dict[int, _Replaced] = {}

    def averaged_scores(self, feature: int) -> Floats:
        """Return each row's mean scores over replacements: nearly a model without the feature."""
        return self._measure(feature).scores

    def flips(self, feature: int) -> Floats:
        """Return each row's chance that replacing the feature changes its decision."""
        return self._measure(feature).flips

    def flip_rate(self, feature: int) -> float:
        """Return the share of decisions that change when the feature is replaced."""
        return float(self.flips(feature).mean())

    def sizes(self, feature: int) -> Floats:
        """Return each row's distance from its mean margins when the feature is replaced."""
        return self._measure(feature).sizes

    def is_measured(self, feature: int) -> bool:
        """Return whether asking about the feature takes no more queries."""
        return feature in self._measured

    def sizes_if_measured(self, feature: int) -> Floats:
        """Return `sizes` if that takes no queries, and zeros otherwise."""
        return self.sizes(feature) if feature in self._measured else np.zeros(len(self.margins))

    def strength(self, feature: int) -> float:
        """Return the mean of `sizes`, in standard deviations of the margins."""
        spread = float(np.sqrt(self.margins.var(axis=0).sum()))
        return float(self.sizes(feature).mean()) / spread if spread else 0.0

    def flips_together(self, features: Sequence[int], rng: np.random.Generator) -> Floats:
        """Return each row's chance that replacing all these features changes its decision."""
        if len(features) == 1:
            return self.flips(features[0])
        replacements = self._space.replacements_together(features, rng) if features else ()
        return self._average(replacements).flips

    def against_decoys(
        self, features: Sequence[int], rng: np.random.Generator
    ) -> tuple[Floats, Floats] | None:
        """Return each row's change in margins without the features, and without a control.

        The control is an equally large, unrelated part of the row. Return None unless the features
        are so large that their size alone matters.
        """
        if not (decoys := list(self._space.decoys(features, rng))):
            return None
        margins = self._space.model.task.margins

        def sizes(replacements: Iterable[tuple[float, Floats]]) -> Floats:
            weighted = [
                weight * np.linalg.norm(self.margins - margins(scores), axis=1)
                for weight, scores in replacements
            ]
            return np.asarray(np.sum(weighted, axis=0))

        return sizes(self._space.replacements_together(features, rng)), sizes(decoys)

    def _measure(self, feature: int) -> _Replaced:
        if feature not in self._measured:
            self._measured[feature] = self._average(self._space.replacements(feature))
        return self._measured[feature]

    def _average(self, replacements: Iterable[tuple[float, Floats]]) -> _Replaced:
        """Average each row's contribution, flips and scores over the replacements."""
        task = self._space.model.task
        contribution, flips = np.zeros(self.margins.shape), np.zeros(len(self.margins))
        averaged: Floats = np.zeros(self._space.scores.shape)
        for weight, scores in replacements:
            averaged += weight * scores
            contribution += weight * (self.margins - task.margins(scores))
            flips += weight * task.differ(self._space.answers, task.decide(scores))
        if averaged.shape[1] > MANY_CLASSES:
            averaged = averaged.astype(np.float32)  # these are most of the audit's memory
        return _Replaced(np.linalg.norm(contribution, axis=1), flips, averaged)


class BorrowedReliance(Reliance):
    """The reliance of some `rows` of a larger sample, read from that sample's without queries."""

    def __init__(self, space: Space, whole: Reliance, rows: Ints) -> None:
        super().__init__(space)
        self._whole, self._rows = whole, rows

    def _measure(self, feature: int) -> _Replaced:
        return _Replaced(*(values[self._rows] for values in self._whole._measure(feature)))
