"""Cuts an image into patches of even colour."""

import math

import numpy as np
from PIL import Image
from skimage.segmentation import slic

from xdl_monitor.data.sample import Ints, Pixels

_MIN_PATCHES, _MAX_PATCHES = 16, 36
_WORKING_SIDE = 120


def superpixels(image: Pixels) -> Ints:
    """Return each pixel's patch, numbered from 0. Even a small image gets several patches."""
    height, width, _ = image.shape
    step = math.ceil(max(height, width) / _WORKING_SIDE)
    wanted = int(np.clip(math.sqrt(height * width) / 2, _MIN_PATCHES, _MAX_PATCHES))
    # SLIC-zero keeps patches compact whatever the contrast, so that none swallows its neighbours.
    labels = slic(as_rgb(image[::step, ::step]), wanted, slic_zero=True, start_label=0)
    labels = np.unique(labels, return_inverse=True)[1].reshape(labels.shape)
    return labels.repeat(step, axis=0).repeat(step, axis=1)[:height, :width]


def as_rgb(pixels: Pixels) -> Pixels:
    """Return pixels with three channels: grey is repeated, and alpha is dropped."""
    return np.repeat(pixels, 3, axis=-1) if pixels.shape[-1] == 1 else pixels[..., :3]


def as_picture(image: Pixels) -> Image.Image:
    return Image.fromarray(image[..., 0] if image.shape[2] == 1 else image)


def resized(image: Pixels, height: int, width: int) -> Pixels:
    picture = as_picture(image).resize((width, height), Image.Resampling.BILINEAR)
    return np.atleast_3d(np.asarray(picture))


def mean_colours(image: Pixels, labels: Ints) -> tuple[Pixels, Ints]:
    """Return each patch's mean colour, and its area in pixels."""
    areas = np.bincount(labels.ravel())
    channels = image.reshape(labels.size, -1).T
    sums = np.column_stack([np.bincount(labels.ravel(), channel) for channel in channels])
    return np.round(sums / areas[:, None]).astype(np.uint8), areas
