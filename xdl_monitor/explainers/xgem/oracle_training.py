"""Trains one small classifier for each fold of the rows, all at once.

They start alike and see the same batches, less their own fold. So they differ by their rows and
hardly by the luck of training, which is what a jackknife needs.
"""

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from xdl_monitor.data.sample import Floats, Ints
from xdl_monitor.explainers.xgem.gradients import Adam
from xdl_monitor.explainers.xgem.networks import Layer, Network

FOLDS = 20
_HIDDEN = 16
_STEPS = 200
_MAX_BATCH, _MIN_BATCH, _VALUES_IN_A_BATCH = 384, 64, 100_000
_RATE, _USUAL_WIDTH = 0.02, 50
_PENALTY, _MAX_DECAY = 60.0, 0.05
"""The weight decay is the penalty over the effective number of rows."""
# Calibration must not flatten an oracle that has learnt nothing, or it would seem certain of that.
_SHARPNESS = 0.5, 3.0


def train_oracles(
    encoded: Floats, groups: Ints, fold_keys: Ints, weights: Floats, rng: np.random.Generator
) -> Network:
    """Return a network that gives each fold's calibrated logits for the groups, side by side.

    `weights` has the probability with which each row is drawn for a batch. Rows with the same key
    are not independent.
    """
    folds, owners = fold_keys % FOLDS, np.unique(fold_keys, return_inverse=True)[1]
    width, count = encoded.shape[1], int(groups.max()) + 1
    start = rng.normal(0, 0.5 / width**0.5, (width, _HIDDEN)), rng.normal(0, 0.2, (_HIDDEN, count))
    parameters = [
        array.astype(np.float32)
        for array in (
            np.tile(start[0], FOLDS),
            np.zeros(FOLDS * _HIDDEN),
            np.tile(start[1], (FOLDS, 1, 1)),
            np.zeros((FOLDS, 1, count)),
        )
    ]
    adam = Adam(parameters, memory=0.99, epsilon=1e-4)
    batch = int(np.clip(_VALUES_IN_A_BATCH // width, _MIN_BATCH, _MAX_BATCH))
    # One person's many rows are one example of their group.
    shares = np.bincount(owners * count + groups, weights)
    decay = min(_MAX_DECAY, _PENALTY * float(shares @ shares))
    targets = np.eye(count, dtype=np.float32)
    for step, rows in enumerate(rng.choice(len(weights), (_STEPS, batch), p=weights)):
        gradients = _gradients(parameters, encoded[rows], targets[groups[rows]], folds[rows])
        rate = _RATE * min(1, _USUAL_WIDTH / width) ** 0.5 * (1 - step / _STEPS)
        adam.step([g + decay * p for g, p in zip(gradients, parameters, strict=True)], rate)
    held_out = _forward(parameters, encoded)[1][folds, np.arange(len(folds))]
    sharpness = calibrate(held_out, groups, weights)
    first, first_bias, second, second_bias = parameters
    layers = [
        Layer("Gemm", (first, first_bias)),
        Layer("Relu"),
        Layer("Gemm", (sharpness * block_diag(*second), sharpness * second_bias.ravel())),
    ]
    return Network.of(layers, width, FOLDS * count)


def _forward(parameters: list[Floats], vectors: Floats) -> tuple[Floats, Floats]:
    """Return the hidden units and the logits, by classifier and row."""
    first, first_bias, second, second_bias = parameters
    hidden = np.maximum(vectors @ first + first_bias, 0)
    hidden = hidden.reshape(len(vectors), FOLDS, _HIDDEN).transpose(1, 0, 2)
    return hidden, hidden @ second + second_bias


def _gradients(
    parameters: list[Floats], vectors: Floats, targets: Floats, folds: Ints
) -> list[Floats]:
    """Return the gradients of the cross-entropy. Each classifier ignores the rows of its fold."""
    hidden, logits = _forward(parameters, vectors)
    errors = (softmax(logits, axis=2) - targets) / len(vectors)
    errors[folds, np.arange(len(folds))] = 0
    back = (errors @ parameters[2].transpose(0, 2, 1)) * (hidden > 0)
    back = back.transpose(1, 0, 2).reshape(len(vectors), -1)
    last = hidden.transpose(0, 2, 1) @ errors, errors.sum(axis=1, keepdims=True)
    return [vectors.T @ back, back.sum(axis=0), *last]


def calibrate(logits: Floats, groups: Ints, weights: Floats) -> float:
    """Return the factor that makes these held-out logits fit best: temperature scaling."""

    def loss(factor: float) -> float:
        return -float(
            weights @ log_softmax(factor * logits, axis=1)[np.arange(len(groups)), groups]
        )

    return round(float(minimize_scalar(loss, bounds=_SHARPNESS, method="bounded").x), 2)
