"""What a kind of data must offer so that one LIME, one anchor search and one xGEM can serve it.

Rows are positions in the sample. Features are positions in `Space.features`.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np

from xdl_monitor.results import Condition, Floats, Inputs, Ints, Mask
from xdl_monitor.serving.model import Model

Rule = TypeVar("Rule", bound=Hashable)


@dataclass(frozen=True)
class Neighbourhood:
    """Perturbations of one row, with the model's scores for them.

    `kept` has a row for each part and a column for each perturbation. `features` says which feature
    each part stands for.
    """

    kept: Mask
    scores: Floats
    features: Ints


RuleSampler = Callable[[Sequence[Rule], Ints, Ints], Floats]
"""Given rules and, for each, the index of its first draw and a count, the model's answers for those
draws, end to end. A rule's draws are independent; other rules' draws of the same index are not."""


class Rules(Protocol[Rule]):
    """The rules that can be made of a space's parts. Equal rules compare equal."""

    @property
    def empty(self) -> Rule: ...

    def extensions(self, rule: Rule, row: int, parts: Sequence[int]) -> Iterator[Rule]:
        """The narrower rules that add one condition, about one of `parts`, which the row meets."""

    def covered(self, rule: Rule) -> Mask:
        """Which rows of the sample meet the rule."""

    def coverage(self, rule: Rule) -> float:
        """The share of the sample that meets the rule."""

    def conditions(self, rule: Rule) -> tuple[Condition, ...]: ...

    def sampler(self, rng: np.random.Generator, most_draws: int) -> RuleSampler[Rule]: ...


class Vectors(Protocol):
    """Inputs as float vectors, for the networks that are fitted to the traffic.

    A vector starts with `continuous` standardised numbers, followed by one-hot `blocks`.
    """

    @property
    def continuous(self) -> int: ...

    @property
    def blocks(self) -> tuple[int, ...]: ...

    def encode(self, inputs: Inputs) -> Floats: ...

    def decode(self, vectors: Floats) -> Inputs:
        """The nearest valid inputs."""


class Space(Protocol):
    @property
    def model(self) -> Model: ...

    @property
    def inputs(self) -> Inputs: ...

    @property
    def features(self) -> tuple[str, ...]: ...

    @property
    def scores(self) -> Floats:
        """The model's scores for the sample."""

    @property
    def answers(self) -> Floats:
        """The model's decisions for the sample."""

    @property
    def query_limit(self) -> int:
        """About the most queries that one step should make, given how large an input is."""

    def neighbourhoods(
        self, rows: Sequence[int], samples: int, rng: np.random.Generator
    ) -> Iterator[Neighbourhood]:
        """For each row in turn, so many perturbations of it."""

    def describe(self, row: int, part: int) -> str:
        """What keeping this part of the row means, in words."""

    def replacements(self, feature: int) -> Iterator[tuple[float, Floats]]:
        """Scores for the sample with the feature replaced in several ways, each with its weight.

        The weights sum to 1, and together stand for a replacement drawn from the traffic.
        """

    def replacements_together(
        self, features: Sequence[int], rng: np.random.Generator
    ) -> Iterator[tuple[float, Floats]]:
        """The same for several features at once, which take their values from one other row."""

    def levels(self, feature: int) -> Ints:
        """Each row's value of the feature, as one of some levels that are finer than its bins."""

    def own_effects(self, feature: int, others: Inputs) -> tuple[Floats, Floats]:
        """The mean margins of some of this sample's rows, given another row's value of the feature.

        For each row of this sample, and then for each of `others`.
        """

    def edits(self, row: Inputs) -> tuple[Inputs, Floats]:
        """The inputs that differ from this one row in one feature, and by how much, from 0 to 1."""

    def rules(self) -> Rules[Any]: ...

    def vectors(self) -> Vectors: ...
