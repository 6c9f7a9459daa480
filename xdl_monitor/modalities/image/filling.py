"""Fills a hole in an image, from its surroundings or from another image."""

import numpy as np
from scipy import ndimage

from xdl_monitor.data.sample import Floats, Mask, Pixels

_SMOOTHING_ROUNDS = 6
_DOWN, _ACROSS = np.array([[-1, 1, 0, 0], [0, 0, -1, 1]])[..., None]


def filled(image: Pixels, hole: Mask) -> Pixels:
    """Return a copy in which the colours around the hole blend smoothly across it."""
    result = image.copy()
    for box in ndimage.find_objects(hole.astype(np.uint8)):
        around = tuple(slice(max(0, side.start - 1), side.stop + 1) for side in box)
        result[around] = _blend(image[around].astype(np.float32), ~hole[around]).round()
    return result


def paint(image: Pixels, area: Mask, source: Pixels) -> None:
    """Copy an area from another image. Moving whole pixels is several times as fast as channels."""
    pixel = np.dtype((np.void, image.shape[2]))
    np.copyto(image.view(pixel)[..., 0], source.view(pixel)[..., 0], where=area)


def _blend(values: Floats, is_known: Mask) -> Floats:
    """Guess the unknown pixels from a copy of half the size, and then smooth them."""
    if is_known.all() or not is_known.any():
        return values
    (height, width), known = is_known.shape, is_known[..., None]
    sums, counts = _halved(values * known), _halved(known.astype(np.float32))
    coarse = _blend(sums / np.maximum(counts, 1), counts[..., 0] > 0)
    guess = np.where(known, values, coarse.repeat(2, axis=0).repeat(2, axis=1)[:height, :width])
    ys, xs = np.nonzero(~is_known)
    neighbours = np.ravel_multi_index((ys + _DOWN, xs + _ACROSS), (height, width), mode="clip")
    pixels, unknown = guess.reshape(height * width, -1), ys * width + xs
    for _ in range(_SMOOTHING_ROUNDS):
        pixels[unknown] = pixels.take(neighbours, axis=0).sum(axis=0) / 4
    return pixels.reshape(values.shape)


def _halved(values: Floats) -> Floats:
    for axis in (0, 1):
        values = np.add.reduceat(values, np.arange(0, values.shape[axis], 2), axis)
    return values
