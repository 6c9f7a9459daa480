"""One file of JSON Lines, or a small JSON array. Nested fields go by dotted names."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

from xdl_monitor.errors import InputError
from xdl_monitor.spelling import column_key, match_columns
from xdl_monitor.traffic.files.text import LONGEST_LINE, TextFile
from xdl_monitor.traffic.log import (
    MOST_COLUMNS,
    Batch,
    Log,
    Period,
    array_of,
    rows_per_batch,
    table_of,
)

DEEPEST_NESTING = 64
_RECORDS_FOR_COLUMNS = 1000

Fields = dict[str, Any]


class JsonFile(Log):
    def __init__(self, text: TextFile, expected: Sequence[str]) -> None:
        self.name = text.path.name
        self.warnings = text.warnings
        self._text = text
        self.columns = self._find_columns({column_key(name) for name in expected})

    def batches(self, columns: Sequence[str], period: Period | None = None) -> Iterator[Batch]:
        # Within a file, a record that lacks a key has a missing value there.
        keys = set(map(column_key, self.columns))
        present = [name for name in columns if column_key(name) in keys]

        @lru_cache(maxsize=1024)
        def positions(keys: tuple[str, ...]) -> list[int]:
            found = match_columns(present, keys, self.name)
            return [found.get(name, -1) for name in present]

        def cells(fields: Fields) -> list[object]:
            values = [*fields.values(), None]
            return [values[position] for position in positions(tuple(fields))]

        faults: list[tuple[str, str]] = []
        rows = map(cells, self._records(faults))
        while (part := list(islice(rows, rows_per_batch(len(present))))) or faults:
            arrays = {name: array_of([row[at] for row in part]) for at, name in enumerate(present)}
            yield Batch(table_of(arrays, len(part)), self.name, faults=tuple(faults))
            faults.clear()

    def _find_columns(self, awaited: set[str]) -> list[str]:
        """The keys of the first records, and of later ones until each expected key has appeared."""
        columns: dict[str, None] = {}
        faults: list[tuple[str, str]] = []
        for number, fields in enumerate(self._records(faults)):
            if new := fields.keys() - columns.keys():
                columns |= dict.fromkeys(fields)
                awaited -= set(map(column_key, new))
            if (number >= _RECORDS_FOR_COLUMNS and not awaited) or len(columns) > MOST_COLUMNS:
                break
        if faults and not columns:
            raise InputError(f"{self._text.path} is not JSON Lines: no line holds a whole object.")
        return list(columns)

    def _records(self, faults: list[tuple[str, str]]) -> Iterator[Fields]:
        try:
            if re.match(r"\s*\[", self._text.start):
                yield from map(self._flat, self._array())
                return
            for number, line in enumerate(self._text.lines(), 1):
                if record := _parsed(line):
                    yield self._flat(record)
                elif line.lstrip().startswith("{") and not line.endswith(("\n", "}")):
                    raise InputError(f"{self._text.path} is cut short: line {number} stops midway.")
                elif line.strip() and not line.lstrip().startswith(("#", "//")):
                    faults.append(("the line is no JSON object", f"{self.name} line {number}"))
        except RecursionError:
            raise InputError(
                f"{self._text.path} nests values more than {DEEPEST_NESTING} deep."
            ) from None

    def _array(self) -> list[Fields]:
        lines, length = [], 0
        for line in self._text.lines():
            lines.append(line)
            length += len(line)
            if length > LONGEST_LINE:
                raise InputError(f"{self._text.path} is too long for one array. Use JSON Lines.")
        try:
            records = json.loads("".join(lines), strict=False)
        except ValueError as error:
            raise InputError(f"{self._text.path} is not JSON, or is cut short: {error}.") from None
        if not all(isinstance(record, dict) for record in records):
            raise InputError(f"{self._text.path} must hold an object for each row.")
        return list(records)

    def _flat(self, record: Fields | list[Any], prefix: str = "", depth: int = 1) -> Fields:
        if depth > DEEPEST_NESTING:
            raise RecursionError
        fields: Fields = {}
        for key, value in record.items() if isinstance(record, dict) else enumerate(record):
            if isinstance(value, dict | list):
                fields |= self._flat(value, f"{prefix}{key}.", depth + 1)
            else:
                fields[f"{prefix}{key}"] = value
        return fields


def _parsed(line: str) -> Fields | None:
    try:
        # Two files that were joined leave a byte-order mark midway.
        record = json.loads(line.strip().lstrip("\ufeff").removesuffix(","), strict=False)
    except ValueError:
        return None
    return record if isinstance(record, dict) else None
