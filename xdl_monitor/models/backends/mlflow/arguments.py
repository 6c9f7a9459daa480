"""Builds what a pyfunc is called with, in the names and types that its signature enforces."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from xdl_monitor.config import Settings
from xdl_monitor.data.sample import Column, Inputs
from xdl_monitor.errors import InputError
from xdl_monitor.models.backends.estimators.column_types import ColumnType, Dates
from xdl_monitor.models.backends.estimators.steps import FittedColumn
from xdl_monitor.models.backends.estimators.type_inference import declared_type, possible_types
from xdl_monitor.models.backends.mlflow.schema import Field, Schema
from xdl_monitor.models.signature import ANY_COLUMNS, CONTENT, TEXT_OR_PAIR, InputSpec
from xdl_monitor.models.tensors.table import GraphInput, fill_inputs


class PyfuncArgument:
    """Turns the engine's columns into a frame, arrays or a list, as the signature asks.

    Without a signature it is a frame with the traffic's names, typed as pandas would read the log.
    """

    def __init__(self, schema: Schema, settings: Settings) -> None:
        if settings.traffic.kind not in ("table", "text"):
            raise InputError("A pyfunc can be audited on a table or on texts only.")
        self._schema, self._day_first = schema, bool(settings.traffic.day_first)
        self._is_text = settings.traffic.kind == "text"
        is_pair = [field.type for field in schema.fields] == ["string"] * 2
        if self._is_text and schema.fields and not (schema.is_one_text or is_pair):
            raise InputError('The model takes columns. Set traffic.kind to "table".')
        declared = [_describe(field) for field in schema.fields]
        self._types = [column_type for _, column_type in declared]
        specs = [spec for spec, _ in declared]
        specs += [spec for tensor in schema.tensors for spec in _tensor_specs(tensor)]
        if schema.element and schema.element.dtype:
            is_keyed = schema.form == "records"
            specs = [replace(_describe(schema.element)[0], repeats=True, is_keyed=is_keyed)]
        self.inputs = tuple(specs or [ANY_COLUMNS])
        if self._is_text and not is_pair:
            self.inputs = (CONTENT if schema.fields else TEXT_OR_PAIR,)

    def __call__(self, inputs: Inputs) -> Any:
        schema, columns = self._schema, list(inputs.values())
        if schema.tensors:
            tensors = fill_inputs(schema.tensors, columns)
            return tensors.get("", tensors)  # an unnamed one is passed by itself
        if self._is_text:  # "NA" is then a word, and not a missing value
            self._types = [ColumnType(np.dtype(object))] * len(columns)
        self._types = self._types or [self._undeclared_type(column) for column in columns]
        names = [field.name or place for place, field in enumerate(schema.fields)] or list(inputs)
        frame = pd.DataFrame(dict(zip(names, map(_restore, self._types, columns), strict=True)))
        if schema.form == "frame":
            return frame
        # A hint such as dict[str, float] refuses None, so there a gap stays NaN.
        takes_floats = schema.element is not None and schema.element.type in ("float", "double")
        rows = frame if takes_floats else frame.astype(object).where(frame.notna(), None)
        return rows.to_dict("records") if schema.form == "records" else frame.to_numpy().tolist()

    def _undeclared_type(self, column: Column) -> ColumnType:
        if (element := self._schema.element) and element.dtype:
            return _describe(element)[1]
        likeliest, *_ = possible_types(FittedColumn(), column, day_first=self._day_first).values()
        return likeliest


def _describe(field: Field) -> tuple[InputSpec, ColumnType]:
    if field.dtype is None:
        raise InputError(
            f"The pyfunc's input {field.name!r} has the type {field.type!r}. An audit can fill "
            "only columns of numbers, booleans, texts and times."
        )
    spec, column_type = declared_type(field.dtype, field.name)
    if field.type == "string":
        # In a column that has no gaps, a word such as "None" or "NA" is a category.
        gaps = {} if field.is_required else column_type.originals
        column_type = ColumnType(np.dtype(object), gaps)
    elif spec.kind == "number" and field.is_required:  # MLflow refuses a gap among integers
        (plain,) = GraphInput("", np.dtype(field.dtype), (1,)).input_specs()
        spec = replace(spec, whole_range=plain.whole_range)
    return spec, column_type


def _tensor_specs(tensor: GraphInput) -> list[InputSpec]:
    return [replace(spec, name=spec.name or None) for spec in tensor.input_specs()]


def _restore(column_type: ColumnType, column: Column) -> Any:
    if column.is_numeric:
        # MLflow takes floats for integers only if this very batch has a gap.
        column = column.per_row()
    cells = column_type.restore(column)
    # It also takes no time with a zone.
    return cells.dt.tz_convert(None) if isinstance(column_type, Dates) and cells.dt.tz else cells
