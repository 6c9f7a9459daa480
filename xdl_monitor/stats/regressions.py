"""Regressions on two predictors, with each row's influence on their slopes."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from xdl_monitor.data.sample import Floats

# Keeps a fit finite when outcomes separate perfectly. It is negligible beside one row's evidence.
_RIDGE = 1e-3
_MAX_NEWTON_STEPS = 50
_SMALLEST_STEP = 1e-5


@dataclass(frozen=True)
class Slopes:
    """The slopes of the two predictors, and each row's influence on them, for sandwich errors."""

    estimates: Floats
    influence: Floats


def logit_slopes(first: Floats, second: Floats, outcomes: Floats) -> Slopes:
    """Fit a conditional logit with an intercept for each class, by Newton's method.

    Each predictor has a column for each class. With two classes, this is a logistic regression.
    """
    present, labels = np.unique(outcomes.astype(int), return_inverse=True)
    rows, classes = len(labels), len(present)
    intercepts = np.broadcast_to(np.eye(classes)[:, 1:], (rows, classes, classes - 1))
    design = np.concatenate([first[:, present, None], second[:, present, None], intercepts], axis=2)
    observed = design[np.arange(rows), labels]

    def penalised_likelihood(weights: Floats) -> float:
        logs = log_softmax(design @ weights, axis=1)[np.arange(rows), labels]
        return float(logs.sum() - _RIDGE * weights @ weights / 2)

    weights = np.zeros(design.shape[2])
    for _ in range(_MAX_NEWTON_STEPS):
        probabilities = np.exp(log_softmax(design @ weights, axis=1))
        expected = np.einsum("rk,rkd->rd", probabilities, design)
        deviations = (design - expected[:, None]) * np.sqrt(probabilities)[..., None]
        deviations = deviations.reshape(-1, len(weights))
        information = deviations.T @ deviations + _RIDGE * np.eye(len(weights))
        gradients = observed - expected
        step = np.linalg.solve(information, gradients.sum(axis=0) - _RIDGE * weights)
        current = penalised_likelihood(weights)
        while (
            np.abs(step).max() > _SMALLEST_STEP and penalised_likelihood(weights + step) < current
        ):
            step /= 2
        if np.abs(step).max() <= _SMALLEST_STEP:
            break
        weights = weights + step
    return _slopes(weights, information, gradients)


def linear_slopes(first: Floats, second: Floats, outcomes: Floats) -> Slopes:
    """Fit least squares with an intercept. Each predictor is one column, in the outcome's units."""
    scale = (first + second).std() or 1.0  # so that the ridge does not depend on the units
    design = np.hstack([first - first.mean(), second - second.mean()]) / scale
    centred = (outcomes - outcomes.mean()) / scale
    information = design.T @ design + _RIDGE * np.eye(2)
    weights = np.linalg.solve(information, design.T @ centred)
    gradients = design * (centred - design @ weights)[:, None]
    return _slopes(weights, information, gradients)


def _slopes(weights: Floats, information: Floats, gradients: Floats) -> Slopes:
    return Slopes(weights[:2], np.linalg.solve(information, gradients.T)[:2].T)
