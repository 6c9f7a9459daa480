"""A control for a table's model: a ridge regression and a small forest, fitted to the reference.

It predicts each row of the reference without that row's outcome. So it shows what loss can be
reached there on held-out rows, and whether today's rows are harder to predict.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import RidgeCV

from xdl_monitor.checks.performance.predictions import Predictions
from xdl_monitor.data.sample import Column, Floats

_TREES = 50
_MIN_ROWS_PER_LEAF = 4
_MAX_ROWS_PER_TREE = 2000
_MAX_COLUMNS_PER_SPLIT = 10
_MAX_INDICATORS = 300
_PENALTIES = 1.0, 10.0, 100.0, 1000.0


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
    terms, targets = _linear_terms(columns, known), reference.observed
    weights = reference.weights / reference.weights.mean()
    # With a scorer, the results kept are the leave-one-out predictions at each penalty.
    ridge = RidgeCV(_PENALTIES, scoring="neg_mean_squared_error", store_cv_results=True)
    ridge.fit(terms[:known], targets, sample_weight=weights)
    left_out = ridge.cv_results_[..., _PENALTIES.index(ridge.alpha_)]
    linear = np.vstack([_matrix(left_out), _matrix(ridge.predict(terms[known:]))])

    ranks = np.column_stack([column.codes for column in columns])
    forest = RandomForestRegressor(
        _TREES,
        min_samples_leaf=_MIN_ROWS_PER_LEAF,
        max_features=min(math.ceil(len(columns) * 2 / 3), _MAX_COLUMNS_PER_SPLIT),
        max_samples=min(known, _MAX_ROWS_PER_TREE),
        oob_score=True,
        random_state=int(rng.integers(2**31)),
    )
    forest.fit(ranks[:known], (targets - linear[:known]).squeeze(), sample_weight=weights)
    rest = np.vstack([_matrix(forest.oob_prediction_), _matrix(forest.predict(ranks[known:]))])
    predicted = linear + rest
    if reference.gives_only_decisions:
        predicted = np.eye(len(reference.classes))[predicted.argmax(axis=1)]
    elif reference.classes:
        predicted = np.clip(predicted, 0, 1)
        predicted /= predicted.sum(axis=1, keepdims=True)
    return Control(_rescored(reference, predicted[:known]), _rescored(today, predicted[known:]))


def _linear_terms(columns: Sequence[Column], known: int) -> Floats:
    """Standardise each number within the reference's range, and mark the commonest categories."""
    terms = []
    for column in columns:
        cells = column.cells()
        if column.is_numeric and (seen := cells[:known][np.isfinite(cells[:known])]).size:
            scaled = (np.clip(cells, seen.min(), seen.max()) - seen.mean()) / (seen.std() or 1)
            terms.append(np.nan_to_num(scaled)[:, None])
        else:
            by_size = np.argsort(-column.take(slice(known)).counts(), kind="stable")
            commonest = by_size[: math.ceil(_MAX_INDICATORS / len(columns))]
            terms.append(column.codes[:, None] == commonest)
    return np.hstack(terms).astype(float)


def _matrix(values: Floats) -> Floats:
    return values.reshape(len(values), -1)


def _rescored(rows: Predictions, predicted: Floats) -> Predictions:
    cohort = rows.cohort
    scores = cohort.space.scores.copy()
    scores[rows.is_known] = predicted
    space = cohort.space.for_sample(cohort.sample.features, scores)
    return Predictions(replace(cohort, space=space))
