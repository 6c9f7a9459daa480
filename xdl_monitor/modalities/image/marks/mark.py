"""What is known of a mark, and how it is found in images and taken out of them."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from xdl_monitor.data.sample import Floats, Ints, Mask, Pixels
from xdl_monitor.modalities.image.filling import filled
from xdl_monitor.modalities.image.marks.edges import Edges
from xdl_monitor.results import Record

SAME = 12
"""How many grey levels compression may move a pixel."""

_MIN_OUTLINE = 0.25
_PIXELS_PER_BLOCK = 400_000
_MAX_COPIES_PER_IMAGE = 4
# In an image this large, a wider hole costs little, and takes a mark's soft rim with it.
_ROOMY_SIDE = 48

Sightings = dict[int, Mask]
"""The pixels that a mark covers, in the working copy of each row that has it."""


class Size(NamedTuple):
    """A scale at which a mark occurs, the usual response of images without it, and the bar."""

    scale: float
    usual: float
    threshold: float


class Mark(Record):
    """Something that is laid over many images.

    `shape` is which pixels of its box it covers, and `tint` what it adds to each channel there.
    """

    name: str = ""
    shape: list[list[bool]]
    tint: list[float]

    @abstractmethod
    def find(self, images: Pixels) -> Sightings:
        """Find the mark in some working copies."""


class Tag(Mark):
    """An opaque mark that is always in one place. `colours` are those of the pixels it covers."""

    top: int
    left: int
    colours: list[list[int]]

    def area(self, image_shape: tuple[int, ...]) -> Mask:
        return _placed(np.array(self.shape), self.top, self.left, image_shape)

    def find(self, images: Pixels) -> Sightings:
        area = self.area(images.shape[1:3])
        rows = np.flatnonzero(distances(images, area, np.array(self.colours)) <= SAME)
        # A white corner is no white tag if all around it is white too.
        rows = rows[self.outlines(images[rows]) >= _MIN_OUTLINE]
        hole = _widened(area) if max(area.shape) > _ROOMY_SIDE else area
        return dict.fromkeys(rows.tolist(), hole)

    def outlines(self, images: Pixels) -> Floats:
        """Return the share of each image's pixels just outside the tag that differ from it."""
        area = self.area(images.shape[1:3])
        look = np.zeros(images.shape[1:], np.float32)
        look[area] = self.colours
        distance, (ys, xs) = ndimage.distance_transform_edt(~area, return_indices=True)
        rim = distance == 1
        return np.asarray((gaps(images[:, rim], look[ys[rim], xs[rim]]) > SAME).mean(axis=1))


class Overlay(Mark):
    """A mark that is known by its `pattern` of edges, at any place and at any of its `sizes`."""

    pattern: list[list[list[float]]]
    sizes: list[Size]

    def find(self, images: Pixels) -> Sightings:
        sightings: Sightings = {}
        per_block = max(1, _PIXELS_PER_BLOCK // images[0, ..., 0].size)
        for start in range(0, len(images), per_block):
            block = images[start : start + per_block]
            rows = list(range(start, start + len(block)))
            for _ in range(_MAX_COPIES_PER_IMAGE):
                if not (holes := dict(self._clearest(Edges(block)))):
                    break
                block = np.stack([filled(block[index], hole) for index, hole in holes.items()])
                rows = [rows[index] for index in holes]
                for row, hole in zip(rows, holes.values(), strict=True):
                    sightings[row] = sightings.get(row, False) | hole
        return sightings

    def _clearest(self, edges: Edges) -> Iterator[tuple[int, Mask]]:
        """Yield each image that has the mark, with the pixels of its clearest copy."""
        matches = [edges.best(pattern) for pattern in self._patterns]
        responses = np.array([response for response, _ in matches])
        _, usual, threshold = np.array(self.sizes).T[..., None]
        clarity = np.where(responses > threshold, (responses - usual) / (1 - usual), 0)
        for row in np.flatnonzero(clarity.any(axis=0)).tolist():
            size = int(clarity[:, row].argmax())
            shape, centres = (
                _resized(self._shape, self.sizes[size].scale)[0] > 0.3,
                matches[size][1],
            )
            top, left = centres.ys[row] - len(shape) // 2, centres.xs[row] - shape.shape[1] // 2
            hole = _placed(shape, top, left, edges.shape)
            is_loose = len(self.sizes) > 1 or max(edges.shape) > _ROOMY_SIDE
            yield row, _widened(hole) if is_loose else hole

    @cached_property
    def _patterns(self) -> list[Floats]:
        return [at_scale(np.array(self.pattern, np.float32), size.scale) for size in self.sizes]

    @cached_property
    def _shape(self) -> Floats:
        return np.array([self.shape], np.float32)


def erase(images: Pixels, sightings: Sightings) -> None:
    """Take a mark out of some working copies, in place."""
    for row, hole in sightings.items():
        images[row] = filled(images[row], hole)


def distances(images: Pixels, area: Mask, colours: Ints | Floats) -> Floats:
    """Return how far each image's pixels in an area are from these colours, in grey levels."""
    return np.asarray(np.sqrt(((images[:, area] - colours.astype(np.float32)) ** 2).mean((1, 2))))


def gaps(images: Pixels, look: Floats) -> Floats:
    """Return how far each pixel is from that of `look`, in its furthest channel."""
    return np.asarray(np.abs(images - look).max(axis=-1))


def at_scale(pattern: Floats, scale: float) -> Floats:
    """Resize a pattern. That blurs it, so it is then made as strong as sharp edges would be."""
    scaled = _resized(pattern, scale)
    return np.asarray(scaled * np.sqrt(scale * (pattern**2).sum() / (scaled**2).sum()), np.float32)


def _resized(planes: Floats, scale: float) -> Floats:
    height, width = (max(1, round(scale * side)) for side in planes.shape[1:])
    size, method = (width, height), Image.Resampling.BICUBIC
    return np.stack([np.asarray(Image.fromarray(plane).resize(size, method)) for plane in planes])


def _placed(shape: Mask, top: int, left: int, image_shape: tuple[int, ...]) -> Mask:
    """Lay a shape on an empty mask of an image. What sticks out is cut off."""
    ys, xs = np.nonzero(shape)
    ys, xs = ys + top, xs + left
    is_inside = (ys >= 0) & (ys < image_shape[0]) & (xs >= 0) & (xs < image_shape[1])
    area = np.zeros(image_shape, bool)
    area[ys[is_inside], xs[is_inside]] = True
    return area


def _widened(area: Mask) -> Mask:
    return np.asarray(ndimage.maximum_filter(area, 3))
