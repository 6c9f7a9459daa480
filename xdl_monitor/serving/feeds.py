"""Lays columns out as the tensors that a graph takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from xdl_monitor.errors import InputError
from xdl_monitor.results import Column, Inputs
from xdl_monitor.serving.model import InputSlot

_DTYPES = {"float": "float32", "double": "float64", "string": "object"}


@dataclass(frozen=True)
class GraphInput:
    """One input of the graph. `width` is None where it takes any number of columns."""

    name: str
    dtype: np.dtype[Any]
    is_vector: bool
    width: int | None

    @classmethod
    def of(cls, argument: onnxruntime.NodeArg) -> Self:
        element = argument.type.removeprefix("tensor(").removesuffix(")")
        try:
            dtype = np.dtype(_DTYPES.get(element, element))
        except TypeError:
            raise InputError(
                f"The model's input {argument.name!r} is a {argument.type}. Export it with tensors "
                "of numbers or strings."
            ) from None
        shape = argument.shape or [None, None]
        if len(shape) > 2:
            raise InputError(
                f"The model's input {argument.name!r} has the shape {shape}. A table model takes "
                "[rows, columns] or [rows]."
            )
        width = 1 if len(shape) == 1 else shape[1]
        return cls(argument.name, dtype, len(shape) == 1, width if isinstance(width, int) else None)

    def slots(self) -> list[InputSlot]:
        name = self.name if self.width == 1 else None
        if self.dtype == object:
            return [InputSlot(name, "text")] * (self.width or 1)
        return [InputSlot(name, "number" if self.dtype.kind == "f" else "integer")] * (
            self.width or 1
        )

    def tensor(self, columns: Sequence[Column]) -> NDArray[Any]:
        matrix = np.empty((len(columns[0]), len(columns)), self.dtype)
        for index, column in enumerate(columns):
            matrix[:, index] = self._converted(column)[column.codes]
        return matrix[:, 0] if self.is_vector else matrix

    def _converted(self, column: Column) -> NDArray[Any]:
        if self.dtype == object:
            # A string tensor has no null, and exporters' imputers look for the empty string.
            return (
                np.where(column.is_missing, "", column.values)
                if column.values[-1] is None
                else column.values
            )
        with np.errstate(over="ignore"):
            return column.values.astype(self.dtype)


def feeds(graph_inputs: Sequence[GraphInput], inputs: Inputs) -> dict[str, NDArray[Any]]:
    columns = list(inputs.values())
    tensors = {}
    for graph_input in graph_inputs:
        width = graph_input.width or len(columns)
        tensors[graph_input.name] = graph_input.tensor(columns[:width])
        columns = columns[width:]
    return tensors
