"""Candidate rules as the arms of a bandit. Rows that get the same answer share their arms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic

import numpy as np

from xdl_monitor.results import Floats, Ints
from xdl_monitor.spaces.space import Rule, Rules, RuleSampler

Band = tuple[float, float]


class BudgetSpentError(Exception):
    """The search has no draws left."""


@dataclass
class Budget:
    draws_left: int

    def spend(self, draws: int) -> None:
        if draws > self.draws_left:
            raise BudgetSpentError
        self.draws_left -= draws


class Arms(Generic[Rule]):
    """Numbers each (rule, band) pair. A draw from an arm is a hit if its answer is in the band."""

    def __init__(self, rules: Rules[Rule]) -> None:
        self._rules = rules
        self._number: dict[tuple[Rule, Band], int] = {}
        self.rule: list[Rule] = []
        self.band: list[Band] = []
        self.breadth: list[float] = []

    def __len__(self) -> int:
        return len(self.rule)

    def number(self, rule: Rule, band: Band) -> int:
        arm = self._number.setdefault((rule, band), len(self.rule))
        if arm == len(self.rule):
            self.rule.append(rule)
            self.band.append(band)
            self.breadth.append(self._rules.breadth(rule))
        return arm


class Tally(Generic[Rule]):
    """Hits and draws of each arm, from one sampler."""

    def __init__(self, arms: Arms[Rule], sampler: RuleSampler[Rule], budget: Budget) -> None:
        self._arms = arms
        self._sampler = sampler
        self._budget = budget
        self.hits: Ints = np.zeros(0, int)
        self.draws: Ints = np.zeros(0, int)

    def mean(self, arms: Ints) -> Floats:
        return self.hits[arms] / self.draws[arms]

    def draw_up_to(self, arms: Ints, totals: Ints | int) -> None:
        """Bring each of these distinct arms to so many draws, in one call of the model."""
        new = len(self._arms) - len(self.draws)
        self.hits, self.draws = np.pad(self.hits, (0, new)), np.pad(self.draws, (0, new))
        counts = totals - self.draws[arms]
        arms, counts = arms[counts > 0], counts[counts > 0]
        if not len(arms):
            return
        self._budget.spend(int(counts.sum()))
        numbers: Sequence[int] = arms.tolist()
        answers = self._sampler([self._arms.rule[arm] for arm in numbers], self.draws[arms], counts)
        low, high = np.array([self._arms.band[arm] for arm in numbers]).T
        is_hit = (answers >= np.repeat(low, counts)) & (answers <= np.repeat(high, counts))
        self.hits[arms] += np.add.reduceat(is_hit, np.cumsum(counts) - counts, dtype=int)
        self.draws[arms] += counts
