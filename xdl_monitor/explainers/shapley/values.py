"""Computes a game's Shapley values: exactly if that is affordable, and otherwise by sampling."""

from dataclasses import dataclass
from math import comb

import numpy as np

from xdl_monitor.data.sample import Floats
from xdl_monitor.explainers.shapley.game import Game
from xdl_monitor.explainers.shapley.sampling import least_queries, sample_values

TOLERANCE = 0.008
"""The standard error at which sampling stops, as a share of the scores' scale."""

_MAX_PARTS_ENUMERATED = 16
# A model's arithmetic can vary with the batch, so even a part that it ignores may seem to count.
_ROUNDING = 1e-5


@dataclass(frozen=True)
class ShapleyValues:
    """A value and its standard error for each part. The values sum to the score less the base."""

    values: Floats
    errors: Floats


def shapley_values(
    game: Game,
    queries: int,
    rng: np.random.Generator,
    tolerance: float = TOLERANCE,
    max_scale: float = np.inf,
) -> ShapleyValues | None:
    """Return the values that at most `queries` can give, or None if those are too few.

    The scores' scale is their spread among the donors, or half of the row's distance from the base
    if that is more, up to `max_scale`.
    """
    parts, total = game.parts, game.score - game.base
    if parts <= 1:
        return ShapleyValues(np.full(parts, total), np.zeros(parts))
    variances: Floats = np.zeros(parts)
    if parts <= _MAX_PARTS_ENUMERATED and 2**parts * np.count_nonzero(game.copies) <= queries:
        values = _enumerate(game)
    elif queries >= least_queries(parts):
        scale = min(max(float(game.donor_scores.std()), abs(total) / 2), max_scale)
        values, variances = sample_values(game, queries, scale, tolerance, rng)
    else:
        return None
    sizes = np.abs(values) + np.sqrt(variances)
    counts = sizes > _ROUNDING * sizes.max()
    values, variances = np.where(counts, values, 0.0), np.where(counts, variances, 0.0)
    # The sum is known, so what is missing from it goes to the least certain values.
    shares = variances + (_ROUNDING * values) ** 2
    if not shares.any():
        shares = game.differs.mean(axis=0)
    if shares.any():
        values += (total - values.sum()) * shares / shares.sum()
    return ShapleyValues(values, np.sqrt(variances))


def _enumerate(game: Game) -> Floats:
    """Apply Shapley's formula to the mean score of every subset of the parts."""
    parts, donors = game.parts, np.flatnonzero(game.copies)
    subsets = np.arange(2**parts)
    masks = (subsets[:, None] >> np.arange(parts) & 1).astype(bool)
    inner, sums = masks[1:-1], np.zeros(len(masks) - 2)
    step = max(1, game.masks_at_once // len(inner))
    for batch in np.split(donors, range(step, len(donors), step)):
        scores = game.ask(np.tile(inner, (len(batch), 1)), batch.repeat(len(inner)))
        sums += game.copies[batch] @ scores.reshape(len(batch), -1).astype(float)
    worth = np.r_[game.base, sums / game.copies.sum(), game.score]
    weights = np.array([1 / (parts * comb(parts - 1, size)) for size in range(parts)])
    values = np.empty(parts)
    for part in range(parts):
        without = subsets[~masks[:, part]]
        gains = worth[without | 1 << part] - worth[without]
        values[part] = weights[masks[without].sum(axis=1)] @ gains
    return values
