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
    predictors = np.stack([first[:, present], second[:, present]], axis=2)
    is_observed = labels[:, None] == np.arange(len(present))

    def log_probabilities(weights: Floats) -> Floats:
        """The weights are the two slopes, and the intercepts of all classes but the first."""
        return np.asarray(log_softmax(predictors @ weights[:2] + [0, *weights[2:]], axis=1))

    def penalised_likelihood(weights: Floats) -> float:
        return float(log_probabilities(weights)[is_observed].sum() - _RIDGE * weights @ weights / 2)

    weights = np.zeros(len(present) + 1)
    for _ in range(_MAX_NEWTON_STEPS):
        probabilities = np.exp(log_probabilities(weights))
        deviations = predictors - probabilities[:, None] @ predictors
        gradients = np.hstack([deviations[is_observed], (is_observed - probabilities)[:, 1:]])
        information = _logit_information(probabilities, deviations) + _RIDGE * np.eye(len(weights))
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


def _logit_information(probabilities: Floats, deviations: Floats) -> Floats:
    """Build the Fisher information in blocks, which is far quicker where classes are many."""
    weighted, others = deviations * probabilities[..., None], probabilities[:, 1:]
    of_slopes = weighted.reshape(-1, 2).T @ deviations.reshape(-1, 2)
    of_intercepts = np.diag(others.sum(axis=0)) - others.T @ others
    of_both = weighted[:, 1:].sum(axis=0)
    return np.block([[of_slopes, of_both.T], [of_both, of_intercepts]])


def _slopes(weights: Floats, information: Floats, gradients: Floats) -> Slopes:
    return Slopes(weights[:2], np.linalg.solve(information, gradients.T)[:2].T)
