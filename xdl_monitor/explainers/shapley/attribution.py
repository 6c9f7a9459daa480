"""Attributes rows' scores to their parts, and puts the principal reasons into words."""

from collections.abc import Sequence

import numpy as np

from xdl_monitor.data.sample import Ints
from xdl_monitor.explainers.shapley.game import HiddenBaseline, SampleBaseline
from xdl_monitor.explainers.shapley.values import shapley_values
from xdl_monitor.models.outputs.cut_off import known_cut_off
from xdl_monitor.perturbation.capabilities import SupportsDonors
from xdl_monitor.perturbation.space import Space
from xdl_monitor.results import Attribution, Contribution
from xdl_monitor.results.wording import count, number
from xdl_monitor.seeds import stream

# Regulation B's commentary finds more than four reasons unhelpful.
MAX_REASONS = 4
_MIN_SHARE_OF_TOP_REASON = 0.1
_MIN_ERRORS_FROM_ZERO = 2
# Holds a probability's standard errors to 0.002, however widely the probabilities spread.
MAX_PROBABILITY_SCALE = 0.25


class Attributor:
    """Explains rows of a space by Shapley values, each with at most `queries` of the model.

    A table's row is compared with the rows at `window`. Any other is compared with itself, hidden.
    No row's result depends on which others are explained.
    """

    def __init__(self, space: Space, window: Ints, queries: int, seed: int) -> None:
        self._space, self._queries, self._seed = space, queries, seed
        self._baseline: SampleBaseline | HiddenBaseline
        self._is_table = isinstance(space, SupportsDonors)
        if self._is_table:
            self._baseline = SampleBaseline(space, window)
            self._compared_with = f"the average of {count(len(window), 'row')} from the window"
        else:
            self._baseline = HiddenBaseline(space)
            self._compared_with = "the same input with every part hidden"

    def attribute(self, row: int, row_id: str) -> Attribution:
        """Explain a row. It gets no base and no contributions if the queries are too few."""
        space, prediction = self._space, self._space.prediction(row)
        game, rng = self._baseline.game(row), stream(self._seed, "shapley", row_id)
        max_scale = MAX_PROBABILITY_SCALE if isinstance(prediction, str) else np.inf
        queries = self._queries // (1 if self._is_table else space.queries_per_mask)
        found = shapley_values(game, queries, rng, max_scale=max_scale)
        bare = Attribution(
            row=row_id,
            prediction=prediction,
            label=space.model.output_spec.prediction_label(prediction),
            score=game.score,
            cut_off=self._cut_off(prediction),
            has_columns=self._is_table,
            has_only_labels=space.model.output_spec.has_only_labels,
        )
        if found is None:
            return bare
        contributions = tuple(
            self._contribution(row, part, found.values[part], found.errors[part])
            for part in np.argsort(-np.abs(found.values), kind="stable").tolist()
        )
        direction = 1 if isinstance(prediction, str) or game.score >= game.base else -1
        reasons = tuple(self._reason(item, bare) for item in _principal(contributions, direction))
        return bare.model_copy(
            update={
                "base": game.base,
                "compared_with": self._compared_with,
                "contributions": contributions,
                "reasons": reasons,
            }
        )

    def _cut_off(self, prediction: str | float) -> float | None:
        spec = self._space.model.output_spec
        cut_off = known_cut_off(spec)
        if cut_off is None or cut_off == 0.5 or spec.has_only_labels:
            return None
        return cut_off if prediction == spec.classes[1] else 1 - cut_off

    def _contribution(self, row: int, part: int, size: float, error: float) -> Contribution:
        space = self._space
        if self._is_table:
            feature = space.features[part]
            column = space.inputs[feature]
            value = column.values.item(column.codes[row])
            if isinstance(value, float) and not np.isfinite(value):
                value = None if np.isnan(value) else str(value)
        else:
            label = space.weight(row, part, 0)
            feature, value = label.feature, label.condition
        return Contribution(feature=feature, value=value, contribution=size, error=error)

    def _reason(self, item: Contribution, row: Attribution) -> str:
        if isinstance(row.prediction, str):
            points = number(100 * item.contribution, 2)
            effect = f"adds {points} point{'s' * (points != '1')} to the chance of {row.label}"
        else:
            direction = "raises" if item.contribution > 0 else "lowers"
            what = f"predicted {row.label}" if row.label else "value"
            effect = f"{direction} the {what} by {number(abs(item.contribution), 3)}"
        if self._is_table:
            return f"{item.feature} is {item.shown_value}, which {effect}."
        return f"{self._space.part_in_words.format(item.value)} {effect}."


def _principal(contributions: Sequence[Contribution], direction: int) -> list[Contribution]:
    """Choose those that clearly push most in this direction, given the largest first."""
    pushing = [
        item
        for item in contributions
        if direction * item.contribution > _MIN_ERRORS_FROM_ZERO * item.error
    ]
    return [
        item
        for item in pushing[:MAX_REASONS]
        if item.contribution / pushing[0].contribution >= _MIN_SHARE_OF_TOP_REASON
    ]
