"""Tells repeats of one request from requests that are alike by chance, in a log without ids."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from xdl_monitor.data.sample import Column, Floats, Ints, Sample
from xdl_monitor.errors import InputError
from xdl_monitor.traffic.parse import cells
from xdl_monitor.traffic.source import Rows

_MIN_SHARE = 0.1
_MAX_CHANCE = 0.01
_MIN_DISTINCT = 10
_MIN_CHARACTERS = 16
_MIN_DIGITS = 5


def with_repeats_grouped(
    sample: Sample,
    other_columns: Sequence[str],
    read_columns: Callable[[Sequence[str]], Rows],
) -> Sample:
    """Put the exact repeats of a row in one group, so that they count as evidence only once.

    `read_columns` returns the sampled rows' cells in `other_columns`, which the audit does not use
    but which may tell the rows apart.
    """
    optional = sample.labels, sample.served, sample.groups, sample.times
    columns = [*sample.features.values(), *sample.protected.values(), *filter(None, optional)]
    if _row_codes(columns).max() + 1 > (1 - _MIN_SHARE) * len(sample):
        return sample
    if other_columns:
        rows = read_columns(other_columns)
        for name in other_columns:
            with suppress(InputError):  # such as a column of bytes
                columns.append(
                    Column.of(cells.numbers_or_texts(rows.batches, name, ".")[rows.order])
                )
    if (requests := _find_requests(columns)) is None:
        return sample
    logged_groups = [None] * len(sample) if sample.groups is None else sample.groups.cells()
    groups = [
        group or f"request {request}"
        for group, request in zip(logged_groups, requests, strict=True)
    ]
    return replace(sample, groups=Column.of(np.array(groups, object))).with_warnings(
        f"{len(sample) - requests.max() - 1:,} of the {len(sample):,} sampled rows repeat another "
        "exactly, and add no evidence. If they are separate requests, set traffic.id."
    )


def _row_codes(columns: Sequence[Column]) -> Ints:
    """Number the rows, so that equal rows share a number."""
    rows = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        rows = pd.factorize(rows * len(column.values) + column.codes)[0]
    return rows


def _find_requests(columns: Sequence[Column]) -> Ints | None:
    """Number the rows by request, or return None if few rows are evidently repeats.

    Two equal rows are evidently one request if their values are too rare to have met by chance.
    """
    rows = _row_codes(columns)
    _, firsts, copies = np.unique(rows, return_index=True, return_counts=True)
    chance = len(rows) * np.prod(
        [_match_chances(column.take(firsts)) for column in columns], axis=0
    )
    is_rare = chance < _MAX_CHANCE
    # A logger repeats many different rows. One frequent row, such as a default, is real traffic.
    if (copies[is_rare] > 1).sum() < max(_MIN_DISTINCT, _MIN_SHARE * len(firsts)):
        return None
    # Common rows are then taken to be repeated as often as the rare ones.
    occurrence = pd.Series(rows).groupby(rows).cumcount().to_numpy()
    request_within_row = np.where(is_rare[rows], 0, occurrence // copies[is_rare].mean())
    return np.asarray(pd.factorize(rows + len(rows) * request_within_row)[0])


def _match_chances(column: Column) -> Floats:
    """Return, for each distinct row, the chance that another request has its value."""
    counts = column.counts()
    is_unique = (counts == 1) & np.array(
        [_is_fine_grained(value) for value in column.values.tolist()]
    )
    return np.where(is_unique, 1e-9, counts / len(column))[column.codes]


def _is_fine_grained(value: float | str | None) -> bool:
    """Whether a value is one of countless, as a measurement, a sentence or an instant is."""
    if isinstance(value, float):
        return len(f"{abs(value):.15g}".replace(".", "").strip("0")) >= _MIN_DIGITS
    return len(value or "") >= _MIN_CHARACTERS
