"""Tests rules on fresh draws, which played no part in finding them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import betaincinv

from xdl_monitor.data.sample import Floats, Ints, Mask
from xdl_monitor.explainers.anchors import kl
from xdl_monitor.explainers.anchors.arms import Tally

# Giving up on a rule that would have passed costs only coverage, so little evidence will do.
_FUTILITY = 2.0


@dataclass(frozen=True)
class Precision:
    """A rule's empirical precision, with a lower confidence bound."""

    estimate: float
    lower: float


def draws_at_each_look(target: float, looks: int) -> list[int]:
    """Return the total draws at each look of the sequential test, doubling every time.

    A target nearer to 1 needs more draws, even if none of them misses.
    """
    first = max(128, min(2**14, math.ceil(-16 / math.log(target))))
    return [first << look for look in range(looks)]


def measure_precisions(
    arms: Ints, fresh: Tally[Any], looks: Sequence[int], target: float, delta: float
) -> dict[int, Precision]:
    """Draw from each arm until its lower bound reaches `target`, or is unlikely ever to.

    `delta` is split evenly over the arms and the looks, so the chance that any of the lower bounds
    is above its arm's true precision is at most `delta`.
    """
    risk, undecided = delta / (len(arms) * len(looks)), arms
    for draws in looks:
        fresh.draw_up_to(undecided, draws)
        undecided = undecided[_is_open(fresh.mean(undecided), draws, looks[-1], target, risk)]
        if not len(undecided):
            break
    means = fresh.mean(arms)
    lowers = _lower_bound(means, fresh.draws[arms], risk)
    return {
        arm: Precision(mean, lower)
        for arm, mean, lower in np.rec.fromarrays([arms, means, lowers]).tolist()
    }


def measure_precision(
    count_hits: Callable[[int], int], looks: Sequence[int], target: float, delta: float
) -> Precision:
    """Do as `measure_precisions` does for one rule, given the hits among so many new draws."""
    risk, hits = delta / len(looks), 0
    for before, draws in pairwise([0, *looks]):
        hits += count_hits(draws - before)
        mean = np.array(hits / draws)
        if not _is_open(mean, draws, looks[-1], target, risk):
            break
    return Precision(float(mean), float(_lower_bound(mean, draws, risk)))


def _is_open(means: Floats, draws: int, most_draws: int, target: float, risk: float) -> Mask:
    """Mark the rules that have not reached the target, and still may."""
    optimistic = kl.upper_bound(means, _FUTILITY / draws)
    may_pass = _lower_bound(optimistic, most_draws, risk) >= target
    return np.asarray((_lower_bound(means, draws, risk) < target) & may_pass)


def _lower_bound(means: Floats, draws: Ints | int, risk: float) -> Floats:
    """Return the Clopper-Pearson bound, which is exact and needs fewer draws than the KL bound."""
    return np.where(means > 0, betaincinv(means * draws, (1 - means) * draws + 1, risk), 0)
