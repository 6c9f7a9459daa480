"""Walks the latent space to the decision boundary, with queries alone: ONNX has no gradients."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist

from xdl_monitor.data.sample import Floats, Ints, Mask

Judge = Callable[[Floats, Ints], tuple[Mask, Floats]]
"""A function of latent points and the search that each belongs to. It returns whether each point
has its search's target class, and by what log-odds that class leads."""

_PAIRS = 8
# Steps grow, so a row that is near the boundary stops close to it, and a far one still arrives.
_STEPS = 0.15 * 1.15 ** np.arange(22)
_MOMENTUM = 0.5
_BISECTIONS = 7
_NEIGHBOURS = 5
_NO_DIFFERENCE = 1e-3


def find_exemplars(
    judge: Judge,
    starts: Floats,
    landmarks: Floats,
    is_across: Mask,
    probe_scale: float,
    rng: np.random.Generator,
) -> tuple[Floats, Mask]:
    """Return a nearby point of each start's target class, and whether one was found.

    The search follows the gradient, as estimated by random probes whose standard deviation is
    `probe_scale`. Where that leads nowhere, as on a tree's plateau, it heads for the nearest
    `landmarks`. `is_across` says which of those have each search's target class.
    """
    points, found = _climb(judge, starts, probe_scale, rng)
    if len(searches := np.flatnonzero(found)):
        points[found] = _bisect(judge, starts[found], points[found], searches)
    if len(lost := np.flatnonzero(~found)):
        distances = np.where(is_across[lost], cdist(starts[lost], landmarks), np.inf)
        nearest = np.argsort(distances, axis=1, kind="stable")[:, :_NEIGHBOURS]
        points[lost], found[lost] = _cross_towards(judge, starts[lost], landmarks[nearest], lost)
    return points, found


def _climb(
    judge: Judge, starts: Floats, probe_scale: float, rng: np.random.Generator
) -> tuple[Floats, Mask]:
    """Ascend by natural evolution strategies with mirrored probes, until the target is reached."""
    points, found = starts.astype(float), np.zeros(len(starts), bool)
    size, headings = starts.shape[1], np.zeros(starts.shape)
    for step in _STEPS:
        # Drawn for finished searches too, so that no path depends on another.
        probes = rng.standard_normal((len(starts), _PAIRS, size))[~found]
        if not len(searches := np.flatnonzero(~found)):
            break
        around = points[searches, None] + probe_scale * np.stack([probes, -probes])
        leads = judge(around.reshape(-1, size), np.tile(np.repeat(searches, _PAIRS), 2))[1]
        ahead, behind = leads.reshape(2, len(searches), _PAIRS)
        gradient = np.einsum("rp,rpz->rz", _quantise(ahead - behind), probes)
        headings[searches] = _MOMENTUM * headings[searches] + gradient
        length = np.linalg.norm(headings[searches], axis=1, keepdims=True)
        points[searches] += step * headings[searches] / np.maximum(length, 1e-12)
        found[searches] = judge(points[searches], searches)[0]
    return points, found


def _quantise(gains: Floats) -> Floats:
    """Round gains to powers of two, to lose the model's rounding error, which varies by batch."""
    sizes = np.abs(gains)
    rounded = np.exp2(np.log2(np.maximum(sizes, _NO_DIFFERENCE)).round())
    return np.asarray(np.sign(gains) * rounded * (sizes > _NO_DIFFERENCE))


def _bisect(judge: Judge, near: Floats, across: Floats, searches: Ints) -> Floats:
    """Return a point just across the boundary, on the line from each `near` to its `across`."""
    for _ in range(_BISECTIONS):
        middle = (near + across) / 2
        arrived = judge(middle, searches)[0][:, None]
        near, across = np.where(arrived, near, middle), np.where(arrived, middle, across)
    return across


def _cross_towards(
    judge: Judge, starts: Floats, goals: Floats, searches: Ints
) -> tuple[Floats, Mask]:
    """Return each start's nearest crossing on the way to its goals, and whether it has one."""
    per_start = goals.shape[1]
    origins, owners = np.repeat(starts, per_start, axis=0), np.repeat(searches, per_start)
    crossings = _bisect(judge, origins, goals.reshape(origins.shape), owners)
    # With a row's fixed features, a landmark need not have the class that it has by itself.
    arrived = judge(crossings, owners)[0]
    distances = np.where(arrived, np.linalg.norm(crossings - origins, axis=1), np.inf)
    closest = np.arange(len(starts)) * per_start + distances.reshape(-1, per_start).argmin(axis=1)
    return crossings[closest], arrived[closest]
