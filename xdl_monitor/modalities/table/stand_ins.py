"""Values that take the place of a table's columns in every row."""

from functools import partial

import numpy as np

from xdl_monitor.data.sample import Column, Inputs, count_rows
from xdl_monitor.modalities.table.bins import limit_between
from xdl_monitor.perturbation.capabilities import StandIn
from xdl_monitor.results.redaction import MIN_SHARING
from xdl_monitor.results.wording import cell

# A label goes into the record, which cannot be erased. These are the rules for a column's profile.
_MIN_SHARE_TO_QUOTE, _MIN_ROWS_TO_QUOTE = 0.01, 10


def stand_in(name: str, column: Column, code: int, weight: float) -> StandIn:
    """Return the stand-in that gives every row one of the column's values."""
    value = Column(column.values[code : code + 1], np.zeros(1, np.int32))
    return StandIn(weight, partial(_fill, {name: value}), _label(column, code))


def joint_stand_ins(columns: Inputs, count: int, rng: np.random.Generator) -> list[StandIn]:
    """Return stand-ins that each give every row one row's values, which therefore fit together.

    The rows are evenly spaced in the order of their values, so that they stand for the sample.
    """
    order = np.lexsort([column.codes for column in columns.values()][::-1])
    donors = order[((np.arange(count) + rng.random(count)) / count * len(order)).astype(int)]
    values = (
        {name: Column.of(column.values[column.codes[[row]]]) for name, column in columns.items()}
        for row in donors
    )
    return [StandIn(1 / count, partial(_fill, value)) for value in values]


def _fill(values: Inputs, inputs: Inputs) -> Inputs:
    everywhere = np.zeros(count_rows(inputs), np.int32)
    return {**inputs, **{name: value.take(everywhere) for name, value in values.items()}}


def _label(column: Column, code: int) -> str | None:
    """Quote a value that many rows share. For a rare number, give a round one next to it."""
    if column.counts()[code] >= max(_MIN_ROWS_TO_QUOTE, _MIN_SHARE_TO_QUOTE * len(column)):
        return cell(column.values[code])
    if not column.is_numeric:
        return None
    # The roundest number within a hundredth of the rows on either side serves about as well.
    ordered = np.sort(column.cells()[np.isfinite(column.cells())])
    at, reach = np.searchsorted(ordered, column.values[code]), len(ordered) // 100 + MIN_SHARING
    if not reach <= at < len(ordered) - reach:
        return None
    return cell(float(limit_between(ordered[at - reach], ordered[at + reach])))
