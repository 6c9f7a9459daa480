"""Learns a tag: pixels that are the same in some images, and quite different in the others."""

import numpy as np
from scipy import ndimage

from xdl_monitor.data.sample import Floats, Mask, Pixels
from xdl_monitor.modalities.image.marks.edges import Places
from xdl_monitor.modalities.image.marks.mark import SAME, Tag, distances, gaps
from xdl_monitor.modalities.image.marks.seeds import MIN_COPIES

_DIFFERENT = 30  # grey levels
_MIN_PIXELS, _MAX_AREA = 4, 0.25
# Of the images that plainly have the tag or of those that plainly lack it, whichever are more.
_MAX_NEAR_MISSES = 0.15
_MIN_OUTLINE = 0.7
# A seed's core is within this many pixels of it, and has this share of the highest contrast.
_REACH, _CORE = 2, 0.9
_MANY, _MOST = 0.25, 0.85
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
        rows = np.flatnonzero(distances(images, area, look[area]) <= SAME)
        if len(rows) < MIN_COPIES or not contrast.any():
            return None
        look, contrast = _shared(images[rows[:_IMAGES_COMPARED]], others)
        pieces, _ = ndimage.label(ndimage.maximum_filter(contrast > 0, 3))
        area = (contrast > 0) & np.isin(pieces, pieces[area])
        if not _MIN_PIXELS <= area.sum() <= _MAX_AREA * area.size:
            return None
    distance = distances(images, area, look[area])
    # A part of the scene, such as a bright stroke, comes in all degrees and has no fixed outline.
    near_misses = np.count_nonzero((distance > SAME) & (distance <= _DIFFERENT))
    absent = int(np.sum(distance > _DIFFERENT))
    if near_misses > _MAX_NEAR_MISSES * max(len(rows), absent):
        return None
    ((down, across),) = ndimage.find_objects(area.astype(np.uint8))
    tag = Tag(
        shape=area[down, across].tolist(),
        tint=(look - others.mean(axis=0))[area].mean(axis=0).round().tolist(),
        top=down.start,
        left=across.start,
        colours=look[area].round().astype(int).tolist(),
    )
    return tag if tag.outlines(images[rows[:_IMAGES_COMPARED]]).mean() >= _MIN_OUTLINE else None


def _shared(copies: Pixels, others: Pixels) -> tuple[Floats, Floats]:
    """Return the copies' look and, where they agree on it and many others do not, by how much."""
    look = np.median(copies, axis=0).astype(np.float32)
    is_same, apart = (gaps(copies, look) <= SAME).mean(axis=0) >= _MOST, gaps(others, look)
    return look, apart.mean(axis=0) * (is_same & ((apart > _DIFFERENT).mean(axis=0) >= _MANY))


def _around(y: int, x: int, shape: tuple[int, ...]) -> Mask:
    ys, xs = np.indices(shape)
    return np.asarray(np.maximum(np.abs(ys - y), np.abs(xs - x)) <= _REACH)
