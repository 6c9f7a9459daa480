"""Finds a log's files, and reads them in turn as one table."""

import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from xdl_monitor.errors import InputError, first_line
from xdl_monitor.locations import AnyPath, locate, matching
from xdl_monitor.spelling import column_key, match_columns
from xdl_monitor.traffic.files.delimited import DelimitedFile
from xdl_monitor.traffic.files.json_lines import JsonFile
from xdl_monitor.traffic.files.parquet import ParquetFile
from xdl_monitor.traffic.files.text import TextFile
from xdl_monitor.traffic.log import MOST_COLUMNS, Batch, Log, Period

_PARQUET = {".parquet", ".pq", ".parq"}
_JSON = {".json", ".jsonl", ".ndjson"}
_IN_A_FOLDER = _PARQUET | _JSON | {".csv", ".tsv", ".tab"}
_PARTITION_IS_NULL = "__HIVE_DEFAULT_PARTITION__"
_DAMAGE = (
    pa.ArrowException,
    EOFError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    UnicodeError,
)


class FileLog(Log):
    """Folders named `key=value` give each of their rows that column."""

    def __init__(
        self,
        source: str,
        folder: AnyPath,
        expected: Sequence[str] = (),
        encoding: str | None = None,
    ) -> None:
        self.name = source
        self._files: dict[AnyPath, Log] = {}
        for path in _find(source, folder):
            with _reading(path):
                self._files[path] = _open(path, expected, encoding)
            if len(self._files[path].columns) > MOST_COLUMNS:
                raise InputError(f"{path} has more than {MOST_COLUMNS:,} columns.")
        # A name that only changes its spelling between files is one column, as first spelled.
        columns: dict[str, list[str]] = {}
        for path, file in self._files.items():
            own: dict[str, list[str]] = {}
            for name in filter(None, dict.fromkeys([*file.columns, *_partitions(path)])):
                own.setdefault(column_key(name), []).append(name)
            columns |= {key: own[key] for key in own if len(own[key]) > len(columns.get(key, ()))}
        self.columns = [name for names in columns.values() for name in names]
        if not self.columns:
            raise InputError(f"{source} is empty.")

    def batches(self, columns: Sequence[str], period: Period | None = None) -> Iterator[Batch]:
        for path, file in self._files.items():
            partitions = _partitions(path)
            values = list(partitions.values())
            from_path = match_columns(columns, list(partitions), str(path))
            with _reading(path):
                for batch in file.batches(columns, period):
                    table = batch.table
                    for name in (name for name in from_path if not batch.has(name)):
                        value = pa.scalar(values[from_path[name]], pa.string())
                        table = table.append_column(name, pa.repeat(value, len(table)))
                    yield replace(batch, table=table)
        self.warnings = [warning for file in self._files.values() for warning in file.warnings][:1]


def _find(source: str, folder: AnyPath) -> list[AnyPath]:
    whole = locate(source, folder)
    # A real name wins over a pattern, since `[` and `?` do occur in names.
    with _reading(whole):
        matches = [whole] if whole.exists() else matching(source, folder)
    paths: set[AnyPath] = set()
    for match in matches:
        if match.is_dir():
            paths.update(path for path in match.rglob("*") if _is_data(path, match))
        elif match == whole or not match.name.startswith("_"):
            paths.add(match)
    if not paths:
        raise InputError(f"There is no data: no file matches {whole}.")
    return sorted(paths, key=lambda path: tuple(path.parts))


def _is_data(path: AnyPath, folder: AnyPath) -> bool:
    """Not what writers leave beside their data, such as `_SUCCESS`, `_temporary` and checksums."""
    parts = path.parts[len(folder.parts) :]
    is_hidden = any(part.startswith((".", "_")) and "=" not in part for part in parts)
    return not is_hidden and path.is_file() and _format_suffix(path) in _IN_A_FOLDER


def _format_suffix(path: AnyPath) -> str:
    return Path(re.sub(r"\.(gz|bz2|xz|zst|zstd|zip)$", "", path.name.lower())).suffix


def _partitions(path: AnyPath) -> dict[str, str | None]:
    pairs = (part.split("=", 1) for part in path.parent.parts if "=" in part)
    return {key: None if value == _PARTITION_IS_NULL else unquote(value) for key, value in pairs}


def _open(path: AnyPath, expected: Sequence[str], encoding: str | None) -> Log:
    with path.open("rb") as file:
        start = file.read(16)
    if start.startswith(b"PAR1") or path.suffix.lower() in _PARQUET:
        return ParquetFile(path)
    if start.startswith(b"SQLite format 3"):
        raise InputError(f"{path} is a database. Put sqlite:/// before it, and name a table.")
    text = TextFile(path, encoding)
    if _format_suffix(path) in _JSON or re.match(r'\s*(\[\s*)?\{\s*"', text.start):
        return JsonFile(text, expected)
    return DelimitedFile(text, expected)


@contextmanager
def _reading(path: AnyPath) -> Iterator[None]:
    """Blames the file for what is wrong with it, and lets a passing fault through to be retried."""
    try:
        yield
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"Cannot read {path}: {error.strerror or first_line(error)}.") from None
    except (*_DAMAGE, OSError) as error:
        if isinstance(error, OSError) and error.errno is not None:
            raise
        raise InputError(f"{path} is damaged or cut short: {first_line(error)}") from None
