"""Reads a pandas data frame or an Arrow table as a log."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from xdl_monitor.data.names import encodable
from xdl_monitor.data.sample import Ints
from xdl_monitor.traffic.limits import BATCH_BYTES, MAX_COLUMNS, TooLargeError, cell_bytes
from xdl_monitor.traffic.parse.nested import Field, fields_named, fields_of
from xdl_monitor.traffic.source import (
    Batch,
    TimeRange,
    TrafficSource,
    array_of,
    plain,
    rows_per_batch,
    table_of,
)

_BY_POSITION = (
    "The frame's index has repeated or missing labels, so each row's id is its position: use "
    "frame.iloc, and not frame.loc."
)


class MemorySource(TrafficSource):
    """Data that is already in memory, converted to Arrow a batch at a time.

    With `is_indexed`, a frame's index gives its rows' ids, and `labels` has the label of each id
    that was given out. Rows are still drawn by position, so the index does not change the sample.
    """

    name = "the data"

    def __init__(self, data: pd.DataFrame | pa.Table, *, is_indexed: bool = False) -> None:
        self._data, self._index = data, None
        self.labels: dict[str, Hashable] = {}
        if is_indexed and isinstance(data, pd.DataFrame):
            is_usable = _tells_rows_apart(data.index)
            self._index = data.index if is_usable else pd.RangeIndex(len(data))
            self.warnings = () if is_usable else (_BY_POSITION,)
        self._fields: list[Field] = []
        for position, name in enumerate(data.column_names if isinstance(data, pa.Table) else data):
            if isinstance(data, pa.Table) or _may_be_nested(data.iloc[:, position]):
                self._fields += fields_of(str(name), position, self._column(position, slice(None)))
            else:
                self._fields.append(Field(str(name), position))
            if len(self._fields) > MAX_COLUMNS:
                raise TooLargeError(f"The data has more than {MAX_COLUMNS:,} columns.")
        self.columns = [field.name for field in self._fields]

    def batches(self, columns: Sequence[str], period: TimeRange | None = None) -> Iterator[Batch]:
        fields = fields_named(columns, self._fields, self.name)
        stored = {field.column for field in fields.values()}
        for span in self._spans(stored):
            converted = {position: plain(self._column(position, span)) for position in stored}
            arrays = {
                name: field.from_array(converted[field.column]) for name, field in fields.items()
            }
            table, size = table_of(arrays, 0, self.name), rows_per_batch(len(columns))
            for start in range(0, len(table), size):
                yield Batch(table.slice(start, size), self.name)

    def ids_at(self, positions: Ints) -> NDArray[Any]:
        if self._index is None:
            return positions
        labels = self._index[positions].tolist()
        ids = list(map(_as_id, labels))
        self.labels.update(zip(ids, labels, strict=True))
        return np.array(ids, object)

    def _spans(self, positions: set[int]) -> list[slice]:
        """Split the rows by size, since converting copies a shared text once for each row."""
        sizes = sum(map(self._cell_bytes, positions), np.zeros(len(self._data), int))
        cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // BATCH_BYTES)) + 1
        return [slice(*ends) for ends in pairwise([0, *cuts.tolist(), len(sizes)])]

    def _cell_bytes(self, position: int) -> Ints:
        if isinstance(self._data, pd.DataFrame):
            series = self._data.iloc[:, position]
            if series.dtype == object or getattr(series.dtype, "storage", None) == "python":
                return np.fromiter(
                    (
                        len(cell) if isinstance(cell, str | bytes) else 0
                        for cell in series.to_numpy()
                    ),
                    int,
                )
        return cell_bytes(self._column(position, slice(None)))

    def _column(self, position: int, rows: slice) -> pa.Array:
        if isinstance(self._data, pa.Table):
            return self._data.column(position)[rows]
        series = self._data.iloc[rows, position]
        if isinstance(series.dtype, pd.SparseDtype):
            series = series.sparse.to_dense()
        if isinstance(series.dtype, pd.PeriodDtype):
            series = series.dt.start_time
        elif isinstance(getattr(series.dtype, "categories", series).dtype, pd.IntervalDtype):
            series = series.astype(str).where(series.notna())  # the bands that pd.cut makes
        return array_of(series)


def _as_id(label: Hashable) -> str:
    return encodable(str(label))


def _tells_rows_apart(index: pd.Index) -> bool:
    if isinstance(index, pd.MultiIndex):
        return bool(index.is_unique)
    if not index.is_unique or index.hasnans:
        return False
    # As text, 1 and "1" are the same id.
    return index.dtype != object or len(set(map(_as_id, index))) == len(index)


def _may_be_nested(series: pd.Series) -> bool:
    if series.dtype != object:
        return isinstance(series.dtype, pd.ArrowDtype)
    first = next(iter(series.dropna()), None)
    return isinstance(first, list | tuple | dict) or (
        isinstance(first, np.ndarray) and first.ndim == 1
    )
