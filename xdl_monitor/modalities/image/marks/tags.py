"""Learns a tag: pixels that are the same in some images, and quite different in the others."""

import numpy as np
from scipy import ndimage

from xdl_monitor.data.sample import Floats, Mask, Pixels
from xdl_monitor.modalities.image.marks.edges import Places
from xdl_monitor.modalities.image.marks.mark import Tag, distances
from xdl_monitor.modalities.image.marks.seeds import MIN_COPIES

# In grey levels: how far compression moves a pixel, and the least that is another colour.
_SAME, _DIFFERENT = 12, 30
_MIN_PIXELS, _MAX_AREA = 4, 0.25
_MAX_NEAR_MISSES = 0.15
_MIN_OUTLINE = 0.7
_REACH, _CORE = 2, 0.9
_IMAGES_COMPARED = 100


def learn_tag(images: Pixels, seed: Places) -> Tag | None:
    """Return the tag at a seed, if its corners are all in one place and there is one."""
    if np.ptp(seed.ys) > 1 or np.ptp(seed.xs) > 1:
        return None
    y, x, others = int(seed.ys[0]), int(seed.xs[0]), images[:_IMAGES_COMPARED]
    # The seed's images may share more than the tag, so its few plainest pixels choose the copies.
    look, contrast = _shared(images[seed.rows], others)
    contrast *= _around(y, x, contrast.shape)
    area = contrast >= _CORE * contrast.max()
    for _ in range(2):
        rows = np.flatnonzero(distances(images, area, look[area]) <= _SAME)
        if len(rows) < MIN_COPIES or not contrast.any():
            return None
        look, contrast = _shared(images[rows[:_IMAGES_COMPARED]], others)
        pieces, _ = ndimage.label(ndimage.maximum_filter(contrast > 0, 3))
        area = (contrast > 0) & np.isin(pieces, pieces[area])
        if not _MIN_PIXELS <= area.sum() <= _MAX_AREA * area.size:
            return None
    distance = distances(images, area, look[area])
    # A part of the scene, such as a bright stroke, comes in all degrees and has no fixed outline.
    near_misses = np.count_nonzero((distance > _SAME) & (distance <= _DIFFERENT))
    absent = int(np.sum(distance > _DIFFERENT))
    if near_misses > _MAX_NEAR_MISSES * max(len(rows), absent):
        return None
    if _outline(images[rows[:_IMAGES_COMPARED]], area, look) < _MIN_OUTLINE:
        return None
    ((down, across),) = ndimage.find_objects(area.astype(np.uint8))
    return Tag(
        shape=area[down, across].tolist(),
        tint=(look - others.mean(axis=0))[area].mean(axis=0).round().tolist(),
        top=down.start,
        left=across.start,
        colours=look[area].round().astype(int).tolist(),
        tolerance=_SAME,
    )


def _gaps(images: Pixels, look: Floats) -> Floats:
    return np.asarray(np.abs(images - look).max(axis=-1))


def _shared(copies: Pixels, others: Pixels) -> tuple[Floats, Floats]:
    """Return the copies' look and, where they agree on it and many others do not, by how much."""
    look = np.median(copies, axis=0).astype(np.float32)
    is_same, gaps = (_gaps(copies, look) <= _SAME).mean(axis=0) >= 0.85, _gaps(others, look)
    return look, gaps.mean(axis=0) * (is_same & ((gaps > _DIFFERENT).mean(axis=0) >= 0.25))


def _around(y: int, x: int, shape: tuple[int, ...]) -> Mask:
    ys, xs = np.indices(shape)
    return np.asarray(np.maximum(np.abs(ys - y), np.abs(xs - x)) <= _REACH)


def _outline(copies: Pixels, area: Mask, look: Floats) -> float:
    """Return the share of the pixels just outside an area that differ from the nearest inside."""
    distance, (ys, xs) = ndimage.distance_transform_edt(~area, return_indices=True)
    rim = distance == 1
    return float((_gaps(copies[:, rim], look[ys[rim], xs[rim]]) > _SAME).mean())
