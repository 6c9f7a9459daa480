"""Inputs as float vectors, which xGEM's networks and the soft tree are trained on."""

from typing import Any, Protocol, runtime_checkable

import numpy as np

from xdl_monitor.data.sample import Floats, Inputs, Ints
from xdl_monitor.perturbation.space import Space


class Vectors(Protocol):
    """An encoding of a sample's inputs: standardised numbers, followed by one-hot blocks."""

    @property
    def continuous(self) -> int:
        """How many standardised numbers a vector starts with."""

    @property
    def blocks(self) -> tuple[int, ...]:
        """The size of each one-hot block."""

    @property
    def grid(self) -> tuple[int, int, int] | None:
        """The channels, height and width, if a vector is a small image."""

    @property
    def layout(self) -> Any:
        """A JSON value from which the same encoding can be built for another sample."""

    @property
    def unknown_share(self) -> float:
        """The largest share of any input's values that the layout has no place for."""

    def encode(self, inputs: Inputs) -> Floats:
        """Return a vector for each row of `inputs`."""

    def decode(self, vectors: Floats) -> Inputs:
        """Return the valid inputs that are nearest to the vectors."""

    def shift(self, inputs: Inputs, start: Inputs, end: Inputs) -> Inputs:
        """Change each row of `inputs` in the way that its row of `start` changes into `end`."""

    def augment(self, rows: Ints, rng: np.random.Generator) -> Inputs:
        """Return a plausible variation of each of these rows, made from these rows alone."""


@runtime_checkable
class SupportsVectors(Protocol):
    """A space whose rows can be encoded as vectors."""

    def vectors(self, layout: Any = None) -> Vectors:
        """Return the encoding with a saved `layout`, or else one that is fitted to this sample."""


def vectors_of(space: Space, layout: Any = None) -> Vectors:
    """Return a space's vector encoding, or raise TypeError if it has none."""
    if not isinstance(space, SupportsVectors):
        raise TypeError("This kind of input has no vectors. A check's `kinds` must leave it out.")
    return space.vectors(layout)
