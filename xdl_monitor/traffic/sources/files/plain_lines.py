"""Splits well-formed lines of a delimited file with Arrow, which is far quicker than `csv`."""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from xdl_monitor.traffic.limits import MAX_CELL

MIN_LINES = 100
"""With fewer, what Arrow spends on each column outweighs what it saves."""


def split_plain_lines(lines: list[str], delimiter: str, names: Sequence[str]) -> pa.Table | None:
    """Return the cells as `read_records` would, or None unless each line is surely a row of data.

    `names` is the header. Columns are named by their positions.
    """
    text = "".join(lines)
    # Arrow drops a byte-order mark, and a NUL may be part of the reader's end marker.
    if len(lines) < MIN_LINES or text.startswith("\ufeff") or "\0" in text:
        return None
    array, has_quotes = pa.array(lines, pa.string()), '"' in text
    if (
        pc.max(pc.binary_length(array)).as_py() > MAX_CELL
        or not _all_match(array, "[0-9A-Za-z]")  # or it may be blank, or a rule
        or (has_quotes and not _all_match(array, _line_pattern(delimiter)))
    ):
        return None
    try:
        table = _split(text.encode(), delimiter, len(names))
    except pa.ArrowInvalid:  # a line has more or fewer cells
        return None
    if not has_quotes and (f"{delimiter} " in text or pc.starts_with(array, " ").true_count):
        table = pa.table([pc.ascii_ltrim(cells, " ") for cells in table], table.column_names)
    header = pa.array(filter(None, names), pa.string())
    may_have_header = any(pc.any(pc.is_in(cells, header)).as_py() for cells in table.columns[-2:])
    return None if may_have_header else table


def _split(content: bytes, delimiter: str, width: int) -> pa.Table:
    positions = list(map(str, range(width)))
    return pyarrow.csv.read_csv(
        pa.BufferReader(content),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(content), column_names=positions),
        pyarrow.csv.ParseOptions(delimiter=delimiter),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(positions, pa.string())),
    )


def _line_pattern(delimiter: str) -> str:
    """Match a line whose quotes all enclose whole cells, and with no space before a cell."""
    between = re.escape(delimiter)
    cell = rf'("([^"]|"")*"|[^"{between} ][^"{between}]*)?'
    return rf"^{cell}({between}{cell})*\r?\n?$"


def _all_match(lines: pa.Array, pattern: str) -> bool:
    return not pc.match_substring_regex(lines, pattern).false_count
