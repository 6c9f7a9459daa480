"""Optional abilities of a space. Each has one user, which is skipped if the space lacks it.

A space gains an ability by defining the protocol's method. It need not inherit from the protocol.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from xdl_monitor.data.sample import Floats, Inputs, Ints, Mask, Sample
from xdl_monitor.perturbation.space import Space
from xdl_monitor.results import Change


@dataclass(frozen=True)
class Edit:
    """A change to one part of a row. `size` runs from 0 to 1, and `code` is the new value."""

    part: int
    change: Change
    size: float
    code: int = 0


@runtime_checkable
class SupportsEdits(Protocol):
    """A space whose rows can be edited one part at a time, to find counterfactuals."""

    def edits(self, row: int, made: Sequence[Edit]) -> tuple[list[Edit], Floats]:
        """Return the edits that could follow those `made`, and the model's scores after each."""


@runtime_checkable
class SupportsDonors(Protocol):
    """A space whose parts are its input columns, so that Shapley values can compare whole rows."""

    def with_donors(self, row: int | Ints, kept: Mask, donors: Ints) -> Floats:
        """Score a row, or one for each mask, with the parts not kept from the donor beside it."""


@dataclass(frozen=True)
class Mixture:
    """Rows with other rows' parts mixed in. `is_real` marks the original parts of each."""

    space: Space
    is_real: Sequence[Mask]


@runtime_checkable
class SupportsMixing(Protocol):
    """A space in which one row's parts can be put into another, for the pointing game."""

    def mix_with_other_rows(self, rows: int, rng: np.random.Generator) -> Mixture | None:
        """Mix other rows' parts into the first `rows` rows. Return None if none can be mixed."""


@runtime_checkable
class SupportsEmbedding(Protocol):
    """A space whose rows can be compared by distance, to choose prototypes."""

    def embedding(self, important: Sequence[int]) -> Floats:
        """Return a point for each row, given the features with the most important first."""


@runtime_checkable
class SupportsMarks(Protocol):
    """A space of images. Some of its features may be laid over them, such as a watermark."""

    def is_mark(self, feature: int) -> bool:
        """Return whether a feature is a mark, whose level is 1 where it is present and else 0."""


@runtime_checkable
class SupportsTraits(Protocol):
    """A space whose rows are not columns, but have traits that are, such as a text's length."""

    def traits(self, sample: Sample) -> Inputs:
        """Return a column of numbers or names for each trait of any sample's rows."""


@runtime_checkable
class SupportsPicks(Protocol):
    """A space that can tell, before any row is explained, which explanations would show most."""

    def picks(self, budget: int) -> list[int]:
        """Return up to `budget` rows of the whole sample, the most telling first."""


@dataclass(frozen=True)
class StandIn:
    """One way to take some features out of any rows, such as giving a column one value.

    Attributes
    ----------
    weight, rows
        The share of the sample that it stands for, and the rows that are most like it.
    put_into
        Returns the rows with the stand-in in place of the features.
    label
        What it is in words, or None if that could reveal a row.
    """

    weight: float
    rows: Mask
    put_into: Callable[[Inputs], Inputs]
    label: str | None = None


@runtime_checkable
class SupportsStandIns(Protocol):
    """A space that can take features out of rows beyond its sample, to estimate their impact."""

    def stand_ins(self, features: Sequence[int], rng: np.random.Generator) -> list[StandIn]:
        """Return a few stand-ins whose weights sum to 1, or none if these features have none."""

    def score(self, inputs: Inputs) -> Floats:
        """Score any rows. Variations of the sample's own may need no queries."""
