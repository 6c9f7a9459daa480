"""Searches a sample for marks that are not yet known."""

from collections.abc import Iterator

import numpy as np

from xdl_monitor.data.sample import Floats, Ints, Pixels
from xdl_monitor.modalities.image.marks.edges import Edges
from xdl_monitor.modalities.image.marks.mark import Overlay, Tag, erase
from xdl_monitor.modalities.image.marks.overlays import learn_overlay
from xdl_monitor.modalities.image.marks.seeds import seeds
from xdl_monitor.modalities.image.marks.tags import learn_tag

_MIN_IMAGES, _MAX_IMAGES = 40, 600
_MAX_PIXELS = 4_000_000
_MIN_SIDE = 8
_MAX_CLASSES = 50
_SEEDS_TRIED = 24
_MAX_NEW_MARKS = 3
_MOST = 0.8


def new_marks(images: Pixels, margins: Floats) -> Iterator[Tag | Overlay]:
    """Yield the marks in some working copies, given the model's margins for each."""
    if len(images) < _MIN_IMAGES or min(images.shape[1:3]) < _MIN_SIDE:
        return
    margins = margins[:, np.argsort(-margins.var(axis=0), kind="stable")[:_MAX_CLASSES]]
    standard = (margins - margins.mean(axis=0)) / (margins.std(axis=0) + 1e-9)
    rows = _searched_rows(standard, min(_MAX_IMAGES, _MAX_PIXELS // images[0, ..., 0].size))
    images = images[rows]
    for _ in range(_MAX_NEW_MARKS):
        if (mark := _clearest_mark(images, standard[rows])) is None:
            return
        yield mark
        erase(images, mark.find(images))


def _searched_rows(margins: Floats, count: int) -> Ints:
    """Take a third from the most extreme margins, where a rare mark that matters is."""
    extreme = np.argsort(-np.abs(margins).max(axis=1), kind="stable")[: count // 3]
    others = np.setdiff1d(np.arange(len(margins)), extreme)
    return np.sort(np.concatenate([extreme, others[: count - len(extreme)]]))


def _clearest_mark(images: Pixels, margins: Floats) -> Tag | Overlay | None:
    edges = Edges(images)
    for seed in seeds(edges, margins)[:_SEEDS_TRIED]:
        tag, overlay = learn_tag(images, seed), learn_overlay(edges, seed)
        # On a plain background, some copies of a half-transparent mark pass for a tag.
        if tag and overlay and len(tag.find(images)) < _MOST * len(overlay.find(images)):
            return overlay
        if tag or overlay:
            return tag or overlay
    return None
