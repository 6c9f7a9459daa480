"""Describes patches so that they can be compared, and makes near copies of images."""

import numpy as np
from PIL import Image

from xdl_monitor.data.sample import Floats, Ints, Pixels
from xdl_monitor.modalities.image.superpixels import as_picture, as_rgb

_MAX_DEGREES, _MAX_SHIFT = 10, 0.06


def patch_descriptors(image: Pixels, labels: Ints) -> Floats:
    """Return the mean and deviation of each patch's colours and brightness gradients."""
    pixels = as_rgb(image).astype(float)
    grey = pixels.mean(axis=2)
    gradients = (np.abs(np.diff(grey, axis=axis, prepend=grey.take([0], axis))) for axis in (0, 1))
    planes = np.dstack([pixels, *gradients])
    patches = (planes[labels == patch] for patch in range(int(labels.max()) + 1))
    return np.array([[*values.mean(axis=0), *values.std(axis=0)] for values in patches])


def jitter(images: Pixels, rng: np.random.Generator) -> Pixels:
    """Rotate and shift each image a little, filling the gaps with its corner's colour."""
    moved = np.empty_like(images)
    for image, target in zip(images, moved, strict=True):
        picture = as_picture(image)
        right, down = rng.uniform(-_MAX_SHIFT, _MAX_SHIFT, 2) * picture.size
        turned = picture.rotate(
            rng.uniform(-_MAX_DEGREES, _MAX_DEGREES),
            Image.Resampling.BILINEAR,
            translate=(right, down),
            fillcolor=picture.getpixel((0, 0)),
        )
        target[:] = np.atleast_3d(np.asarray(turned))
    return moved
