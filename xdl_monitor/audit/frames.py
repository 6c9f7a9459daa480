"""Turns what `assess` is given into tables: frames, arrays, texts, and values to go beside them."""

from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse

from xdl_monitor.errors import InputError

Table: TypeAlias = pd.DataFrame | pa.Table
Data: TypeAlias = pd.DataFrame | pa.Table | pd.Series | NDArray[Any] | Sequence[Any]

_ROWS_LOOKED_AT = 1000


def as_table(data: Any, names: Sequence[str] = (), what: str = "data") -> Table:
    """Return the data as a table, and leave the original as it is.

    An array's columns get the `names`, if there are any, and else `x0`, `x1` and so on.
    """
    if isinstance(data, pd.DataFrame | pa.Table):
        return data
    if issparse(data):
        raise InputError(
            f"The {what} is a sparse matrix. Pass the whole pipeline and the texts or columns that "
            "it takes, or else the matrix's toarray()."
        )
    if not _is_array(data):
        if hasattr(data, "__arrow_c_stream__") and hasattr(data, "columns"):  # such as Polars
            return pa.table(data)
        raise InputError(
            f"The {what} must be a pandas DataFrame, an Arrow Table, an array or a list of texts, "
            f"not {type(data).__name__}."
        )
    if not len(data):
        raise InputError(f"The {what} has no rows.")
    if getattr(data, "ndim", 1) > 2:
        raise InputError(f"The {what} has {data.ndim} dimensions, and a table has 2.")
    frame = pd.DataFrame(data).infer_objects()
    if not isinstance(frame.columns, pd.RangeIndex) and not isinstance(data, pd.Series):
        return frame  # records name their own columns
    width = frame.shape[1]
    if names and len(names) != width:
        raise InputError(f"The model takes {len(names)} columns, but the {what} has {width}.")
    usual = ["text"] if holds_texts(data) else [f"x{place}" for place in range(width)]
    return frame.set_axis(list(names) or usual, axis=1)


def holds_texts(data: Any) -> bool:
    """Return whether the data is a list, an array or a series of texts."""
    is_flat = _is_array(data) and getattr(data, "ndim", 1) == 1
    return is_flat and _is_text(pd.Series(data))


def column_names(table: Table) -> list[str]:
    return list(map(str, table.column_names if isinstance(table, pa.Table) else table.columns))


def numeric_columns(table: Table) -> set[str]:
    columns = _first_rows(table).infer_objects().items()
    return {str(name) for name, column in columns if pd.api.types.is_numeric_dtype(column)}


def mean_words(table: Table) -> dict[str, float]:
    """Return about how many words a cell has, for each column of strings."""
    texts = ((name, column) for name, column in _first_rows(table).items() if _is_text(column))
    return {str(name): column.str.split().str.len().mean() for name, column in texts}


def with_index_levels(table: Table, wanted: Iterable[str | None]) -> Table:
    """Copy into a column each level of the index that a setting or the model names."""
    if isinstance(table, pa.Table):
        return table
    levels = {*table.index.names} & {*wanted} - {None, *column_names(table)}
    for level in sorted(levels):
        table = with_column(table, level, table.index.get_level_values(level), "index")
    return table


def name_for(table: Table, values: ArrayLike, usual: str) -> str:
    """Choose the name of a new column. Values that are one of the table's own keep theirs."""
    own, taken = getattr(values, "name", None), column_names(table)
    if own is not None and taken.count(str(own)) == 1 and isinstance(table, pd.DataFrame):
        column = table.iloc[:, taken.index(str(own))]
        if column.equals(values):
            return str(own)
    stem = own if isinstance(own, str) and own else usual
    names = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if name not in taken)


def with_column(table: Table, name: str, values: Any, argument: str) -> Table:
    """Return the table with one value for each row under `name`. Errors name the `argument`."""
    if isinstance(values, pd.DataFrame | np.ndarray) and values.shape[1:] == (1,):
        values = values.iloc[:, 0] if isinstance(values, pd.DataFrame) else values[:, 0]
    if not isinstance(values, Sequence | pd.Series) and hasattr(values, "__array__"):
        values = values if isinstance(values, pd.Index | pd.Categorical) else np.asarray(values)
    if isinstance(values, str) or not hasattr(values, "__len__") or np.ndim(values) != 1:
        raise InputError(f"{argument} must be a column's name, or have one value for each row.")
    if len(values) != len(table):
        raise InputError(f"{argument} has {len(values):,} values, for {len(table):,} rows.")
    frame = table.to_pandas() if isinstance(table, pa.Table) else table.copy(deep=False)
    frame[name] = pd.Series(values).array
    return frame


def require_same_index(data: object, values: object, argument: str) -> None:
    """Refuse two indexes that differ: pandas would match them by label, and scikit-learn not."""
    kinds = pd.DataFrame | pd.Series
    if not (isinstance(data, kinds) and isinstance(values, kinds)) or len(data) != len(values):
        return
    if not data.index.equals(values.index):
        raise InputError(
            f"{argument} has another index than its rows. To match them by position, pass its "
            ".to_numpy(). To match them by label, pass its .loc[frame.index]."
        )


def _first_rows(table: Table) -> pd.DataFrame:
    if isinstance(table, pa.Table):
        return table.slice(0, _ROWS_LOOKED_AT).to_pandas()
    return table.head(_ROWS_LOOKED_AT)


def _is_array(data: object) -> bool:
    if isinstance(data, np.ndarray):
        return data.ndim > 0
    return isinstance(data, list | tuple | pd.Series)


def _is_text(column: "pd.Series[Any]") -> bool:
    return bool(pd.api.types.infer_dtype(column) == "string")
