"""The interface of a tensor builder, and helpers that read a graph's inputs."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from xdl_monitor.data.sample import Inputs, Ints
from xdl_monitor.errors import InputError
from xdl_monitor.models.signature import CONTENT, ImageShape, InputSpec
from xdl_monitor.models.tensors.tokens import Tokens

Tensors = dict[str, Any]
"""NumPy arrays, or contiguous torch tensors on any device."""

_DTYPES = {"float": "float32", "double": "float64", "string": "object"}


@dataclass(frozen=True)
class TensorSpec:
    """An input or output of a graph.

    `type` is written as ONNX does, such as `tensor(float)`. In `shape`, an axis of any size is a
    name or None.
    """

    name: str
    type: str
    shape: list[int | str | None]


class TensorBuilder(ABC):
    """Builds a graph's input tensors from rows. A subclass must implement only `batches`."""

    # A text or an image's path is one column of the traffic.
    inputs: tuple[InputSpec, ...] = (CONTENT,)
    image_shape = ImageShape()
    tokenizer_sha256: str | None = None
    tokenizer_json: bytes | None = None

    @abstractmethod
    def batches(self, inputs: Inputs, device: str) -> Iterator[tuple[Ints, Tensors]]:
        """Yield each batch's row numbers and tensors, in sizes that suit the device.

        The sizes are not tuned by timing, since the last digits of a score vary with them.
        """

    @property
    def implied_settings(self) -> dict[str, Any]:
        """The keys of `[model]` that a file beside the model decides."""
        return {}

    def input_warnings(self, inputs: Inputs) -> tuple[str, ...]:
        """Return warnings about how the model gets these rows."""
        return ()

    def validate_output(self, scores: TensorSpec) -> None:  # noqa: B027 (optional)
        """Raise `InputError` if this output cannot hold one answer for each row."""

    def with_other_padding(self) -> Self | None:
        """Return a builder that pads with another token, if this one had to guess the token."""
        return None

    def with_mixed_lengths(self) -> Self | None:
        """Return a builder that pads rows of unlike length into one batch, if there is a mask."""
        return None

    def tokens(self, inputs: Inputs) -> list[Tokens]:
        """Return each row's tokens, or nothing if the graph takes no tokens."""
        return []

    def unpadded(self, output: NDArray[Any], length: int) -> NDArray[Any]:
        """Cut the padding from one row's output, which has a value for each of `length` tokens."""
        return output


def dtype_of(spec: TensorSpec) -> np.dtype[Any]:
    element = spec.type.removeprefix("tensor(").removesuffix(")")
    if element not in _DTYPES and element not in np.sctypeDict:
        raise InputError(
            f"The model's input {spec.name!r} is a {spec.type}. Export it with tensors "
            "of ordinary numbers or strings."
        )
    return np.dtype(_DTYPES.get(element, element))


def sizes_of(spec: TensorSpec) -> list[int | None]:
    """Return the size of each axis, or None where any size will do."""
    return [size if isinstance(size, int) and size > 0 else None for size in spec.shape]


def split_rows(rows: Ints, size: int) -> Iterator[Ints]:
    return (rows[start : start + size] for start in range(0, len(rows), size))
