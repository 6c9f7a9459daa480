"""Renders small JPEG pictures for reports: thumbnails, heatmaps and spotlights."""

import base64
import io
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from PIL import Image
from skimage.segmentation import find_boundaries

from xdl_monitor.data.sample import Floats, Ints, Mask, Pixels
from xdl_monitor.modalities.image.superpixels import as_rgb
from xdl_monitor.perturbation.display import Branch
from xdl_monitor.results import Evidence, Picture, PictureEvidence
from xdl_monitor.results.wording import percent

LARGE, SMALL = 168, 96
"""The lengths of a picture's longer side, in pixels."""

_LEVELS_DRAWN = 3
# The report's colours for and against, which colour-blind readers can tell apart.
_FOR, _AGAINST = np.array([0, 140, 230]), np.array([240, 150, 0])
_OUTLINE = np.array([255, 0, 160])
_FADE_GREY = 170
_MID_GREY = 128


def thumbnail(caption: str, image: Pixels, side: int) -> Picture:
    """Render an image with its longer side scaled to `side` pixels."""
    return _picture(caption, _resize_image(image, side))


def heatmap(caption: str, image: Pixels, patches: Ints, weights: Floats) -> Picture:
    """Render an image in grey, with each patch tinted by its weight.

    `patches` gives each pixel's patch (superpixel), as an index into `weights`.
    """
    grey = _resize_image(image, LARGE).mean(axis=2, keepdims=True)
    patches = _resize_nearest(patches, grey.shape[:2])
    strength = (weights / (np.abs(weights).max() or 1))[patches][..., None]
    opacity = 0.75 * np.sqrt(np.abs(strength))  # the root keeps weak patches visible
    return _picture(
        caption, grey * (1 - opacity) + np.where(strength > 0, _FOR, _AGAINST) * opacity
    )


def spotlight(caption: str, image: Pixels, area: Mask, side: int) -> Picture:
    """Render an image with an area outlined and the rest faded."""
    scaled = _resize_image(image, side)
    area = _resize_nearest(area, scaled.shape[:2])
    shown = np.where(area[..., None], scaled, 0.3 * scaled + 0.7 * _FADE_GREY)
    shown[find_boundaries(area, mode="outer")] = _OUTLINE
    return _picture(caption, shown)


def difference(caption: str, before: Pixels, after: Pixels) -> Picture:
    """Render a change on mid grey. It is not stretched, so that a small change looks small."""
    change = after.astype(np.int16) - before
    return thumbnail(caption, np.clip(_MID_GREY + change, 0, 255).astype(np.uint8), LARGE)


def gallery(title: str, images: Pixels, captions: Sequence[str]) -> PictureEvidence:
    """Render small thumbnails side by side."""
    pairs = zip(captions, images, strict=True)
    return PictureEvidence(title=title, pictures=tuple(thumbnail(*pair, SMALL) for pair in pairs))


def tree_filters(branches: Sequence[Branch], grid: tuple[int, int, int]) -> list[Evidence]:
    """Render the pixel weights of a soft decision tree's top branches, siblings side by side.

    `grid` is the (channels, height, width) that each branch's flat weights are reshaped to.
    """
    by_parent = defaultdict(list)
    for branch in branches:
        path = branch.name.split(".")  # "1.2" is the second branch under the first
        if len(path) > _LEVELS_DRAWN:
            continue
        weights = branch.weights.reshape(grid).sum(axis=0)[..., None]
        opacity = np.minimum(1, np.abs(weights) / (np.quantile(np.abs(weights), 0.99) or 1))
        image = 255 * (1 - opacity) + np.where(weights > 0, _FOR, _AGAINST) * opacity
        caption = f"{branch.name}: {percent(branch.share)} of rows, {branch.answer}"
        parent = ".".join(path[:-1])
        by_parent[parent].append(thumbnail(caption, image.astype(np.uint8), LARGE))
    return [
        PictureEvidence(
            title=f"Within branch {parent}" if parent else "The first split",
            note="" if parent else "An image takes the branch whose blue it is brighter on.",
            pictures=tuple(by_parent[parent]),
            holds_traffic=False,  # weights show no user's image, so they need not be erased
        )
        for parent in sorted(by_parent, key=len)
    ]


def _resize_image(image: Pixels, side: int) -> Floats:
    factor = side / max(image.shape[:2])
    size = max(1, round(image.shape[1] * factor)), max(1, round(image.shape[0] * factor))
    method = Image.Resampling.NEAREST if factor > 1 else Image.Resampling.LANCZOS
    return np.asarray(Image.fromarray(as_rgb(image)).resize(size, method), float)


def _resize_nearest(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resize a mask or a map of patches, whose values must not be blended."""
    rows, columns = (
        np.arange(new) * old // new for old, new in zip(array.shape, shape, strict=True)
    )
    return np.asarray(array[rows[:, None], columns])


def _picture(caption: str, pixels: Floats) -> Picture:
    file = io.BytesIO()
    Image.fromarray(pixels.round().astype(np.uint8)).save(file, "JPEG", quality=85)
    return Picture(caption=caption, jpeg=base64.b64encode(file.getvalue()).decode())
