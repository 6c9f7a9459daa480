"""Remembers the model's scores for a table's perturbed rows, which an audit's steps often share."""

from functools import cached_property

import numpy as np

from xdl_monitor.data.sample import Floats, Ints, Mask

_MAX_SCORES = 4_000_000


class KnownScores:
    """Scores by a row's hash. Each hash has one slot, which holds the last row that came to it."""

    def __init__(self, rows: int, outputs: int) -> None:
        self._slots, self._outputs = max(2, min(rows, _MAX_SCORES // outputs)), outputs

    def __reduce__(self) -> tuple[type, tuple[int, int]]:
        """Send a worker an empty one, as this may take tens of megabytes."""
        return KnownScores, (self._slots, self._outputs)

    def has(self, hashes: Ints) -> Mask:
        return np.asarray(self._hashes.take(hashes % self._slots) == hashes)

    def get(self, hashes: Ints) -> Floats:
        """Return scores that hold only for the rows that it `has`."""
        return self._scores.take(hashes % self._slots, 0)

    def add(self, hashes: Ints, scores: Floats) -> None:
        slots = hashes % self._slots
        self._hashes[slots] = hashes
        stayed = np.flatnonzero(self._hashes.take(slots) == hashes)
        self._scores[slots[stayed]] = scores.take(stayed, 0)

    @cached_property
    def _hashes(self) -> Ints:
        """An empty slot holds a hash that belongs in the next one, and so matches no row."""
        return np.arange(1, self._slots + 1)

    @cached_property
    def _scores(self) -> Floats:
        return np.zeros((self._slots, self._outputs))
