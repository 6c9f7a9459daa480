"""The files of `xdl explain`: the ids that it reads, and the reasons that it writes."""

import csv
from collections.abc import Sequence
from io import StringIO

from xdl_monitor.config import Settings
from xdl_monitor.data.csv_output import from_cell, write_csv
from xdl_monitor.data.names import column_key
from xdl_monitor.errors import InputError, first_line
from xdl_monitor.explainers.shapley.attribution import MAX_REASONS
from xdl_monitor.locations import AnyPath, detect_encoding, locate
from xdl_monitor.results import Attribution
from xdl_monitor.traffic.sources.files.dialect import read_records, sniff_dialect

_ID_HEADINGS = ("id", "row")
_HEAD_LINES = 100


def read_ids(location: str, settings: Settings) -> list[str]:
    """Read a CSV file's column of ids or, from any other file, an id on each line."""
    text = _read_text(location)
    if location.lower().endswith(".csv"):
        ids = _column_of_ids(text, location, settings.traffic.id)
    else:
        ids = [line.strip() for line in text.splitlines()]
    if not any(ids):
        raise InputError(f"{location} holds no ids.")
    return [row_id for row_id in ids if row_id]


def write_reasons(path: AnyPath, rows: Sequence[Attribution]) -> None:
    """Write a line for each row, with a column for each principal reason."""
    reasons = [f"reason_{rank + 1}" for rank in range(MAX_REASONS)]
    header = ["id", "prediction", "score", "base", *reasons]
    lines: list[list[str | float | None]] = [
        [row.row, row.prediction, row.score, row.base, *row.reasons] for row in rows
    ]
    write_csv(path, header, ([*line, *[None] * (len(header) - len(line))] for line in lines))


def _read_text(location: str) -> str:
    try:
        content = locate(location).read_bytes()
    except OSError as error:
        raise InputError(
            f"Cannot read {location}: {error.strerror or first_line(error)}."
        ) from None
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        if match := detect_encoding(content):
            return str(match).removeprefix("\ufeff")
        raise InputError(f"{location} is not text. Give a CSV file, or an id a line.") from None


def _column_of_ids(text: str, location: str, id_column: str | None) -> list[str]:
    """Take the column that is named like ids. A file with one column needs no heading."""
    headings = [name for name in (id_column, *_ID_HEADINGS) if name]
    lines = StringIO(text, newline="").readlines()
    dialect = sniff_dialect(lines[:_HEAD_LINES], headings)
    try:
        records = list(read_records(lines, dialect.delimiter))
    except csv.Error as error:
        raise InputError(f"{location} is not a CSV file: {first_line(error)}.") from None
    keys = [column_key(from_cell(name)) for name in dialect.names]
    if found := [key for key in map(column_key, headings) if key in keys]:
        column, records = keys.index(found[0]), records[dialect.header_index + 1 :]
    else:  # an id may hold a bar, so only a spreadsheet's delimiters make columns here
        column, records = 0, list(read_records(lines, dialect.delimiter.replace("|", ",")))
        if any(any(record[1:]) for record in records):
            raise InputError(f"{location} has no column named {headings[0]!r}.")
    return [from_cell(record[column]) for record in records if len(record) > column]
