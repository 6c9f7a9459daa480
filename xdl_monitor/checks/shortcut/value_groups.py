"""Sorts rows into a few groups by one feature's value, in the same way in any window.

A group is stored and shown, so it names only a value that many rows share, and has round limits.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.shortcut.effects import effect_of
from xdl_monitor.data.sample import Column, Mask
from xdl_monitor.modalities.table.bins import limit_between
from xdl_monitor.perturbation.capabilities import SupportsMarks
from xdl_monitor.results.wording import cell

MIN_GROUP_ROWS = 10
"""The fewest independent rows whose value or average may be shown."""

_MAX_VALUES = 7
_MAX_RANGES, _ROWS_PER_RANGE = 5, 100
# A limit may move by this share of the rows, either way, to be a rounder number.
_SLACK = 0.04


class Group(NamedTuple):
    """Some rows. A `range` is above `value` and up to `high`, and a `push` has a sign as its value.

    Groups of one feature sort in the order in which to show them.
    """

    kind: Literal["equal", "range", "present", "push", "rest", "unknown"]
    value: float | str = 0
    high: float = 0

    def label(self, outcome: str | None) -> str:
        match self.kind:
            case "equal":
                return cell(self.value)
            case "range" if self.value == -math.inf:
                return f"up to {cell(self.high)}"
            case "range":
                limit = "" if self.high == math.inf else f" to {cell(self.high)}"
                return f"over {cell(self.value)}{limit}"
            case "present":
                return "with it" if self.value else "without it"
            case "push" if outcome is None:
                return f"it {'raises' if self.value else 'lowers'} the prediction"
            case "push":
                return f"it points {'to' if self.value else 'away from'} {outcome}"
        return "(other)" if self.kind == "rest" else cell(None)


def value_groups(cohort: Cohort, feature: int) -> list[Group]:
    """Group by value or, where no few values describe the rows, by the way the model is pushed."""
    column = cohort.space.column(feature)
    if cohort.space.members(feature) and _pushes_both_ways(cohort, feature):
        return [Group("push", 0), Group("push", 1)]
    if column is None:
        space = cohort.space
        is_binary = space.is_mark(feature) if isinstance(space, SupportsMarks) else space.has_levels
        kind: Literal["present", "push"] = "present" if is_binary else "push"
        return [Group(kind, 0), Group(kind, 1)]
    counts = np.where(column.is_missing, 0, column.counts())
    if column.is_numeric and np.count_nonzero(counts) > _MAX_VALUES:
        return [*_ranges(column), Group("unknown")]
    commonest = np.argsort(-counts, kind="stable")[:_MAX_VALUES]
    shared = [
        code
        for code in commonest[counts[commonest] > 0]
        if len(np.unique(cohort.clusters[column.codes == code])) >= MIN_GROUP_ROWS
    ]
    if 2 * counts[shared].sum() < counts.sum():
        return [Group("push", 0), Group("push", 1)]
    named = [Group("equal", value) for value in column.values[np.sort(shared).astype(int)].tolist()]
    return [*named, Group("rest"), Group("unknown")]


def members(cohort: Cohort, feature: int, groups: Sequence[Group], output: int) -> list[Mask]:
    """Mark each group's rows. A push is towards the class at the position `output`."""
    column = cohort.space.column(feature)
    if groups[0].kind == "push":
        is_raised = effect_of(cohort, feature).main[:, output] > 0
        has_it = cohort.space.levels(feature) == 1 if cohort.space.members(feature) else True
        return [(is_raised == group.value) & has_it for group in groups]
    if column is None:
        return [cohort.space.levels(feature) == group.value for group in groups]
    numbers = column.values if column.is_numeric else np.full(len(column.values), np.nan)
    is_left, masks = ~column.is_missing, []
    for group in groups:
        if group.kind == "range":
            mask = (numbers > float(group.value)) & (numbers <= group.high)
        elif group.kind == "equal":
            mask = column.values == group.value
        else:
            mask = column.is_missing if group.kind == "unknown" else is_left
        is_left = is_left & ~mask
        masks.append(mask[column.codes])
    return masks


def _pushes_both_ways(cohort: Cohort, concept: int) -> bool:
    """Return whether a concept's words mostly cancel, so that having one says little."""
    pushes = cohort.space.scores - cohort.reliance.averaged_scores(concept)
    return bool(2 * np.abs(pushes.sum(axis=0)).sum() < np.abs(pushes).sum())


def _ranges(column: Column) -> list[Group]:
    cells = column.cells()
    if not len(cells := cells[np.isfinite(cells)]):
        return []
    # Where most rows have the lowest or the highest value, as with zeros, the others are cut up.
    ends = [end for end in (cells.min(), cells.max()) if np.mean(cells == end) > 1 / _MAX_RANGES]
    others = np.sort(cells[~np.isin(cells, ends)])
    count = int(np.clip(len(others) // _ROWS_PER_RANGE, 3 - len(ends), _MAX_RANGES - len(ends)))
    limits = {
        limit_between(*np.quantile(others, [cut / count - _SLACK, cut / count + _SLACK]).tolist())
        for cut in range(1, count)
    }
    for end in map(float, ends):
        limits.add(limit_between(*((end, others[0]) if end < others[0] else (others[-1], end))))
    return [Group("range", *pair) for pair in pairwise([-math.inf, *sorted(limits), math.inf])]
