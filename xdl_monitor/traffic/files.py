"""A file, or a glob of files, as one log."""

import glob
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from xdl_monitor.errors import InputError, first_line
from xdl_monitor.traffic.log import BATCH_ROWS, Batch


class FileLog:
    def __init__(self, source: str, folder: Path) -> None:
        self.name = source
        matches = sorted(glob.glob(source, root_dir=folder, recursive=True))  # noqa: PTH207
        self._paths = [folder / match for match in matches]
        if not self._paths:
            raise InputError(f"traffic.source: no file matches {folder / source}.")
        self.columns = list(dict.fromkeys(n for path in self._paths for n in _header(path)))

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        for path in self._paths:
            try:
                for batch in _read(path, columns):
                    yield Batch(pa.Table.from_batches([batch]))
            except pa.ArrowException as error:
                raise InputError(f"Cannot read {path}: {first_line(error)}") from None


def _header(path: Path) -> list[str]:
    try:
        if path.suffix == ".csv":
            return list(pyarrow.csv.open_csv(path).schema.names)
        return list(pyarrow.parquet.read_schema(path).names)
    except pa.ArrowException as error:
        raise InputError(f"Cannot read {path}: {first_line(error)}") from None


def _read(path: Path, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
    if path.suffix == ".csv":
        options = pyarrow.csv.ConvertOptions(
            include_columns=columns, column_types=dict.fromkeys(columns, pa.string())
        )
        yield from pyarrow.csv.open_csv(path, convert_options=options)
    else:
        yield from pyarrow.parquet.ParquetFile(path).iter_batches(BATCH_ROWS, columns=columns)
