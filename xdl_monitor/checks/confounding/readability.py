"""Measures how well an oracle tells each group from the rest, and how to read its probabilities."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from xdl_monitor.checks.confounding.attribute_audit import INTERVAL_ALPHA, AttributeAudit
from xdl_monitor.checks.confounding.oracle_quality import balanced_accuracy
from xdl_monitor.data.sample import Floats, Inputs, Ints, Mask
from xdl_monitor.explainers.xgem.oracle import Panel
from xdl_monitor.stats.intervals import normal_interval

FAINT = 0.56
"""The balanced accuracy up to which the inputs say almost nothing about a group."""
_MIN_GAP = 0.2
"""The least gap that a move is measured against, about that of an oracle of 70%. Against a smaller
one, the traces that any fitted model picks up would count as strong."""


@dataclass(frozen=True)
class GroupScale:
    """A panel's probability of each group, as it would be at even odds against the rest.

    `priors` are the probabilities that count as even. `gaps` are how much higher the probability is
    for a group's own rows than for the others, on rows that the oracle has not seen.
    """

    panel: Panel
    priors: Floats
    gaps: Floats
    gap_errors: Floats
    accuracies: Floats
    accuracy_errors: Floats

    @classmethod
    def of(cls, audit: AttributeAudit, panel: Panel) -> Self:
        population = audit.population
        is_known = population.groups >= 0
        rows, weights = np.flatnonzero(is_known), population.oracle_weights(is_known)
        groups, clusters = population.groups[rows], audit.context.traffic.clusters[rows]
        probabilities = panel.read(population.inputs(rows), rows)
        priors, columns = [], []
        for group, column in enumerate(probabilities.T):
            is_member = groups == group
            priors.append(float(np.clip(weights @ column, 1e-6, 1 - 1e-6)))
            chances = _at_even_odds(column, priors[-1])
            gap = _gap(chances, is_member, weights, clusters)
            is_right = 1.0 * ((chances > 0.5) == is_member)
            columns.append((*gap, *balanced_accuracy(is_right, is_member, clusters)))
        return cls(panel, np.array(priors), *np.array(columns).T)

    def chances(self, inputs: Inputs) -> Floats:
        """Return the probabilities at even odds, by row, oracle and group."""
        return _at_even_odds(self.panel.read_all(inputs), self.priors)

    def unit(self, group: int) -> tuple[float, float]:
        """Return the move that counts as 1, and its relative standard error."""
        gap = float(self.gaps[group])
        return (gap, float(self.gap_errors[group]) / gap) if gap > _MIN_GAP else (_MIN_GAP, 0.0)

    def accuracy_interval(self, group: int) -> tuple[float, float]:
        """Return an interval for a group's accuracy. To do worse than a coin is only bad luck.

        Each row also trains the oracles of the others, which doubles the variance near 50%.
        """
        accuracy, error = float(self.accuracies[group]), float(self.accuracy_errors[group]) * 2**0.5
        low, high = normal_interval(accuracy, error, INTERVAL_ALPHA)
        return max(0.0, low), min(1.0, high + max(0.0, 0.5 - accuracy))

    @property
    def is_faint(self) -> Mask:
        """Which groups are certainly read hardly better than by guessing."""
        return np.array([self.accuracy_interval(g)[1] <= FAINT for g in range(len(self.gaps))])

    @property
    def is_readable(self) -> Mask:
        """Which other groups are certainly read better. Any that remain have too few rows."""
        is_read = [self.accuracy_interval(group)[0] > 0.5 for group in range(len(self.gaps))]
        return np.asarray(is_read & ~self.is_faint)


def decisions_reveal(audit: AttributeAudit, group: int) -> bool:
    """Return whether the model's decisions alone certainly tell more than a faint trace of it.

    The inputs then do too, whatever the oracle finds. It cannot read the rarer of many postcodes.
    """
    traffic, groups = audit.context.traffic, audit.attribute.groups
    is_known = groups >= 0
    is_member, clusters = groups[is_known] == group, traffic.clusters[is_known]
    for label in audit.common_classes:
        is_right = 1.0 * ((traffic.space.answers[is_known] == label) == is_member)
        accuracy, error = balanced_accuracy(is_right, is_member, clusters)
        if normal_interval(max(accuracy, 1 - accuracy), error, INTERVAL_ALPHA)[0] > FAINT:
            return True
    return False


def _at_even_odds(probabilities: Floats, priors: Floats | float) -> Floats:
    inside, outside = probabilities * (1 - priors), (1 - probabilities) * priors
    return np.asarray(inside / (inside + outside))


def _gap(chances: Floats, is_member: Mask, weights: Floats, clusters: Ints) -> tuple[float, float]:
    """Return the members' weighted mean less the others', and its standard error."""
    if is_member.all() or not is_member.any():
        return 0.0, 0.0
    gap, influence = 0.0, np.zeros(len(chances))
    for sign, side in ((1, is_member), (-1, ~is_member)):
        shares = weights[side] / weights[side].sum()
        mean = float(shares @ chances[side])
        gap += sign * mean
        influence[side] = sign * shares * (chances[side] - mean)
    return gap, float(np.linalg.norm(np.bincount(clusters, influence)))
