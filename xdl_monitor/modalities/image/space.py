"""The space of images, whose superpixels (patches) are the parts."""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np

from xdl_monitor.data.sample import Column, Floats, Inputs, Ints, Mask, Pixels, Sample
from xdl_monitor.modalities.image import grid
from xdl_monitor.modalities.image.display import ImageDisplay
from xdl_monitor.modalities.image.palette import COLOURS
from xdl_monitor.modalities.image.segmented import REGIONS, SegmentedImages
from xdl_monitor.modalities.image.traits import image_traits
from xdl_monitor.modalities.image.vectors import ImageVectors
from xdl_monitor.models.lazy_images import FILL, DeviceImageCache, LazyImageBatch
from xdl_monitor.models.model import Model
from xdl_monitor.perturbation.parts import PartsSpace
from xdl_monitor.perturbation.space import Replacements, Space
from xdl_monitor.results import About, Condition, Region, Weight

_MIN_DONORS, _MAX_DONORS = 2, 4


def queries_per_image(donors: int = _MAX_DONORS) -> int:
    """Return the queries that it takes to measure one image's reliance on every feature."""
    return REGIONS * donors + COLOURS


class Patches:
    """Each pixel's patch. Thousands of perturbed images share them, so they are hashed once."""

    def __init__(self, labels: Pixels) -> None:
        self.labels, self.digest = labels, sha256(labels.tobytes()).digest()


class Segmentation(NamedTuple):
    """A perturbed image: its patches, and the row (or `FILL`) that each comes from."""

    patches: Patches
    sources: Ints


class ImageSpace(PartsSpace[Segmentation]):
    """Perturbs an image by filling patches with the mean colour, or with another image.

    Features are the grid's regions, and then the palette's colours. With `like`, they are that
    sample's.
    """

    def __init__(
        self,
        inputs: Inputs,
        model: Model,
        scores: Floats,
        query_limit: int,
        like: SegmentedImages | None = None,
    ) -> None:
        (column,) = inputs.values()
        self._images = SegmentedImages(column.values, like)
        self._device_cache = DeviceImageCache(column.values, self._images.palette.mean)
        affordable_donors = (query_limit // len(column) - COLOURS) // REGIONS
        self._donor_count = int(np.clip(affordable_donors, _MIN_DONORS, _MAX_DONORS))
        super().__init__(inputs, model, scores, self._images.features, query_limit)
        self.display = ImageDisplay(self._images)

    def for_sample(self, inputs: Inputs, scores: Floats) -> Space:
        return ImageSpace(inputs, self.model, scores, self.query_limit, self._images)

    def parts(self, row: int) -> int:
        return self._images.patch_count(row)

    def weight(self, row: int, part: int, value: float) -> Weight:
        region, colour = self._images.patch_features(row)[part]
        condition = f"{colour.removeprefix('colour ').rstrip(' 0123456789')} patch in the {region}"
        return Weight(feature=region, appearance=colour, condition=condition, weight=value)

    def hide(self, row: int, kept: Iterable[Mask]) -> Iterator[Segmentation]:
        patches = Patches(self._images.labels(row))
        masks = np.array(list(kept), bool)
        return (Segmentation(patches, sources) for sources in np.where(masks, row, FILL))

    def to_columns(self, items: list[Segmentation]) -> list[Column]:
        distinct_labels = {item.patches.digest: item.patches.labels for item in items}
        code_of = {key: code for code, key in enumerate(distinct_labels)}
        codes = np.array([code_of[item.patches.digest] for item in items])
        labels = np.stack([*distinct_labels.values()])
        sources = [item.sources for item in items]
        if len(lengths := set(map(len, sources))) > 1:  # images differ in their number of patches
            sources = [np.resize(item.sources, max(lengths)) for item in items]
        pixels = self._images.pixels
        return [LazyImageBatch(pixels, codes, self._device_cache, labels, np.array(sources))]

    def to_bytes(self, item: Segmentation) -> bytes:
        return item.patches.digest + item.sources.tobytes()

    def disguise(
        self, row: int, held: Mask, rngs: Iterable[np.random.Generator]
    ) -> Iterator[Segmentation]:
        """Lay another image of the sample over the patches that are not held."""
        count, patches = len(self._images.pixels), Patches(self._images.labels(row))
        donors = ((row + 1 + rng.integers(max(1, count - 1))) % count for rng in rngs)
        return (Segmentation(patches, np.where(held, row, donor)) for donor in donors)

    def condition(self, row: int, part: int) -> Condition:
        return Condition(feature=self.weight(row, part, 0).feature, op="keeps", value=part)

    def remove(self, features: Sequence[int]) -> Replacements:
        """Take these regions from other images, and paint these colours with the traffic's mean."""
        pixels, palette = self._images.pixels, self._images.palette
        in_regions = np.isin(self._images.areas, features)
        is_painted = np.isin(np.arange(COLOURS) + REGIONS, features)
        # Label 0 is the row's own pixels, 1 is the donor's and 2 is paint.
        regions = Patches(in_regions.astype(np.uint8))

        def perturb(row: int, donor: int) -> Segmentation:
            patches = regions
            if is_painted.any():
                is_paint = is_painted[palette.nearest(pixels[row])]
                patches = Patches(np.where(is_paint, 2, regions.labels))
            return Segmentation(patches, np.array([row, donor, FILL]))

        for share, donor in grid.typical_donors(pixels, in_regions, self._donor_count):
            yield share, self.score(perturb(row, donor) for row in range(len(pixels)))

    def about(self, feature: int) -> About:
        return self._images.about(feature)

    def region(self, feature: int) -> Region | None:
        return grid.region(feature) if feature < REGIONS else None

    def traits(self, sample: Sample) -> Inputs:
        return image_traits(sample)

    def vectors(self, layout: Any = None) -> ImageVectors:
        return ImageVectors(self.inputs, layout)

    def embedding(self, important: Sequence[int]) -> Floats:
        return self.vectors().encode(self.inputs)
