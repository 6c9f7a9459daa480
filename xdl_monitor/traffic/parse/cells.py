"""Reads one column of some batches as numbers, text, labels, categories or ids."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from xdl_monitor.data.names import is_missing, normalize
from xdl_monitor.data.sample import Floats, Ints, Mask
from xdl_monitor.errors import InputError
from xdl_monitor.traffic.parse.numbers import AmbiguousNumberError, decimal_mark, read_number
from xdl_monitor.traffic.source import Batch, DecimalMark

_CODE_OR_WORD = re.compile(r"\s*(0[0-9]|[a-zA-Z])")
_MAX_CODES = 12


def texts(batches: Sequence[Batch], name: str) -> NDArray[Any]:
    """Return the cells as they were logged, with None for null and empty ones."""
    cells = [cell for batch in batches for cell in as_strings(batch.column(name), name).to_pylist()]
    return np.array([cell or None for cell in cells], object)


def has_value(array: pa.Array) -> Mask:
    """Return which cells are neither null nor empty, whatever their type."""
    is_text = pa.types.is_string(array.type) or pa.types.is_large_string(array.type)
    is_blank = pc.equal(array, "").fill_null(True) if is_text else array.is_null(nan_is_null=True)
    return ~np.asarray(is_blank.to_numpy(zero_copy_only=False), bool)


def numbers(batches: Sequence[Batch], name: str, mark: DecimalMark | None) -> tuple[Floats, Mask]:
    """Return the cells as floats, with NaN for missing ones, and which cells are not numbers."""
    arrays = [batch.column(name) for batch in batches]
    written = {
        index: as_strings(array, name).to_pylist()
        for index, array in enumerate(arrays)
        if not is_numeric(array.type)
    }
    mark = mark or decimal_mark({cell for cells in written.values() for cell in cells if cell})
    parts = [
        _parse_numbers(written[index], name, batch, mark)
        if index in written
        else (_floats(arrays[index]), np.zeros(len(arrays[index]), bool))
        for index, batch in enumerate(batches)
    ]
    values, unreadable = map(np.concatenate, zip(*parts, strict=True))
    return values, unreadable


def stored_values(batches: Sequence[Batch], name: str, mark: DecimalMark | None) -> NDArray[Any]:
    """Return numbers if the source stores them, and otherwise text. In CSV, the cells decide."""
    if not all(batch.is_typed for batch in batches):
        return numbers_or_texts(batches, name, mark)
    if all(is_numeric(batch.column(name).type) for batch in batches):
        return numbers(batches, name, ".")[0]
    return texts(batches, name)


def numbers_or_texts(batches: Sequence[Batch], name: str, mark: DecimalMark | None) -> NDArray[Any]:
    """Return numbers if every cell is one. Words, and codes with leading zeros, stay text."""
    cells = texts(batches, name)
    present = (cell for cell in set(cells) if cell and not is_missing(cell))
    if any(_CODE_OR_WORD.match(cell) for cell in present):
        return cells
    values, unreadable = numbers(batches, name, mark)
    return cells if unreadable.any() else values


def outcomes(batches: Sequence[Batch], name: str, mark: DecimalMark | None) -> NDArray[Any]:
    """Return labels or predictions. Beside whole numbers, a word such as `None` may be a class."""
    values = numbers_or_texts(batches, name, mark)
    if values.dtype == object or (values[np.isfinite(values)] % 1).any():
        return values
    return _with_words(values, texts(batches, name))


def categories(
    batches: Sequence[Batch], name: str, mark: DecimalMark | None, *, is_quantity: bool
) -> NDArray[Any]:
    """Return each value in its commonest spelling. Only among numbers is `None` or `NA` missing."""
    values = numbers_or_texts(batches, name, mark)
    if values.dtype != object and not is_quantity:
        distinct = len(np.unique(values[~np.isnan(values)]))
        is_typed = np.repeat(
            [batch.is_typed for batch in batches], [len(batch.table) for batch in batches]
        )
        # A source with real nulls would have used one, so there a word among a few codes is a name.
        may_be_named = (is_typed & (distinct <= _MAX_CODES)) | (distinct == 0)
        values = _with_words(values, np.where(may_be_named, texts(batches, name), ""))
    if values.dtype != object:
        return values

    commonest: dict[str, str | None] = {}
    spellings = {
        cell: commonest.setdefault(normalize(cell).removesuffix("."), cell.strip() or None)
        for cell, _ in Counter(filter(None, values)).most_common()
    }
    return np.array([cell and spellings[cell] for cell in values], object)


def _with_words(values: Floats, written: NDArray[Any]) -> NDArray[Any]:
    """Return the values as text if a word was written for any NaN, and otherwise as they are."""
    words = {row: (written[row] or "").strip() for row in np.flatnonzero(np.isnan(values)).tolist()}
    if not any(words.values()):
        return values
    cells = (words.get(row, f"{value:.15g}") for row, value in enumerate(values + 0.0))
    return np.array([cell or None for cell in cells], object)


def group_names(batches: Sequence[Batch], name: str) -> NDArray[Any]:
    written = pa.array(texts(batches, name), pa.string())
    is_typed = all(batch.is_typed for batch in batches)
    return np.array((written if is_typed else _null_among_numbers(written)).to_pylist(), object)


def ids(batch: Batch, name: str, rows: Ints | None = None) -> pa.Array:
    """Return ids as text, the same for 7, "7" and 7.0, with null where there is none."""
    text = version_names(batch, name, rows)
    if pa.types.is_decimal(batch.column(name).type):  # BigQuery's NUMERIC has nine places
        text = pc.replace_substring_regex(text, r"^(-?[0-9]+)\.0+$|^(0)E-[0-9]+$", r"\1\2")
    if pc.any(pc.ends_with(text, ".0")).as_py():
        text = pc.replace_substring_regex(text, r"^(-?[0-9]+)\.0$", r"\1")
    return text


def version_names(batch: Batch, name: str, rows: Ints | None = None) -> pa.Array:
    """Return versions as written, so that 1.1 and 1.10 differ, with null where there is none."""
    array = batch.column(name)
    if not batch.is_typed:
        array = _null_among_numbers(_trimmed_strings(array, name))
    array = array if rows is None else array.take(rows)
    if pa.types.is_floating(array.type):
        floats = _floats(array).tolist()
        return pa.array(list(map(_float_as_name, floats)), pa.string())
    return as_strings(array, name) if is_numeric(array.type) else _trimmed_strings(array, name)


def _float_as_name(number: float) -> str | None:
    if math.isnan(number):
        return None
    return f"{number:.0f}" if number % 1 == 0 else str(number)


def _null_among_numbers(text: pa.Array) -> pa.Array:
    """Turn words like `NA` into null, if all the other cells are numbers."""
    is_number = pc.match_substring_regex(text, r"^-?[0-9]+(\.[0-9]+)?$")
    if not is_number.true_count or not is_number.false_count:
        return text
    words = text.filter(pc.invert(is_number)).unique().to_pylist()
    return pc.if_else(is_number, text, None) if all(map(is_missing, words)) else text


def _trimmed_strings(array: pa.Array, name: str) -> pa.Array:
    text = pc.utf8_trim_whitespace(as_strings(array, name))
    return pc.if_else(pc.equal(text, ""), None, text)


def as_strings(array: pa.Array, name: str) -> pa.Array:
    if pa.types.is_floating(array.type):
        array = pc.if_else(pc.is_nan(array), None, array)
    try:
        return pc.cast(array, pa.string())
    except pa.ArrowException:
        raise InputError(
            f"The column {name!r} must hold single numbers or text.",
            detail=f"It holds {array.type}.",
        ) from None


def is_numeric(data_type: pa.DataType) -> bool:
    checks = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return pa.types.is_null(data_type) or any(check(data_type) for check in checks)


def _floats(array: pa.Array) -> Floats:
    if pa.types.is_decimal(array.type):  # a direct cast does not give the nearest float
        array = pc.cast(array, pa.string())
    return np.asarray(pc.cast(array, pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def _parse_numbers(
    cells: list[str | None], name: str, batch: Batch, mark: DecimalMark | None
) -> tuple[Floats, Mask]:
    rows: dict[str | None, int] = {}  # of each distinct cell in `values`
    codes = np.array([rows.setdefault(cell, len(rows)) for cell in cells], int)
    values, unreadable = np.full(len(rows), np.nan), np.zeros(len(rows), bool)
    for cell, row in rows.items():
        if not cell:
            continue
        try:
            values[row] = read_number(cell, mark or batch.decimal)
        except AmbiguousNumberError:
            raise InputError(
                f"In {batch.origin}, a number in the column {name!r} could have a decimal mark or "
                'a thousands separator. Set traffic.decimal to "." or ",".',
                detail=f"It is {cell!r}.",
            ) from None
        except ValueError:
            unreadable[row] = True
    return values[codes], unreadable[codes]
