"""The submodular pick of SP-LIME: a few explanations that together show the most.

Ribeiro, Singh and Guestrin (2016), as cited in `lime`.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from xdl_monitor.data.sample import Floats, Ints, Mask
from xdl_monitor.results import Explanation, Importance, Weight

ONE_WORD = 0.75
"""A concept says nothing new if one of its words has this share of its effect."""

# Conditions only break ties between rows that cover the same features.
_CONDITION_WORTH = 1e-6


def greedy_cover(covers: Mask, worth: Floats, budget: int) -> list[int]:
    """Pick up to `budget` rows of `covers`, each adding the most `worth` not yet covered.

    The total is at least 1 − 1/e of the best possible. It stops early once nothing can be added.
    """
    uncovered = np.array(worth, float)
    picked: list[int] = []
    while len(picked) < budget and len(covers):
        gains = np.einsum("ij,j->i", covers, uncovered)
        if gains.max() <= 0:
            break
        # Take the first of tied rows, whatever rounding did to their sums.
        picked.append(int(np.argmax(gains >= gains.max() * (1 - 1e-12))))
        uncovered[covers[picked[-1]]] = 0
    return picked


def focused_cover(covers: Mask, worth: Floats, strays: Ints, budget: int) -> list[int]:
    """Pick as `greedy_cover` does, but shun rows that also show `strays`: features of no note.

    Those differ from sample to sample, and take the reader's time. Each costs as much as the least
    feature is worth.
    """
    uncovered = np.array(worth, float)
    costs = strays * min(worth, default=0)
    picked: list[int] = []
    while len(picked) < budget and (gains := covers @ uncovered).any():
        picked.append(int(np.argmax(np.where(gains > 0, gains - costs, -np.inf))))
        uncovered[covers[picked[-1]]] = 0
    return picked


def global_importance(
    explanations: Sequence[Explanation], features: Sequence[str]
) -> tuple[Importance, ...]:
    """Rank `features`, and any others that have a weight, by importance, highest first.

    A feature's importance is the square root of its mean absolute weight. A concept is left out
    if it would only repeat one of its words.
    """
    if not explanations:
        return ()
    importance = dict.fromkeys(features, 0.0) | _root_mean_weight(explanations, _features)
    lone = {
        weight.concept
        for explanation in explanations
        for weight in explanation.weights
        if weight.concept
        and importance[weight.feature] ** 2 >= ONE_WORD * importance[weight.concept] ** 2
    }
    kept = (feature for feature in importance if feature not in lone)
    ranked = sorted(kept, key=lambda feature: -importance[feature])
    return tuple(Importance(feature=feature, importance=importance[feature]) for feature in ranked)


def pick_explanations(explanations: Sequence[Explanation], budget: int) -> tuple[str, ...]:
    """Return the ids of rows whose explanations cover the most important features.

    A table's few features are covered after a pick or two. From there on, the picks are those that
    add the most important conditions not yet shown.
    """
    features = _root_mean_weight(explanations, _features)
    conditions = _root_mean_weight(explanations, lambda weight: [weight.condition])
    feature_column = {name: index for index, name in enumerate(features)}
    condition_column = {name: len(features) + index for index, name in enumerate(conditions)}
    covers = np.zeros((len(explanations), len(features) + len(conditions)), bool)
    for index, explanation in enumerate(explanations):
        for weight in explanation.weights:
            covers[index, [feature_column[name] for name in weight.features]] = True
            covers[index, condition_column[weight.condition]] = True
    worth = [*features.values(), *(_CONDITION_WORTH * value for value in conditions.values())]
    return tuple(explanations[index].row for index in greedy_cover(covers, np.array(worth), budget))


def _features(weight: Weight) -> Sequence[str]:
    return weight.features


def _root_mean_weight(
    explanations: Sequence[Explanation], names: Callable[[Weight], Sequence[str]]
) -> dict[str, float]:
    totals: defaultdict[str, float] = defaultdict(float)
    for explanation in explanations:
        for weight in explanation.weights:
            for name in names(weight):
                totals[name] += abs(weight.weight)
    return {name: (total / len(explanations)) ** 0.5 for name, total in sorted(totals.items())}
