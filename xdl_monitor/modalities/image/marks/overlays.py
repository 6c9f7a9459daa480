"""Learns an overlay: edges that some images share, once they are lined up, and the rest lack.

The edges of the pictures underneath cancel out in the mean.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from xdl_monitor.data.sample import Floats, Mask
from xdl_monitor.modalities.image.filling import filled
from xdl_monitor.modalities.image.marks.edges import Edges, Places, energy
from xdl_monitor.modalities.image.marks.mark import Overlay, Size, at_scale
from xdl_monitor.modalities.image.marks.seeds import MIN_COPIES, MIN_SPREAD, spread

# How far the clearest copies must stand above ordinary images after each round, in deviations.
_SEPARATIONS = (4.0, 5.5, 6.5, 6.5)
_UNMISTAKABLE = 16.0
_MAX_OPENNESS, _MIN_LESSER_DIRECTION = 0.2, 0.2
# What holds more of an image's edges is the picture itself, as with repeats of one image.
_MAX_SHARE, _SMALL_SHARE = 0.6, 0.25
# How far from an ordinary image's response to a typical copy's the faintest and a clear copy lie.
_FAINTEST, _CLEAR = 0.3, 0.6
_MIN_DEVIATIONS = 3.5
_FAINTEST_PART = 0.25
_MAX_COPIES = 32
_BACKGROUND_IMAGES = 48
_SCALE_STEP, _MAX_STEPS = 2 ** (1 / 8), 5


class _Ordinary(NamedTuple):
    """The median and the deviation of the responses of images without the mark."""

    usual: float
    deviation: float

    @property
    def threshold(self) -> float:
        return self.usual + max(_MIN_DEVIATIONS * self.deviation, _FAINTEST * (1 - self.usual))


def learn_overlay(edges: Edges, copies: Places) -> Overlay | None:
    """Grow a seed into a mark, by turns averaging the copies and looking for better ones."""
    background = edges.planes[:_BACKGROUND_IMAGES].mean(axis=0)
    for least in _SEPARATIONS:
        if (shared := _shared_edges(edges, copies, background)) is None:
            return None
        (pattern, own_part), count = shared, len(copies.rows)
        responses, centres = edges.best(pattern)
        # Even noise matches a mean that it is in, so each copy is judged by the others.
        responses[copies.rows] = (responses[copies.rows] - own_part) * count / (count - 1)
        order = np.argsort(-responses, kind="stable")
        ordinary, clearest = _ordinary(responses), responses[order[: 2 * MIN_COPIES]].mean()
        separation = (clearest - ordinary.usual) / ordinary.deviation
        if separation < least:
            return None
        is_clear = responses > ordinary.usual + 0.7 * (clearest - ordinary.usual)
        copies = centres.take(order[: np.clip(is_clear.sum(), MIN_COPIES, _MAX_COPIES)])
        lacking = np.sort(order[len(order) // 2 :])[:_BACKGROUND_IMAGES]
        background = edges.planes[lacking].mean(axis=0)
    if not _is_laid_over(edges, copies, pattern, is_unmistakable=separation >= _UNMISTAKABLE):
        return None
    added = _added_colours(edges, copies, _box(pattern, edges))
    contrast = np.linalg.norm(added, axis=2)
    shape = contrast >= _FAINTEST_PART * np.quantile(contrast, 0.95)
    return Overlay(
        shape=shape.tolist(),
        tint=added[shape].mean(axis=0).round().tolist(),
        pattern=pattern.astype(float).round(2).tolist(),
        sizes=_sizes(edges, pattern),
    )


def _is_laid_over(edges: Edges, copies: Places, pattern: Floats, *, is_unmistakable: bool) -> bool:
    """Tell a mark from a part of the scene, such as a collar, which recurs too."""
    own_edges = energy(_lined_up(edges.planes[copies.rows], copies)).sum(axis=0)
    share = own_edges[_box(pattern, edges)].sum() / own_edges.sum()
    if share > _MAX_SHARE:
        return False
    if spread(copies.ys, copies.xs, edges.shape) >= MIN_SPREAD:
        return is_unmistakable or _is_a_shape(pattern)
    # A centred subject stays put too, though only roughly.
    is_pinned = np.ptp(copies.ys) == np.ptp(copies.xs) == 0
    signs = is_pinned, share <= _SMALL_SHARE, is_unmistakable
    return _is_a_shape(pattern) and int(np.count_nonzero(signs)) >= 2


def _is_a_shape(pattern: Floats) -> bool:
    """Return whether each step into the pattern has one out of it, and it is more than a line."""
    down, across = np.split(pattern, 2)
    unmatched = np.abs(down.sum(axis=1)).sum() + np.abs(across.sum(axis=2)).sum()
    lesser = min((down**2).sum(), (across**2).sum())
    is_closed = unmatched <= _MAX_OPENNESS * np.abs(pattern).sum()
    return bool(is_closed and lesser >= _MIN_LESSER_DIRECTION * (pattern**2).sum())


def _lined_up(planes: np.ndarray, places: Places) -> np.ndarray:
    """Roll each image's planes, so that its place is in the middle."""
    height, width = planes.shape[2:]
    shifts = zip(height // 2 - places.ys, width // 2 - places.xs, strict=True)
    return np.stack(
        [np.roll(one, shift, (1, 2)) for one, shift in zip(planes, shifts, strict=True)]
    )


def _box(pattern: Floats, edges: Edges) -> Mask:
    """Mark where a pattern lies in lined-up images."""
    box = np.zeros(edges.shape, bool)
    top, left = (
        side // 2 - own // 2 for side, own in zip(box.shape, pattern.shape[1:], strict=True)
    )
    box[top : top + pattern.shape[1], left : left + pattern.shape[2]] = True
    return box


def _shared_edges(edges: Edges, copies: Places, background: Floats) -> tuple[Floats, Floats] | None:
    """Return the mean of the copies' edges, cut to the main piece on which they agree.

    With it comes what each copy adds to its own response, by being in the mean.
    """
    windows = _lined_up(edges.planes[copies.rows] - background, copies)
    count, mean = len(windows), windows.mean(axis=0)
    # The mean product of two different copies, which is 0 where they have nothing in common.
    agreement = (count * energy(mean) - energy(windows).mean(axis=0)) / (count - 1)
    around = ndimage.uniform_filter(agreement, 3)
    is_shared = (agreement > max(0.2 * agreement.max(), 0.1)) & (around > 0.2 * around.max())
    if is_shared.sum() < 4:
        return None
    reach = max(1, max(edges.shape) // 28)  # it bridges the gaps between letters
    pieces, _ = ndimage.label(ndimage.maximum_filter(is_shared, 2 * reach + 1))
    is_shared &= pieces == np.bincount(pieces[is_shared], agreement[is_shared]).argmax()
    is_near = ndimage.maximum_filter(is_shared, 3)
    ((down, across),) = ndimage.find_objects(is_near.astype(np.uint8))
    pattern = (mean * is_near)[:, down, across]
    return pattern, energy(windows)[:, is_near].sum(axis=1) / (count * (pattern**2).sum())


def _ordinary(responses: Floats) -> _Ordinary:
    """Estimate from the lower responses, since up to half of the images may have the mark."""
    usual = float(np.quantile(responses, 0.35))
    for _ in range(3):
        deviation = max(0.01, usual - float(np.quantile(responses[responses <= usual], 0.32)))
        usual = float(np.median(responses[responses < usual + 3 * deviation]))
    return _Ordinary(min(usual, 0.8), deviation)


def _added_colours(edges: Edges, copies: Places, box: Mask) -> Floats:
    """Return how the copies' mean differs from its surroundings, at each pixel of the box."""
    planes = edges.images[copies.rows].transpose(0, 3, 1, 2)
    mean = _lined_up(planes, copies).mean(axis=0).transpose(1, 2, 0)
    ((down, across),) = ndimage.find_objects(box.astype(np.uint8))
    return np.asarray((mean - filled(mean, box))[down, across])


def _sizes(edges: Edges, pattern: Floats) -> list[Size]:
    """Try larger and then smaller sizes, for as long as some images fit them best."""

    def attempt(scale: float) -> tuple[Size, Floats]:
        responses, _ = edges.best(at_scale(pattern, scale))
        ordinary = _ordinary(responses)
        clarity = (responses - ordinary.usual) / (1 - ordinary.usual)
        is_sure = responses > ordinary.usual + _SEPARATIONS[-1] * ordinary.deviation
        return Size(scale, ordinary.usual, ordinary.threshold), clarity * (is_sure | (scale == 1))

    size, best = attempt(1.0)
    sizes, largest = [size], min(np.divide(edges.shape, pattern.shape[1:]))
    steps = _SCALE_STEP ** np.arange(1, _MAX_STEPS + 1)
    for scales in (steps[steps <= largest], 1 / steps):
        misses = 0
        for scale in scales.tolist():
            size, clarity = attempt(scale)
            gained = np.sum(clarity > np.maximum(_CLEAR, best + 0.15))
            if gained >= max(2, 0.05 * np.sum(best > _CLEAR)):
                sizes, best, misses = [*sizes, size], np.maximum(best, clarity), 0
            elif (misses := misses + 1) == 2:
                break
    return sizes
