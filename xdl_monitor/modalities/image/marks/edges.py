"""Describes images by the directions of their edges, and slides a pattern of edges over them.

An edge keeps its direction when a mark is half-transparent, blurred or compressed. Its contrast and
its colours do not.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import fft

from xdl_monitor.data.sample import Floats, Ints, Pixels
from xdl_monitor.modalities.image.superpixels import as_picture

_WORKING_SIDE = 128
_VALUES_PER_BLOCK = 200_000
# A step of this many grey levels counts as most of an edge. Much smaller ones are noise.
_FAINT = 8.0
# Brightness and two opposed pairs of colours. Photographs vary little in those, so they weigh more.
_OPPONENTS = np.array([[1, 1, 1], [2, -2, 0], [1, 1, -2]], np.float32) / 3


class Places(NamedTuple):
    """One pixel in each of some images."""

    rows: Ints
    ys: Ints
    xs: Ints

    def take(self, indices: Ints) -> "Places":
        return Places(self.rows[indices], self.ys[indices], self.xs[indices])


def shrink_factor(height: int, width: int) -> int:
    """Return how many pixels of an image make one of its working copy, along each side."""
    return math.ceil(max(height, width) / _WORKING_SIDE)


def working_copies(images: Pixels) -> Pixels:
    """Shrink images to the size at which marks are sought, and drop any alpha."""
    factor = shrink_factor(*images.shape[1:3])
    if factor == 1:
        return images[..., :3].copy()
    shrunk = (np.asarray(as_picture(image[..., :3]).reduce(factor)) for image in images)
    return np.stack([np.atleast_3d(image) for image in shrunk])


def steps(images: Pixels) -> Floats:
    """Return each pixel's step to the next below and to the right, as (images, planes, y, x)."""
    count, height, width, channels = images.shape
    flat = images.reshape(count, -1, channels).transpose(0, 2, 1).astype(np.float32)
    planes = (_OPPONENTS @ flat if channels == 3 else flat).reshape(count, -1, height, width)
    result = np.zeros((count, 2 * channels, height, width), np.float32)
    np.subtract(planes[:, :, 1:], planes[:, :, :-1], out=result[:, :channels, :-1])
    np.subtract(planes[..., 1:], planes[..., :-1], out=result[:, channels:, :, :-1])
    return result


class Edges:
    """The edges of some working copies. The `planes` are their steps, over the local contrast."""

    def __init__(self, images: Pixels) -> None:
        self.images = images
        self.planes = np.concatenate([_directions(block) for block in blocks(images)])
        self.shape: tuple[int, int] = images.shape[1:3]

    def best(self, pattern: Floats) -> tuple[Floats, Places]:
        """Return each image's highest response to a pattern, and where its middle then is.

        A typical copy gives 1. The images wrap around at their borders.
        """
        spectrum = fft.rfft2(pattern / (pattern**2).sum(), self.shape).conj()
        responses, corners = [], []
        for block in self._spectra:
            maps = fft.irfft2((block * spectrum).sum(axis=1), self.shape).reshape(len(block), -1)
            corners.append(maps.argmax(axis=1))
            responses.append(maps[np.arange(len(maps)), corners[-1]])
        (height, width), (ys, xs) = self.shape, np.divmod(np.concatenate(corners), self.shape[1])
        ys, xs = (ys + pattern.shape[1] // 2) % height, (xs + pattern.shape[2] // 2) % width
        return np.concatenate(responses), Places(np.arange(len(ys)), ys, xs)

    @cached_property
    def _spectra(self) -> list[np.ndarray]:
        return [fft.rfft2(block) for block in blocks(self.planes)]


def blocks(arrays: np.ndarray) -> list[np.ndarray]:
    """Split along the first axis, into blocks that fit in the processor's cache."""
    return np.array_split(arrays, min(len(arrays), math.ceil(arrays.size / _VALUES_PER_BLOCK)))


def _directions(images: Pixels) -> Floats:
    planes = steps(images)
    planes /= np.sqrt(blurred(energy(planes)) + _FAINT**2)[:, None]
    return planes


def energy(planes: Floats) -> Floats:
    """Return each pixel's squared length across the planes."""
    return np.asarray(np.einsum("...pyx,...pyx->...yx", planes, planes))


def blurred(maps: Floats) -> Floats:
    """Average each pixel of some maps with the eight around it."""
    padded = np.pad(maps, ((0, 0), (1, 1), (1, 1)))
    padded = padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]
    return np.asarray(padded[..., :-2] + padded[..., 1:-1] + padded[..., 2:]) / 9
