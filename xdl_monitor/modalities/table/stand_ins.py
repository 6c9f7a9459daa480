"""Values that take the place of a table's columns in every row."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from xdl_monitor.data.sample import Column, Inputs, Ints, count_rows
from xdl_monitor.modalities.table.bins import limit_between
from xdl_monitor.perturbation.capabilities import StandIn
from xdl_monitor.results.redaction import MIN_SHARING
from xdl_monitor.results.wording import cell

# A label goes into the record, which cannot be erased. These are the rules for a column's profile.
_MIN_SHARE_TO_QUOTE, _MIN_ROWS_TO_QUOTE = 0.01, 10


def single_stand_ins(name: str, column: Column, weights: Mapping[int, float]) -> list[StandIn]:
    """Return stand-ins that each give every row one value, given the weight of each one's code."""
    nearest = _nearest_codes(column, np.array(list(weights)))[column.codes]
    return [
        StandIn(
            weight,
            nearest == code,
            partial(_fill, {name: _only(column, code)}),
            _label(column, code),
        )
        for code, weight in weights.items()
    ]


def joint_stand_ins(columns: Inputs, count: int, rng: np.random.Generator) -> list[StandIn]:
    """Return stand-ins that each give every row one row's values, which therefore fit together.

    The rows are evenly spaced in the order of their values, so that they stand for the sample.
    """
    order = np.lexsort([column.codes for column in columns.values()][::-1])
    stand_ins = []
    for stratum in np.array_split(order, min(count, len(order))):
        donor = rng.choice(stratum)
        values = {name: _only(column, column.codes[donor]) for name, column in columns.items()}
        rows = np.isin(np.arange(len(order)), stratum)
        stand_ins.append(StandIn(len(stratum) / len(order), rows, partial(_fill, values)))
    return stand_ins


def _nearest_codes(column: Column, chosen: Ints) -> Ints:
    """Map each number's code to the nearest that was chosen. Any other code maps to itself."""
    nearest = np.arange(len(column.values))
    if column.is_numeric:
        is_finite = np.isfinite(column.values)
        if len(chosen := chosen[is_finite[chosen]]):
            distances = np.abs(column.values[is_finite, None] - column.values[chosen])
            nearest[is_finite] = chosen[distances.argmin(axis=1)]
    return nearest


def _only(column: Column, code: int) -> Column:
    return Column(column.values, np.array([code], np.int32))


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
