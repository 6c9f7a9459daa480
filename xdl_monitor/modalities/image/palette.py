"""The few colours that the traffic's pixels fall into, such as the white of snow."""

import colorsys
from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np
from scipy.spatial.distance import cdist
from skimage.color import lab2rgb, rgb2lab
from sklearn.cluster import KMeans

from xdl_monitor.data.sample import Floats, Pixels
from xdl_monitor.modalities.image.superpixels import as_rgb
from xdl_monitor.results import Record

COLOURS = 6
"""The most colours that are found in one sample."""

_PIXELS_FITTED = 10_000
_BITS = 6
# Clusters that are closer in Lab than this look alike, and would split one colour in two.
_MIN_DISTANCE = 12
# Clusters wander from one sample to the next, so a new colour must be further from the known ones.
_MIN_NEW_DISTANCE = 25
_HUES = {15: "red", 45: "orange", 70: "yellow", 165: "green", 195: "cyan", 260: "blue"}
_HUES |= {295: "purple", 340: "pink", 360: "red"}
_GREYS = {0.12: "black", 0.38: "dark grey", 0.62: "grey", 0.85: "light grey", 1.0: "white"}


class Colour(Record):
    """A feature that stands for the pixels that are nearer to `lab` than to any other colour."""

    name: str
    lab: tuple[float, float, float]


class Palette:
    """Sorts pixels into some colours."""

    def __init__(self, colours: Sequence[Colour]) -> None:
        self.colours = colours

    def nearest(self, pixels: Pixels) -> Pixels:
        """Return the position of the colour that is nearest to each pixel."""
        coarse = (as_rgb(pixels) >> (8 - _BITS)).astype(np.int32)
        return self._table.take(
            (coarse[..., 0] << _BITS | coarse[..., 1]) << _BITS | coarse[..., 2]
        )

    @cached_property
    def _table(self) -> Pixels:
        """A look-up table over coarse RGB values, as converting every pixel to Lab is slow."""
        centres = [colour.lab for colour in self.colours]
        return np.asarray(cdist(_coarse_colours(), centres).argmin(axis=1), np.uint8)


@cache
def _coarse_colours() -> Floats:
    """Return each coarse RGB value in Lab."""
    steps = np.arange(2**_BITS, dtype=np.uint8) << (8 - _BITS) | 1 << (7 - _BITS)
    cube = np.stack(np.meshgrid(steps, steps, steps, indexing="ij"), axis=-1)
    return np.asarray(rgb2lab(cube).reshape(-1, 3))


def new_colours(images: Pixels, known: Sequence[Colour]) -> list[Colour]:
    """Cluster the pixels in Lab space, and return the clusters that are unlike any known colour."""
    pixels = images.reshape(-1, images.shape[3])
    drawn = pixels[np.random.default_rng(0).integers(len(pixels), size=_PIXELS_FITTED)]
    centres = _centres(rgb2lab(as_rgb(drawn))).round(2)
    if known:
        centres = centres[cdist(centres, [c.lab for c in known]).min(axis=1) >= _MIN_NEW_DISTANCE]
    return [Colour(name=f"colour {colour_name(lab2rgb(lab))}", lab=lab.tolist()) for lab in centres]


def colour_name(rgb: Floats) -> str:
    """Name a colour whose channels run from 0 to 1."""
    hue, lightness, _ = colorsys.rgb_to_hls(*rgb)
    if np.ptp(rgb) < 0.08:
        return next(name for limit, name in _GREYS.items() if lightness <= limit)
    name = next(name for limit, name in _HUES.items() if 360 * hue <= limit)
    if name == "orange" and lightness < 0.45:
        return "brown"
    return f"dark {name}" if lightness < 0.25 else f"pale {name}" if lightness > 0.7 else name


def _centres(colours: Floats) -> Floats:
    """Return as many distinguishable cluster centres as possible, the commonest first."""
    for count in range(min(COLOURS, len(np.unique(colours, axis=0))), 0, -1):
        clusters = KMeans(count, n_init=2, random_state=0).fit(colours)
        centres = clusters.cluster_centers_
        if (cdist(centres, centres) + _MIN_DISTANCE * np.eye(count) >= _MIN_DISTANCE).all():
            break
    return np.asarray(centres[np.argsort(-np.bincount(clusters.labels_), kind="stable")])
