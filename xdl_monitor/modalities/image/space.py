"""The space of images, whose superpixels and marks (patches) are the parts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, cast

import numpy as np

from xdl_monitor.data.sample import Column, Floats, Inputs, Ints, Mask, Pixels, Sample
from xdl_monitor.modalities.image import grid
from xdl_monitor.modalities.image.display import ImageDisplay
from xdl_monitor.modalities.image.perturbed import Blend, Layer, Redrawn, blended, drawn
from xdl_monitor.modalities.image.segmented import REGIONS, SegmentedImages
from xdl_monitor.modalities.image.traits import image_traits
from xdl_monitor.modalities.image.vectors import ImageVectors
from xdl_monitor.models.model import Model
from xdl_monitor.perturbation.parts import PartsSpace
from xdl_monitor.perturbation.space import Replacements, Space
from xdl_monitor.results import About, Artefact, Condition, Region, Weight, digest
from xdl_monitor.stats.folds import explained_share

_ROWS_SCREENED = 40
_BYTES_DRAWN_AT_ONCE = 10_000_000
# In the screen, what a feature's levels are taken to explain of the scores, at the least.
_LEAST_EXPLAINED = 0.01


class ImageSpace(PartsSpace[Blend | Redrawn]):
    """Perturbs an image by hiding patches, laying another image over them, or redrawing it."""

    has_levels = True
    bytes_outlast_sample = True

    def __init__(
        self,
        inputs: Inputs,
        model: Model,
        scores: Floats,
        query_limit: int,
        images: SegmentedImages,
        artefacts: Sequence[Artefact] = (),
    ) -> None:
        super().__init__(inputs, model, scores, images.names, query_limit)
        self._images, self.artefacts = images, artefacts
        self._screened: dict[bytes, Floats] = {}
        self.display = ImageDisplay(images)

    def for_sample(self, inputs: Inputs, scores: Floats) -> Space:
        (column,) = inputs.values()
        images = self._images.for_sample(column.values)
        return ImageSpace(inputs, self.model, scores, self.query_limit, images)

    def parts(self, row: int) -> int:
        return self._images.patch_count(row)

    def weight(self, row: int, part: int, value: float) -> Weight:
        feature, colour = self._images.patch_features(row)[part]
        if colour is None:
            condition = f"mark in the {feature}" if feature in grid.NAMES else feature
        else:
            condition = (
                f"{colour.removeprefix('colour ').rstrip(' 0123456789')} patch in the {feature}"
            )
        return Weight(feature=feature, appearance=colour, condition=condition, weight=value)

    def hide(self, row: int, kept: Iterable[Mask]) -> Iterator[Blend]:
        patches, hidden = Layer.of(self._images.labels(row)), Layer.of(self._images.hidden(row))
        return (Blend(patches, self._layer(row), hidden, mask) for mask in kept)

    def to_columns(self, items: list[Blend | Redrawn]) -> list[Column]:
        if isinstance(items[0], Blend):  # a batch has only one sort
            return [blended(cast("list[Blend]", items))]
        return [drawn(cast("list[Redrawn]", items))]

    def to_bytes(self, item: Blend | Redrawn) -> bytes:
        return item.digest

    def disguise(
        self, row: int, held: Mask, rngs: Iterable[np.random.Generator]
    ) -> Iterator[Blend]:
        """Lay another image of the sample over the patches that are not held."""
        count, patches = len(self.scores), Layer.of(self._images.labels(row))
        donors = ((row + 1 + int(rng.integers(max(1, count - 1)))) % count for rng in rngs)
        return (Blend(patches, self._layer(row), self._layer(donor), held) for donor in donors)

    def condition(self, row: int, part: int) -> Condition:
        return Condition(feature=self.weight(row, part, 0).feature, op="keeps", value=part)

    def remove(self, features: Sequence[int]) -> Replacements:
        """Score the sample without these features. Only the images that have one are queried."""
        is_changed = np.zeros(len(self.scores), bool)
        for feature in features:
            is_changed |= self._images.features[feature].is_present
        scores, rows = self.scores.copy(), np.flatnonzero(is_changed)
        scores[rows] = self._without(features, rows, dict(self._screened))
        yield 1.0, scores

    def shortlist(self, important: Sequence[int]) -> list[int]:
        """Choose every mark and then, as far as the queries go, what matters on a few images."""
        rows_of = [np.flatnonzero(feature.is_present) for feature in self._images.features]
        everything = list(range(len(rows_of)))
        if sum(map(len, rows_of)) <= self.query_limit:
            return everything
        chosen = [feature for feature in everything if self.is_mark(feature)]
        others = [feature for feature in everything if feature not in chosen]
        count = int(np.clip(self.query_limit // (4 * len(others)), 1, _ROWS_SCREENED))
        worth = {feature: self._worth(feature, rows_of[feature], count) for feature in others}
        left = self.query_limit - len(self._screened) - sum(len(rows_of[f]) for f in chosen)
        for feature in sorted(others, key=lambda feature: -worth[feature]):
            if (queries := len(rows_of[feature][count:])) <= left or not chosen:
                chosen.append(feature)
                left -= queries
        return chosen

    def about(self, feature: int) -> About:
        return self._images.about(feature)

    def is_mark(self, feature: int) -> bool:
        return self._images.is_mark(feature)

    def region(self, feature: int) -> Region | None:
        return grid.region(feature) if feature < REGIONS else None

    def levels(self, feature: int) -> Ints:
        return self._images.features[feature].levels

    def occurrences(self) -> Mapping[int, int]:
        marks = filter(self.is_mark, range(len(self.features)))
        return {mark: int(self.levels(mark).sum()) for mark in marks}

    def traits(self, sample: Sample) -> Inputs:
        return image_traits(sample)

    def vectors(self, layout: Any = None) -> ImageVectors:
        return ImageVectors(self.inputs, layout)

    def embedding(self, important: Sequence[int]) -> Floats:
        return self.vectors().encode(self.inputs)

    def _layer(self, row: int) -> Layer:
        return Layer(self._images.pixels[row], self._images.digests[row])

    def _worth(self, feature: int, rows: Ints, count: int) -> float:
        """Return how far a feature moves the first few of its rows, and goes with all scores."""
        if not len(screened := rows[:count]):
            return 0.0
        margins = self.model.task.margins
        without = self._without([feature], screened, self._screened)
        push = np.linalg.norm(margins(self.scores[screened]) - margins(without), axis=1).mean()
        alone = np.arange(len(self.scores))
        explained, _ = explained_share(self.levels(feature), margins(self.scores), alone)
        return float(push * np.sqrt(max(explained, _LEAST_EXPLAINED)))

    def _without(self, features: Sequence[int], rows: Ints, cache: dict[bytes, Floats]) -> Floats:
        images, change = self._images, digest([self._vocabulary_hash, list(features)]).encode()
        parts = [(images.features[f], images.features[f].is_present) for f in features]

        def draw(row: int, image: Pixels) -> None:
            for part, is_present in parts:
                if is_present[row]:
                    part.remove_from(image, row)

        items = [
            Redrawn(images.pixels[row], partial(draw, row), images.digests[row] + change)
            for row in rows.tolist()
        ]
        size = max(1, _BYTES_DRAWN_AT_ONCE // images.pixels[0].nbytes)
        scores = (self.score(items[at : at + size], cache) for at in range(0, len(items), size))
        return np.vstack([self.scores[:0], *scores])

    @cached_property
    def _vocabulary_hash(self) -> str:
        return digest(self._images.vocabulary.canonical_json())
