"""Rough Shapley values for every row of a sample, whose means over groups of rows are precise.

Reliance already gives each feature's effect when it alone is replaced. That is its Shapley value
if effects add up. One walk a row, from a random donor, corrects it for interactions.
"""

from collections.abc import Sequence

import numpy as np

from xdl_monitor.data.sample import Floats, Ints, Mask
from xdl_monitor.explainers.reliance import Reliance
from xdl_monitor.explainers.shapley.game import CELLS_AT_ONCE
from xdl_monitor.explainers.shapley.walks import walk
from xdl_monitor.perturbation.capabilities import SupportsDonors
from xdl_monitor.perturbation.space import Space

_MAX_COLUMNS_WALKED = 24


def row_contributions(
    space: Space,
    reliance: Reliance,
    features: Sequence[int],
    outputs: Sequence[int],
    queries: int | None,
    rng: np.random.Generator,
) -> dict[int, Floats]:
    """Return what each feature adds to each row's scores for these outputs, up to a constant.

    Words keep their effects when replaced alone, and so do the weakest of very many columns. So do
    all features if the walks could take more than `queries`.
    """
    scores = space.scores[:, outputs].astype(float)
    alone = {f: scores - reliance.averaged_scores(f)[:, outputs] for f in features}
    columns = [feature for feature in features if space.column(feature) is not None]
    columns.sort(key=lambda feature: -alone[feature].var(axis=0).sum())
    walked = columns[:_MAX_COLUMNS_WALKED]
    is_affordable = queries is None or 2 * len(walked) * len(scores) <= queries
    if not walked or not is_affordable or not isinstance(space, SupportsDonors):
        return alone

    # All the other columns walk as one more part.
    others = sum((alone[feature] for feature in columns[len(walked) :]), np.zeros(scores.shape))
    effects = np.stack([*(alone[feature] for feature in walked), others], axis=1)
    donors = rng.permutation(len(scores))
    steps = _steps(space, walked, outputs, donors, rng)
    # If effects add up, a step is the row's effect less its donor's, and nothing is left here.
    interactions = steps - effects + effects[donors]
    # The donor's own interactions are noise that would keep the parts from adding up to the score.
    noise = (scores - effects.sum(axis=1))[donors]
    values = effects + interactions + _shares(interactions) * (noise - noise.mean(axis=0))[:, None]
    return alone | {feature: values[:, part] for part, feature in enumerate(walked)}


def _steps(
    space: Space,
    walked: Sequence[int],
    outputs: Sequence[int],
    donors: Ints,
    rng: np.random.Generator,
) -> Floats:
    """Return the steps of each row's walk, by row, part and output."""
    assert isinstance(space, SupportsDonors)
    with_donors = space.with_donors
    part_of = np.full(len(space.inputs), len(walked))
    part_of[list(walked)] = np.arange(len(walked))
    differs = np.zeros((len(donors), len(walked) + 1), bool)
    for part, column in zip(part_of, space.inputs.values(), strict=True):
        differs[:, part] |= column.codes != column.codes[donors]

    def ask(kept: Mask, rows: Ints) -> Floats:
        return with_donors(rows, kept[:, part_of], donors[rows])[:, outputs]

    scores = space.scores[:, outputs].astype(float)
    at_once = max(2, CELLS_AT_ONCE // (len(part_of) + space.scores.shape[1]))
    steps = np.zeros((*differs.shape, len(outputs)))
    steps[differs] = walk(differs, differs, scores - scores[donors], ask, at_once, rng)[0]
    return steps


def _shares(interactions: Floats) -> Floats:
    """Return each part's share of the variance of their sum. The shares of an output add to 1."""
    covariances = np.einsum("rpo,ro->po", interactions, interactions.sum(axis=1))
    total = covariances.sum(axis=0)
    return np.asarray(covariances / np.where(total > 0, total, 1))
