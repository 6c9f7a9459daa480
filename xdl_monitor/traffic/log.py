"""What the sampler needs from any source of traffic."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import pandas as pd
import pyarrow as pa

from xdl_monitor.errors import InputError, first_line

BATCH_ROWS = 65_536


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of a log. Its columns' types may differ from other batches'."""

    table: pa.Table


class Log(Protocol):
    @property
    def name(self) -> str:
        """What messages call it."""

    @property
    def columns(self) -> Sequence[str]: ...

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        """Every row, in a fixed order, without holding more than a batch in memory."""


class MemoryLog:
    """A pandas data frame or an Arrow table."""

    name = "the data"

    def __init__(self, data: pd.DataFrame | pa.Table) -> None:
        if not isinstance(data, pd.DataFrame | pa.Table):
            raise InputError(
                f"The data must be a pandas DataFrame or an Arrow Table, not {type(data).__name__}."
            )
        self._data = data
        names = data.columns if isinstance(data, pd.DataFrame) else data.column_names
        self.columns = [str(name) for name in names]

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        table = pa.table({name: self._column(name) for name in columns})
        for start in range(0, len(table), BATCH_ROWS):
            yield Batch(table.slice(start, BATCH_ROWS))

    def _column(self, name: str) -> pa.Array:
        if self.columns.count(name) > 1:
            raise InputError(f"The data has more than one column named {name!r}.")
        index = self.columns.index(name)
        if isinstance(self._data, pa.Table):
            return self._data.column(index)
        try:
            return pa.array(self._data.iloc[:, index], from_pandas=True)
        except pa.ArrowException as error:
            raise InputError(f"The column {name!r} mixes types: {first_line(error)}") from None
