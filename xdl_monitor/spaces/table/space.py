"""The table space."""

from collections.abc import Iterator, Sequence

import numpy as np

from xdl_monitor.results import Column, Condition, Floats, Inputs, Ints
from xdl_monitor.serving.model import Model
from xdl_monitor.spaces.space import Neighbourhood
from xdl_monitor.spaces.table import bins
from xdl_monitor.spaces.table.rules import TableRules
from xdl_monitor.spaces.table.table import Table
from xdl_monitor.spaces.table.vectors import TableVectors

_REPLACEMENTS = 12
_BACKGROUND_ROWS = 100
_MOST_LEVELS = 50
_CELLS_A_STEP = 2_000_000_000


class TableSpace:
    """Parts and features are both the columns."""

    def __init__(self, inputs: Inputs, model: Model) -> None:
        self._table = Table(inputs, model)
        self.model = model
        self.inputs = inputs
        self.features = self._table.features
        self.scores = self._table.score(self._table.codes)
        self.answers = model.task.decide(self.scores)
        self.query_limit = _CELLS_A_STEP // len(self.features)
        self._descriptions: dict[tuple[int, int], str] = {}

    def neighbourhoods(
        self, rows: Sequence[int], samples: int, rng: np.random.Generator
    ) -> Iterator[Neighbourhood]:
        """Every row shares one pool, whose columns are drawn independently from the sample.

        A perturbation keeps a part when its value falls in the row's bin, so only `kept` differs
        between rows, and the model is asked once.
        """
        table = self._table
        sample_bins = np.stack(
            [
                bins.bin_of(c.codes, edges)
                for c, edges in zip(table.columns, table.edges, strict=True)
            ]
        )
        sample_bins = sample_bins.astype(np.min_scalar_type(sample_bins.max()))
        features = np.arange(len(self.features))
        pool_bins, pool_scores = [], []
        for start in range(0, samples, table.rows_at_once):
            size = min(table.rows_at_once, samples - start)
            donors = rng.integers(len(table.codes), size=(size, len(features)))
            pool_bins.append(sample_bins[features, donors].T)
            pool_scores.append(table.score(table.codes[donors, features]))
        pool, scores = np.ascontiguousarray(np.hstack(pool_bins)), np.vstack(pool_scores)
        for row in rows:
            yield Neighbourhood(pool == sample_bins[:, [row]], scores, features)

    def describe(self, row: int, part: int) -> str:
        table = self._table
        index = int(bins.bin_of(table.codes[row, part], table.edges[part]))
        if (part, index) not in self._descriptions:
            low, high = table.edges[part][index : index + 2]
            conditions = bins.conditions(self.features[part], table.columns[part], low, high)
            self._descriptions[part, index] = Condition.phrases(conditions)[0]
        return self._descriptions[part, index]

    def replacements(self, feature: int) -> Iterator[tuple[float, Floats]]:
        # Random draws would leave noise in the average, which biases the shortcut check.
        table = self._table
        for code, weight in bins.representatives(table.columns[feature], _REPLACEMENTS):
            scores = self.scores.copy()
            changed = table.codes[:, feature] != code
            if changed.any():
                codes = table.codes[changed]
                codes[:, feature] = code
                scores[changed] = table.score(codes)
            yield weight, scores

    def replacements_together(
        self, features: Sequence[int], rng: np.random.Generator
    ) -> Iterator[tuple[float, Floats]]:
        table = self._table
        for _ in range(_REPLACEMENTS):
            codes = table.codes.copy()
            codes[:, features] = rng.permutation(table.codes[:, features])
            yield 1 / _REPLACEMENTS, table.score(codes)

    def levels(self, feature: int) -> Ints:
        column = self._table.columns[feature]
        return bins.bin_of(column.codes, bins.level_edges(column))

    def own_effects(self, feature: int, others: Inputs) -> tuple[Floats, Floats]:
        name = self.features[feature]
        values = Column.joined([self.inputs[name], others[name]])
        level_of_code, typical = bins.typical_values(values, bins.level_edges(values), _MOST_LEVELS)
        background = np.arange(min(_BACKGROUND_ROWS, len(self.answers)))
        inputs = dict(self._table.inputs(self._table.codes[np.tile(background, len(typical))]))
        inputs[name] = Column(values.values, np.repeat(typical, len(background)))
        margins = self.model.task.margins(self.model.score(inputs))
        effects = margins.reshape(len(typical), len(background), -1).mean(axis=1)
        by_row = effects[level_of_code[values.codes]]
        return by_row[: len(self.answers)], by_row[len(self.answers) :]

    def edits(self, row: Inputs) -> tuple[Inputs, Floats]:
        start = np.array([column.codes[0] for column in row.values()])
        changes = [
            (feature, code, size)
            for feature, column in enumerate(self._table.columns)
            for code, size in bins.alternatives(column, start[feature], _MOST_LEVELS)
        ]
        codes = np.tile(start, (len(changes), 1))
        for index, (feature, code, _) in enumerate(changes):
            codes[index, feature] = code
        return self._table.inputs(codes), np.array([size for _, _, size in changes])

    def rules(self) -> TableRules:
        return TableRules(self._table, self.answers)

    def vectors(self) -> TableVectors:
        return TableVectors(self._table)
