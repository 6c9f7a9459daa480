"""A control for a table's model: a ridge regression and a small forest, fitted to the reference.

It predicts each row of the reference without that row's outcome. So it shows what loss can be
reached there on held-out rows, and whether today's rows are harder to predict.
"""

from typing import NamedTuple

import numpy as np

from xdl_monitor.checks.performance.predictions import Predictions
from xdl_monitor.checks.shared.light_model import (
    as_probabilities,
    forest_predictions,
    ridge_predictions,
)
from xdl_monitor.data.sample import Column, Floats

_TREES = 50


class Control(NamedTuple):
    """The reference's rows and today's, with the control's predictions in place of the model's."""

    reference: Predictions
    today: Predictions


def fit_control(reference: Predictions, today: Predictions, rng: np.random.Generator) -> Control:
    """Fit the ridge regression, and then the forest to what that leaves."""
    known, now = len(reference.weights), today.cohort.sample.features
    columns = [
        Column.concatenate([column.take(reference.is_known), now[name].take(today.is_known)])
        for name, column in reference.cohort.sample.features.items()
    ]
    targets, weights = reference.observed, reference.weights
    linear = ridge_predictions(columns, targets, weights)
    rest = forest_predictions(columns, targets - linear[:known], weights, _TREES, rng)
    predicted: Floats = linear + rest
    if reference.gives_only_decisions:
        predicted = np.eye(len(reference.classes))[predicted.argmax(axis=1)]
    elif reference.classes:
        predicted = as_probabilities(predicted)
    return Control(reference.rescored(predicted[:known]), today.rescored(predicted[known:]))
