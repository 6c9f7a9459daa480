"""Rates every box that differs from one box in a single condition, all at once.

A box's *gain* counts the real rows that it describes rightly and that no earlier rule does. Its
*excess* is its odds of a miss over the allowed odds, or 1 if that is more. At a given *strictness*,
the best box has the highest gain / excess ** strictness, after charges for length and misses.
"""

from dataclasses import dataclass

import numpy as np

from xdl_monitor.data.sample import Floats, Ints, Mask
from xdl_monitor.explainers.slices.bins import UNNAMED, WIDTH
from xdl_monitor.perturbation.grid import Box

# The kinds of row that are counted: real ones with and without the answer, then perturbed ones.
KINDS = 4
GAIN, REAL_MISS, HIT, MISS = range(KINDS)

# A condition must add about this share to the gain, and each category that it lists a little more.
_COST_OF_A_CONDITION, _COST_OF_A_CATEGORY = 0.08, 0.015
# In rows gained. It stops a rule from straying past the model's own threshold to use up its misses.
_COST_OF_A_MISS = 4
_MAX_CATEGORIES_LISTED = 8
_LEAST_IMPROVEMENT = 0.002
_PRIOR_ROWS = 2
_TINY = 1e-9
_BINS = np.arange(WIDTH)


@dataclass(frozen=True)
class Goal:
    """The shares of perturbed and of real rows that a box may miss, and its most conditions."""

    misses: float
    real_misses: float
    max_conditions: int


class Moves:
    """The moves from a box: to stay, to drop a condition, or to add or change one.

    `totals` has shape (kinds, axes, bins), and weighs the rows that meet the box's conditions on
    every other axis. Each axis's bins are put in two orders, and a new condition allows the first
    few of either.
    """

    def __init__(
        self, box: Box, totals: Floats, is_ordered: Mask, is_usable: Mask, goal: Goal
    ) -> None:
        self.box, self._is_ordered, self._is_usable = box, is_ordered[:, None], is_usable
        held, allowed = list(box), np.ones_like(is_usable)
        allowed[held] = np.reshape([*box.values()], (-1, WIDTH))
        has_condition = np.isin(np.arange(len(allowed)), held)[:, None]

        keys = self._sort_keys(totals, allowed, goal)
        self._orders = keys.argsort(axis=2, kind="stable")
        listed = self._listed(_BINS + 1, (self._orders == UNNAMED).cumsum(axis=2) > 0)
        is_move = np.isfinite(keys).sum(axis=2, keepdims=True) > _BINS
        is_move &= listed <= _MAX_CATEGORIES_LISTED
        is_move &= has_condition | (len(box) < goal.max_conditions)
        self._changes = np.argwhere(is_move)

        places = self._orders + WIDTH * np.arange(len(allowed))[:, None]
        changed = totals.reshape(KINDS, -1).take(places, axis=1).cumsum(axis=3)[:, is_move]
        sums = np.column_stack([totals[:, 0] @ allowed[0], totals[:, held].sum(axis=2), changed])
        listed_now = self._listed(allowed.sum(axis=1, keepdims=True), allowed[:, [UNNAMED]])
        paid = has_condition * _cost(listed_now)
        costs = np.hstack([-_LEAST_IMPROVEMENT, -paid[held, 0], (_cost(listed) - paid)[is_move]])

        hits = sums[HIT] + _TINY
        odds = (sums[MISS] + _TINY) / hits * (1 / goal.misses - 1)
        real_odds = sums[REAL_MISS] / (sums[GAIN] + _TINY) * (1 / goal.real_misses - 1)
        self._log_excess = np.log(np.maximum(np.maximum(odds, real_odds), 1))
        costs += _COST_OF_A_MISS * sums[MISS] / (sums[MISS] + hits)
        with np.errstate(divide="ignore"):
            self._worth = np.log(sums[GAIN]) - costs
        self.gain, self.is_precise = float(sums[GAIN, 0]), not self._log_excess[0]

    def best(self, strictness: float) -> Box | None:
        """Return the box after the best move, or None if that is to stay."""
        move, held = int((self._worth - strictness * self._log_excess).argmax()), list(self.box)
        if not move:
            return None
        if move <= len(held):
            return {axis: bins for axis, bins in self.box.items() if axis != held[move - 1]}
        order, axis, last = self._changes[move - 1 - len(held)].tolist()
        return self.box | {axis: np.isin(_BINS, self._orders[order, axis, : last + 1])}

    def _sort_keys(self, totals: Floats, allowed: Mask, goal: Goal) -> Floats:
        """Return two keys for each bin, which are infinite for those that cannot be allowed.

        A range keeps one end and moves the other. Categories go by their rate of misses, and by how
        many misses too many each brings for a row gained.
        """
        misses, sizes = totals[MISS] + totals[REAL_MISS], totals.sum(axis=0)
        usual = misses.sum(axis=1, keepdims=True) / (sizes.sum(axis=1, keepdims=True) + _TINY)
        rates = (misses + _PRIOR_ROWS * usual) / (sizes + _PRIOR_ROWS)
        prices = (misses - goal.misses * sizes) / (totals[GAIN] + 1)
        upwards = np.where(allowed.cumsum(axis=1), _BINS, np.inf)
        downwards = np.where(allowed[:, ::-1].cumsum(axis=1)[:, ::-1], -_BINS, np.inf)
        keys = np.where(self._is_ordered, [upwards, downwards], [rates, prices])
        return np.where(self._is_usable, keys, np.inf)

    def _listed(self, taken: Ints, has_unnamed: Mask) -> Ints:
        """Count the categories that `BinnedColumn.conditions` lists to allow `taken` bins."""
        left = self._is_usable.sum(axis=1, keepdims=True) - taken
        lists_others = has_unnamed | (~self._is_usable[:, [UNNAMED]] & (2 * left < taken))
        return np.where(self._is_ordered, 0, np.where(lists_others, left, taken))


def _cost(listed: Ints) -> Floats:
    return _COST_OF_A_CONDITION + _COST_OF_A_CATEGORY * listed
