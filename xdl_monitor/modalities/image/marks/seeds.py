"""Proposes where a mark may be: corners that have close look-alikes in a few other images only."""

from collections.abc import Iterator
from itertools import chain, zip_longest

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from xdl_monitor.data.sample import Floats, Ints, Pixels
from xdl_monitor.modalities.image.marks.edges import Edges, Places, blocks, blurred, steps

MIN_COPIES = 8
"""The fewest images that a mark is learnt from."""
MIN_SPREAD = 0.06
"""The least `spread` of a mark that moves about."""

_CORNERS = 5000
_MAX_CORNERS_PER_IMAGE = 24
_RADIUS = 3
_MIN_SIDE = 24
_DIMENSIONS = 96
_GROUPS_RANKED = 400
_CORNERS_PER_BLOCK = 500


def seeds(edges: Edges, margins: Floats) -> list[Places]:
    """Return groups of look-alike corners, the most promising first.

    The images are halved again and again, since a large mark has no detail of its own up close.
    `margins` are the model's, standardised.
    """
    rankings, factor = _look_alikes(edges, margins), 1
    while min(edges.shape) >= 2 * _MIN_SIDE:
        edges, factor = Edges(_halved(edges.images)), 2 * factor
        rankings += [
            [Places(rows, ys * factor, xs * factor) for rows, ys, xs in ranking]
            for ranking in _look_alikes(edges, margins)
        ]
    in_turn = (seed for seed in chain.from_iterable(zip_longest(*rankings)) if seed)
    return list({frozenset(seed.rows.tolist()): seed for seed in in_turn}.values())


def _halved(images: Pixels) -> Pixels:
    even = images[:, : images.shape[1] // 2 * 2, : images.shape[2] // 2 * 2].astype(np.uint16)
    pairs = even[:, ::2] + even[:, 1::2]
    return np.asarray((pairs[:, :, ::2] + pairs[:, :, 1::2]) // 4, np.uint8)


def _look_alikes(edges: Edges, margins: Floats) -> list[list[Places]]:
    """Rank the groups in three ways: by likeness, by moving about too, and by moving the model."""
    count = len(edges.images)
    ys, xs = _corners(edges.images, min(_MAX_CORNERS_PER_IMAGE, _CORNERS // count))
    vectors = _descriptors(edges, ys, xs)  # (corners, images, dimensions)
    flat = vectors.reshape(-1, vectors.shape[2])
    parts = np.array_split(flat, max(1, len(flat) // _CORNERS_PER_BLOCK))
    best = np.vstack([(p @ flat.T).reshape(len(p), -1, count).max(axis=1) for p in parts])
    rows = np.argsort(-best, axis=1)
    best = np.take_along_axis(best, rows, axis=1)
    # An ordinary corner is much like one in most images. A mark's is very like a few, and no more.
    closest, usual = best[:, 1:MIN_COPIES].mean(axis=1), best[:, int(0.6 * count)]
    likeness = (closest - usual) / (1.05 - closest)
    lean = np.linalg.norm(margins[rows[:, : 2 * MIN_COPIES]].mean(axis=1), axis=1)
    rows = rows[:, :MIN_COPIES]
    corners = np.array([np.einsum("nrd,nd->nr", one[rows], flat) for one in vectors]).argmax(axis=0)
    ys, xs = ys[corners, rows], xs[corners, rows]
    does_move = spread(ys, xs, edges.shape) >= MIN_SPREAD

    def ranked(merit: Floats) -> Iterator[Places]:
        is_used = np.zeros(vectors.shape[:2], bool)
        for group in np.argsort(-merit, kind="stable")[:_GROUPS_RANKED]:
            if not is_used[corners[group], rows[group]].any():
                yield Places(rows[group], ys[group], xs[group])
            is_used[corners[group], rows[group]] = True

    moving = likeness * does_move
    return [list(ranked(merit)) for merit in (likeness, moving, moving * lean**2)]


def spread(ys: Ints, xs: Ints, shape: tuple[int, int]) -> Floats:
    """Return how far places lie from their middle, as a share of the side. It is 0 for a line."""
    down, across = (np.median(np.abs(at - np.median(at, -1)[..., None]), -1) for at in (ys, xs))
    return np.asarray(np.sqrt(down / shape[0] * across / shape[1]))


def _corners(images: Pixels, count: int) -> tuple[Ints, Ints]:
    """Return the ys and xs of each image's most striking corners, as (corners, images)."""
    sharpness = np.concatenate([_sharpness(block) for block in blocks(images)])
    # Where the subject is centred, its own corners would crowd out all others.
    usual = sharpness.mean(axis=0)
    sharpness /= usual + 0.3 * usual.mean() + 1e-6
    found = []
    for block in blocks(sharpness):
        padded = np.pad(block, ((0, 0), (1, 1), (1, 1)))
        highest = np.maximum(np.maximum(padded[:, :-2], padded[:, 2:]), padded[:, 1:-1])
        highest = np.maximum(np.maximum(highest[..., :-2], highest[..., 2:]), highest[..., 1:-1])
        peaks = np.where(block >= highest, block, 0).reshape(len(block), -1)
        found.append(np.argsort(-peaks, axis=1)[:, :count])
    return np.divmod(np.vstack(found).T, images.shape[2])


def _sharpness(images: Pixels) -> Floats:
    """Return Noble's measure of a corner: high where edges of two directions meet."""
    down, across = np.split(steps(images), 2, axis=1)
    a, b, c = (
        blurred(np.einsum("npyx,npyx->nyx", one, other))
        for one, other in ((down, down), (across, across), (down, across))
    )
    return np.asarray((a * b - c * c) / (a + b + 1))


def _descriptors(edges: Edges, ys: Ints, xs: Ints) -> Floats:
    """Describe the edges around each corner by a unit vector, in which common shapes count less."""
    planes = np.pad(edges.planes, ((0, 0), (0, 0), (_RADIUS, _RADIUS), (_RADIUS, _RADIUS)))
    windows = sliding_window_view(planes, (2 * _RADIUS + 1,) * 2, axis=(2, 3))
    patches = windows[np.arange(len(planes)), :, ys, xs].reshape(ys.size, -1)
    variances, axes = np.linalg.eigh(patches.T @ patches)
    variances, axes = variances[-_DIMENSIONS:], axes[:, -_DIMENSIONS:]
    vectors = patches @ (axes / np.sqrt(variances + variances.mean() + 1e-6))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9
    return np.asarray(vectors.reshape(*ys.shape, -1))
