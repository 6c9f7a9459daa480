"""Images as small pictures in vectors, for a VAE or an oracle, and those back as images."""

import numpy as np
from PIL import Image

from xdl_monitor.results import Column, Floats, Inputs, Pixels

_LARGEST_SIDE = 32
# The networks halve a side twice.
_MULTIPLE = 4
_CENTRE, _SPREAD = 127.5, 85.0


class ImageVectors:
    blocks = ()

    def __init__(self, inputs: Inputs) -> None:
        ((self._name, column),) = inputs.items()
        _, height, width, channels = column.values.shape
        self._full = height, width
        height, width = (max(_MULTIPLE, min(_LARGEST_SIDE, s - s % _MULTIPLE)) for s in self._full)
        self.grid = channels, height, width
        self.continuous = channels * height * width

    def encode(self, inputs: Inputs) -> Floats:
        small = _resized(inputs[self._name].cells(), *self.grid[1:])
        planes = small.transpose(0, 3, 1, 2).reshape(len(small), -1)
        return np.asarray((planes - np.float32(_CENTRE)) / np.float32(_SPREAD))

    def decode(self, vectors: Floats) -> Inputs:
        planes = np.clip(vectors * _SPREAD + _CENTRE + 0.5, 0, 255).astype(np.uint8)
        small = planes.reshape(-1, *self.grid).transpose(0, 2, 3, 1)
        return {self._name: Column.of(_resized(small, *self._full))}


def _resized(images: Pixels, height: int, width: int) -> Pixels:
    if images.shape[1:3] == (height, width):
        return images
    resized = np.empty((len(images), height, width, images.shape[3]), np.uint8)
    for image, target in zip(images, resized, strict=True):
        picture = Image.fromarray(image.squeeze(axis=2) if image.shape[2] == 1 else image)
        target[:] = np.atleast_3d(
            np.asarray(picture.resize((width, height), Image.Resampling.BILINEAR))
        )
    return resized
