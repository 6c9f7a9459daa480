"""The table space."""

from collections.abc import Iterator, Sequence

import numpy as np

from xdl_monitor.results import Condition, Floats, Inputs
from xdl_monitor.serving.model import Model
from xdl_monitor.spaces.space import Neighbourhood
from xdl_monitor.spaces.table import bins
from xdl_monitor.spaces.table.rules import TableRules
from xdl_monitor.spaces.table.table import Table
from xdl_monitor.spaces.table.vectors import TableVectors

_REPLACEMENTS = 12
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

    def rules(self) -> TableRules:
        return TableRules(self._table, self.answers)

    def vectors(self) -> TableVectors:
        return TableVectors(self._table)
