"""Perturbed images, which are identified by their content and drawn only for the model."""

from collections.abc import Callable, Sequence
from hashlib import sha256
from typing import NamedTuple

import numpy as np

from xdl_monitor.data.sample import Column, Mask, Pixels
from xdl_monitor.models.lazy_images import LazyImageBatch


class Layer(NamedTuple):
    """An image or a map of patches. Thousands of blends share one, so it is hashed once."""

    pixels: Pixels
    digest: bytes

    @classmethod
    def of(cls, pixels: Pixels) -> "Layer":
        return cls(pixels, sha256(pixels.tobytes()).digest())


class Blend(NamedTuple):
    """An image whose patches are its `own` where they are `kept`, and another's elsewhere."""

    patches: Layer
    own: Layer
    other: Layer
    kept: Mask

    @property
    def digest(self) -> bytes:
        return self.patches.digest + self.own.digest + self.other.digest + self.kept.tobytes()


class Redrawn(NamedTuple):
    """An image that is changed in some other way. `draw` changes a copy of it."""

    original: Pixels
    draw: Callable[[Pixels], None]
    digest: bytes


def blended(blends: Sequence[Blend]) -> Column:
    patches = {blend.patches.digest: blend.patches.pixels for blend in blends}
    layers = {layer.digest: layer.pixels for blend in blends for layer in (blend.own, blend.other)}
    code_of, source_of = ({key: n for n, key in enumerate(keys)} for keys in (patches, layers))
    is_kept = np.ones((len(blends), max(len(blend.kept) for blend in blends)), bool)
    for row, blend in zip(is_kept, blends, strict=True):
        row[: len(blend.kept)] = blend.kept
    return LazyImageBatch(
        values=np.stack([*layers.values()]),
        codes=np.array([code_of[blend.patches.digest] for blend in blends]),
        labels=np.stack([*patches.values()]),
        sources=np.array([[source_of[b.own.digest], source_of[b.other.digest]] for b in blends]),
        is_kept=is_kept,
    )


def drawn(images: Sequence[Redrawn]) -> Column:
    pixels = np.stack([image.original for image in images])
    for copy, image in zip(pixels, images, strict=True):
        image.draw(copy)
    return Column.of(pixels)
