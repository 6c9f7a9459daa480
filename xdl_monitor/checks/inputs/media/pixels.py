"""Measures the light and detail of images, in ways that depend little on what they show."""

from collections.abc import Iterator

import numpy as np

from xdl_monitor.data.sample import Floats, Pixels

PEAK, DEPTH, RANGE, LIGHT, SHADE = "peak", "depth", "range", "light", "shade"
FINE_DETAIL, BLOCKINESS = "fine detail", "blockiness"
BLANK, GREY = "blank", "grey"

FLOOR = 0.02
"""Added to a share of the full range of light, so that it has a logarithm."""

_THUMBNAIL_SIDE = 32
_VALUES_PER_BATCH = 1_000_000
_MAX_BLANK_RANGE, _MAX_GREY_SPREAD = 0.04, 3
_JPEG_BLOCK = 8


def thumbnails(images: Pixels) -> Pixels:
    """Return about 32 by 32 of each image's pixels, without any alpha."""
    rows, columns = (max(1, side // _THUMBNAIL_SIDE) for side in images.shape[1:3])
    return np.ascontiguousarray(images[:, ::rows, ::columns, :3])


def in_batches(images: Pixels) -> Iterator[Pixels]:
    step = max(1, _VALUES_PER_BATCH // images[0].size)
    return (images[start : start + step] for start in range(0, len(images), step))


def measure_pixels(images: Pixels) -> dict[str, Floats]:
    parts = [_light(batch) | _detail(batch) for batch in in_batches(images)]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _light(images: Pixels) -> dict[str, Floats]:
    """Nearly any scene has highlights and shadows, however bright it is on average."""
    small = thumbnails(images).reshape(len(images), -1, min(3, images.shape[-1]))
    planes = np.moveaxis(small, -1, 0)
    highest, lowest = np.maximum.reduce([*planes]), np.minimum.reduce([*planes])
    peak, shadow, mean = highest.max(axis=1), lowest.min(axis=1), small.mean(axis=(1, 2)) / 255
    is_blank = np.max([np.ptp(plane, axis=1) for plane in planes], axis=0) <= 255 * _MAX_BLANK_RANGE
    return {
        PEAK: peak / 255 + FLOOR,
        DEPTH: 1 - shadow / 255 + FLOOR,
        RANGE: (peak - shadow) / 255 + FLOOR,
        LIGHT: mean + FLOOR,
        SHADE: 1 - mean + FLOOR,
        BLANK: is_blank.astype(float),
        GREY: ((highest - lowest).max(axis=1) <= _MAX_GREY_SPREAD).astype(float),
    }


def _detail(images: Pixels) -> dict[str, Floats]:
    """Look along some whole rows and columns, since thinning them would hide a blur."""
    plane = images[..., min(1, images.shape[-1] - 1)]  # green, which no reordering moves
    fine, steps_at_edges = [], []
    for turned in (plane, plane.transpose(0, 2, 1)):
        lines = turned[:, :: max(1, turned.shape[1] // _THUMBNAIL_SIDE)].astype(np.float32)
        steps = np.diff(lines)
        # How much a step differs from the next is small where edges are soft, however few they are.
        bends = np.square(np.diff(steps)).sum(axis=(1, 2))
        fine.append(np.sqrt((bends + 1) / (np.square(steps).sum(axis=(1, 2)) + 1)))
        sizes = np.sqrt(np.abs(steps)).mean(axis=1)
        at_edges = sizes[:, _JPEG_BLOCK - 1 :: _JPEG_BLOCK]
        level = sizes.sum(axis=1) / max(1, sizes.shape[1])
        steps_at_edges.append((at_edges.sum(axis=1) + 1) / (level * at_edges.shape[1] + 1))
    return {
        FINE_DETAIL: np.minimum(*fine) + FLOOR,
        BLOCKINESS: np.mean(steps_at_edges, axis=0),
    }
