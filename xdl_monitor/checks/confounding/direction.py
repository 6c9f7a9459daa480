"""The statistic that decides the confounding check.

Exemplars often change group by chance, so the paper's metric, the share that do, is well above zero
for a sound model. What betrays a confounded one is that the changes have a direction: winning a
decision turns group 0 into group 1, and losing it turns 1 into 0.
"""

import math
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from xdl_monitor.results import Ints

if TYPE_CHECKING:
    from xdl_monitor.explainers.xgem.exemplars import Exemplars

FEWEST_EXEMPLARS = 20


@dataclass(frozen=True)
class Direction:
    """From −1 to 1: positive where the second class goes with group 1, and 0 for no direction."""

    value: float
    standard_error: float


def direction(exemplars: "Exemplars") -> Direction | None:
    """The mean rate of change with that pattern, less the mean rate against it.

    None where the oracle puts too few exemplars in one of the groups.
    """
    value = variance = 0.0
    for decision, group in product((0, 1), repeat=2):
        in_group = exemplars.groups == group
        changed = exemplars.changed[in_group & (exemplars.decisions == decision)]
        if len(changed) < FEWEST_EXEMPLARS:
            # A wholly biased model leaves this cell empty. Random moves show what chance would do.
            changed = exemplars.changed_at_random[in_group & (exemplars.decisions != decision)]
        if len(changed) < FEWEST_EXEMPLARS:
            return None
        smoothed = (changed.sum() + 1) / (len(changed) + 2)
        value += (1 if decision == group else -1) * changed.mean() / 2
        variance += smoothed * (1 - smoothed) / len(changed) / 4
    return Direction(value, math.sqrt(variance))


def paper_metric(exemplars: "Exemplars", true_groups: Ints) -> float:
    """The share of the traffic whose exemplar the oracle does not read as the row's group."""
    differs = (exemplars.groups ^ exemplars.changed) != true_groups[exemplars.rows]
    cells = 2 * exemplars.decisions + exemplars.groups
    # The cells were searched in equal numbers, so each is weighted back to its size.
    weights = exemplars.cell_sizes.ravel()[cells] / np.bincount(cells)[cells]
    return float(np.average(differs, weights=weights))
