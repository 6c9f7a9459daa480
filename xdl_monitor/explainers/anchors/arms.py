"""Candidate rules as the arms of a bandit. Rows that get the same answer share their arms."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Generic

import numpy as np

from xdl_monitor.data.sample import Floats, Ints, Mask
from xdl_monitor.perturbation.rules import Rule, Rules, RuleSampler

Band = tuple[float, float]
"""The lowest and the highest answer that count as a row's own. For a class, they are equal."""


def in_band(answers: Floats, band: Band) -> Mask:
    return (answers >= band[0]) & (answers <= band[1])


class BudgetSpentError(Exception):
    """The search has no draws left."""


@dataclass
class Budget:
    """The draws that a search has left.

    With a `meter` that counts the model's queries, only those are charged, so cached draws are
    free.
    """

    draws_left: int
    meter: Callable[[], int] | None = None

    @contextmanager
    def spending(self, draws: int) -> Iterator[None]:
        """Charge for the draws made in the block. Raise `BudgetSpentError` if too few are left."""
        if draws > self.draws_left:
            raise BudgetSpentError
        before = self.meter() if self.meter else 0
        yield
        self.draws_left -= self.meter() - before if self.meter else draws


class Arms(Generic[Rule]):
    """A numbering of (rule, band) pairs. A draw is a hit if its answer is in the arm's band."""

    def __init__(self, rules: Rules[Rule]) -> None:
        self._rules = rules
        self._number: dict[tuple[Rule, Band], int] = {}
        self.rule: list[Rule] = []
        self.band: list[Band] = []
        self.breadth: list[float] = []

    def __len__(self) -> int:
        return len(self.rule)

    def number(self, rule: Rule, band: Band) -> int:
        """Return the arm of a rule and a band, adding it if it is new."""
        arm = self._number.setdefault((rule, band), len(self.rule))
        if arm == len(self.rule):
            self.rule.append(rule)
            self.band.append(band)
            self.breadth.append(self._rules.breadth(rule))
        return arm


class Tally(Generic[Rule]):
    """The counts of each arm's hits and draws from one sampler."""

    def __init__(self, arms: Arms[Rule], sampler: RuleSampler[Rule], budget: Budget) -> None:
        self._arms = arms
        self._sampler = sampler
        self._budget = budget
        self.hits: Ints = np.zeros(0, int)
        self.draws: Ints = np.zeros(0, int)

    def mean(self, arms: Ints) -> Floats:
        """Return these arms' empirical precision, which is 1 for an arm without draws."""
        self._add_new_arms()
        misses = self.draws[arms] - self.hits[arms]
        return np.asarray(1 - misses / np.maximum(self.draws[arms], 1))

    def draw_up_to(self, arms: Ints, totals: Ints | int) -> None:
        """Sample each of these distinct arms until it has `totals` draws, all in one batch."""
        self._add_new_arms()
        counts = totals - self.draws[arms]
        arms, counts = arms[counts > 0], counts[counts > 0]
        if not len(arms):
            return
        numbers: Sequence[int] = arms.tolist()
        with self._budget.spending(int(counts.sum())):
            answers = self._sampler([self._arms.rule[a] for a in numbers], self.draws[arms], counts)
        low, high = np.array([self._arms.band[arm] for arm in numbers]).T
        is_hit = (answers >= np.repeat(low, counts)) & (answers <= np.repeat(high, counts))
        self.hits[arms] += np.add.reduceat(is_hit, np.cumsum(counts) - counts, dtype=int)
        self.draws[arms] += counts

    def _add_new_arms(self) -> None:
        if new := len(self._arms) - len(self.draws):
            self.hits, self.draws = np.pad(self.hits, (0, new)), np.pad(self.draws, (0, new))
