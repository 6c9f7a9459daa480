"""Today's model, asked about the rows that have outcomes under each stand-in for some features."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from xdl_monitor.checks.performance.predictions import Predictions
from xdl_monitor.data.sample import Floats, Inputs
from xdl_monitor.impact.removal import Removal
from xdl_monitor.models.model import take
from xdl_monitor.models.outputs.task import Task

MAX_LEARNED_ROWS = 2000
_MAX_PARTNERS = 30
_ADDITIVE_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Trial:
    """The rows with outcomes, and their scores under each of the `removal`'s stand-ins."""

    rows: Predictions
    names: Sequence[str]
    removal: Removal
    scores: Floats

    @classmethod
    def of(cls, rows: Predictions, names: Sequence[str], removal: Removal) -> "Trial":
        inputs = take(rows.cohort.space.inputs, rows.is_known)
        # Filling one array takes half the memory of stacking a list.
        each: np.dtype[Any] = np.dtype((float, rows.scores.shape))
        scores = np.fromiter(removal.each_score(inputs), each, len(removal.stand_ins))
        return cls(rows, names, removal, scores)

    @property
    def shares(self) -> Floats:
        return np.array([stand_in.weight for stand_in in self.removal.stand_ins])

    @cached_property
    def averaged(self) -> Floats:
        return np.tensordot(self.shares, self.scores, 1)

    @cached_property
    def is_additive(self) -> bool:
        return is_additive(self.rows.cohort.space.model.task, self.scores[0], self.scores[-1])

    def loss(self, scores: Floats) -> float:
        return self.rows.mean(self.rows.losses(scores - self.rows.observed)).value

    def other_columns(self) -> Inputs:
        inputs = take(self.rows.cohort.space.inputs, self.rows.is_known)
        return {name: column for name, column in inputs.items() if name not in self.names}


def is_additive(task: Task, first: Floats, last: Floats) -> bool:
    """Tell from the scores under two stand-ins whether all margins move alike, as if linear."""
    moves = task.margins(last) - task.margins(first)
    spread = np.median(np.abs(moves - np.median(moves, axis=0)))
    return bool(spread <= _ADDITIVE_TOLERANCE * np.median(np.abs(moves)))


def partners(columns: Inputs, targets: Floats) -> list[str]:
    """Return all the names or, of very many, those whose codes go most with the targets."""
    centred = targets - targets.mean(axis=0)

    def tie(name: str) -> float:
        codes = columns[name].codes
        return float(np.linalg.norm(codes @ centred) / (codes.std() or 1))

    return sorted(columns, key=tie, reverse=True)[:_MAX_PARTNERS]
