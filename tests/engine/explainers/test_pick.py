from itertools import combinations

import numpy as np
import pytest

from xdl_monitor.explainers.pick import greedy_cover, pick_explanations
from xdl_monitor.results import Explanation, Weight


def explanation(row, *conditions):
    weights = [Weight(feature=text[0], condition=text, weight=size) for text, size in conditions]
    return Explanation(
        row=row, prediction="a", score=1, fit=1, local_error=0, effective_samples=1, weights=weights
    )


@pytest.mark.parametrize("seed", range(30))
def test_greedy_cover_is_within_its_guarantee_of_brute_force(seed):
    rng = np.random.default_rng(seed)
    covers, worth = rng.random((12, 20)) < 0.2, rng.exponential(size=20)

    def value(rows):
        return worth[covers[list(rows)].any(axis=0)].sum()

    best = max(map(value, combinations(range(12), 3)))
    picked = greedy_cover(covers, worth, 3)
    assert len(picked) == 3
    assert value(picked) >= (1 - 1 / np.e) * best
    assert value(picked[:1]) == max(value([row]) for row in range(12))


def test_picks_cover_new_features_first_then_new_conditions_and_never_repeat():
    explanations = [
        explanation("strong", ("a=1", 0.9), ("b=1", -0.5)),
        explanation("twin", ("a=1", 0.9), ("b=1", 0.5)),
        explanation("other values", ("a=2", 0.8), ("b=2", 0.4)),
        explanation("new feature", ("c=1", 0.01)),
    ]

    assert pick_explanations(explanations, 10) == ("strong", "new feature", "other values")
    assert pick_explanations(explanations, 1) == ("strong",)
