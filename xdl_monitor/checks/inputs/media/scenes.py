"""Tells images of new scenes from the old scenes gone dark, pale or soft.

A scene is known by its layout: where its coarse edges lie, and which way they run. A fault of
light, colour or focus hardly moves those.
"""

from dataclasses import replace

import numpy as np

from xdl_monitor.checks.inputs.media.faults import Fault
from xdl_monitor.checks.inputs.media.pixels import thumbnails
from xdl_monitor.checks.inputs.media.window import Window
from xdl_monitor.data.sample import Floats, Pixels

_BLOCKS, _CELLS = 9, 4
_NAMES = [f"layout {index}" for index in range(2 * _CELLS**2)]
# A fixed camera's layout hardly varies, but a strong blur or glare can move it by this much.
_MIN_SQUARED_SHIFT = 0.25
_MIN_CONTRAST = 0.1 * 255


class Scenes:
    def __init__(self, images: Pixels) -> None:
        blocks = _shrunk(thumbnails(images).mean(axis=-1, dtype=np.float32), _BLOCKS)
        edges = [_shrunk(np.abs(np.diff(blocks, axis=axis)), _CELLS) for axis in (1, 2)]
        layouts = np.stack(edges, axis=1).reshape(len(images), -1)
        layouts /= np.linalg.norm(layouts, axis=1, keepdims=True) + 1e-6
        self._layout, self._contrast = layouts.mean(axis=0), np.ptp(blocks, axis=(1, 2))

    def numbers(self) -> dict[str, float]:
        return dict(zip(_NAMES, self._layout.tolist(), strict=True))

    def excuse(self, window: Window, fault: Fault | None) -> Fault | None:
        """Turn a fault whose sign other scenes can leave into a note, if the scenes are new."""
        if not fault or not self._are_new(window):
            return fault
        # A covered lens has a new layout too, but shows no scene.
        if np.median(self._contrast[fault.excess.rows]) < _MIN_CONTRAST:
            return fault
        sign = fault.title[0].lower() + fault.title[1:]
        return replace(
            fault,
            title="Images seem to show new scenes.",
            what=f"That may be the only reason why {sign} {fault.what}",
            advice="Look at a few. If they are sound, validate the model on them, and use a "
            "reference that covers them.",
            is_excused=True,
        )

    def _are_new(self, window: Window) -> bool:
        """Return whether the mean layout has moved further than a new mix of scenes moves it."""
        usual = np.array([window.usual(name, otherwise=np.nan) for name in _NAMES])
        variance = 1 - usual @ usual  # as each layout has a length of 1
        shift = np.square(self._layout - usual).sum()  # NaN if the baseline kept no layout
        return bool(shift > variance / 2 and shift > _MIN_SQUARED_SHIFT)


def _shrunk(planes: Floats, side: int) -> Floats:
    """Average each plane over a square grid."""
    down, across = (
        np.repeat(np.eye(size), side, axis=0).reshape(side, size, size).mean(axis=1)
        for size in planes.shape[1:]
    )
    return np.asarray(down @ planes @ across.T)
