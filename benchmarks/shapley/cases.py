"""A real table's model and window, with the rows to explain."""

from dataclasses import dataclass
from functools import cached_property
from time import process_time

import numpy as np

from benchmarks.real import models, tables
from xdl_monitor.audit.in_memory import load_from_memory
from xdl_monitor.data.sample import Column, Floats
from xdl_monitor.explainers.shapley.attribution import MAX_PROBABILITY_SCALE
from xdl_monitor.explainers.shapley.game import SampleBaseline
from xdl_monitor.explainers.shapley.values import TOLERANCE, shapley_values
from xdl_monitor.perturbation.space import Space
from xdl_monitor.seeds import stream


@dataclass(frozen=True)
class Run:
    """Each row's contributions, and the CPU seconds that a row took."""

    values: Floats
    seconds: float


@dataclass(frozen=True)
class Case:
    """The first `rows` rows of a space are explained, against all of its rows."""

    space: Space
    rows: int

    @classmethod
    def of(cls, table: str, family: str, window: int, rows: int, most: int | None = None) -> "Case":
        """Train on all features, or on the `most` that a linear model relies on most."""
        train, reference, traffic = tables.split(table)
        if most:
            train = train[[*models.trained("linear", train).by_reliance(train)[:most], "label"]]
        model = models.trained(family, train)
        held_out = traffic if len(traffic) >= len(reference) else reference
        data = held_out[model.features][:window].reset_index(drop=True)
        return cls(load_from_memory(model.path, data).traffic.space, rows)

    @cached_property
    def codes(self) -> Floats:
        """The window as a matrix of numbers, which is what `shap` masks fastest."""
        return np.column_stack([column.codes for column in self.space.inputs.values()]) * 1.0

    @property
    def unit(self) -> float:
        """What errors are divided by: 1 for probabilities, and else the values' spread."""
        return 1.0 if self.space.model.output_spec.classes else float(self.space.scores.std())

    def predict(self, row: int, codes: Floats) -> Floats:
        """Return the score that is explained for a row, from the model that we query too."""
        columns = zip(self.space.inputs.items(), codes.T.astype(np.int32), strict=True)
        inputs = {name: Column(column.values, cells) for (name, column), cells in columns}
        return self.space.explained_score(row, self.space.model.score(inputs))

    def ours(self, queries: int, tolerance: float = TOLERANCE, seed: int = 0) -> Run:
        started, values = process_time(), []
        baseline = SampleBaseline(self.space, np.arange(len(self.codes)))
        max_scale = MAX_PROBABILITY_SCALE if self.space.model.output_spec.classes else np.inf
        for row in range(self.rows):
            rng = stream(seed, "shapley", str(row))
            found = shapley_values(baseline.game(row), queries, rng, tolerance, max_scale)
            assert found is not None
            values.append(found.values)
        return Run(np.array(values), (process_time() - started) / self.rows)
