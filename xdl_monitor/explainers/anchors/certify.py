"""Tests rules on fresh draws, which played no part in finding them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from xdl_monitor.explainers.anchors import kl
from xdl_monitor.explainers.anchors.arms import Tally
from xdl_monitor.results import Ints

_LOOKS = 5
# Giving up on a rule that would have passed costs only coverage, so little evidence will do.
_FUTILITY = 2.0


@dataclass(frozen=True)
class Precision:
    estimate: float
    lower: float


def most_draws(target: float) -> int:
    """The draws of the last look. A target nearer to 1 needs more, even when no draw misses."""
    return _first_draws(target) << (_LOOKS - 1)


def _first_draws(target: float) -> int:
    return max(128, min(2**14, math.ceil(-16 / math.log(target))))


def measure_precisions(
    arms: Ints, fresh: Tally[Any], target: float, delta: float
) -> dict[int, Precision]:
    """Draw from each arm until its lower bound reaches `target`, or is unlikely ever to.

    `delta` is split evenly over the arms and the looks, so the chance that any of the lower bounds
    is above its arm's true precision is at most `delta`.
    """
    confidence = math.log(len(arms) * _LOOKS / delta)
    undecided, last = arms, most_draws(target)
    for look in range(_LOOKS):
        draws = _first_draws(target) << look
        fresh.draw_up_to(undecided, draws)
        means = fresh.mean(undecided)
        is_proven = kl.lower_bound(means, confidence / draws) >= target
        at_best = kl.upper_bound(means, _FUTILITY / draws)
        is_hopeless = kl.lower_bound(at_best, confidence / last) < target
        undecided = undecided[~is_proven & ~is_hopeless]
    means = fresh.mean(arms)
    lowers = kl.lower_bound(means, confidence / fresh.draws[arms])
    return {
        arm: Precision(mean, lower)
        for arm, mean, lower in np.rec.fromarrays([arms, means, lowers]).tolist()
    }
