"""Applies a rule's conditions to the columns of any rows."""

from collections.abc import Sequence

import numpy as np

from xdl_monitor.data.sample import Column, Inputs, Mask, count_rows
from xdl_monitor.results import Condition

_COMPARISONS = ("==", "in", "not in", "<=", ">", "missing")


def can_apply(conditions: Sequence[Condition], columns: Inputs) -> bool:
    """Return whether each condition compares one of these columns, and is not about words."""
    return all(c.op in _COMPARISONS and c.feature in columns for c in conditions)


def rows_meeting(conditions: Sequence[Condition], columns: Inputs) -> Mask:
    """Return which rows meet all the conditions, of which `can_apply` must hold."""
    is_met = np.ones(count_rows(columns), bool)
    for condition in conditions:
        column = columns[condition.feature]
        is_met &= _values_meeting(condition, column)[column.codes]
    return is_met


def overlap(one: Mask, other: Mask) -> float:
    """Return the Jaccard index of two sets of rows: 1 if they are the same, 0 if disjoint."""
    return int((one & other).sum()) / max(1, int((one | other).sum()))


def _values_meeting(condition: Condition, column: Column) -> Mask:
    if condition.op == "missing":
        return column.is_missing
    value = condition.value
    if column.is_numeric and isinstance(value, int | float):
        compare = {"==": np.equal, "<=": np.less_equal, ">": np.greater}[condition.op]
        return np.asarray(compare(column.values, value))
    wanted = set(value) if isinstance(value, tuple) else {value}
    is_listed = np.array([cell in wanted for cell in column.values.tolist()], bool)
    return ~is_listed & ~column.is_missing if condition.op == "not in" else is_listed
