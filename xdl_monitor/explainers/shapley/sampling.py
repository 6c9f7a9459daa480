"""Estimates Shapley values from walks, each of which turns one donor into the row part by part.

A part's value is the mean step that it makes in the score. Four things save queries:

- every walk has its own donor and order, so the noise of both averages out together;
- each order is also walked backwards, which cancels all interactions of two parts;
- steps are averaged within strata of the donor's value, whose true shares are known;
- later walks measure only the parts that are still uncertain.
"""

import numpy as np

from xdl_monitor.data.sample import Floats, Ints, Mask
from xdl_monitor.explainers.shapley.game import STRATA, Game
from xdl_monitor.explainers.shapley.walks import walk

_MIN_WALKS = 4
_FIRST_WALKS = 64
_MIN_GROWTH = 0.5
# A part waits while another's error is this many times its own.
_WORST_FIRST = 2.5


def least_queries(parts: int) -> int:
    """Return the fewest queries that give each of so many parts a value and an error."""
    return _MIN_WALKS * 2 * (parts - 1)


def sample_values(
    game: Game, queries: int, scale: float, tolerance: float, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return the values and their variances, once errors are under `tolerance` times `scale`."""
    steps, order = _Steps(game), _spread_evenly(game.donor_scores, rng)
    is_open, walked = np.ones(game.parts, bool), 0
    walks = int(np.clip(queries // (4 * game.parts), _MIN_WALKS, _FIRST_WALKS))
    while True:
        donors = order[np.arange(walked, walked + walks) % len(order)]
        is_measured = game.differs[donors] & is_open
        sizes, asked = _walk_from(game, donors, is_measured, rng)
        steps.add(donors, is_measured, sizes)
        queries, walked = queries - asked, walked + walks
        values, variances = steps.estimate()
        doubts = np.sqrt(variances + (scale * steps.unseen_share()) ** 2)
        worst, goal = doubts.max(), tolerance * scale
        if worst <= goal:
            return values, variances
        is_open = doubts > max(goal, worst / _WORST_FIRST)
        # A call of the model has a cost of its own, so aim to finish in this one.
        growth = (worst / max(goal, worst / 2)) ** 2 - 1
        wanted = max(_FIRST_WALKS, int(walked * max(growth, _MIN_GROWTH)))
        most_per_walk = 2 * min(game.parts - 1, 2 * int(is_open.sum()))
        walks = min(wanted, queries // max(1, most_per_walk), game.masks_at_once // 4)
        if walks < max(_MIN_WALKS, min(walked // 8, _FIRST_WALKS)):
            return values, variances


def _spread_evenly(scores: Floats, rng: np.random.Generator) -> Ints:
    """Order the donors so that every run of them is spread evenly over their scores."""
    ranks, reversed_bits = np.arange(len(scores)), np.zeros(len(scores), int)
    for bit in range(len(scores).bit_length()):
        reversed_bits = reversed_bits << 1 | ranks >> bit & 1
    by_score = np.roll(scores.argsort(kind="stable"), rng.integers(len(scores)))
    return np.asarray(by_score[reversed_bits.argsort()])


def _walk_from(
    game: Game, donors: Ints, is_measured: Mask, rng: np.random.Generator
) -> tuple[Floats, int]:
    def ask(kept: Mask, walks: Ints) -> Floats:
        return game.ask(kept, donors[walks])

    rises = game.score - game.donor_scores[donors]
    return walk(game.differs[donors], is_measured, rises, ask, game.masks_at_once, rng)


class _Steps:
    """The count, sum and sum of squares of the steps so far, by part and by the donor's stratum.

    Donors that equal the row in a part are left out of its strata, as their step is surely 0.
    """

    def __init__(self, game: Game) -> None:
        self._cells = game.strata + STRATA * np.arange(game.parts, dtype=np.int32)
        self._shape = game.parts, STRATA
        self._shares = self._totals(self._cells[game.differs]) / len(game.differs)
        self._counts, self._sums, self._squares = np.zeros((3, *self._shape))

    def add(self, donors: Ints, is_measured: Mask, sizes: Floats) -> None:
        cells = self._cells[donors][is_measured]
        self._counts += self._totals(cells)
        self._sums += self._totals(cells, sizes)
        self._squares += self._totals(cells, sizes**2)

    def estimate(self) -> tuple[Floats, Floats]:
        """Return each part's mean step over all donors, and the variance of that estimate."""
        counts, sums, squares = self._counts, self._sums, self._squares
        count = np.maximum(counts.sum(axis=1, keepdims=True), 1)
        mean = sums.sum(axis=1, keepdims=True) / count
        spread = (squares.sum(axis=1, keepdims=True) - count * mean**2) / np.maximum(count - 1, 1)
        seen = np.maximum(counts, 1)
        means = np.where(counts > 0, sums / seen, mean)
        # One step's worth of the part's whole spread keeps a thin stratum from seeming certain.
        within = np.maximum(squares - counts * means**2 + spread, 0) / seen
        return (self._shares * means).sum(axis=1), (self._shares**2 * within / seen).sum(axis=1)

    def unseen_share(self) -> Floats:
        """Return the share of walks in which a part could make a step unlike any seen so far."""
        return np.asarray(self._shares.sum(axis=1) / (self._counts.sum(axis=1) + 1))

    def _totals(self, cells: Ints, amounts: Floats | None = None) -> Floats:
        totals = np.bincount(cells, amounts, self._shape[0] * STRATA)
        return totals.astype(float).reshape(self._shape)
