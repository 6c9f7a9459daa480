"""Measures how well any set of columns predicts the outcome, whatever the audited model does.

The audited model would not do: it may have been trained on these very rows. So a small additive
model is cross-validated in its place. Its **skill** runs from 0, for a guess, to 1. It is twice the
AUC minus 1 for classes, and R² on ranks for values.
"""

from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata

from xdl_monitor.checks.leak.cases import Cases
from xdl_monitor.data.sample import Floats
from xdl_monitor.stats.folds import FOLDS
from xdl_monitor.stats.metrics import Metric, auc, average, weighted_mean

_MAX_CLASSES = 8
_KNOTS = 7
_RIDGE_ROWS = 5.0
"""Each coefficient is shrunk as if by this many more rows that show no effect."""


class AdditiveFit:
    """Ridge regressions of the outcome on subsets of some columns, which share their sums."""

    def __init__(self, cases: Cases, columns: Sequence[int]) -> None:
        self._has_classes = bool(cases.classes)
        classes = list(cases.members.values())[:_MAX_CLASSES]
        self._targets = np.column_stack(classes).astype(float) if classes else cases.ranks[:, None]
        blocks = [_terms(cases, feature) for feature in columns]
        self._owners = np.repeat(columns, [block.shape[1] for block in blocks])
        terms = np.hstack(blocks)
        terms -= terms.mean(axis=0)
        self._centred = self._targets - self._targets.mean(axis=0)
        self._folds = [np.flatnonzero(cases.clusters % FOLDS == fold) for fold in range(FOLDS)]
        self._terms = [terms[rows] for rows in self._folds]
        squares = np.stack([part.T @ part for part in self._terms])
        products = np.stack([terms[rows].T @ self._centred[rows] for rows in self._folds])
        self._squares = squares.sum(axis=0) - squares + _RIDGE_ROWS * np.eye(terms.shape[1])
        self._products = products.sum(axis=0) - products

    def skill(self, columns: Sequence[int]) -> Metric:
        """Return the skill of these columns together, on held-out rows."""
        used = np.flatnonzero(np.isin(self._owners, columns))
        slopes = np.linalg.solve(self._squares[:, used[:, None], used], self._products[:, used])
        predicted = np.empty(self._targets.shape)
        for fold, rows in enumerate(self._folds):
            predicted[rows] = self._terms[fold][:, used] @ slopes[fold]
        return self._ranking_skill(predicted) if self._has_classes else self._fit(predicted)

    def _fit(self, predicted: Floats) -> Metric:
        errors, totals = (
            weighted_mean(np.square(gaps[:, 0]), np.ones(len(gaps)))
            for gaps in (self._centred - predicted, self._centred)
        )
        return errors.over(totals).complement()

    def _ranking_skill(self, predicted: Floats) -> Metric:
        # Rows are ranked within their fold. Between folds, ties would be broken against the truth.
        areas = []
        for rows in self._folds:
            for scores, is_class in zip(predicted[rows].T, self._targets[rows].T, strict=True):
                if 0 < is_class.sum() < len(rows):
                    area, influence = auc(scores, is_class, 1 - is_class), np.zeros(len(predicted))
                    influence[rows] = area.influence
                    areas.append(Metric(area.value - 0.5, influence))
        return average(areas).times(2) if areas else Metric(0, np.zeros(len(predicted)))


def _terms(cases: Cases, feature: int) -> Floats:
    """Return a category's dummies, or a number with a spline of its rank and its blanks."""
    numbers = cases.numbers(feature)
    if numbers is None or len(np.unique(numbers)) <= _KNOTS:
        return cases.dummies(feature)
    position = rankdata(numbers) / len(numbers) * (_KNOTS - 1)
    hats = np.maximum(0, 1 - np.abs(position[:, None] - np.arange(_KNOTS)))
    standardised = (numbers - numbers.mean()) / numbers.std()
    return np.column_stack([standardised, hats, cases.is_blank(feature)])
