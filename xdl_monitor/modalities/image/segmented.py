"""A sample of images, cut into patches and described by regions, colours and marks."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from xdl_monitor.data.sample import Ints, Pixels
from xdl_monitor.modalities.image import grid
from xdl_monitor.modalities.image.features import (
    ColourFeature,
    ImageFeature,
    MarkFeature,
    RegionFeature,
)
from xdl_monitor.modalities.image.filling import filled
from xdl_monitor.modalities.image.marks.marked import MarkedImages
from xdl_monitor.modalities.image.palette import Palette
from xdl_monitor.modalities.image.superpixels import mean_colours, resized, superpixels
from xdl_monitor.modalities.image.vocabulary import Vocabulary, sort_of
from xdl_monitor.results import About

REGIONS = len(grid.NAMES)


class SegmentedImages:
    """Segments each image on first use. Features are the regions, the colours and then the marks.

    A tag takes the place of the region that it is named after. The `watched` colours and marks are
    features even if the vocabulary lacks them, so that their findings can resolve.
    """

    def __init__(
        self,
        marked: MarkedImages,
        vocabulary: Vocabulary,
        watched: Sequence[str],
        like: "SegmentedImages | None" = None,
    ) -> None:
        self.pixels, self.digests = marked.pixels, marked.digests
        self.vocabulary, self._marked, self._like = vocabulary, marked, like
        self._palette: Palette = like._palette if like else Palette(vocabulary.colours)
        known = [item.name for item in (*vocabulary.colours, *vocabulary.marks)]
        self.names = tuple(dict.fromkeys([*grid.NAMES, *known, *filter(sort_of, watched)]))
        self._labels: dict[int, Pixels] = {}
        self._patch_features: dict[int, list[tuple[str, str | None]]] = {}

    def for_sample(self, pixels: Pixels) -> "SegmentedImages":
        """Return other images with the same features."""
        if pixels is self.pixels:  # only their scores differ
            return self
        marked = MarkedImages(pixels, self.vocabulary.marks)
        return SegmentedImages(marked, self.vocabulary, self.names, self)

    def about(self, feature: int) -> About:
        return sort_of(self.names[feature]) or "region"

    def is_mark(self, feature: int) -> bool:
        return self.names[feature] in self._marks

    @cached_property
    def features(self) -> list[ImageFeature]:
        marked, colours = self._marked, [colour.name for colour in self.vocabulary.colours]
        nearest = np.stack([self._palette.nearest(image) for image in marked.clean])

        def feature(position: int, name: str) -> ImageFeature:
            if name in colours:
                return ColourFeature(marked, nearest, colours.index(name), self._fill)
            if position >= REGIONS or name in self._marks:
                return MarkFeature(marked, name)
            like = self._like.features[position] if self._like else None
            assert like is None or isinstance(like, RegionFeature)
            return RegionFeature(marked, position, self._typical, like)

        return [feature(position, name) for position, name in enumerate(self.names)]

    def labels(self, row: int) -> Pixels:
        """Return the patch that each pixel of an image belongs to. A mark is a patch of its own."""
        if row not in self._labels:
            labels = superpixels(self.pixels[row])
            for hole in self._marked.holes(row).values():
                labels[hole] = labels.max() + 1
            is_used = np.bincount(labels.ravel()) > 0
            self._labels[row] = (is_used.cumsum() - 1).astype(np.uint8)[labels]
        return self._labels[row]

    def patch_count(self, row: int) -> int:
        return int(self.labels(row).max()) + 1

    def patch_features(self, row: int) -> list[tuple[str, str | None]]:
        """Return the names of each patch's main region and of its colour, or that of its mark."""
        if row not in self._patch_features:
            labels = self.labels(row)
            pairs = (labels.astype(int) * REGIONS + self._cells).ravel()
            overlaps = np.bincount(pairs, minlength=self.patch_count(row) * REGIONS)
            regions = overlaps.reshape(-1, REGIONS).argmax(axis=1)
            colours = self._palette.nearest(mean_colours(self.pixels[row], labels)[0])
            named: list[tuple[str, str | None]] = [
                (grid.NAMES[region], self.vocabulary.colours[colour].name)
                for region, colour in zip(regions, colours, strict=True)
            ]
            for name, hole in self._marked.holes(row).items():
                named[labels[hole].min()] = name, None
            self._patch_features[row] = named
        return self._patch_features[row]

    def hidden(self, row: int) -> Pixels:
        """Return what an image's patches show when they are hidden.

        That is the traffic's mean colour, since a patch's own mean would not hide snow. It would
        leave a mark's shape, so a mark is filled from its surroundings.
        """
        image = self._fill.copy()
        for hole in self._marked.holes(row).values():
            image[hole] = filled(self.pixels[row], hole)[hole]
        return image

    @cached_property
    def _marks(self) -> set[str]:
        return {mark.name for mark in self.vocabulary.marks}

    @cached_property
    def _typical(self) -> Pixels:
        """The vocabulary's typical image, at full size, and opaque if images have alpha."""
        height, width, channels = self.pixels.shape[1:]
        colours = resized(np.array(self.vocabulary.typical, np.uint8), height, width)
        return np.pad(colours, ((0, 0), (0, 0), (0, int(channels == 4))), constant_values=255)

    @cached_property
    def _fill(self) -> Pixels:
        return np.full_like(self._typical, self._typical.mean(axis=(0, 1)).round())

    @cached_property
    def _cells(self) -> Ints:
        return grid.cells(*self.pixels.shape[1:3])
