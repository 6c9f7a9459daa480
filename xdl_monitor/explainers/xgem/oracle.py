"""The proxy oracle: classifiers that read an attribute from the model's inputs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from xdl_monitor.data.sample import Floats, Inputs, Ints
from xdl_monitor.explainers.xgem.networks import Network
from xdl_monitor.explainers.xgem.oracle_training import FOLDS, train_oracles
from xdl_monitor.explainers.xgem.population import Population
from xdl_monitor.perturbation.vectors import vectors_of
from xdl_monitor.results import Record

Oracle = Callable[[Inputs], Floats]
"""A function that returns each row's probability of each group."""

_MAX_ACCURACY_LOST = 0.03


@dataclass(frozen=True)
class Panel:
    """Oracles that were each fitted without one fold. Their spread shows the error of fitting.

    `read_all` returns probabilities by row, oracle and group. `folds` has, for each sampled row,
    the oracle that has not seen it.
    """

    read_all: Callable[[Inputs], Floats]
    folds: Ints

    @classmethod
    def of_one(cls, oracle: Oracle, population: Population) -> Self:
        """Return a panel of a supplied oracle, which has seen none of the rows."""
        return cls(lambda inputs: oracle(inputs)[:, None], np.zeros(len(population.groups), int))

    def read(self, inputs: Inputs, rows: Ints) -> Floats:
        """Read variations of these sampled rows, each with the oracle that has not seen its row."""
        return np.asarray(self.read_all(inputs)[np.arange(len(rows)), self.folds[rows]])


class SavedOracle(Record):
    """A trained panel, as it is stored between audits, with its balanced held-out `accuracy`."""

    layout: Any
    networks: str
    accuracy: float = 0

    @classmethod
    def fit(cls, population: Population, rng: np.random.Generator) -> Self:
        """Train on rows balanced over stratum and group, lest it read the label instead."""
        vectors, rows = vectors_of(population.space), population.groups >= 0
        network = train_oracles(
            vectors.encode(population.inputs(rows)),
            population.groups[rows],
            population.fold_keys[rows],
            population.oracle_weights(rows),
            rng,
        )
        fitted = cls(layout=vectors.layout, networks=network.text)
        return fitted.model_copy(update={"accuracy": fitted._accuracy_on(population)})

    def load(self, population: Population) -> Panel:
        """Return the panel, ready for inputs from this population's space."""
        vectors, network = vectors_of(population.space, self.layout), Network(self.networks)

        def read_all(inputs: Inputs) -> Floats:
            logits = network(vectors.encode(inputs)).astype(float)
            return np.asarray(softmax(logits.reshape(len(logits), FOLDS, -1), axis=2))

        return Panel(read_all, population.fold_keys % FOLDS)

    def still_fits(self, population: Population) -> bool:
        """Return whether the oracle is about as accurate on this population as when trained."""
        return self._accuracy_on(population) >= self.accuracy - _MAX_ACCURACY_LOST

    def _accuracy_on(self, population: Population) -> float:
        rows = np.flatnonzero(population.groups >= 0)
        groups = population.groups[rows]
        guesses = self.load(population).read(population.inputs(rows), rows).argmax(axis=1)
        return float(np.mean([np.mean(guesses[groups == g] == g) for g in np.unique(groups)]))
