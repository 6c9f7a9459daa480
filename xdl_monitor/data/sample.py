"""Rows of traffic as arrays: the `Sample` that an audit reads, and its coded `Column`s."""

import hashlib
import re
from collections.abc import Callable, Mapping, Sequence, Sized
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from xdl_monitor.data.names import is_missing
from xdl_monitor.errors import InputError
from xdl_monitor.results import wording
from xdl_monitor.results.rows import Rejection, RowCounts, Window

_ROWS_FINGERPRINTED = 32

Floats = NDArray[np.floating[Any]]
"""A NumPy array of floats, of any shape."""
Ints = NDArray[np.integer[Any]]
"""A NumPy array of integers, of any shape."""
Mask = NDArray[np.bool_]
Pixels = NDArray[np.uint8]
"""An image indexed by row, column and channel, or a stack of such images."""

ColumnKind = Literal["number", "text", "any"]
"""The type that a model expects in a column. With "any", the traffic's own type decides."""


@dataclass(frozen=True)
class Column:
    """A dictionary-encoded column: its distinct `values`, and an index into them for each row.

    Perturbing rows only shuffles `codes`, so every perturbed value is one seen in the traffic, and
    a model converts each distinct value once. `values` holds floats or strings in rising order,
    with the missing value (NaN or None) last. In a column of images, it holds each row's pixels.
    """

    values: NDArray[Any]
    codes: Ints

    @classmethod
    def of(cls, cells: NDArray[Any]) -> Self:
        """Encode a float array, an object array of strings and None, or images."""
        if cells.ndim > 1:
            return cls(cells, np.arange(len(cells)))
        if cells.dtype != object:
            values, codes = np.unique(cells + 0.0, return_inverse=True)  # -0.0 becomes 0.0
            return cls(values, codes.astype(np.int32))
        distinct = sorted(set(cells), key=lambda text: (text is None, text))
        code_of = {text: code for code, text in enumerate(distinct)}
        codes = np.array([code_of[text] for text in cells], np.int32)
        return cls(np.array(distinct, object), codes)

    @classmethod
    def concatenate(cls, columns: Sequence["Column"]) -> Self:
        if all(column.is_numeric for column in columns):
            return cls.of(np.concatenate([column.cells() for column in columns]))
        # A column whose values are all missing looks numeric, but may be joined to text.
        texts = [np.full(len(c), None) if c.is_missing.all() else c.cells() for c in columns]
        return cls.of(np.concatenate(texts))

    @property
    def is_numeric(self) -> bool:
        return bool(self.values.dtype != object)

    @cached_property
    def is_missing(self) -> Mask:
        """A mask over `values`, not over rows, that marks the missing value."""
        if self.is_numeric:
            return np.asarray(np.isnan(self.values))
        return np.array([value is None for value in self.values], bool)

    def cells(self) -> NDArray[Any]:
        """Decode the column into each row's value."""
        return self.values[self.codes]

    def per_row(self) -> "Column":
        """Return the column with a value for each row, and so without those that no row has."""
        return Column(self.cells(), np.arange(len(self)))

    def content(self) -> bytes:
        """Return bytes to hash, which are equal for equal columns."""
        values = (
            self.values.tobytes() if self.values.ndim > 1 else repr(self.values.tolist()).encode()
        )
        return values + self.codes.astype("<i4").tobytes()

    def counts(self) -> Ints:
        """Count the rows that hold each of `values`."""
        return np.bincount(self.codes, minlength=len(self.values))

    def take(self, rows: Ints | Mask | slice) -> "Column":
        """Select rows. All `values` are kept, so that codes stay comparable."""
        return Column(self.values, self.codes[rows])

    def __len__(self) -> int:
        return len(self.codes)


Inputs = Mapping[str, Column]
"""Rows for a model to score: a column for each feature, in the model's input order."""


@dataclass(frozen=True)
class Unusable:
    """The rows of a sample that cannot be used for one `reason`.

    `cells` has a value for every row of the sample, to quote in examples, if they can be shown.
    `feature` is the column at fault, if that is known. `remedy` is said if most rows are lost.
    """

    rows: Mask
    reason: str
    cells: NDArray[Any] | None = None
    feature: str | None = None
    remedy: str = ""

    def example(self, row: int, row_id: str) -> str:
        shown = "" if self.cells is None else f"{wording.cell(self.cells[row])!r:.120} in "
        return f"{shown}row {row_id}"


