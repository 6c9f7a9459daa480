"""The interface of a traffic source, and helpers for building its batches."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import fsspec
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from xdl_monitor.data.sample import Ints, Mask
from xdl_monitor.errors import InputError
from xdl_monitor.locations import scheme
from xdl_monitor.traffic.limits import MAX_CELL, TooLargeError, has_long_cells
from xdl_monitor.traffic.spec import SourceSpec

if TYPE_CHECKING:
    from xdl_monitor.traffic.pushdown import Pushdown

T = TypeVar("T")

_BATCH_ROWS = 65_536
_BATCH_CELLS = 1_000_000
MAX_BAD_LINES = _BATCH_ROWS
_PLAIN_TYPES = {
    pa.string_view(): pa.large_string(),
    pa.binary_view(): pa.large_binary(),
    pa.float16(): pa.float32(),
}

UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# The ends of a `TimeRange` that is open. No time outside them is read.
START_OF_TIME, END_OF_TIME = datetime(1700, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)

LIKE_THOUSANDS = r"^(-?[0-9]{1,3}\.[0-9]{3})$"
"""Matches 1.234. A typed number like it becomes the text 1.2340, so that it is not read as 1234."""

DecimalMark = Literal[".", ","]
Decimals = DecimalMark | Literal["presumably .", "unknown"]
"""What is known of a source's decimal mark. "presumably ." settles 1.234, but not 1,234."""


class Whole(str):
    """A column's name that asks for each value in one piece: of any length, and not flattened.

    The value may come as it is nested, or as JSON text. A source of flat rows need not tell it from
    any other name. In a spec, it is a column that the source need not have.
    """

    __slots__ = ()


@dataclass(frozen=True)
class TimeRange:
    """The rows that are wanted: those with `since <= column < until`.

    This is a hint. A source may leave out other rows if it can do so cheaply.
    """

    column: str
    since: datetime
    until: datetime


class CutShortError(InputError):
    """A file stops midway, as one that is still being written does."""


class HalfLineError(CutShortError):
    """A file stops midway through its last line, and is otherwise whole."""


@dataclass(frozen=True)
class ReadFailure:
    """Why the rest of a file cannot be read. `day` is the span of the date in its path, if any."""

    error: InputError
    day: tuple[datetime, datetime] | None
    is_only_file: bool


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of a log, under the column names that were asked for.

    A simple source returns `Batch(table, origin)`.

    Attributes
    ----------
    table
        The rows. It lacks the columns that its origin lacks, and types may differ between batches.
    origin
        What messages call the file or the table.
    is_filtered
        Whether the source left out rows that lie outside the time range, without counting them.
    """

    table: pa.Table
    origin: str
    decimal: Decimals = "presumably ."
    is_typed: bool = True  # whether the format has real nulls, as CSV does not
    bad_lines: Sequence[tuple[str, str]] = ()  # a reason and a place for each line that is no row
    failure: ReadFailure | None = None

    # Rows just before these that were not read because they lie outside the time range, and
    # whether they lie after it.
    skipped_rows: int = 0
    skipped_are_later: bool = False
    is_filtered: bool = False
    leaves_uncounted: bool = False  # whether files or requests outside the range stay unopened

    # Of files only. A layout is all the column names of a file, or the keys of a JSON record.
    modified: float | None = None  # in seconds since 1970
    layouts: Sequence[tuple[str, ...]] = ()
    layout_of: Ints | None = None  # each row's index into `layouts`
    absent: Mapping[str, Mask] = field(default_factory=dict)  # the records that lack each key

    def take(self, rows: Ints) -> "Batch":
        """Return a batch of just these rows, without the details about their file."""
        table = self.table.take(rows) if self.table.num_columns else table_of({}, len(rows), "")
        return Batch(table, self.origin, self.decimal, self.is_typed)

    def column(self, name: str) -> pa.Array:
        """Return a column as one plain array, or nulls if the origin lacks it."""
        if not self.has(name):
            return pa.nulls(len(self.table))
        return plain(self.table[name])

    def has(self, name: str) -> bool:
        return bool(self.table.schema.get_field_index(name) >= 0)


@dataclass(frozen=True)
class Rows:
    """Rows chosen from a few batches. `order` indexes the batches laid end to end."""

    batches: Sequence[Batch]
    order: Ints


class TrafficSource(ABC):
    """A table of rows that can be read in batches, such as some files or a database's table.

    A subclass sets `name` and `columns`, and implements `open` and `batches`. Windows, sampling
    and the reading of cells are done for it.
    """

    name: str
    """What messages call the source. It must hold no secret."""

    columns: Sequence[str]
    """The names of all its columns."""

    warnings: Sequence[str] = ()

    pushdown: "Pushdown | None" = None
    """Set by a source that can count and sample its rows where they are. Others are streamed."""

    @classmethod
    def open(cls, location: str, spec: SourceSpec) -> "TrafficSource | None":
        """Open the source at `location`, or return None if it is not of this class's kind."""
        return None

    @abstractmethod
    def batches(self, columns: Sequence[str], period: TimeRange | None = None) -> Iterator[Batch]:
        """Yield these columns in a fixed order of rows, holding only one batch in memory."""

    def latest(self, time_column: str, rows: int, horizon: datetime) -> Iterator[Batch]:
        """Yield the times of at least the newest `rows` up to `horizon`, and of all later rows."""
        return self.batches([time_column])

    def count_rows(self) -> int:
        return sum(len(batch.table) for batch in self.batches(self.columns[:1]))

    def ids_at(self, positions: Ints) -> NDArray[Any]:
        """Return the ids of the rows at these positions, for a log without a column of ids."""
        return positions


