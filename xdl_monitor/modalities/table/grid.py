"""A table as the `Grid` on which its rule book is searched for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from xdl_monitor.data.sample import Ints, Mask
from xdl_monitor.explainers.slices.bins import MISSING, WIDTH, BinnedColumn
from xdl_monitor.modalities.table.coded_table import CodedTable
from xdl_monitor.modalities.table.draws import made_to_meet
from xdl_monitor.perturbation.grid import Box, Rows
from xdl_monitor.results import Condition

_WORDS_TRIED = 12
_SHARE_MIXED = 0.25


@dataclass(frozen=True)
class _Axis:
    """One way to cut the column at `position`, with the wording of any choice of its bins."""

    position: int
    bin_of_value: Ints
    is_ordered: bool
    conditions: Callable[[Mask], list[Condition]]


class TableGrid:
    """Has an axis for each column's values, for its being missing, and for its weightiest words."""

    def __init__(self, table: CodedTable) -> None:
        self._table = table
        self._axes = [axis for index in range(len(table.columns)) for axis in _axes(table, index)]
        self.cells = self._cells(table.codes)
        self.is_ordered = np.array([axis.is_ordered for axis in self._axes])
        self.is_usable = np.array([np.bincount(bins, minlength=WIDTH) > 0 for bins in self.cells.T])
        self.is_usable[:, MISSING] = False

    def mixed(self, count: int, rng: np.random.Generator) -> Rows:
        sample = self._table.codes
        rows, donors = (rng.integers(len(sample), size=(count, n)) for n in (1, sample.shape[1]))
        sources = np.where(rng.random(donors.shape) < _SHARE_MIXED, donors, rows)
        return self._scored(np.take_along_axis(sample, sources, axis=0))

    def draws(self, box: Box, count: int, rng: np.random.Generator) -> Rows:
        is_met: dict[int, Mask] = {}
        for axis, chosen in box.items():
            position = self._axes[axis].position
            is_met[position] = chosen[self.cells[:, axis]] & is_met.get(position, True)
        rows = rng.integers(len(self.cells), size=count)
        codes = self._table.codes.take(rows, axis=0)
        for position, meets in is_met.items():
            codes[:, position] = made_to_meet(self._table.columns[position].codes, meets, rows, rng)
        return self._scored(codes)

    def conditions(self, box: Box) -> tuple[Condition, ...]:
        return tuple(c for axis in sorted(box) for c in self._axes[axis].conditions(box[axis]))

    def _scored(self, codes: Ints) -> Rows:
        table = self._table
        blocks = np.split(codes, range(table.rows_at_once, len(codes), table.rows_at_once))
        answers = [table.model.task.decide(table.score(block)) for block in blocks]
        return Rows(self._cells(codes), np.concatenate(answers))

    def _cells(self, codes: Ints) -> Ints:
        return np.stack([a.bin_of_value.take(codes[:, a.position]) for a in self._axes]).T


def _axes(table: CodedTable, position: int) -> Iterator[_Axis]:
    name, column = table.features[position], table.columns[position]
    binned = BinnedColumn.of(name, column)
    is_present = Condition(feature=name, op="not in", value=())

    def conditions(chosen: Mask) -> list[Condition]:
        takes_any_value = (chosen[binned.bin_of_value] | column.is_missing)[column.codes].all()
        return [is_present] if takes_any_value else binned.conditions(chosen)

    yield _Axis(position, binned.bin_of_value.astype(np.uint8), column.is_numeric, conditions)
    if column.is_missing.any():
        yield _flag(position, column.is_missing, is_present, Condition(feature=name, op="missing"))
    if (text := table.text) and position in text.columns:
        effects = table.effects(position)[column.codes]
        for word in text.rank_words(position, effects)[:_WORDS_TRIED]:
            has_word = np.zeros(len(column.values), bool)
            has_word[column.codes] = text.rows_with(word, position)
            lacks = Condition(feature=name, op="lacks_word", value=text.index.names[word])
            yield _flag(position, has_word, lacks, lacks.model_copy(update={"op": "has_word"}))


def _flag(position: int, is_set: Mask, if_not: Condition, if_set: Condition) -> _Axis:
    return _Axis(position, is_set.astype(np.uint8), True, lambda b: [if_set if b[1] else if_not])
