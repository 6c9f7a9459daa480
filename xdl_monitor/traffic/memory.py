"""A pandas data frame or an Arrow table as a log."""

from collections.abc import Iterator, Sequence

import pandas as pd
import pyarrow as pa

from xdl_monitor.errors import InputError
from xdl_monitor.spelling import match_columns
from xdl_monitor.traffic.log import Batch, Log, Period, array_of, flattened, rows_per_batch


class MemoryLog(Log):
    name = "the data"

    def __init__(self, data: pd.DataFrame | pa.Table) -> None:
        if isinstance(data, pd.DataFrame):
            self._data = data
            self.columns = [str(name) for name in data.columns]
        elif isinstance(data, pa.Table):
            self._data = flattened(data)
            self.columns = self._data.column_names
        else:
            raise InputError(
                f"The data must be a pandas DataFrame or an Arrow Table, not {type(data).__name__}."
            )

    def batches(self, columns: Sequence[str], period: Period | None = None) -> Iterator[Batch]:
        positions = match_columns(columns, self.columns, self.name)
        table = pa.table({name: self._column(position) for name, position in positions.items()})
        size = rows_per_batch(len(columns))
        for start in range(0, len(table), size):
            yield Batch(table.slice(start, size), self.name)

    def _column(self, position: int) -> pa.Array:
        if isinstance(self._data, pa.Table):
            return self._data.column(position)
        series = self._data.iloc[:, position]
        if isinstance(series.dtype, pd.SparseDtype):
            series = series.sparse.to_dense()
        return array_of(series)