def is_file_location(location: str) -> bool:
    """Whether this is a path or an fsspec URL. `${NAME}` alone stands for a database's URL."""
    if protocol := scheme(location):
        return protocol in fsspec.available_protocols()
    return re.fullmatch(r"\$\{\w+\}", location) is None


def rows_per_batch(columns: int) -> int:
    return max(1, min(_BATCH_ROWS, _BATCH_CELLS // max(1, columns)))


def in_parts(rows: Iterator[T | None], size: int) -> Iterator[list[T]]:
    """Group rows into lists of up to `size`. A None ends a list early, so one may be empty.

    An Arrow table counts as its rows, and is cut to fit. If reading fails, the rows before the
    failure are yielded before it is raised.
    """
    part: list[Any] = []
    held = 0
    try:
        for row in rows:
            if row is not None:
                part.append(row)
                held += row_count(row)
            while held > size:
                table, held = part.pop(), held - size
                yield [*part, table[:-held]]
                part = [table[-held:]]
            if row is None or held == size:
                yield part
                part, held = [], 0
    except (InputError, EOFError, OSError):
        yield part
        raise
    yield part


def row_count(row_or_table: object) -> int:
    return len(row_or_table) if isinstance(row_or_table, pa.Table) else 1


def array_of(values: Sequence[object]) -> pa.Array:
    """Convert Python values to an array of their common type, or to text if they have none."""
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError, TypeError):
        return pa.array(map(_as_text, values), pa.string())


def _as_text(value: object) -> bytes | None:
    if isinstance(value, dict | list):
        return json.dumps(value, default=str, skipkeys=True).encode()
    if not isinstance(value, float | Decimal):
        is_null = value is None or value is pd.NA or value is pd.NaT
        return None if is_null else str(value).encode(errors="replace")
    return None if value != value else re.sub(LIKE_THOUSANDS, r"\g<1>0", str(value)).encode()


def plain(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return the values as a single array, in a type that all of Arrow's functions accept."""
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    data_type = array.type
    if isinstance(data_type, pa.UuidType):
        return pa.array([value and str(value) for value in array.to_pylist()], pa.string())
    if isinstance(data_type, pa.BaseExtensionType):
        return plain(array.storage)
    if pa.types.is_dictionary(data_type):
        return plain(array.dictionary).take(array.indices)
    if pa.types.is_run_end_encoded(data_type):
        return plain(pc.run_end_decode(array))
    return array.cast(_PLAIN_TYPES[data_type]) if data_type in _PLAIN_TYPES else array


def table_of(arrays: Mapping[str, pa.Array], rows: int, origin: str) -> pa.Table:
    """Build a table of `rows` rows, even with no columns. Refuse cells that are too long."""
    for name, array in arrays.items():
        if not isinstance(name, Whole) and has_long_cells(array, MAX_CELL):
            raise TooLargeError(
                f"{origin} has a cell of more than {MAX_CELL:,} characters.",
                detail=f"It is in the column {name!r}.",
            )
    return pa.table(arrays) if arrays else pa.table({"": pa.nulls(rows)}).select([])
