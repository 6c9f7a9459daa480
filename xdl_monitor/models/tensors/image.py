"""Converts the engine's images (bytes by row, column and channel) to the model's layout."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from xdl_monitor.config import ModelSettings, Settings
from xdl_monitor.data.sample import Column, Floats, Inputs, Ints
from xdl_monitor.errors import InputError, listing
from xdl_monitor.models.backends.onnx.graph import Graph, beside
from xdl_monitor.models.lazy_images import LazyImageBatch, to_device
from xdl_monitor.models.signature import ImageShape
from xdl_monitor.models.tensors.base import (
    TensorBuilder,
    Tensors,
    TensorSpec,
    dtype_of,
    sizes_of,
    split_rows,
)
from xdl_monitor.models.tensors.image_processor import processor_settings

if TYPE_CHECKING:
    from torch import Tensor

_CHANNELS = (1, 3, 4)
_PIXELS_PER_BATCH = {"cpu": 200_000, "cuda": 128 * 224 * 224}


class ImageTensors(TensorBuilder):
    """Builds an image input that has channels first, channels last, no channels, or is flat."""

    def __init__(self, graph: Graph, arguments: Sequence[TensorSpec], audit: Settings) -> None:
        settings = audit.model
        if (
            len(arguments) != 1
            or not 2 <= len(arguments[0].shape) <= 4
            or dtype_of(arguments[0]).kind == "O"
        ):
            raise InputError(
                "An image model takes one input of pixels. This one takes "
                f"{listing(f'{a.name}: {a.type} {a.shape}' for a in arguments)}. Check "
                "traffic.kind."
            )
        self._name, self._dtype = arguments[0].name, dtype_of(arguments[0])
        self._rank, sizes = len(arguments[0].shape), sizes_of(arguments[0])[1:]
        if settings.layout == "auto" and sizes == [None] * 3:
            raise InputError(
                'The model does not fix its channels. Set model.layout to "NCHW" or "NHWC".'
            )
        self._is_channels_first = _is_channels_first(sizes, settings.layout)
        if self._rank == 2:
            self.image_shape = ImageShape(values=sizes[0])
        elif self._rank == 3:
            self.image_shape = ImageShape(sizes[0], sizes[1], 1)
        else:
            self.image_shape = ImageShape(
                *(sizes[1:] + sizes[:1] if self._is_channels_first else sizes)
            )
        if self.image_shape.channels not in (*_CHANNELS, None):
            raise InputError(
                f"The model's input {arguments[0].shape} has no axis of 1, 3 or 4 channels where "
                "model.layout expects one."
            )
        if self._dtype == np.int8:
            raise InputError(
                "The model takes int8, whose scale is unknown. Export it with a float input."
            )
        processor = beside(graph.path, "preprocessor_config.json")
        self._implied_settings = processor_settings(
            processor, settings, is_float=self._dtype.kind == "f"
        )
        fixed = self.image_shape.height, self.image_shape.width
        if all(fixed) and (size := self._implied_settings.get("size", fixed)) != fixed:
            raise InputError(
                f"{processor} makes images of {size[0]}×{size[1]}, but the model takes "
                f"{fixed[0]}×{fixed[1]}. Set model.resize or model.resize_to as production does."
            )
        settings = settings.model_copy(update=self._implied_settings)
        if self._dtype.kind != "f" and (settings.mean or settings.std):
            raise InputError("The model takes whole numbers, so remove model.mean and model.std.")
        self._mean, self._std = normalization(settings)
        self._order = settings.channels

    @property
    def implied_settings(self) -> dict[str, Any]:
        return self._implied_settings

    def batches(self, inputs: Inputs, device: str) -> Iterator[tuple[Ints, Tensors]]:
        (column,) = inputs.values()
        _, height, width, channels = column.values.shape
        if {len(self._mean), len(self._std)} - {1, channels}:
            raise InputError(f"model.mean and model.std need one number, or else {channels}.")
        size = max(1, _PIXELS_PER_BATCH[device] // (height * width))
        for rows in split_rows(np.arange(len(column)), size):
            pixels = self._pixels(column.take(rows), device)
            shape = {2: (-1,), 3: (height, width)}.get(self._rank, pixels.shape[1:])
            yield rows, {self._name: pixels.view(len(rows), *shape)}

    def _pixels(self, column: Column, device: str) -> "Tensor":
        import torch

        from xdl_monitor.models.one_thread import one_thread

        # A build of torch without CUDA composes on the CPU, and ONNX Runtime copies from there.
        device = device if device == "cpu" or torch.cuda.is_available() else "cpu"

        by_channel = (-1, 1, 1) if self._is_channels_first else (-1,)
        mean, std = (to_device(255 * v, device).view(by_channel) for v in (self._mean, self._std))

        def convert(pixels: "Tensor") -> "Tensor":
            pixels = pixels[..., channel_order(self._order, pixels.shape[-1])]
            if self._is_channels_first:  # as bytes, which are the quickest to move
                pixels = pixels.permute(0, 3, 1, 2).contiguous()
            if self._dtype.kind == "f":
                pixels = pixels.float().sub_(mean).div_(std)
            return pixels.to(getattr(torch, self._dtype.name)).contiguous()

        with one_thread():
            if isinstance(column, LazyImageBatch):
                return column.compose(
                    device, convert, channel_axis=1 if self._is_channels_first else 3
                )
            return convert(to_device(column.cells(), device))


def channel_order(order: str | None, channels: int) -> list[int] | slice:
    """Return an index that reorders RGB channels into the model's order, or back."""
    return [2, 1, 0, 3][:channels] if order == "BGR" and channels > 1 else slice(None)


def normalization(settings: ModelSettings) -> tuple[Floats, Floats]:
    """Return the mean and std for pixels from 0 to 1.

    If `model.mean` is above 1, both settings are taken to be for pixels from 0 to 255.
    """
    mean = np.array(settings.mean or [0], np.float32)
    std = np.array(settings.std or [1], np.float32)
    if mean.max() <= 1:
        return mean, std
    if std.max() < 1:
        raise InputError(
            "model.mean is for pixels from 0 to 255, and model.std for pixels from 0 to 1. Give "
            "both on one scale."
        )
    return mean / 255, std / 255


def _is_channels_first(sizes: Sequence[int | None], layout: str) -> bool:
    if layout != "auto":
        return layout == "NCHW"
    return len(sizes) == 3 and (sizes[0] in _CHANNELS or sizes[2] not in _CHANNELS)
