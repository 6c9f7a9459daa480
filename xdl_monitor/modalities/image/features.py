"""The features of images: regions, colours and marks. Each can be seen in an image, and removed."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from xdl_monitor.data.sample import Floats, Ints, Mask, Pixels
from xdl_monitor.modalities.image import grid
from xdl_monitor.modalities.image.filling import filled, paint
from xdl_monitor.modalities.image.marks.marked import MarkedImages

_LOOKS = 4
_IMAGES_FITTED = 1000
_VALUES_PER_SIDE = 7
# The shares of an image at which a colour's level rises. Under the first, the image lacks it.
_COLOUR_SHARES = (0.01, 0.1, 0.25, 0.5)


class ImageFeature(ABC):
    """One feature of one sample's images."""

    def __init__(self, images: MarkedImages) -> None:
        self._images = images

    @property
    @abstractmethod
    def levels(self) -> Ints:
        """Which of a few states the feature is in, in each image."""

    @property
    def is_present(self) -> Mask:
        """Which images have anything to remove."""
        return self.levels > 0

    @abstractmethod
    def area(self, row: int) -> Mask:
        """Return the feature's pixels in an image."""

    @abstractmethod
    def remove_from(self, image: Pixels, row: int) -> None:
        """Take the feature out of a copy of a row's image."""

    def _beside_marks(self, area: Mask, row: int) -> Mask:
        """Leave marks out of an area, or each region and colour that one touches would echo it."""
        for hole in self._images.holes(row).values():
            area = area & ~hole
        return area


class MarkFeature(ImageFeature):
    """A mark, which is filled in from its surroundings. One that is not known is in no image."""

    def __init__(self, images: MarkedImages, name: str) -> None:
        super().__init__(images)
        self._sightings = images.sightings.get(name, {})

    @cached_property
    def levels(self) -> Ints:
        return np.isin(np.arange(len(self._images.pixels)), list(self._sightings)).astype(int)

    def area(self, row: int) -> Mask:
        return self._images.full_size(self._sightings[row])

    def remove_from(self, image: Pixels, row: int) -> None:
        image[:] = filled(image, self.area(row))


class ColourFeature(ImageFeature):
    """A colour, which is painted over with `fill`. `nearest` has each working pixel's colour."""

    def __init__(self, images: MarkedImages, nearest: Pixels, colour: int, fill: Pixels) -> None:
        super().__init__(images)
        self._nearest, self._colour, self._fill = nearest, colour, fill

    @cached_property
    def levels(self) -> Ints:
        counts = [np.count_nonzero(image == self._colour) for image in self._nearest]
        return np.asarray(np.digitize(np.divide(counts, self._nearest[0].size), _COLOUR_SHARES))

    def area(self, row: int) -> Mask:
        return self._beside_marks(self._images.full_size(self._nearest[row] == self._colour), row)

    def remove_from(self, image: Pixels, row: int) -> None:
        paint(image, self.area(row), self._fill)


class RegionFeature(ImageFeature):
    """A cell of the grid, which is replaced by that of a `typical` image.

    Its levels are clusters of what it shows. With `like`, they are that sample's.
    """

    def __init__(
        self, images: MarkedImages, cell: int, typical: Pixels, like: "RegionFeature | None"
    ) -> None:
        super().__init__(images)
        self._cell, self._typical, self._like = cell, typical, like

    @cached_property
    def levels(self) -> Ints:
        return np.asarray(cdist(self._looks(), self._centres).argmin(axis=1))

    @property
    def is_present(self) -> Mask:
        return np.full(len(self._images.pixels), self._area.any())

    def area(self, row: int) -> Mask:
        return self._beside_marks(self._area, row)

    def remove_from(self, image: Pixels, row: int) -> None:
        paint(image, self.area(row), self._typical)

    @cached_property
    def _area(self) -> Mask:
        return np.asarray(grid.cells(*self._images.pixels.shape[1:3]) == self._cell)

    @cached_property
    def _centres(self) -> Floats:
        if self._like:
            return self._like._centres
        looks = self._looks()[:_IMAGES_FITTED]
        count = min(_LOOKS, len({look.tobytes() for look in looks}))
        if count == 1:
            return looks[:1]
        return np.asarray(KMeans(count, n_init=2, random_state=0).fit(looks).cluster_centers_)

    def _looks(self) -> Floats:
        """Return a few of the cell's pixels, as a row for each image."""
        clean = self._images.clean
        step = max(1, max(clean.shape[1:3]) // (grid.SIDE * _VALUES_PER_SIDE))
        is_inside = (grid.cells(*clean.shape[1:3]) == self._cell)[::step, ::step]
        pixels = clean[:, ::step, ::step][:, is_inside]
        return pixels.reshape(len(clean), pixels[0].size).astype(float)
