"""Walks the latent space to the decision boundary, with queries alone: ONNX has no gradients."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist

from xdl_monitor.results import Floats, Ints, Mask

Judge = Callable[[Floats], tuple[Floats, Floats]]
"""The model's decisions (0 or 1), and its log-odds of 1, on what latent points decode to."""

_PAIRS = 8
_PROBE = 0.6
_STEP = 0.2
_MOST_STEPS = 40
_BISECTIONS = 7
_NEIGHBOURS = 5
_NO_DIFFERENCE = 1e-3


def find_exemplars(
    judge: Judge,
    starts: Floats,
    decisions: Floats,
    landmarks: Floats,
    landmark_decisions: Floats,
    rng: np.random.Generator,
) -> tuple[Floats, Mask]:
    """For each start, a near point with the other decision, and whether one was found.

    It follows the estimated gradient. Where that leads nowhere, as on a tree's plateau, it heads
    for the nearest `landmarks` that have the other decision.
    """
    points, found = _climb(judge, starts, decisions, rng)
    if found.any():
        points[found] = _bisect(judge, starts[found], points[found], decisions[found])
    for decision in (0, 1):
        lost = ~found & (decisions == decision)
        across = landmarks[landmark_decisions != decision]
        if lost.any() and len(across):
            points[lost] = _towards_landmarks(judge, starts[lost], across, decision)
            found |= lost
    return points, found


def _climb(
    judge: Judge, starts: Floats, decisions: Floats, rng: np.random.Generator
) -> tuple[Floats, Mask]:
    """Natural evolution strategies with mirrored probes, until the decision switches."""
    points, found = starts.astype(float), np.zeros(len(starts), bool)
    uphill = 1 - 2 * decisions
    size = starts.shape[1]
    for _ in range(_MOST_STEPS):
        # Drawn for finished rows too, so that no row's path depends on another's.
        probes = rng.standard_normal((len(starts), _PAIRS, size))[~found]
        rows = np.flatnonzero(~found)
        if not len(rows):
            break
        around = points[rows, None] + _PROBE * np.stack([probes, -probes])
        ahead, behind = judge(around.reshape(-1, size))[1].reshape(2, len(rows), _PAIRS)
        # Only the sign counts, so rounding in the model, which varies by batch, cannot steer.
        votes = np.sign(ahead - behind) * (np.abs(ahead - behind) > _NO_DIFFERENCE)
        direction = np.einsum("rp,rpz->rz", votes, probes) * uphill[rows, None]
        length = np.linalg.norm(direction, axis=1, keepdims=True)
        points[rows] += _STEP * direction / np.maximum(length, 1e-12)
        found[rows] = judge(points[rows])[0] != decisions[rows]
    return points, found


def _bisect(judge: Judge, near: Floats, across: Floats, decisions: Floats | int) -> Floats:
    for _ in range(_BISECTIONS):
        middle = (near + across) / 2
        switched = (judge(middle)[0] != decisions)[:, None]
        near, across = np.where(switched, near, middle), np.where(switched, middle, across)
    return across


def _towards_landmarks(judge: Judge, starts: Floats, across: Floats, decision: int) -> Floats:
    nearest = np.argsort(cdist(starts, across), axis=1, kind="stable")[:, :_NEIGHBOURS]
    repeated = np.repeat(starts, nearest.shape[1], axis=0)
    crossings = _bisect(judge, repeated, across[nearest.ravel()], decision)
    distances = np.linalg.norm(crossings - repeated, axis=1).reshape(nearest.shape)
    closest: Ints = np.arange(len(starts)) * nearest.shape[1] + distances.argmin(axis=1)
    return crossings[closest]
