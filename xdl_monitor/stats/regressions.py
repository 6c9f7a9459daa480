"""Regressions on two predictors, with each row's influence on their slopes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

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


class _Fit(NamedTuple):
    """The `weights` are the two slopes, and the intercepts of all classes but the first."""

    weights: Floats
    probabilities: Floats
    likelihood: float


def logit_slopes(first: Floats, second: Floats, outcomes: Floats) -> Slopes:
    """Fit a conditional logit with an intercept for each class, by Newton's method.

    Each predictor has a column for each class. With two classes, this is a logistic regression.
    """
    present, labels = np.unique(outcomes.astype(int), return_inverse=True)
    # NumPy sums over a short first axis much faster than over a short last one.
    predictors = np.stack([first.T[present], second.T[present]])
    observed, counts = (labels, np.arange(len(labels))), np.bincount(labels)

    def fit(weights: Floats) -> _Fit:
        logits = np.tensordot(weights[:2], predictors, 1)
        logits[1:] += weights[2:, None]
        logits -= logits.max(axis=0)
        likelihood = logits[observed].sum() - _RIDGE * weights @ weights / 2
        odds = np.exp(logits, out=logits)
        totals = odds.sum(axis=0)
        return _Fit(weights, np.divide(odds, totals, out=odds), likelihood - np.log(totals).sum())

    # Slopes of 1 are near the answer where the predictors are a sound model's margins.
    starts = (np.append([slope, slope], np.zeros(len(present) - 1)) for slope in (0, 1))
    best = max(map(fit, starts), key=lambda start: start.likelihood)
    for _ in range(_MAX_NEWTON_STEPS):
        weights, probabilities, likelihood = best
        deviations = predictors - np.einsum("kr,pkr->pr", probabilities, predictors)[:, None]
        by_slope = deviations[:, *observed]
        gradient = np.append(by_slope.sum(axis=1), (counts - probabilities.sum(axis=1))[1:])
        information = _logit_information(probabilities, deviations) + _RIDGE * np.eye(len(weights))
        step = np.linalg.solve(information, gradient - _RIDGE * weights)
        while (
            np.abs(step).max() > _SMALLEST_STEP
            and (best := fit(weights + step)).likelihood < likelihood
        ):
            step /= 2
        if np.abs(step).max() <= _SMALLEST_STEP:
            break
    residuals = -probabilities
    residuals[observed] += 1
    return _slopes(weights, information, np.vstack([by_slope, residuals[1:]]).T)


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
    weighted, others = deviations * probabilities, probabilities[1:]
    of_slopes = weighted.reshape(2, -1) @ deviations.reshape(2, -1).T
    of_intercepts = np.diag(others.sum(axis=1)) - others @ others.T
    of_both = weighted[:, 1:].sum(axis=2)
    return np.block([[of_slopes, of_both], [of_both.T, of_intercepts]])


def _slopes(weights: Floats, information: Floats, gradients: Floats) -> Slopes:
    return Slopes(weights[:2], gradients @ np.linalg.solve(information, np.eye(len(weights), 2)))