@dataclass(frozen=True)
class Sample:
    """Rows drawn from a window of traffic. They are shuffled, so any prefix is a sample too.

    Attributes
    ----------
    ids, features
        Each row's id, and the columns that the model takes.
    labels, served
        The true outcomes, and the predictions that production gave, if they are known.
    protected
        The columns of protected attributes.
    window, rows
        The period that the rows were drawn from, and how many were seen, drawn and rejected.
    groups
        Rows with the same value here, such as one customer's, are not independent.
    weights
        How many rows each one stands for, if they were not drawn uniformly.
    times
        Each row's time in seconds since 1970, if the source has times. It is NaN where unknown.
    as_logged
        The features that were read in another case or spacing than the log has, as it has them.
    of_files
        What was learnt of each row's file in reading it, such as an image's width before resizing.
    refused
        For a feature, the ids of the rows that were dropped because of its value.
    warnings
        What the user should know about how the rows were read.
    ranks
        Each row's place in the draw, if the rows have been put in another order since.
    """

    ids: tuple[str, ...]
    features: Inputs
    labels: Column | None
    protected: Mapping[str, Column]
    window: Window
    rows: RowCounts
    served: Column | None = None
    groups: Column | None = None
    weights: Column | None = None
    times: Column | None = None
    as_logged: Inputs = field(default_factory=dict)
    of_files: Inputs = field(default_factory=dict)
    refused: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    ranks: Column | None = None

    def __len__(self) -> int:
        return len(self.ids)

    def with_warnings(self, *warnings: str) -> "Sample":
        return replace(self, warnings=(*self.warnings, *warnings))

    def without(self, faults: Sequence[Unusable]) -> "Sample":
        """Drop the unusable rows, and count each as rejected for its first fault.

        Raises `InputError` if that is most rows, since the rest would not represent the traffic.
        """
        ids, usable = np.array(self.ids, object), np.ones(len(self), bool)
        rejections, refused = [], dict(self.refused)
        for fault in faults:
            if len(rows := np.flatnonzero(fault.rows & usable)):
                examples = (fault.example(row, ids[row]) for row in rows.tolist())
                rejections.append(Rejection.of(fault.reason, len(rows), examples, fault.feature))
                usable[rows] = False
                if fault.feature:
                    refused[fault.feature] = (*refused.get(fault.feature, ()), *ids[rows])
        if not rejections:
            return self
        if 2 * usable.sum() < len(self):
            worst = max(rejections, key=lambda rejection: rejection.count)
            most = f"Most of the {len(self):,} sampled rows" if len(self) > 1 else "The row"
            error = worst.as_error(f"{most} cannot be used.")
            remedy = next(fault.remedy for fault in faults if fault.reason == worst.reason)
            raise InputError(f"{error.message} {remedy}".strip(), detail=error.detail)

        rows_left = RowCounts(
            in_window=self.rows.in_window,
            sampled=usable.sum(),
            rejected=self.rows.rejected + (~usable).sum(),
            rejections=(*self.rows.rejections, *rejections),
            outside_window=self.rows.outside_window,
            lost_share=1 - (1 - self.rows.lost_share) * usable.mean(),
            usable_share=self.rows.usable_share * usable.mean(),
            newest=self.rows.newest,
        )
        return replace(self.take(np.flatnonzero(usable)), rows=rows_left, refused=refused)

    def first(self, count: int) -> "Sample":
        """Return a smaller sample of the first `count` rows."""
        if count >= len(self):
            return self
        rows = self.rows.model_copy(update={"sampled": count})
        return replace(self.take(np.arange(count)), rows=rows)

    def sorted_by(self, key: Callable[[str], Any]) -> "Sample":
        """Return the rows in the order of their ids' keys. The fingerprint stays the same."""
        ranked = replace(self, ranks=Column.of(np.arange(len(self), dtype=float)))
        return ranked.take(np.argsort([key(row_id) for row_id in self.ids]))

    def take(self, rows: Ints) -> "Sample":
        """Select rows, and encode their columns anew. The counts in `self.rows` are not updated."""

        def select(column: Column) -> Column:
            return Column.of(column.cells()[rows])

        names = "labels", "served", "groups", "weights", "times", "ranks"
        optional = {name: getattr(self, name) for name in names}
        changes: dict[str, Any] = {
            name: select(column) for name, column in optional.items() if column is not None
        }
        return replace(
            self,
            ids=tuple(self.ids[row] for row in rows),
            features={name: select(column) for name, column in self.features.items()},
            protected={name: select(column) for name, column in self.protected.items()},
            as_logged={name: select(column) for name, column in self.as_logged.items()},
            of_files={name: select(column) for name, column in self.of_files.items()},
            **changes,
        )

    def fingerprint(self) -> str:
        """Return a hash of each of the first rows drawn, separated by spaces.

        The hashes are too short to reveal a row, but tell whether two audits saw the same rows.
        """
        as_drawn = np.arange(len(self)) if self.ranks is None else np.argsort(self.ranks.cells())
        first = as_drawn[:_ROWS_FINGERPRINTED]
        cells = (column.take(first).cells() for column in self.features.values())
        columns = [
            array.tolist() if array.ndim == 1 else map(np.ndarray.tobytes, array) for array in cells
        ]
        rows = zip((self.ids[row] for row in first), *columns, strict=True)
        return " ".join(hashlib.sha256(repr(row).encode()).hexdigest()[:4] for row in rows)

    def sha256(self) -> str:
        """Return a hash of the ids and all values, which changes when the rows or labels do."""
        return self._sha256

    @cached_property
    def _sha256(self) -> str:
        hasher = hashlib.sha256(repr(self.ids).encode())
        optional = _as_numbers(self.labels), _as_numbers(self.served), self.groups
        for column in (*self.features.values(), *self.protected.values(), *optional):
            if column is not None:
                hasher.update(column.content())
        return hasher.hexdigest()


def _as_numbers(outcomes: Column | None) -> Column | None:
    """Convert outcomes that are all whole numbers or missing from text to floats.

    They then hash alike however a missing one is spelled, and as they did in stored audits.
    """
    if outcomes is None or outcomes.is_numeric:
        return outcomes
    texts = ["nan" if value is None or is_missing(value) else value for value in outcomes.values]
    if not all(re.fullmatch(r"nan|0|-?[1-9][0-9]*", text) for text in texts):
        return outcomes
    return Column.of(np.array(texts, float)[outcomes.codes])


def count_rows(columns: Mapping[str, Sized]) -> int:
    """Return the number of rows in a batch of named columns or tensors."""
    return len(next(iter(columns.values())))
