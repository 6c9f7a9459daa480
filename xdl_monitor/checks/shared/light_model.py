"""A ridge regression and a small forest, for when an audit needs a quick model of a table.

Each is fitted to the first rows, which have `targets`, and predicts all rows. A row that has a
target is predicted without it.
"""

import math
import warnings
from collections.abc import Sequence

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import RidgeCV

from xdl_monitor.data.sample import Column, Floats, Ints

TREE_THREADS = 2
"""How many trees grow at once. They are so small that more threads would wait for the GIL."""

_MIN_ROWS_PER_LEAF = 4
_MAX_ROWS_PER_TREE = 2000
_MAX_COLUMNS_PER_SPLIT = 10
_MAX_INDICATORS = 300
_PENALTIES = 1.0, 10.0, 100.0, 1000.0


def ridge_predictions(columns: Sequence[Column], targets: Floats, weights: Floats) -> Floats:
    return ridge_on_terms(_linear_terms(columns, len(targets)), targets, weights)


def ridge_on_terms(terms: Floats, targets: Floats, weights: Floats) -> Floats:
    """Predict from a matrix of numbers, which may be sparse."""
    known = len(targets)
    # With a scorer, the results kept are the leave-one-out predictions at each penalty.
    ridge = RidgeCV(_PENALTIES, scoring="neg_mean_squared_error", store_cv_results=True)
    ridge.fit(terms[:known], targets, sample_weight=weights / weights.mean())
    left_out = ridge.cv_results_[..., _PENALTIES.index(ridge.alpha_)]
    return _followed_by(left_out, ridge, terms[known:])


def forest_predictions(
    columns: Sequence[Column],
    targets: Floats,
    weights: Floats,
    trees: int,
    rng: np.random.Generator,
) -> Floats:
    known, ranks = len(targets), np.column_stack([column.codes for column in columns])
    forest = RandomForestRegressor(
        trees,
        min_samples_leaf=_MIN_ROWS_PER_LEAF,
        max_features=min(math.ceil(len(columns) * 2 / 3), _MAX_COLUMNS_PER_SPLIT),
        max_samples=min(known, _MAX_ROWS_PER_TREE),
        oob_score=True,
        n_jobs=TREE_THREADS,
        random_state=int(rng.integers(2**31)),
    )
    # A row that every tree drew is predicted as 0, which is harmless where targets are residuals.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        forest.fit(ranks[:known], targets.squeeze(), sample_weight=weights / weights.mean())
    forest.set_params(n_jobs=1)  # threads would add the trees' predictions in no fixed order
    return _followed_by(forest.oob_prediction_, forest, ranks[known:])


def as_probabilities(predicted: Floats) -> Floats:
    clipped = np.clip(predicted, 0, 1)
    return np.asarray(clipped / clipped.sum(axis=1, keepdims=True))


def _followed_by(
    left_out: Floats, model: RidgeCV | RandomForestRegressor, rest: Floats | Ints
) -> Floats:
    parts = [left_out, model.predict(rest)] if rest.shape[0] else [left_out]
    return np.vstack([part.reshape(len(part), -1) for part in parts])


def _linear_terms(columns: Sequence[Column], known: int) -> Floats:
    """Standardise each number within the known rows' range, and mark the commonest categories."""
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
