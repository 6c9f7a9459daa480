"""Arranges a table's columns into the tensors that a graph takes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from xdl_monitor.config import Settings
from xdl_monitor.data.sample import Column, Inputs, Ints, count_rows
from xdl_monitor.errors import InputError
from xdl_monitor.models.backends.onnx.graph import Graph
from xdl_monitor.models.model import MAX_INPUTS
from xdl_monitor.models.signature import InputSpec
from xdl_monitor.models.tensors.base import (
    TensorBuilder,
    Tensors,
    TensorSpec,
    dtype_of,
    sizes_of,
    split_rows,
)

# Values pass through double precision, which holds whole numbers exactly up to here.
_MAX_EXACT_INTEGER = 2**53 - 1
_ROWS_PER_BATCH = {"cpu": 4096, "cuda": 16_384}


@dataclass(frozen=True)
class GraphInput:
    """One input of the graph. `shape` is that of one row, with None for an axis of any size.

    Columns fill it in order. For a sequence, all features of the first step come before the
    second's.
    """

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | None, ...]

    @classmethod
    def of(cls, argument: TensorSpec) -> Self:
        rows, *shape = sizes_of(argument) or [None, None]
        described = f"The model's input {argument.name!r} has the shape {argument.shape}."
        if sum(size != 1 for size in shape) > 2 or shape.count(None) > 1:
            raise InputError(
                f"{described} A table model takes [rows], [rows, columns], or [rows, steps, "
                "features] with the steps or features fixed. For images, set traffic.kind to "
                '"image".'
            )
        if (rows or 1) > 1 and len(shape) > 1 and shape[0] is None:
            raise InputError(
                f"{described} Export it with the rows first, as batch_first=True does."
            )
        if max(rows or 0, prod(size or 1 for size in shape)) > MAX_INPUTS:
            raise InputError(
                f"{described} The limit is {MAX_INPUTS:,} columns, and as many rows in a fixed "
                'batch. For images, set traffic.kind to "image".'
            )
        return cls(argument.name, dtype_of(argument), tuple(shape))

    @property
    def width(self) -> int | None:
        """The number of columns that it takes, or None for any number."""
        return None if None in self.shape else prod(size or 1 for size in self.shape)

    def input_specs(self) -> list[InputSpec]:
        whole_range = None
        if self.dtype.kind in "iub":
            limits = np.iinfo(np.uint8 if self.dtype.kind == "b" else self.dtype)
            highest = 1 if self.dtype.kind == "b" else min(limits.max, _MAX_EXACT_INTEGER)
            whole_range = max(limits.min, -_MAX_EXACT_INTEGER), highest
        spec = InputSpec(
            name=self.name if self.width == 1 else None,
            kind="text" if self.dtype == object else "number",
            whole_range=whole_range,
            repeats=self.width is None,
            matrix=None if self.width == 1 else self.name,
        )
        return [spec] * (self.width or 1)

    def tensor(self, columns: Sequence[Column]) -> NDArray[Any]:
        # Filled a column at a time, which is quickest when each column is contiguous.
        transposed = np.empty((len(columns), len(columns[0])), self.dtype)
        with np.errstate(over="ignore", invalid="ignore"):
            for cells, column in zip(transposed, columns, strict=True):
                # Codes are always in range, and only this mode writes with no buffer between.
                column.values.astype(self.dtype).take(column.codes, out=cells, mode="clip")
        if self.dtype == object:
            # A string tensor has no null, and exporters' imputers look for the empty string.
            for index, column in enumerate(columns):
                if column.values[-1] is None:
                    transposed[index, column.codes == len(column.values) - 1] = ""
        if len(columns) % (step := prod(size or 1 for size in self.shape)):
            raise InputError(
                f"The model's input {self.name!r} takes {step} columns at each step, and "
                f"traffic.features gives it {len(columns)}."
            )
        shape = [size or -1 for size in self.shape]
        return np.ascontiguousarray(transposed.T).reshape(len(columns[0]), *shape)


class TableTensors(TensorBuilder):
    """Builds a table model's inputs, each of which takes one or more of the columns in order."""

    def __init__(self, graph: Graph, arguments: Sequence[TensorSpec], settings: Settings) -> None:
        if any(argument.name == "input_ids" for argument in arguments):
            raise InputError('The model takes token ids. Set traffic.kind to "text".')
        self._inputs = [GraphInput.of(argument) for argument in arguments]
        read = {name for node in graph.proto.graph.node for name in node.input}
        self.inputs = tuple(
            replace(spec, is_read=graph_input.name in read)
            for graph_input in self._inputs
            for spec in graph_input.input_specs()
        )

    def batches(self, inputs: Inputs, device: str) -> Iterator[tuple[Ints, Tensors]]:
        count = count_rows(inputs)
        for rows in split_rows(np.arange(count), _ROWS_PER_BATCH[device]):
            span = slice(rows[0], rows[-1] + 1)
            columns = [column.take(span) for column in inputs.values()]
            yield rows, fill_inputs(self._inputs, columns)


def fill_inputs(graph_inputs: Sequence[GraphInput], columns: Sequence[Column]) -> Tensors:
    """Share the columns out, in order, among the inputs."""
    spare = len(columns) - sum(graph_input.width or 0 for graph_input in graph_inputs)
    tensors, start = {}, 0
    for graph_input in graph_inputs:
        width = graph_input.width or spare
        tensors[graph_input.name] = graph_input.tensor(columns[start : start + width])
        start += width
    return tensors
