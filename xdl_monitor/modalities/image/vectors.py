"""Encodes images as float vectors of shrunken pictures, and decodes vectors to images."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image

from xdl_monitor.data.sample import Column, Floats, Inputs, Ints, Pixels
from xdl_monitor.modalities.image.similarity import jitter

_MAX_SIDE = 32
# The networks halve a side twice, so it must be a multiple of this.
_MULTIPLE = 4
_PIXEL_SCALE = 85.0
_IMAGES_AVERAGED = 500


class ImageVectors:
    """The `Vectors` of images: small pictures, minus the mean picture, which is the `layout`."""

    blocks = ()
    unknown_share = 0.0

    def __init__(self, inputs: Inputs, layout: Sequence[int] | None = None) -> None:
        ((self._name, column),) = inputs.items()
        self._images: Pixels = column.values
        self.grid = vector_grid(self._images)
        self.continuous = math.prod(self.grid)
        self.layout = (
            layout or self._planes(column.take(slice(_IMAGES_AVERAGED))).mean(0).round().tolist()
        )
        self._mean = np.array(self.layout, np.float32)

    def encode(self, inputs: Inputs) -> Floats:
        return np.asarray(
            (self._planes(inputs[self._name]) - self._mean) / np.float32(_PIXEL_SCALE)
        )

    def decode(self, vectors: Floats) -> Inputs:
        values = vectors * np.float32(_PIXEL_SCALE)
        values += self._mean + np.float32(0.5)
        planes = np.clip(values, 0, 255, out=values).astype(np.uint8)
        small = planes.reshape(-1, *self.grid).transpose(0, 2, 3, 1)
        return {self._name: Column.of(_resize(small, *self._images.shape[1:3]))}

    def shift(self, inputs: Inputs, start: Inputs, end: Inputs) -> Inputs:
        """Add the difference at full size, so the images keep the detail that vectors lack."""
        pixels = inputs[self._name].cells().astype(np.int16)
        pixels += end[self._name].cells()
        pixels -= start[self._name].cells()
        return {self._name: Column.of(np.clip(pixels, 0, 255, out=pixels).astype(np.uint8))}

    def augment(self, rows: Ints, rng: np.random.Generator) -> Inputs:
        return {self._name: Column.of(jitter(self._images[rows], rng))}

    def _planes(self, column: Column) -> Pixels:
        small = _resize(column.cells(), *self.grid[1:])
        return small.transpose(0, 3, 1, 2).reshape(len(small), -1)


def vector_grid(images: Pixels) -> tuple[int, int, int]:
    """Return the channels, height and width that these images are shrunk to in a vector."""
    height, width = (
        max(_MULTIPLE, min(_MAX_SIDE, side - side % _MULTIPLE)) for side in images.shape[1:3]
    )
    return images.shape[3], height, width


def _resize(images: Pixels, height: int, width: int) -> Pixels:
    if images.shape[1:3] == (height, width):
        return images
    resized = np.empty((len(images), height, width, images.shape[3]), np.uint8)
    for image, target in zip(images, resized, strict=True):
        picture = Image.fromarray(image.squeeze(axis=2) if image.shape[2] == 1 else image)
        target[:] = np.atleast_3d(
            np.asarray(picture.resize((width, height), Image.Resampling.BILINEAR))
        )
    return resized
