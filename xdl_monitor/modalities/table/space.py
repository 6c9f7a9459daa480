"""The space of tables, whose columns are both the parts and the features."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy.stats.qmc import Sobol

from xdl_monitor.data.sample import Column, Floats, Inputs, Ints, Mask
from xdl_monitor.modalities.table import bins
from xdl_monitor.modalities.table.coded_table import EFFECT_QUERIES, CodedTable
from xdl_monitor.modalities.table.display import TableDisplay
from xdl_monitor.modalities.table.effects import has_many_categories
from xdl_monitor.modalities.table.free_text import FreeText
from xdl_monitor.modalities.table.grid import TableGrid
from xdl_monitor.modalities.table.rules import TableRules
from xdl_monitor.modalities.table.stand_ins import joint_stand_ins, single_stand_ins
from xdl_monitor.modalities.table.vectors import TableVectors
from xdl_monitor.models.model import Model
from xdl_monitor.perturbation.capabilities import Edit, StandIn
from xdl_monitor.perturbation.space import MIN_TESTED, Neighbourhood, Replacements, Space
from xdl_monitor.results import Change, Condition, Weight
from xdl_monitor.results.wording import cell

REPLACEMENTS = 12
_TEXT_LEVELS = 20
_MAX_LEVELS = 50
_CELLS_PER_STEP = 2_000_000_000
_MAX_SOBOL_COLUMNS = 1000
# A call of the model on few rows costs about as much as one on this many.
_OVERHEAD_ROWS = 3000
# Where queries are capped, columns go untested rather than leave fewer rows than this.
_MIN_ROWS_IF_CAPPED, _MIN_TESTED_IF_CAPPED = 700, 16
_EFFECT_SHARE_OF_CAP = 1 / 50


class TableSpace(Space):
    """Perturbs a row by giving some of its columns other rows' values.

    `cap` is the most queries for measuring reliance, if the model may not be asked freely.
    """

    has_levels = True
    queries_per_mask = REPLACEMENTS

    def __init__(
        self,
        inputs: Inputs,
        model: Model,
        scores: Floats,
        text: FreeText | None = None,
        cap: int | None = None,
    ) -> None:
        super().__init__(inputs, model, scores, list(inputs), cap or _CELLS_PER_STEP // len(inputs))
        self._cap = cap
        effect_queries = int(_EFFECT_SHARE_OF_CAP * cap) if cap else EFFECT_QUERIES
        self._table = CodedTable(inputs, model, text, min(EFFECT_QUERIES, effect_queries))
        self._descriptions: dict[tuple[int, int], str] = {}
        self.display = TableDisplay(self._table)

    def for_sample(self, inputs: Inputs, scores: Floats) -> Space:
        return TableSpace(inputs, self.model, scores, cap=self._cap)

    def parts(self, row: int) -> int:
        return len(self.inputs)

    def keeping(self, masks: Iterable[Mask], seed: int) -> list[Floats]:
        """Average the scores of a few draws, which give each hidden column stratified values."""
        table, features = self._table, np.arange(len(self.inputs))
        sorted_codes, counts = np.sort(table.codes, axis=0), list[int]()
        strata = np.tile(np.arange(REPLACEMENTS)[:, None], len(features))

        def blocks() -> Iterator[Ints]:
            for row, row_masks in enumerate(masks):
                counts.append(len(row_masks))
                rng = np.random.default_rng([seed, row])
                quantiles = (rng.permuted(strata, axis=0) + rng.random(strata.shape)) / len(strata)
                drawn = sorted_codes[(quantiles * len(sorted_codes)).astype(int), features]
                batches = 1 + len(row_masks) * len(drawn) // table.rows_at_once
                for batch in np.array_split(row_masks, batches):
                    codes = np.where(batch[:, None], table.codes[row], drawn)
                    yield codes.reshape(-1, len(features))

        means = [
            scores.reshape(-1, REPLACEMENTS, scores.shape[1]).mean(axis=1)
            for scores in table.score_blocks(blocks())
        ]
        return np.split(np.vstack([self.scores[:0], *means]), np.cumsum(counts, dtype=int))[:-1]

    def with_donors(self, row: int | Ints, kept: Mask, donors: Ints) -> Floats:
        codes = self._table.codes.take(donors, 0)
        codes += kept * (self._table.codes[row] - codes)  # quicker than np.where
        return self._table.score(codes)

    def neighbourhood_queries(self, rows: int, samples: int) -> int:
        return samples

    def neighbourhoods(
        self, rows: Sequence[int], samples: int, rng: np.random.Generator
    ) -> Iterator[list[Neighbourhood]]:
        """Yield one pool of perturbations for every row, so that the model scores it only once.

        The pool's columns are drawn independently from the sample. A perturbation keeps a part when
        its value falls in the row's bin, so only `kept` differs between rows.
        """
        table = self._table
        features, by_value = np.arange(len(self.inputs)), table.codes.argsort(0, kind="stable")
        pool_bins, pool_scores = [], []
        for quantiles in _sobol_points(samples, len(features), table.rows_at_once, rng):
            donors = by_value[(quantiles * len(by_value)).astype(int), features]
            pool_bins.append(table.bins[features, donors].T)
            pool_scores.append(table.score(table.codes[donors, features]))
        pool, scores = np.ascontiguousarray(np.hstack(pool_bins)), np.vstack(pool_scores)
        for row in rows:
            yield [Neighbourhood(pool == table.bins[:, row, None], scores)]

    def weight(self, row: int, part: int, value: float) -> Weight:
        table = self._table
        # Many categories share a bin, but each is named by itself.
        is_grouped = has_many_categories(table.columns[part])
        index = table.codes.item(row, part) if is_grouped else table.bins.item(part, row)
        if (part, index) not in self._descriptions:
            low, high = table.edges[part][index : index + 2]
            conditions = bins.conditions(self.features[part], table.columns[part], low, high)
            self._descriptions[part, index] = Condition.phrases(conditions)[0]
        condition = self._descriptions[part, index]
        return Weight(feature=self.features[part], condition=condition, weight=value)

    def column(self, feature: int) -> Column | None:
        return self._table.columns[feature]

    @property
    def max_columns_tested(self) -> int:
        """How many columns' reliance can be measured within the limits on queries and memory."""
        if self._cap:
            return affordable_columns(self._cap)
        queries = REPLACEMENTS * max(len(self.answers), _OVERHEAD_ROWS)
        return min(max(MIN_TESTED, self.query_limit // queries), self.max_features_kept)

    def shortlist(self, important: Sequence[int]) -> list[int]:
        ranked = dict.fromkeys([*important, *range(len(self.inputs))])
        return list(ranked)[: self.max_columns_tested]

    def replacements(self, feature: int) -> Replacements:
        # Random draws would leave noise in the average, which biases the shortcut check.
        table = self._table
        for code, weight in self._representatives(feature):
            scores = self.scores.copy()
            changed = table.codes[:, feature] != code
            if changed.any():
                codes = table.codes[changed]
                codes[:, feature] = code
                scores[changed] = table.score(codes)
            yield weight, scores

    def replacements_together(
        self, features: Sequence[int], rng: np.random.Generator
    ) -> Replacements:
        return (
            (weight, self._table.score(codes)) for weight, codes in self._shuffles(features, rng)
        )

    def stand_ins(self, features: Sequence[int], rng: np.random.Generator) -> list[StandIn]:
        if max(features) >= len(self.inputs):  # a word of a column of text
            return []
        columns = {self.features[feature]: self._table.columns[feature] for feature in features}
        if len(features) > 1:
            return joint_stand_ins(columns, REPLACEMENTS, rng)
        ((name, column),) = columns.items()
        return single_stand_ins(name, column, dict(self._representatives(features[0])))

    def score(self, inputs: Inputs) -> Floats:
        if any(inputs[name].values is not own.values for name, own in self.inputs.items()):
            return self.model.score(inputs)
        return self._table.score(np.column_stack([inputs[name].codes for name in self.inputs]))

    def levels(self, feature: int) -> Ints:
        table, column = self._table, self._table.columns[feature]
        if table.text and feature in table.text.columns and has_many_categories(column):
            return table.groups(feature, _TEXT_LEVELS).of_code[column.codes]
        return bins.bin_of(column.codes, bins.level_edges(column))

    def edits(self, row: int, made: Sequence[Edit]) -> tuple[list[Edit], Floats]:
        """Return edits that give one more column another value, and the scores after each."""
        start = self._table.codes[row].copy()
        edits = [
            Edit(part, _change(name, column, start[part], code), size, code)
            for part, (name, column) in enumerate(self.inputs.items())
            if all(edit.part != part for edit in made)
            for code, size in bins.alternatives(column, start[part], _MAX_LEVELS)
        ]
        start[[edit.part for edit in made]] = [edit.code for edit in made]
        codes = np.tile(start, (len(edits), 1))
        for index, edit in enumerate(edits):
            codes[index, edit.part] = edit.code
        return edits, self._table.score(codes) if edits else self.scores[:0]

    def rules(self, rows: Sequence[int]) -> list[TableRules]:
        return [TableRules(self._table, self.scores, rows)]

    def grid(self) -> TableGrid:
        return TableGrid(self._table)

    def vectors(self, layout: Any = None) -> TableVectors:
        return TableVectors(self._table, layout)

    def embedding(self, important: Sequence[int]) -> Floats:
        inputs = self._table.leading_columns(important)
        return TableVectors(CodedTable(inputs, self.model)).encode(inputs)

    def _representatives(self, feature: int) -> Iterable[tuple[int, float]]:
        """Return a few codes, with weights, that stand for a feature's values."""
        if not has_many_categories(column := self._table.columns[feature]):
            return bins.representatives(column, REPLACEMENTS)
        groups = self._table.groups(feature, REPLACEMENTS)
        return zip(groups.typical.tolist(), groups.shares.tolist(), strict=True)

    def _shuffles(
        self, features: Sequence[int], rng: np.random.Generator
    ) -> Iterator[tuple[float, Ints]]:
        """Yield a weight and the table's codes for several joint shuffles of these columns."""
        for _ in range(REPLACEMENTS):
            codes = self._table.codes.copy()
            codes[:, features] = rng.permutation(self._table.codes[:, features])
            yield 1 / REPLACEMENTS, codes


def affordable_columns(cap: int) -> int:
    """Return how many columns are tested where reliance may take at most `cap` queries."""
    return max(_MIN_TESTED_IF_CAPPED, cap // (REPLACEMENTS * _MIN_ROWS_IF_CAPPED))


def _sobol_points(
    count: int, dimensions: int, batch_size: int, rng: np.random.Generator
) -> Iterator[Floats]:
    """Yield batches of quasi-random points in the unit cube. Fewer suffice than if random."""
    sobol = Sobol(dimensions, seed=rng) if dimensions <= _MAX_SOBOL_COLUMNS else None
    for start in range(0, count, batch_size):
        size = min(batch_size, count - start)
        with warnings.catch_warnings(action="ignore"):  # Sobol prefers a power of two
            points = sobol.random(size) if sobol else rng.random((size, dimensions))
        yield points


def _change(name: str, column: Column, before: int, after: int) -> Change:
    return Change(
        feature=name, before=cell(column.values[before]), after=cell(column.values[after])
    )
