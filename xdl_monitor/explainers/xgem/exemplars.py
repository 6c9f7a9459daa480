"""Finds rows' exemplars: nearby points on a generator's manifold that get another decision."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from xdl_monitor.data.sample import Floats, Inputs, Ints, Mask
from xdl_monitor.explainers.xgem.search import find_exemplars
from xdl_monitor.models.model import Model
from xdl_monitor.perturbation.space import Space
from xdl_monitor.perturbation.vectors import Vectors, vectors_of

_VALUES_AT_ONCE = 4_000_000
# The standard deviation of the search's probes. An image VAE puts colours on distant plateaus,
# which only a wide probe spans. On tables, such a probe finds a direction in models that have none.
_TABLE_PROBE, _IMAGE_PROBE = 0.6, 2.0


class Generator(Protocol):
    """A generative model with a latent space, such as a VAE."""

    def encode(self, inputs: Inputs) -> Floats:
        """Return a latent point for each row."""

    def decode(self, latents: Floats) -> Inputs:
        """Return valid inputs for latent points, made of values that the sample has."""


@dataclass(frozen=True)
class Manifold:
    """The variations that a generator can make of a space's rows, which keep `fixed` features.

    A generator redraws a row roughly, and the model may decide by the detail that it loses. So it
    supplies only the change, and a row's own latent point stands for exactly that row.
    """

    space: Space
    generator: Generator
    fixed: Collection[str] = ()

    @property
    def model(self) -> Model:
        return self.space.model

    def inputs(self, rows: Ints) -> Inputs:
        return {name: column.take(rows) for name, column in self.space.inputs.items()}

    @cached_property
    def origins(self) -> Floats:
        """Each row's own latent point."""
        return self.generator.encode(self.space.inputs)

    def redraw(self, latents: Floats, rows: Ints) -> Inputs:
        """Decode latent points, taking the fixed features of each from its entry in `rows`."""
        fixed = {name: self.space.inputs[name].take(rows) for name in self.fixed}
        return {**self.generator.decode(latents), **fixed}

    def decode(self, latents: Floats, rows: Ints) -> Inputs:
        """Change each of `rows` as its redrawing changes, from its origin to its latent point."""
        distinct, positions = np.unique(rows, return_inverse=True)
        redrawn = self.redraw(self.origins[distinct], distinct)
        start = {name: column.take(positions) for name, column in redrawn.items()}
        return self._vectors.shift(self.inputs(rows), start, self.redraw(latents, rows))

    def score(self, latents: Floats, rows: Ints) -> Floats:
        """Decode and score latent points, in batches of bounded size."""
        width = sum(
            column.values[0].size if column.values.ndim > 1 else 1
            for column in self.space.inputs.values()
        )
        size = max(1, _VALUES_AT_ONCE // width)
        batches = (slice(start, start + size) for start in range(0, len(rows), size))
        return np.vstack(
            [self.model.score(self.decode(latents[batch], rows[batch])) for batch in batches]
        )

    @cached_property
    def _vectors(self) -> Vectors:
        return vectors_of(self.space)


@dataclass(frozen=True)
class LatentFold:
    """The rows that one generator varies, with their latent points, inputs and decisions."""

    manifold: Manifold
    rows: Ints
    latents: Floats
    inputs: Inputs
    decisions: Ints

    @classmethod
    def of(cls, manifold: Manifold, rows: Ints) -> Self:
        decisions = manifold.space.answers[rows].astype(int)
        return cls(manifold, rows, manifold.origins[rows], manifold.inputs(rows), decisions)

    def search(self, chosen: Ints, targets: Ints, rng: np.random.Generator) -> "Exemplars":
        """Search for an exemplar of its target class from each `chosen` row."""
        manifold, task = self.manifold, self.manifold.model.task
        rows, starts = self.rows[chosen], self.latents[chosen]

        def judge(latents: Floats, searches: Ints) -> tuple[Mask, Floats]:
            scores = manifold.score(latents, rows[searches])
            margins = task.margins(scores)
            is_target = targets[searches, None] == np.arange(margins.shape[1])
            lead = margins[is_target] - np.where(is_target, -np.inf, margins).max(axis=1)
            return task.decide(scores) == targets[searches], lead

        is_across = targets[:, None] == self.decisions
        probe_scale = _IMAGE_PROBE if manifold.space.column(0) is None else _TABLE_PROBE
        ends, found = find_exemplars(judge, starts, self.latents, is_across, probe_scale, rng)
        moves = rng.standard_normal(ends.shape)
        moves *= (np.linalg.norm(ends - starts, axis=1) / np.linalg.norm(moves, axis=1))[:, None]
        points = starts[found], ends[found], (starts + moves)[found]
        return Exemplars(manifold, rows[found], targets[found], *points)


@dataclass(frozen=True)
class Exemplars:
    """One generator's successful searches, each from a row's latent point to its target class.

    `starts`, `ends` and `controls` are latent points. A control is as far from its start as the end
    is, but in a random direction.
    """

    manifold: Manifold
    rows: Ints
    targets: Ints
    starts: Floats
    ends: Floats
    controls: Floats

    def decode(self, latents: Floats) -> Inputs:
        """Decode one latent point for each search."""
        return self.manifold.decode(latents, self.rows)

    def confidence(self, pairs: Ints, offsets: Floats) -> Floats:
        """Return the target's probability on these searches' lines, at `offsets` past the end."""
        moves = self.ends[pairs] - self.starts[pairs]
        moves /= np.maximum(np.linalg.norm(moves, axis=1, keepdims=True), 1e-12)
        points = self.ends[pairs, None] + offsets[:, None] * moves[:, None]
        pair_of_point = np.repeat(pairs, len(offsets))
        scores = self.manifold.score(
            points.reshape(len(pair_of_point), -1), self.rows[pair_of_point]
        )
        return scores[np.arange(len(pair_of_point)), self.targets[pair_of_point]].reshape(
            len(pairs), -1
        )
