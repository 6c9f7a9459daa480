import numpy as np
import pytest
from scipy.optimize import brentq

from xdl_monitor.explainers.anchors import certify, kl, lucb
from xdl_monitor.explainers.anchors.arms import Arms, Budget, Tally


class Coins:
    """Rules that are (number, chance) pairs, and hit with that chance."""

    def breadth(self, rule):
        return 1.0


def tally_of(chances, rng):
    arms = Arms(Coins())
    for rule in enumerate(chances):
        arms.number(rule, (1, 1))

    def sampler(rules, first, counts):
        return (rng.random(counts.sum()) < np.repeat([c for _, c in rules], counts)).astype(float)

    return Tally(arms, sampler, Budget(10**9))


@pytest.mark.parametrize("level", [0.001, 0.05, 1.0])
@pytest.mark.parametrize("mean", [0.2, 0.5, 0.9])
def test_kl_bounds_match_numerical_inversion(mean, level):
    def excess(q):
        return mean * np.log(mean / q) + (1 - mean) * np.log((1 - mean) / (1 - q)) - level

    lower, upper = brentq(excess, 1e-12, mean), brentq(excess, mean, 1 - 1e-12)
    assert kl.lower_bound(np.array(mean), level) == pytest.approx(lower, abs=1e-8)
    assert kl.upper_bound(np.array(mean), level) == pytest.approx(upper, abs=1e-8)


def test_kl_bounds_at_the_ends_have_closed_forms():
    ends = np.array([0.0, 1.0])

    assert kl.lower_bound(ends, 0.1) == pytest.approx([0, np.exp(-0.1)])
    assert kl.upper_bound(ends, 0.1) == pytest.approx([1 - np.exp(-0.1), 1])


def test_lucb_finds_the_best_arms_and_spends_little_on_poor_ones():
    tally = tally_of([0.1, 0.6, 0.85, 0.55, 0.8, 0.05] * 200, np.random.default_rng(0))
    candidates = np.arange(1200).reshape(200, 6)

    best = lucb.best_arms(candidates, tally, 2)

    assert np.mean([set(row % 6) == {2, 4} for row in best]) >= 0.95
    draws = tally.draws.reshape(200, 6).mean(axis=0)
    assert draws[5] < draws[1] / 2


def test_certification_keeps_its_error_rate_over_all_rules_together():
    rng, looks = np.random.default_rng(0), certify.draws_at_each_look(0.95, 6)

    def certified(chance):
        tally = tally_of([chance] * 50, rng)
        measured = certify.measure_precisions(np.arange(50), tally, looks, 0.95, delta=0.05)
        return [precision.lower >= 0.95 for precision in measured.values()]

    assert sum(any(certified(0.949)) for _ in range(100)) <= 5
    assert np.mean(certified(0.98)) >= 0.95
