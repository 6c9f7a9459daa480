"""Predicts the scores of a model of texts or images that is retrained without some features.

A word or a mark has no stand-ins, since each row loses it in its own way. So this starts from the
scores without the features, which the checks have mostly measured already.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.performance.predictions import Predictions
from xdl_monitor.data.sample import Floats
from xdl_monitor.impact.gains import of_retraining, stopgap_of
from xdl_monitor.impact.retraining import Retrained
from xdl_monitor.perturbation.space import Space
from xdl_monitor.results.impact import REMOVED
from xdl_monitor.seeds import stream

_SHARES_OF_OFFSET = np.linspace(0, 1, 5)
# The rest are tuned against real retraining: see docs/impact.md.
_RELEARNED, _DOUBT_OF_RELEARNING = 0.15, 0.1
_MAX_LOSS_RELEARNED = 0.25
_LUCK_OF_A_NETWORK = 0.05


def erased_scores(cohort: Cohort, features: Sequence[int], seed: int) -> Floats:
    """Return each row's mean scores over the ways of taking the features out of it."""
    if len(features) == 1:
        return cohort.reliance.averaged_scores(features[0])
    return erased_together(cohort.space, features, seed)


def erased_together(space: Space, features: Sequence[int], seed: int) -> Floats:
    replacements = space.replacements_together(features, stream(seed, "stand-ins"))
    return np.asarray(sum(weight * scores for weight, scores in replacements))


def gains_of_erasing(rows: Predictions, erased: Floats, alpha: float) -> dict[str, Any]:
    """Return the fields of `Impact` on loss, given these rows' scores without the features."""
    fields = of_retraining(rows, _retrained(rows, erased), alpha)
    if rows.cohort.space.text(0) is None:  # production cannot paint over an image as we do
        return fields
    ratio = rows.rescored(erased).loss.over(rows.loss)
    return fields | {"stopgap": stopgap_of(REMOVED, rows, ratio, alpha)}


def _retrained(rows: Predictions, erased: Floats) -> Retrained:
    space = rows.cohort.space
    task = space.model.task

    def loss(scores: Floats) -> float:
        return rows.mean(rows.losses(scores - rows.observed)).value

    # A word's absence is evidence too, until retraining moves the word's mean push into the
    # intercept. If it is commoner than in training, only a part of today's mean belongs there.
    margins = task.margins(erased)
    offset = np.average(task.margins(rows.scores) - margins, axis=0, weights=rows.weights)
    scores = min((task.from_margins(margins + s * offset) for s in _SHARES_OF_OFFSET), key=loss)

    # A model that could lean on the features learnt less from the rest than it would have.
    leaning = rows.mean(rows.losses(rows.centred(rows.scores - scores))).value
    relearned = min(_RELEARNED * leaning, _MAX_LOSS_RELEARNED * loss(scores))
    is_network = space.text(0) is None or space.model.identity.tokenizer_sha256 is not None
    luck = _LUCK_OF_A_NETWORK * loss(scores) * is_network
    return Retrained(scores, -relearned, math.hypot(_DOUBT_OF_RELEARNING * leaning, luck))
