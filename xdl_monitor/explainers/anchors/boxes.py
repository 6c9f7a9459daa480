"""Searches the pool for the widest box in which nearly all rows get one answer.

It makes the best move again and again. Strictness starts low, so that the conditions which lose the
fewest rows come first, and rises until the box is precise enough.
"""

from collections.abc import Sequence

import numpy as np

from xdl_monitor.data.sample import Floats, Ints, Mask
from xdl_monitor.explainers.anchors.moves import GAIN, HIT, KINDS, MISS, REAL_MISS, Goal, Moves
from xdl_monitor.explainers.anchors.pool import Pool
from xdl_monitor.explainers.slices.bins import WIDTH
from xdl_monitor.perturbation.grid import Box, Grid

_STRICTNESS = (0.4, 0.7, 1.2, 2, 4, 30, 1000)
_MOVES_AT_EACH = 8
_AXES_SEARCHED = 16
# An earlier box that has kept this share of its gain is not worth a search from nothing.
_GAIN_KEPT = 0.7


class BoxSearch:
    """A search on these `axes` for the answer of the pool's rows that are marked `is_hit`.

    Only the real rows marked `is_open` are a gain, since earlier rules describe the others.
    """

    def __init__(
        self, grid: Grid, pool: Pool, axes: Ints, is_hit: Mask, is_open: Mask, goal: Goal
    ) -> None:
        self._axes, self._goal, self._cells = axes.tolist(), goal, pool.cells.T[axes]
        self._is_ordered, self._is_usable = grid.is_ordered[axes], grid.is_usable[axes]
        self._weights = np.concatenate([is_open | ~is_hit[pool.real], pool.weights])
        kinds = np.where(is_hit, HIT, MISS)
        kinds[pool.real] = np.where(is_hit[pool.real], GAIN, REAL_MISS)
        self._offsets = WIDTH * kinds

    def best(self, earlier: Box | None, earlier_gain: float) -> tuple[Box | None, float]:
        """Return a precise box with its gain, or None. It first tries to mend an `earlier` one."""
        found: list[Moves] = []
        if earlier is not None:
            start = {self._axes.index(axis): bins for axis, bins in earlier.items()}
            found += self._climb(start, _STRICTNESS[2:])
        if not found or found[0].gain < _GAIN_KEPT * earlier_gain:
            # Mild conditions may use up the rule's length, and then only strong ones will do.
            found += self._climb({}, _STRICTNESS) or self._climb({}, _STRICTNESS[3:])
        if not found:
            return None, 0
        best = max(found, key=lambda moves: moves.gain)
        return {self._axes[index]: bins for index, bins in best.box.items()}, best.gain

    def _climb(self, start: Box, stages: Sequence[float]) -> list[Moves]:
        """Return where the best moves from `start` lead, if that is precise enough."""
        moves = self._moves(start)
        for strictness in stages:
            for _ in range(_MOVES_AT_EACH):
                if (box := moves.best(strictness)) is None:
                    break
                moves = self._moves(box)
        return [moves] if moves.gain and moves.is_precise else []

    def _moves(self, box: Box) -> Moves:
        return Moves(box, self._totals(box), self._is_ordered, self._is_usable, self._goal)

    def _totals(self, box: Box) -> Floats:
        breaks = {axis: ~bins.take(self._cells[axis]) for axis, bins in box.items()}
        broken = sum(breaks.values(), np.zeros(len(self._weights), np.uint8))
        inside, near = np.flatnonzero(broken == 0), np.flatnonzero(broken == 1)
        totals = self._weigh(self._cells, inside)
        for axis, is_broken in breaks.items():
            totals[axis] += self._weigh(self._cells[axis, None], near[is_broken.take(near)])[0]
        return totals.reshape(-1, KINDS, WIDTH).swapaxes(0, 1)

    def _weigh(self, cells: Ints, rows: Ints) -> Floats:
        """Sum these rows' weights by kind and bin, for each axis of `cells`."""
        offsets, weights = self._offsets.take(rows), self._weights.take(rows)
        sums = [np.bincount(offsets + bins.take(rows), weights, KINDS * WIDTH) for bins in cells]
        return np.array(sums, float)


def telling_axes(grid: Grid, pool: Pool, is_hit: Mask) -> Ints:
    """Return the few axes on which a single condition best tells the hits among the mixed rows."""
    if len(grid.is_ordered) <= _AXES_SEARCHED:
        return np.arange(len(grid.is_ordered))
    centred, scores = is_hit[pool.mixed] - is_hit[pool.mixed].mean(), []
    for bins, is_ordered in zip(pool.cells[pool.mixed].T, grid.is_ordered, strict=True):
        sums, sizes = np.bincount(bins, centred), np.bincount(bins)
        if is_ordered:
            sums, sizes = sums.cumsum(), sizes.cumsum()
        scores.append(np.max(sums**2 / (sizes * (len(bins) - sizes) + len(bins))))
    return np.sort(np.argsort(scores, kind="stable")[-_AXES_SEARCHED:])
