"""The traits of images: what can be said of each, whatever it shows."""

import numpy as np
from PIL import Image

from xdl_monitor.config import ModelSettings
from xdl_monitor.data.sample import Column, Floats, Inputs, Pixels, Sample
from xdl_monitor.modalities.image.preprocessing import upright_size

FILE_TRAITS = HEIGHT, WIDTH, COMPRESSION = "image height", "image width", "image compression"

MARK_SHARE = 1 / 8
"""The most of an image that a mark, such as a sticker or a clock, is taken to cover."""

_VALUES_PER_BATCH = 1_000_000
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def file_traits(image: Image.Image, settings: ModelSettings) -> tuple[float, ...]:
    """Return the `FILE_TRAITS`. Compression is the mean step of a JPEG's first table, or else 0."""
    steps = next(iter(getattr(image, "quantization", {}).values()), [0])
    return *upright_size(image, settings), round(sum(steps) / len(steps))


def image_traits(sample: Sample) -> Inputs:
    """Return the files' sizes, and the light and detail of the pixels that the model is given."""
    (column,) = sample.features.values()
    step = max(1, _VALUES_PER_BATCH // column.values[0].size)
    parts = [_measure(column.values[at : at + step]) for at in range(0, len(column.values), step)]
    measured = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    traits = {
        f"image {name}": Column.of(cells[column.codes].astype(float).round(3))
        for name, cells in measured.items()
    }
    return {**sample.of_files, **traits}


def _measure(images: Pixels) -> dict[str, Floats]:
    """Brightness, contrast and saturation are shares of the full range."""
    colours = images[..., :3].astype(np.float32) / 255
    is_colour = colours.shape[-1] == 3
    grey = colours @ _LUMA if is_colour else colours[..., 0]
    contrast = grey.std(axis=(1, 2))
    steps = sum(np.abs(np.diff(grey, axis=axis)).sum(axis=(1, 2)) for axis in (1, 2))
    traits = {
        "brightness": grey.mean(axis=(1, 2)),
        "contrast": contrast,
        "sharpness": steps / (2 * grey[0].size) / np.maximum(contrast, 1e-3),
    }
    if is_colour:
        red, green, blue = np.moveaxis(colours, -1, 0)
        spread = np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
        traits |= {"saturation": _trimmed_mean(spread), "warmth": _trimmed_mean(red - blue)}
    return traits


def _trimmed_mean(planes: Floats) -> Floats:
    """Leave out the extremes, or one vivid mark would be all the colour of a dull image."""
    ordered = np.sort(planes.reshape(len(planes), -1))
    cut = int(MARK_SHARE * ordered.shape[1])
    return np.asarray(ordered[:, cut : ordered.shape[1] - cut].mean(axis=1))
