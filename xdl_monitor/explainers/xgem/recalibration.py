"""Turns an oracle's probabilities into groups: by argmax, or recalibrated to equalised odds."""

from collections.abc import Callable

import numpy as np

from xdl_monitor.data.sample import Floats, Inputs, Ints, Mask
from xdl_monitor.explainers.xgem.oracle import Panel
from xdl_monitor.explainers.xgem.population import Population

GroupReader = Callable[[Inputs, Ints], Mask]
"""A function of inputs and their source rows that says whether each looks like each group."""

_MIN_ROWS_PER_CELL = 5


def recalibration_rows(population: Population) -> Mask:
    """Return the rows on which an oracle's thresholds are recalibrated."""
    return population.fold(1, 4)


def argmax_reader(panel: Panel) -> GroupReader:
    """Return a reader that assigns each row to the oracle's likeliest group."""

    def read(inputs: Inputs, rows: Ints) -> Mask:
        probabilities = panel.read(inputs, rows)
        return np.asarray(
            probabilities.argmax(axis=1)[:, None] == np.arange(probabilities.shape[1])
        )

    return read


def equalised_odds_reader(panel: Panel, population: Population, seed: int) -> GroupReader | None:
    """Return a reader whose error rates are equal across labels, or None if rows are too few.

    It uses Hardt, Price and Srebro's randomised thresholds, for each group against the rest, and
    needs a few rows of every group under every label. An exemplar is read with the label and the
    random draw of the row that it comes from, or the thresholds' own differences would pass for a
    change.
    """
    from fairlearn.postprocessing import ThresholdOptimizer
    from sklearn.base import BaseEstimator

    class Passthrough(BaseEstimator):  # type: ignore[misc]
        def __sklearn_is_fitted__(self) -> bool:
            return True

        def fit(self) -> None: ...

        def predict(self, scores: Floats) -> Floats:
            return np.asarray(scores)[:, 0]

    fold = recalibration_rows(population)
    labels, groups = population.labels[fold], population.groups[fold]
    probabilities = panel.read(population.inputs(fold), np.flatnonzero(fold))
    sizes = np.zeros((population.labels.max() + 1, probabilities.shape[1]))
    np.add.at(sizes, (labels, groups), 1)
    if sizes[np.unique(population.labels)].min() < _MIN_ROWS_PER_CELL:
        return None
    # Of two groups only the second needs thresholds, since the first is its complement.
    thresholds = {
        group: ThresholdOptimizer(
            estimator=Passthrough(),
            constraints="equalized_odds",
            objective="balanced_accuracy_score",
            prefit=True,
            predict_method="predict",
        ).fit(probabilities[:, [group]], (groups == group).astype(int), sensitive_features=labels)
        for group in range(probabilities.shape[1] == 2, probabilities.shape[1])
    }

    def read(inputs: Inputs, rows: Ints) -> Mask:
        probabilities, row_labels = panel.read(inputs, rows), population.labels[rows]
        is_member = [
            threshold.predict(
                probabilities[:, [group]], sensitive_features=row_labels, random_state=seed
            )
            == 1
            for group, threshold in thresholds.items()
        ]
        return np.column_stack(is_member if len(is_member) > 1 else [~is_member[0], is_member[0]])

    return read
