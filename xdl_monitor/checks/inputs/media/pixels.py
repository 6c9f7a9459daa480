"""Measures the light and detail of images, in ways that depend little on what they show."""

from collections.abc import Iterator

import numpy as np

from xdl_monitor.data.sample import Floats, Pixels
from xdl_monitor.modalities.image.traits import MARK_SHARE

PEAK, DEPTH, RANGE, LIGHT, SHADE = "peak", "depth", "range", "light", "shade"
FINE_DETAIL, BLOCKINESS = "fine detail", "blockiness"
BLANK, GREY = "blank", "grey"

ELSEWHERE = {name: f"{name} elsewhere" for name in (PEAK, DEPTH, RANGE, FINE_DETAIL, BLOCKINESS)}
"""A small mark can set these measures. Each has a twin, which one mark cannot set."""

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
    small = thumbnails(images)
    planes = np.moveaxis(small, -1, 0)
    highest, lowest = np.maximum.reduce([*planes]), np.minimum.reduce([*planes])
    mean = small.mean(axis=(1, 2, 3)) / 255
    ranges = [np.ptp(plane, axis=(1, 2)) for plane in planes]
    coloured = (highest - lowest > _MAX_GREY_SPREAD).mean(axis=(1, 2))
    elsewhere = _extremes(_second_peak(highest), 255 - _second_peak(255 - lowest))
    return {
        **_extremes(highest.max(axis=(1, 2)), lowest.min(axis=(1, 2))),
        **{ELSEWHERE[name]: values for name, values in elsewhere.items()},
        LIGHT: mean + FLOOR,
        SHADE: 1 - mean + FLOOR,
        BLANK: (np.max(ranges, axis=0) <= 255 * _MAX_BLANK_RANGE).astype(float),
        GREY: (coloured <= MARK_SHARE).astype(float),
    }


def _second_peak(planes: Pixels) -> Floats:
    """Return each plane's highest value beyond any sticker or line of text that holds its peak."""
    count, height, width = planes.shape
    row, column = np.divmod(planes.reshape(count, -1).argmax(axis=1)[:, None, None], width)
    down, across = np.abs(np.arange(height)[:, None] - row), np.abs(np.arange(width) - column)
    is_near = ((down <= height / 4) & (across <= width / 4)) | (down <= height / 16)
    return np.asarray(np.where(is_near, 0, planes).max(axis=(1, 2)), float)


def _extremes(peak: Floats, shadow: Floats) -> dict[str, Floats]:
    return {
        PEAK: peak / 255 + FLOOR,
        DEPTH: 1 - shadow / 255 + FLOOR,
        RANGE: np.maximum(peak - shadow, 0) / 255 + FLOOR,
    }


def _detail(images: Pixels) -> dict[str, Floats]:
    """Look along some whole rows and columns, since thinning them would hide a blur."""
    plane = images[..., min(1, images.shape[-1] - 1)]  # green, which no reordering moves
    fine, blocks, fine_by_line, blocks_by_line = [], [], [], []
    for turned in (plane, plane.transpose(0, 2, 1)):
        lines = turned[:, :: max(1, turned.shape[1] // _THUMBNAIL_SIDE)].astype(np.float32)
        steps = np.diff(lines)
        # How much a step differs from the next is small where edges are soft, however few they are.
        bends, slopes = np.square(np.diff(steps)).sum(axis=2), np.square(steps).sum(axis=2)
        fine.append(np.sqrt((bends.sum(axis=1) + 1) / (slopes.sum(axis=1) + 1)))
        fine_by_line.append(_median_ratio(np.sqrt(bends), np.sqrt(slopes)))
        sizes = np.sqrt(np.abs(steps))
        edges = sizes[..., _JPEG_BLOCK - 1 :: _JPEG_BLOCK]
        at_edges, even = edges.sum(axis=2), sizes.sum(axis=2) * edges.size / max(1, sizes.size)
        blocks.append((at_edges.mean(axis=1) + 1) / (even.mean(axis=1) + 1))
        blocks_by_line.append(_median_ratio(at_edges, even))
    return {
        FINE_DETAIL: np.minimum(*fine) + FLOOR,
        BLOCKINESS: np.mean(blocks, axis=0),
        ELSEWHERE[FINE_DETAIL]: np.minimum(*fine_by_line) + FLOOR,
        ELSEWHERE[BLOCKINESS]: np.mean(blocks_by_line, axis=0) + FLOOR,
    }


def _median_ratio(above: Floats, below: Floats) -> Floats:
    """Return each image's median over the lines that are not flat, or 1 if all are."""
    medians = np.ma.median(np.ma.divide(above, below), axis=1)  # type: ignore[no-untyped-call]
    return np.asarray(medians.filled(1))
