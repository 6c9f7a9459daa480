"""A beam search for slices, followed by a local search that moves, swaps and drops conditions.

What it finds is fitted to the rows that it saw. Only other rows can tell how real it is.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from xdl_monitor.data.conditions import rows_meeting
from xdl_monitor.data.sample import Floats, Inputs, Ints, Mask
from xdl_monitor.explainers.slices import splits
from xdl_monitor.explainers.slices.bins import BINS, MISSING, WIDTH, BinnedColumn
from xdl_monitor.results import Condition

Slice = tuple[Condition, ...]
"""The conditions that a slice's rows meet. A range with two ends is two of them."""

_BEAM_WIDTH = 6
_COLUMNS_SEARCHED = 40
"""Of a wider table, only the columns that do best alone are combined."""
_MAX_PASSES = 4


class _Rule(NamedTuple):
    """The chosen bins of some columns, and their gain less their cost."""

    parts: dict[int, Mask]
    worth: float


@dataclass(frozen=True)
class _Goal:
    """What is maximised, over which rows and columns."""

    values: Floats
    sizes: Floats
    gain: splits.Gain
    columns: Ints


def find_slices(
    columns: Inputs, values: Floats, weights: Floats | None = None, count: int = 3
) -> list[Slice]:
    """Return up to `count` slices in which `values` are highest, the clearest first."""
    return SliceFinder(columns).search(values, weights, count)


