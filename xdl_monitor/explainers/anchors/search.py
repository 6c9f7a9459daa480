"""The beam search for anchors, with all rows in lock step so that the model gets large batches."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Generic

import numpy as np

from xdl_monitor.config import AnchorSettings
from xdl_monitor.explainers.anchors import certify, lucb
from xdl_monitor.explainers.anchors.arms import Arms, Budget, BudgetSpentError, Tally
from xdl_monitor.explainers.anchors.lucb import NO_ARM
from xdl_monitor.results import Ints
from xdl_monitor.spaces.space import Rule, Rules, Space

# A rule must look precise on this many of the search's draws before fresh ones are spent on it.
_DRAWS_TO_NOMINATE = 128
_ATTEMPTS_PER_LENGTH = 3


class BeamSearch(Generic[Rule]):
    """Finds, for each of the rules' rows, the broadest rule that can be certified.

    After `run`, `best` holds each row's anchor, or NO_ARM. Failing that, `closest` holds its most
    precise rule, or NO_ARM if the budget ran out first. `measured` has the precision of either.
    """

    def __init__(
        self,
        space: Space,
        rules: Rules[Rule],
        parts: Sequence[Sequence[int]],
        settings: AnchorSettings,
        budget: Budget,
        rng: np.random.Generator,
    ) -> None:
        self.rules, self._parts, self._settings, self._rng = rules, parts, settings, rng
        self._answers = space.answers[rules.rows]
        self._bands = [space.model.task.band(answer) for answer in self._answers.tolist()]
        self._budget = budget
        self.arms = Arms(rules)
        self._tally = Tally(self.arms, rules.sampler(rng, lucb.MOST_DRAWS), self._budget)
        self.best: Ints = np.full(len(parts), NO_ARM)
        self.closest: Ints = np.full(len(parts), NO_ARM)
        self.measured: dict[int, certify.Precision] = {}
        self._best_breadth = np.zeros(len(parts))

    def run(self) -> None:
        with suppress(BudgetSpentError):
            self._search()

    def _search(self) -> None:
        candidates = np.array([[self.arms.number(self.rules.empty, b)] for b in self._bands])
        leaders = []
        for length in range(self._settings.max_conditions + 1):
            if self.rules.is_local and self._is_settled_at_a_glance(candidates):
                return
            beams = lucb.best_arms(candidates, self._tally, self._settings.beam)
            leaders.append(beams[:, 0])
            for _ in range(_ATTEMPTS_PER_LENGTH):
                self._certify(self._nominees(candidates))
            if length == self._settings.max_conditions:
                break
            candidates = self._extend(beams)
            if not candidates.size:
                break
        self._settle_for_closest(np.column_stack(leaders))

    def _is_settled_at_a_glance(self, candidates: Ints) -> bool:
        """No longer local rule beats a shorter, so ranking the rest would only waste queries."""
        self._tally.draw_up_to(np.unique(candidates), lucb.FIRST_DRAWS)
        self._certify(self._nominees(candidates))
        return bool((self.best != NO_ARM).all())

    def _extend(self, beams: Ints) -> Ints:
        """Each row's rules with one more condition that could still beat its best, widest first."""
        arms, found = self.arms, []
        for row, beam in enumerate(beams.tolist()):
            floor = self._best_breadth[row]
            children = {
                arms.number(rule, self._bands[row])
                for parent in beam
                if parent != NO_ARM and arms.breadth[parent] > floor
                for rule in self.rules.extensions(
                    arms.rule[parent], self.rules.rows[row], self._parts[row]
                )
            }
            wide_enough = [arm for arm in children if arms.breadth[arm] > floor]
            found.append(sorted(wide_enough, key=lambda arm: (-arms.breadth[arm], arm)))
        candidates = np.full((len(found), max(map(len, found))), NO_ARM)
        for row, children_of_row in enumerate(found):
            candidates[row, : len(children_of_row)] = children_of_row
        return candidates

    def _nominees(self, candidates: Ints) -> Ints:
        """Each row's widest untested rule that looks precise and would beat its best."""
        breadth = np.array(self.arms.breadth)[candidates]
        eligible = (breadth > self._best_breadth[:, None]) & ~np.isin(candidates, [*self.measured])
        while True:
            promising = eligible & (lucb.precisions(candidates, self._tally) >= self._bar)
            widest = candidates[np.arange(len(candidates)), promising.argmax(axis=1)]
            nominees = np.unique(widest[promising.any(axis=1)])
            unsure = nominees[self._tally.draws[nominees] < _DRAWS_TO_NOMINATE]
            if not len(unsure):
                return nominees
            self._tally.draw_up_to(unsure, 2 * self._tally.draws[unsure])

    @property
    def _bar(self) -> float:
        """A rule that is barely at the target would need endless draws to prove it."""
        return self._settings.precision + 0.2 * (1 - self._settings.precision)

    def _certify(self, nominees: Ints) -> None:
        if not len(nominees):
            return
        target = self._settings.precision
        # Each round gets new draws, as its nominees depend on how earlier rounds ended.
        sampler = self.rules.sampler(self._rng, certify.most_draws(target))
        attempts = _ATTEMPTS_PER_LENGTH + self.rules.is_local
        rounds = (self._settings.max_conditions + 1) * attempts + 1
        measured = certify.measure_precisions(
            nominees, Tally(self.arms, sampler, self._budget), target, self._settings.delta / rounds
        )
        self.measured |= measured
        for arm, precision in measured.items():
            if precision.lower >= target:
                self._offer(arm)

    def _offer(self, arm: int) -> None:
        """A certified rule is an anchor for every row that meets it and gets its answer."""
        low, high = self.arms.band[arm]
        takers = self.rules.covered(self.arms.rule[arm])[self.rules.rows]
        takers &= (self._answers >= low) & (self._answers <= high)
        takers &= self._best_breadth < self.arms.breadth[arm]
        self.best[takers] = arm
        self._best_breadth[takers] = self.arms.breadth[arm]

    def _settle_for_closest(self, leaders: Ints) -> None:
        rows = np.flatnonzero(self.best == NO_ARM)
        closest = leaders[rows, lucb.precisions(leaders[rows], self._tally).argmax(axis=1)]
        self._certify(np.setdiff1d(closest, [*self.measured]).astype(int))
        self.closest[rows] = closest
