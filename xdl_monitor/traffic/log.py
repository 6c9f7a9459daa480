"""What the sampler needs from any source of traffic."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import pyarrow as pa

MOST_COLUMNS = 100_000
_BATCH_ROWS = 65_536
_BATCH_CELLS = 1_000_000

DecimalMark = Literal[".", ","]
Decimals = DecimalMark | Literal["presumably .", "unknown"]
"""What is known of a source's decimal mark. Presuming a point leaves a comma unexplained."""


@dataclass(frozen=True)
class Period:
    """The rows that will be wanted. A log may leave others out, if it can do so cheaply."""

    column: str
    since: datetime
    until: datetime


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of a log, under the column names that were asked for.

    `table` lacks the columns that its `origin` lacks, and its types may differ from other batches'.
    `passed_over` counts rows before these that were left out, and `faults` has a reason and a place
    for each line that was no row.
    """

    table: pa.Table
    origin: str
    decimal: Decimals = "presumably ."
    passed_over: int = 0
    faults: Sequence[tuple[str, str]] = ()

    def column(self, name: str) -> pa.Array:
        """The column in one piece and a plain type, or nulls if the origin lacks it."""
        if not self.has(name):
            return pa.nulls(len(self.table))
        array = self.table[name].combine_chunks()
        return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array

    def has(self, name: str) -> bool:
        return bool(self.table.schema.get_field_index(name) >= 0)


class Log(ABC):
    name: str
    """What messages call it. It holds no secret."""

    columns: Sequence[str]
    warnings: Sequence[str] = ()

    @abstractmethod
    def batches(self, columns: Sequence[str], period: Period | None = None) -> Iterator[Batch]:
        """The rows in a fixed order, without holding more than a batch in memory."""

    def latest(self, time_column: str) -> Iterator[Batch]:
        """Batches of that column, one of which holds its newest time."""
        return self.batches([time_column])


def rows_per_batch(columns: int) -> int:
    return max(1, min(_BATCH_ROWS, _BATCH_CELLS // max(1, columns)))


def array_of(values: Sequence[object]) -> pa.Array:
    """Python values in their common type, or as text where they have none."""
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError, TypeError):
        texts = (None if value is None else str(value).encode(errors="replace") for value in values)
        return pa.array(texts, pa.string())


def table_of(arrays: Mapping[str, pa.Array], rows: int) -> pa.Table:
    """A table that knows its number of rows even if it has no column."""
    return pa.table(arrays) if arrays else pa.table({"": pa.nulls(rows)}).select([])


def flattened(table: pa.Table) -> pa.Table:
    """Nested fields as columns with dotted names."""
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    return table
