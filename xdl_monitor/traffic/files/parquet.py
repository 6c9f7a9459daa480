"""One Parquet file."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

import pyarrow as pa
import pyarrow.parquet

from xdl_monitor.locations import AnyPath
from xdl_monitor.spelling import match_columns
from xdl_monitor.traffic.log import Batch, Log, Period, flattened, rows_per_batch

_BUFFER_BYTES = 1 << 16
_ANY_OFFSET = timedelta(days=1)


class ParquetFile(Log):
    def __init__(self, path: AnyPath) -> None:
        self.name = path.name
        self._path = path
        with path.open("rb") as stream:
            self.columns = flattened(pyarrow.parquet.read_schema(stream).empty_table()).column_names

    def batches(self, columns: Sequence[str], period: Period | None = None) -> Iterator[Batch]:
        own = {
            name: self.columns[position]
            for name, position in match_columns(columns, self.columns, self.name).items()
        }
        # Read page by page, so that memory does not grow with the size of a row group.
        with self._path.open("rb") as stream:
            file = pyarrow.parquet.ParquetFile(
                stream, buffer_size=_BUFFER_BYTES, pre_buffer=False, page_checksum_verification=True
            )
            for group in range(file.num_row_groups):
                metadata = file.metadata.row_group(group)
                if period and _is_outside(metadata, own.get(period.column), period):
                    yield Batch(pa.table({}), self.name, passed_over=metadata.num_rows)
                    continue
                for rows in file.iter_batches(rows_per_batch(len(own)), [group], [*own.values()]):
                    table = flattened(pa.Table.from_batches([rows])).select([*own.values()])
                    table.validate(full=True)  # damaged text would otherwise surface much later
                    yield Batch(table.rename_columns([*own]) if own else table, self.name)


def _is_outside(group: pyarrow.parquet.RowGroupMetaData, time: str | None, period: Period) -> bool:
    """Whether the row group's own statistics put all of it well outside the period."""
    chunks = (group.column(index) for index in range(group.num_columns))
    statistics = next((chunk.statistics for chunk in chunks if chunk.path_in_schema == time), None)
    if statistics is None or not statistics.has_min_max or not isinstance(statistics.min, datetime):
        return False
    first, last, since, until = (
        moment.replace(tzinfo=None)
        for moment in (statistics.min, statistics.max, period.since, period.until)
    )
    return bool(since - last > _ANY_OFFSET or first - until > _ANY_OFFSET)