class SliceFinder:
    """Searches one table for slices of at least `min_rows` rows, on up to `max_columns` columns."""

    def __init__(self, columns: Inputs, max_columns: int = 3, min_rows: int = 10) -> None:
        self._inputs, self._max_columns, self._min_rows = columns, max_columns, min_rows
        self._binned = [BinnedColumn.of(name, column) for name, column in columns.items()]
        self._cells = np.stack(
            [b.bin_of_value.astype(np.uint8)[b.column.codes] for b in self._binned]
        )
        self._is_numeric = np.array([b.column.is_numeric for b in self._binned])
        self._bins = np.array(
            [b.bin_of_value[b.bin_of_value < BINS].max(initial=0) + 1 for b in self._binned]
        )
        self._column_cost = math.log(len(columns))

    def search(self, values: Floats, weights: Floats | None = None, count: int = 3) -> list[Slice]:
        """Return up to `count` slices whose mean is the most standard errors above the overall one.

        Each is sought among the rows that no earlier one has. Rows of weight 0 play no part.
        """
        weights = np.ones(len(values)) if weights is None else weights
        found: list[Slice] = []
        while len(found) < count and (is_used := weights > 0).sum() >= 2 * self._min_rows:
            deviations = weights * (values - np.average(values, weights=weights))
            if np.ptp(values[is_used]) == 0:
                break
            scaled = deviations / deviations[is_used].std()
            goal = self._goal(scaled, weights / weights[is_used].mean(), self._shift_in_mean)
            rule = self._beam_search(goal)
            if not (rule := self._improve(rule, goal)).parts:
                break
            found.append(self._conditions(rule))
            weights = weights * ~self._rows(rule.parts)
        return found

    def refine(self, start: Sequence[Condition], gains: Floats, is_used: Mask) -> Slice:
        """Return the slice near `start` whose used rows have the highest sum of `gains`.

        Each row's gain is the log-likelihood ratio of its being in the slice.
        """
        goal = self._goal(gains * is_used, is_used.astype(float), self._total)
        parts = {
            index: self._bins_meeting(index, own)
            for index, binned in enumerate(self._binned)
            if (own := [condition for condition in start if condition.feature == binned.name])
        }
        # Bins only approximate the start, so it gives way to the first rule that is worth anything.
        best = self._improve(_Rule(parts, -math.inf), goal)
        return self._conditions(best) if best.parts and best.worth > 0 else tuple(start)

    def _shift_in_mean(self, sums: Floats, sizes: Floats) -> Floats:
        gains = sums * np.abs(sums) / (2 * np.maximum(sizes, 1))
        return np.where(sizes >= self._min_rows, gains, -np.inf)

    def _total(self, sums: Floats, sizes: Floats) -> Floats:
        return np.where(sizes >= self._min_rows, sums, -np.inf)

    def _goal(self, values: Floats, sizes: Floats, gain: splits.Gain) -> _Goal:
        goal = _Goal(values, sizes, gain, np.arange(len(self._binned)))
        if len(goal.columns) <= _COLUMNS_SEARCHED:
            return goal
        centred = values - sizes * values.sum() / sizes.sum()
        alone = replace(goal, values=centred / centred.std(), gain=self._shift_in_mean)
        best = sorted(self._extensions({}, alone), key=lambda rule: -rule.worth)
        columns = [column for rule in best[:_COLUMNS_SEARCHED] for column in rule.parts]
        return replace(goal, columns=np.array(sorted(columns), int))

    def _beam_search(self, goal: _Goal) -> _Rule:
        beam = [best := _Rule({}, 0.0)]
        for _ in range(self._max_columns):
            extended = (new for rule in beam for new in self._extensions(rule.parts, goal))
            # One rule for each set of columns, so that the beam does not fill with near copies.
            distinct: dict[frozenset[int], _Rule] = {}
            for rule in sorted(extended, key=lambda rule: -rule.worth):
                distinct.setdefault(frozenset(rule.parts), rule)
            beam = list(distinct.values())[:_BEAM_WIDTH]
            best = max([best, *beam[:1]], key=lambda rule: rule.worth)
        return best

    def _improve(self, rule: _Rule, goal: _Goal) -> _Rule:
        """Replace, drop or add one condition at a time, for as long as that helps."""
        for _ in range(_MAX_PASSES):
            before = rule.worth
            for column in list(rule.parts):
                rest = {other: bins for other, bins in rule.parts.items() if other != column}
                own = replace(goal, columns=np.array([column]))
                options = [rule, *self._extensions(rest, own, is_fine=True)]
                options += [*self._extensions(rest, goal), self._rated(rest, goal)]
                rule = max(options, key=lambda option: round(option.worth, 6))
            if 0 < len(rule.parts) < self._max_columns:
                rule = max([rule, *self._extensions(rule.parts, goal)], key=lambda r: r.worth)
            if rule.worth <= before + 1e-6:
                break
        return rule

    def _extensions(
        self, parts: dict[int, Mask], goal: _Goal, *, is_fine: bool = False
    ) -> Iterator[_Rule]:
        """Yield the best rules that add a condition on another column, one for each column."""
        rows = np.flatnonzero(self._rows(parts) & (goal.sizes > 0))
        columns = np.array([column for column in goal.columns if column not in parts], int)
        cells = (self._cells[columns][:, rows] + WIDTH * np.arange(len(columns))[:, None]).ravel()
        sums, sizes = (
            np.bincount(cells, np.tile(x[rows], len(columns)), WIDTH * len(columns))
            .reshape(-1, WIDTH)
            .astype(float)
            for x in (goal.values, goal.sizes)
        )
        cost = self._cost(parts) + self._column_cost
        for is_numeric in (True, False):
            if not (kind := self._is_numeric[columns] == is_numeric).any():
                continue
            totals = sums[kind], sizes[kind], self._bins[columns[kind]], goal.gain
            best = (
                splits.best_ranges(*totals, is_fine=is_fine)
                if is_numeric
                else splits.best_sets(*totals)
            )
            worths = (best.gain - best.cost - cost).tolist()
            for column, chosen, worth in zip(columns[kind], best.chosen, worths, strict=True):
                if worth > -math.inf:
                    yield _Rule(parts | {int(column): chosen}, worth)

    def _rated(self, parts: dict[int, Mask], goal: _Goal) -> _Rule:
        if not parts:
            return _Rule(parts, -math.inf)
        rows = self._rows(parts)
        gain = goal.gain(goal.values[rows].sum(), goal.sizes[rows].sum())
        return _Rule(parts, float(gain) - self._cost(parts))

    def _cost(self, parts: dict[int, Mask]) -> float:
        cost = len(parts) * self._column_cost
        for column, chosen in parts.items():
            bins = self._bins[column]
            if chosen[MISSING]:
                continue
            if self._is_numeric[column]:
                ends = 2 - int(chosen[0]) - int(chosen[bins - 1])
                cost += ends * float(splits.range_cost(bins))
            else:
                cost += float(splits.set_cost(chosen.sum(), bins))
        return cost

    def _rows(self, parts: dict[int, Mask]) -> Mask:
        rows = np.ones(self._cells.shape[1], bool)
        for column, chosen in parts.items():
            rows &= chosen[self._cells[column]]
        return rows

    def _bins_meeting(self, column: int, conditions: Sequence[Condition]) -> Mask:
        """Return the bins that hold a row which meets the conditions."""
        cells = self._cells[column][rows_meeting(conditions, self._inputs)]
        return (np.bincount(cells, minlength=WIDTH) > 0) & (np.arange(WIDTH) <= MISSING)

    def _conditions(self, rule: _Rule) -> Slice:
        return tuple(
            condition
            for column in sorted(rule.parts)
            for condition in self._binned[column].conditions(rule.parts[column])
        )
