"""Builds what a Python model is called with: a table, texts or images."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pandas as pd

from xdl_monitor.config import ModelSettings
from xdl_monitor.data.sample import Inputs
from xdl_monitor.models.signature import CONTENT, TEXT_OR_PAIR, ImageShape, Signature
from xdl_monitor.models.tensors.image import channel_order, normalization

_CONTENT_PER_CALL = 128
_BRIGHTEST = 255


class Argument(ABC):
    """Turns the engine's columns into a model's argument. `max_rows` limits one call, if set."""

    signature = Signature((CONTENT,))
    max_rows: int | None = None

    @abstractmethod
    def __call__(self, inputs: Inputs) -> Any:
        """Return a new argument, which the model is free to change."""


class Content(Argument):
    """A list of texts or of pairs of texts, or an array of images as bytes with channels last."""

    signature = Signature((TEXT_OR_PAIR,))
    max_rows = _CONTENT_PER_CALL

    def __init__(self, settings: ModelSettings) -> None:
        self._order = settings.channels

    def __call__(self, inputs: Inputs) -> Any:
        cells, *others = (column.cells() for column in inputs.values())
        if others:
            return list(zip(cells, *others, strict=True))
        if cells.ndim == 1:
            return cells.tolist()
        return np.ascontiguousarray(cells[..., channel_order(self._order, cells.shape[-1])])


class TextSeries(Argument):
    """Texts as a series, which vectorizers take, and which a step before them may need."""

    def __call__(self, inputs: Inputs) -> Any:
        (column,) = inputs.values()
        return pd.Series(column.cells(), dtype=object)


class FlatPixels(Content):
    """Images as a matrix with a row for each, scaled as for an ONNX model."""

    def __init__(self, width: int | None, settings: ModelSettings) -> None:
        super().__init__(settings)
        self.signature = Signature((CONTENT,), image_shape=ImageShape(values=width))
        self._mean, self._std = normalization(settings)
        self._is_channels_first = settings.layout == "NCHW"

    def __call__(self, inputs: Inputs) -> Any:
        pixels = (super().__call__(inputs) / _BRIGHTEST - self._mean) / self._std
        pixels = np.moveaxis(pixels, -1, 1) if self._is_channels_first else pixels
        return pixels.reshape(len(pixels), -1)
