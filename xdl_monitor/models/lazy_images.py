"""Describes perturbed images by their patches, and composes them on the model's device.

torch is imported on first use, so audits of tables and texts do not load it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from xdl_monitor.data.sample import Column, Ints, Mask, Pixels

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class LazyImageBatch(Column):
    """A column of blends of two images each, whose pixels are not computed until they are needed.

    `labels[codes[i]]` gives each pixel of blend `i` a patch number. Patch `k` is copied from
    `values[sources[i, 0]]` if `is_kept[i, k]`, and from `values[sources[i, 1]]` if not.
    """

    labels: Pixels
    sources: Ints
    is_kept: Mask
    # A model takes a few rows at a time, and most of what they need is what the last few did.
    _latest: dict[str, tuple[object, "Tensor"]] = field(default_factory=dict)

    def take(self, rows: Ints | Mask | slice) -> "LazyImageBatch":
        codes, sources, is_kept = self.codes[rows], self.sources[rows], self.is_kept[rows]
        return replace(self, codes=codes, sources=sources, is_kept=is_kept)

    def cells(self) -> Pixels:
        unconverted = replace(self, _latest={})
        return unconverted.compose("cpu", lambda pixels: pixels, channel_axis=3).numpy()

    def compose(
        self, device: str, convert: Callable[["Tensor"], "Tensor"], channel_axis: int
    ) -> "Tensor":
        """Build the images on the device, in the form that `convert` gives to pixels.

        `convert` must treat each pixel by itself, since it is applied only to the source images.
        It must be the same for all rows that are taken from one column.
        """

        def reused(role: str, rows: Ints, make: Callable[[], "Tensor"]) -> "Tensor":
            key = rows.tolist(), device
            if role not in self._latest or self._latest[role][0] != key:
                self._latest[role] = key, make()
            return self._latest[role][1]

        def side(role: str, sources: Ints) -> "Tensor":
            rows = sources[:1] if (sources == sources[0]).all() else sources
            return reused(role, rows, lambda: convert(to_device(self.values[rows], device)))

        own, other = side("own", self.sources[:, 0]), side("other", self.sources[:, 1])
        used, codes = np.unique(self.codes, return_inverse=True)
        labels = reused(
            "labels", used, lambda: to_device(self.labels[used], device).long()
        ).flatten(1)
        is_kept = to_device(self.is_kept, device).to(own.dtype)
        if len(used) == 1:
            weights = is_kept.index_select(1, labels[0])
        else:
            weights = is_kept.gather(1, labels[to_device(codes, device)])
        weights = weights.view(-1, *self.labels.shape[1:]).unsqueeze(channel_axis)
        # Blending by 0 or 1 is exact, and several times as fast as choosing.
        return (
            other.lerp(own, weights) if own.is_floating_point() else own.where(weights > 0, other)
        )


def to_device(array: np.ndarray, device: str) -> "Tensor":
    import torch

    return torch.from_numpy(np.require(array, requirements=["C", "W"])).to(device)
