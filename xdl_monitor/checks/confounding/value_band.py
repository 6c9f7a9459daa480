"""Presents a model of values as a classifier: a value is below a band, within it, or above it.

An exemplar then has to carry its row's value across the whole band, and no other stage of the
check needs to know what the model predicts.
"""

from copy import copy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import softmax

from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.data.sample import Floats, Inputs, Ints
from xdl_monitor.modalities.table.bins import limit_between
from xdl_monitor.models.model import Model
from xdl_monitor.models.outputs.task import Classification
from xdl_monitor.results.wording import number

BELOW, WITHIN, ABOVE = range(3)
# Each end is a round number between two quantiles, so the band holds about a tenth of the values.
_LOW_END, _HIGH_END = (0.43, 0.47), (0.53, 0.57)
_STRATA = 10


@dataclass(frozen=True)
class ValueBand:
    """The values over `low` and up to `high`. `spread` is the scale of the model's values."""

    low: float
    high: float
    spread: float

    @classmethod
    def of(cls, values: Floats, ends: tuple[float, float] | None) -> Self:
        """Return the band with these `ends` or, without them, one around the median."""
        low, high = ends or (_round_limit(values, _LOW_END), _round_limit(values, _HIGH_END))
        spread = float(np.abs(values - np.median(values)).mean())
        return cls(min(low, high), max(low, high), spread or 1.0)

    @property
    def classes(self) -> tuple[str, str, str]:
        low, high = number(self.low), number(self.high)
        return f"a value up to {low}", f"a value from {low} to {high}", f"a value over {high}"

    def describe(self) -> str:
        return f"Rows were changed between {self.classes[BELOW]} and {self.classes[ABOVE]}."

    def classify(self, values: Floats) -> Ints:
        return np.searchsorted([self.low, self.high], values)

    def scores(self, values: Floats) -> Floats:
        """Return a score for each class, such that a value's own class has the highest.

        The scores level off slowly, so a search that starts far out still finds a slope.
        """
        leads = np.column_stack([self.low - values, np.zeros(len(values)), values - self.high])
        return np.asarray(softmax(np.arcsinh(leads / self.spread), axis=1))

    def applied_to(self, traffic: Cohort) -> Cohort:
        """Return the cohort with classes in place of its model's values and its outcomes."""
        space, outcomes = copy(traffic.space), traffic.outcomes
        space.model = _BandedModel(space.model, self)
        space.scores = self.scores(traffic.space.answers)
        space.answers = space.model.task.decide(space.scores)
        labels = np.where(np.isnan(outcomes), np.nan, self.classify(outcomes))
        return Cohort(traffic.sample, space, labels)


def strata(values: Floats) -> Ints:
    """Return each value's decile, to balance on.

    Within a class as wide as half of the values, group and outcome would still go together, and the
    model would be blamed for that.
    """
    cuts = np.unique(np.quantile(values, np.arange(1, _STRATA) / _STRATA))
    return np.searchsorted(cuts, values)


class _BandedModel(Model):
    """Scores the band's classes. The queries go through the model of values, which counts them."""

    def __init__(self, model: Model, band: ValueBand) -> None:
        task = Classification(band.classes)
        spec = replace(model.output_spec, task=task, classes=band.classes)
        super().__init__(
            model.backend, model.encode, spec, model.batch_size, model._fallback_scores
        )
        self._model, self._band = model, band

    def score(self, inputs: Inputs) -> Floats:
        values = self._model.score(inputs)[:, 0]
        self.queries += len(values)
        return self._band.scores(values)


def _round_limit(values: Floats, quantiles: tuple[float, float]) -> float:
    """Return a round number between two quantiles. If they are tied, it lies beside the tie."""
    below, above = np.quantile(values, quantiles, method="lower").tolist()
    if below < above:
        return limit_between(below, above)
    lower, higher = values[values < below], values[values > above]
    if len(lower) > len(higher):
        return limit_between(float(lower.max()), above)
    return limit_between(below, float(higher.min())) if len(higher) else below
