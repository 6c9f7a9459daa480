"""Finds images whose colours are inverted, or whose red and blue have changed places.

No fixed measure tells a swapped image from a blue scene. So each audit learns a linear score that
tells its own images from their swapped copies, and later images are scored with the baseline's.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np

from xdl_monitor.checks.inputs.media.faults import Excess, Fault
from xdl_monitor.checks.inputs.media.pixels import in_batches, thumbnails
from xdl_monitor.checks.inputs.media.window import MIN_RISE, TAIL, Window, quantiles
from xdl_monitor.data.sample import Floats, Pixels
from xdl_monitor.results.wording import percent

INVERTED, SWAPPED = "inverted", "swapped"

_HUES, _LIGHTS, _MIN_CHROMA = 12, 4, 0.04
_RIDGE = 2.0
_MIN_WEIGHT = 0.005
_MIN_TOLD = 0.2
_MIN_SIZE_KEPT = 2 / 3


def _swapped(images: Pixels) -> Pixels:
    return np.concatenate([images[..., 2::-1], images[..., 3:]], axis=-1)


def _inverted(images: Pixels) -> Pixels:
    return np.concatenate([~images[..., :3], images[..., 3:]], axis=-1)


_CHANGES: dict[str, Callable[[Pixels], Pixels]] = {INVERTED: _inverted, SWAPPED: _swapped}


class Colours:
    """How each image differs from its inverted and its swapped copy."""

    def __init__(self, images: Pixels) -> None:
        small = thumbnails(images)
        as_is = _describe(small)
        names = [INVERTED, SWAPPED] if small.shape[-1] == 3 else [INVERTED]
        self._differences = {name: as_is - _describe(_CHANGES[name](small)) for name in names}

    def numbers(self) -> dict[str, float]:
        """Return each score's weights, and the distribution of scores that new images would get."""
        numbers: dict[str, float] = {}
        for name, rows in self._differences.items():
            solved = np.linalg.solve(rows.T @ rows + _RIDGE * np.eye(rows.shape[1]), rows.T)
            weights, leverage = solved.sum(axis=1), np.einsum("ij,ji->i", rows, solved)
            # What each image would score if it had been left out of the fit.
            numbers |= quantiles(name, (rows @ weights - leverage) / (1 - leverage))
            kept = np.flatnonzero(np.abs(weights) >= _MIN_WEIGHT)
            numbers |= {f"{name} weight {index}": float(weights[index]) for index in kept}
        return numbers

    def find(self, window: Window) -> Fault | None:
        """Name the change that accounts for more rows, as an inverted image looks swapped too."""
        found = {name: e for name in self._differences if (e := self._excess(window, name))}
        if not found:
            return None
        name = max(found, key=lambda name: found[name].share)
        share = f"About {percent(found[name].share)} of them look like"
        if name == INVERTED:
            return Fault(
                "changed_light",
                found[name],
                "Images seem to be inverted.",
                f"{share} negatives of those in {window.source}.",
                "Find the step that turns dark to light, such as a scanner's setting.",
                imitate=_inverted,
                undo=_inverted,
            )
        return Fault(
            "changed_colours",
            found[name],
            "Red and blue seem to be swapped in the images.",
            f"{share} those in {window.source} only when the two are swapped back.",
            "Look for a step that mixes up RGB and BGR, as between OpenCV and Pillow.",
            imitate=_swapped,
            undo=_swapped,
        )

    def _scores(self, window: Window, name: str) -> Floats:
        rows = self._differences[name]
        return rows @ [window.usual(f"{name} weight {index}") for index in range(rows.shape[1])]

    def _excess(self, window: Window, name: str) -> Excess | None:
        scores, usual = self._scores(window, name), window.made_up(name)
        # The change keeps a score's size. New scenes, of which it knows nothing, score near 0.
        if np.median(np.abs(scores)) < _MIN_SIZE_KEPT * np.median(np.abs(usual)):
            return None
        # The change reverses a score's sign, so the baseline shows how many faulty rows stand out.
        edge = min(float(np.quantile(usual, TAIL)), -float(np.quantile(usual, 0.1)) / 2, 0)
        told = float((-usual < edge).mean())
        if told < _MIN_TOLD:
            return None
        before = max(TAIL / 2, float((usual < edge).mean()))
        if not (found := window.excess(scores < edge, before, MIN_RISE * told)):
            return None
        share = float(np.clip((1 - scores.mean() / usual.mean()) / 2, MIN_RISE, 1))
        return replace(found, rows=scores <= np.quantile(scores, share), share=share)


def _describe(images: Pixels) -> Floats:
    return np.vstack([_describe_batch(batch) for batch in in_batches(images)]).astype(float)


def _describe_batch(images: Pixels) -> Floats:
    """Return which colours lie in each half, and how light, colour and height go together."""
    red, green, blue = np.moveaxis(
        np.broadcast_to(images, (*images.shape[:3], 3)), -1, 0
    ) / np.float32(255)
    light, height = (red + green + blue) / 3, np.linspace(-1, 1, red.shape[1], dtype=np.float32)
    across, along = red - (green + blue) / 2, (green - blue) * np.float32(3**0.5 / 2)
    hue = np.rint(np.arctan2(along, across) * (_HUES / 2 / np.pi)).astype(int) % _HUES
    cell = np.where(across**2 + along**2 < _MIN_CHROMA**2, _HUES, hue) * _LIGHTS
    cell += np.minimum(light * _LIGHTS, _LIGHTS - 1).astype(int)
    cells = 2 * (_HUES + 1) * _LIGHTS
    cell = 2 * cell + (height > 0)[:, None] + cells * np.arange(len(images))[:, None, None]
    counts = np.bincount(cell.ravel(), minlength=cells * len(images)).reshape(len(images), cells)

    planes = [light, red - blue, green - (red + blue) / 2]
    centred = [plane - plane.mean(axis=(1, 2), keepdims=True) for plane in planes]
    downwards = [plane - np.roll(plane, 2, axis=1) for plane in planes]
    heights = np.broadcast_to(height[:, None], light.shape)
    moments = [*_moments([*centred, heights]), *_moments([plane[:, 2:] for plane in downwards])]
    return np.column_stack([np.sqrt(counts / light[0].size), *moments])


def _moments(planes: list[Floats]) -> list[Floats]:
    """Return the means of the products of two and of three planes, each scaled to unit size."""
    flat = [plane.reshape(len(plane), plane[0].size) for plane in planes]
    pixels = max(1, flat[0].shape[1])

    def mean_product(one: Floats, other: Floats) -> Floats:
        return np.asarray(np.einsum("ij,ij->i", one, other) / pixels)

    flat = [plane / (np.sqrt(mean_product(plane, plane))[:, None] + 0.002) for plane in flat]
    means = []
    for first, second in combinations_with_replacement(range(len(flat)), 2):
        product = flat[first] * flat[second]
        means += [mean_product(flat[first], flat[second])]
        means += [mean_product(product, third) for third in flat[second:]]
    return [np.tanh(mean) / 2 for mean in means]
