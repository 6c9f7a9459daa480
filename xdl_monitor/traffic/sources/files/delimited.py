"""Reads one CSV or TSV file, as people and spreadsheets save them."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, groupby
from typing import Any, TypeAlias

import pyarrow as pa

from xdl_monitor.data.names import match_columns
from xdl_monitor.errors import InputError
from xdl_monitor.traffic.limits import BATCH_BYTES, MAX_CELL, TooLargeError
from xdl_monitor.traffic.source import (
    MAX_BAD_LINES,
    Batch,
    HalfLineError,
    TimeRange,
    TrafficSource,
    in_parts,
    row_count,
    rows_per_batch,
    table_of,
)
from xdl_monitor.traffic.sources.files.counted_lines import CountedLines
from xdl_monitor.traffic.sources.files.dialect import read_records, sniff_dialect
from xdl_monitor.traffic.sources.files.text import TextFile

_Piece: TypeAlias = list[str] | pa.Table
"""One row, or a run of rows that were split together."""

_END_MARKER = "\x00end\x00"
_DECORATION = re.compile(r"[\s\-=_*]*")
_TOTAL = re.compile(r"\s*(grand )?(totals?|sum):?\s*", re.IGNORECASE)


class DelimitedFile(TrafficSource):
    """A CSV or TSV file. Every cell is passed on as text."""

    def __init__(self, text: TextFile, expected: Sequence[str]) -> None:
        self.name = text.name
        self.warnings = text.warnings
        self._text = text
        self._dialect = sniff_dialect(text.head(500), expected)
        self.columns = self._dialect.names

    def batches(self, columns: Sequence[str], period: TimeRange | None = None) -> Iterator[Batch]:
        positions = match_columns(columns, self.columns, self.name)
        bad_lines: list[tuple[str, str]] = []
        for part in in_parts(self._data_rows(bad_lines), rows_per_batch(len(self.columns))):
            table = table_of(_columns_of(part, positions), sum(map(row_count, part)), self.name)
            yield Batch(
                table, self.name, self._dialect.decimal, is_typed=False, bad_lines=tuple(bad_lines)
            )
            bad_lines.clear()

    def _data_rows(self, bad_lines: list[tuple[str, str]]) -> Iterator[_Piece | None]:
        """Yield the rows of data, and None where a batch must end.

        Blank lines, comments and repeated headers are dropped. Any other line that is not a row is
        added to `bad_lines`.
        """
        width = len(self.columns)
        # A row may leave out trailing columns that have no name.
        min_width = max((index + 1 for index, name in enumerate(self.columns) if name), default=0)
        names = set(filter(None, self.columns))
        order = None  # set by a repeated header that has the columns in another order
        lines, batch_end = CountedLines(self._text), BATCH_BYTES
        for row, line, lines_spanned, is_last in self._records(lines):
            if lines.characters > batch_end or len(bad_lines) >= MAX_BAD_LINES:
                batch_end = lines.characters + BATCH_BYTES
                yield None
            if not isinstance(row, list):
                yield row.select(order) if order else row
                continue
            if _DECORATION.fullmatch(row[0]) and self._is_decoration(row):
                continue
            if not names.isdisjoint(row[-2:]) and (header := self._as_header(row, line)):
                order = None if header == self.columns else list(map(header.index, self.columns))
                continue
            if lines_spanned > 2 and self._swallows_rows(row):
                raise InputError(f"{self.name} has an unclosed quote on line {line}.")
            if order and len(row) == width:
                row = [row[position] for position in order]
            if is_last and _TOTAL.fullmatch(next(filter(None, row))):
                bad_lines.append(("the line holds totals", f"{self.name} line {line}"))
            elif len(row) == width:
                yield row
            elif len(row) >= min_width and not "".join(row[width:]).strip():
                yield row[:width] + [""] * (width - len(row))
            elif lines_spanned > 2:
                raise InputError(f"{self.name} has an unclosed quote on line {line}.")
            elif is_last and 1 < len(row) < min_width and not lines.has_line_end():
                raise HalfLineError(f"{self.name} is cut short: line {line} stops midway.")
            elif not row[0].startswith("#"):
                reason = "the line has more or fewer cells than the header"
                bad_lines.append((reason, f"{self.name} line {line}"))

    def _is_decoration(self, row: list[str]) -> bool:
        """Whether the row is blank, or a rule such as `----`. A `-` in every cell is data."""
        is_data = len(row) == len(self.columns) and 0 < max(len(cell.strip()) for cell in row) < 3
        return not is_data and bool(_DECORATION.fullmatch("".join(row)))

    def _as_header(self, row: list[str], line: int) -> list[str] | None:
        """Return the row's names if it repeats the header, as in files that were concatenated."""
        cells = [cell.strip(" \ufeff") for cell in row]
        if sorted(cells) == sorted(self.columns):
            return cells
        if 2 * len(set(filter(None, cells)).intersection(self.columns)) > max(3, len(cells)):
            raise InputError(
                f"{self.name} has a header with other columns on line {line}. Split it there."
            )
        return None

    def _swallows_rows(self, row: list[str]) -> bool:
        """Whether the lines inside a cell are whole rows, caught between two stray quotes."""
        inner = [line for cell in row for line in re.split("\r\n?|\n", cell)[1:-1]]
        delimiters = len(self.columns) - 1
        whole_rows = sum(line.count(self._dialect.delimiter) == delimiters for line in inner)
        return delimiters > 1 and 2 * whole_rows > len(inner)

    def _records(self, lines: CountedLines) -> Iterator[tuple[_Piece, int, int, bool]]:
        """Yield each record after the header as (cells, first line, lines spanned, is last).

        In place of cells, a table holds a run of records that need no second look.
        """
        # The csv module accepts an unclosed quote at the end of a file. A marker on a line of its
        # own exposes one, by ending up inside the open cell.
        reader = read_records(chain(lines, [_END_MARKER]), self._dialect.delimiter)
        held: tuple[list[str], int, int] | None = None  # until it is known whether it is the last
        first_line = 1
        try:
            for number, row in enumerate(reader):
                if row and row[-1].endswith(_END_MARKER):
                    if row != [_END_MARKER] or lines.count >= first_line:
                        is_half_line = lines.count == first_line and not lines.has_line_end()
                        if held and not is_half_line:
                            yield *held, False
                        raise (HalfLineError if is_half_line else InputError)(
                            f"{self.name} has an unclosed quote on line {first_line}."
                        )
                elif number > self._dialect.header_index and any(row):
                    if held:
                        yield *held, False
                    held = row, first_line, lines.count - first_line + 1
                if held and (run := lines.take_plain_rows(self._dialect.delimiter, self.columns)):
                    yield *held, False
                    yield run, first_line, 1, False
                    held = None
                first_line, lines.row_start = lines.count + 1, lines.characters
        except HalfLineError:
            if held:
                yield *held, False
            raise
        except csv.Error:
            raise TooLargeError(
                f"{self.name} has a cell of more than {MAX_CELL:,} characters, or an "
                f"unclosed quote, on line {first_line}."
            ) from None
        if held:
            yield *held, True


def _columns_of(part: Sequence[_Piece], positions: Mapping[str, int]) -> dict[str, pa.Array]:
    alike = [[*pieces] for _, pieces in groupby(part, type)]
    groups: list[Any] = [
        rows if isinstance(rows[0], list) else pa.concat_tables(rows) for rows in alike
    ]

    def chunks(position: int) -> Iterator[pa.Array]:
        for rows in groups or [[]]:
            if isinstance(rows, list):
                yield pa.array([row[position] for row in rows], pa.string())
            else:
                yield from rows.column(position).chunks

    return {name: pa.concat_arrays([*chunks(position)]) for name, position in positions.items()}
