"""The search for anchors. All rows advance together, so that the model gets large batches.

First the rules that the space proposes are certified and widened. Rows that still have no anchor
then get the paper's beam search, which starts from the empty rule.

A matrix of *candidates* has a row of arms for each searched row, broadest first and padded with
NO_ARM. A *nominee* is a candidate that looks precise enough to be tested on fresh draws.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import combinations
from typing import Generic, cast

import numpy as np

from xdl_monitor.config import AnchorSettings
from xdl_monitor.data.sample import Floats, Ints
from xdl_monitor.explainers.anchors import certify, lucb
from xdl_monitor.explainers.anchors.arms import Arms, Budget, BudgetSpentError, Tally, in_band
from xdl_monitor.explainers.anchors.lucb import NO_ARM
from xdl_monitor.explainers.anchors.records import MeasuredRule
from xdl_monitor.perturbation.rules import Rule, Rules
from xdl_monitor.perturbation.space import Space

# A rule must look precise on this many of the search's draws before fresh ones are spent on it.
_DRAWS_TO_NOMINATE = 128
_ATTEMPTS_PER_LENGTH = 3
_ATTEMPTS_AT_PROPOSALS = 6
_WIDENINGS = 6
_LOOKS = 5
# A rule that covers less is seldom shared by rows, so a slightly wider one is not worth its draws.
_NARROW = 0.02


class BeamSearch(Generic[Rule]):
    """Finds, for each of the rules' rows, the broadest rule that can be certified.

    `best` holds each row's anchor, or NO_ARM. For a row without one, `closest` holds its most
    precise rule, or NO_ARM if the budget ran out first. `measured` has their precisions.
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
        self._budget, self._model = budget, space.model
        self.arms = Arms(rules)
        self._tally = Tally(self.arms, rules.sampler(rng, lucb.MAX_DRAWS), self._budget)
        self.best: Ints = np.full(len(parts), NO_ARM)
        self.closest: Ints = np.full(len(parts), NO_ARM)
        self.measured: dict[int, certify.Precision] = {}
        self._best_breadth = np.zeros(len(parts))

    def run(self) -> dict[int, MeasuredRule]:
        """Search until every row is settled or the budget is spent. Return the rows' rules."""
        with suppress(BudgetSpentError):
            self._search()
        arms = np.where(self.best == NO_ARM, self.closest, self.best).tolist()
        found = {arm: self._as_measured(arm) for arm in set(arms) - {NO_ARM}}
        return {
            row: found[arm] for row, arm in zip(self.rules.rows, arms, strict=True) if arm in found
        }

    def _as_measured(self, arm: int) -> MeasuredRule:
        rules, rule, band = self.rules, self.arms.rule[arm], self.arms.band[arm]
        return MeasuredRule(
            rules.conditions(rule), band, self.measured[arm], rules.covered(rule), rules.is_local
        )

    def _search(self) -> None:
        self._try_proposals()
        self._widen()
        if (self.best == NO_ARM).any():
            self._grow()

    def _try_proposals(self) -> None:
        before = self._model.queries
        ladders = [*self.rules.proposals(self._parts, self._settings, self._budget.draws_left // 4)]
        self._budget.draws_left -= self._model.queries - before
        if ladders:
            self._attempt(self._as_candidates(ladders), _ATTEMPTS_AT_PROPOSALS)

    def _widen(self) -> None:
        """Try to broaden each new anchor by dropping a condition, or swapping it for another."""
        before = np.full_like(self.best, NO_ARM)
        for _ in range(_WIDENINGS):
            new_anchors = np.where(self.best == before, NO_ARM, self.best)
            before = self.best.copy()
            if (new_anchors == NO_ARM).all():
                return
            shorter = self._as_candidates(
                [self._shorter_rules(arm) for arm in new_anchors.tolist()]
            )
            self._attempt(shorter, 1)
            shorter[np.array(self.arms.breadth)[shorter] <= self._min_breadths()[:, None]] = NO_ARM
            beams = lucb.best_arms(shorter, self._tally, self._settings.beam)
            self._attempt(self._extend(beams), _ATTEMPTS_PER_LENGTH - 1)

    def _shorter_rules(self, arm: int) -> Iterable[Rule]:
        """Return the rules that have one condition fewer than an arm's."""
        if arm == NO_ARM or not (rule := self.arms.rule[arm]):
            return ()
        return cast(Iterable[Rule], combinations(rule, len(rule) - 1))

    def _grow(self) -> None:
        """Run the beam search from the empty rule, for the rows that have no anchor yet."""
        starts = [[self.rules.empty] * (arm == NO_ARM) for arm in self.best.tolist()]
        candidates, leaders = self._as_candidates(starts), []
        for length in range(self._settings.max_conditions + 1):
            if self.rules.is_local and self._certify_all_rows(candidates):
                return
            beams = lucb.best_arms(candidates, self._tally, self._settings.beam)
            leaders.append(beams[:, 0])
            self._attempt(candidates, _ATTEMPTS_PER_LENGTH)
            if length == self._settings.max_conditions:
                break
            candidates = self._extend(beams)
            if (candidates == NO_ARM).all():
                break
        self._record_closest(np.column_stack(leaders))

    def _attempt(self, candidates: Ints, times: int) -> None:
        """Nominate and certify candidates, for this many rounds."""
        for _ in range(times):
            self._certify(self._nominees(candidates))

    def _certify_all_rows(self, candidates: Ints) -> bool:
        """Certify one round of nominees, and return whether every row now has an anchor.

        The shorter of two local rules always wins, so there is then no need to rank the others.
        """
        self._certify(self._nominees(candidates))
        return bool((self.best != NO_ARM).all())

    def _min_breadths(self) -> Floats:
        """Return, for each row, the breadth that a rule must exceed to be worth any draws."""
        least = 0 if self.rules.is_local else _NARROW
        return np.where(self.best == NO_ARM, 0, np.maximum(self._best_breadth, least))

    def _extend(self, beams: Ints) -> Ints:
        """Return the candidates that add a condition to a beam and could beat the row's best."""
        arms, rules, floors = self.arms, self.rules, self._min_breadths().tolist()
        children = [
            [
                rule
                for parent in beam
                if parent != NO_ARM and arms.breadth[parent] > floor
                for rule in rules.extensions(arms.rule[parent], row, parts)
                if rules.breadth(rule) > floor
            ]
            for beam, row, parts, floor in zip(
                beams.tolist(), rules.rows, self._parts, floors, strict=True
            )
        ]
        return self._as_candidates(children)

    def _as_candidates(self, by_row: Sequence[Iterable[Rule]]) -> Ints:
        """Turn each row's rules into a matrix of candidates."""
        pairs = zip(by_row, self._bands, strict=True)
        numbered = [{self.arms.number(rule, band) for rule in rules} for rules, band in pairs]
        candidates = np.full((len(by_row), max(1, *map(len, numbered))), NO_ARM)
        for row, arms in enumerate(numbered):
            candidates[row, : len(arms)] = sorted(arms, key=lambda a: (-self.arms.breadth[a], a))
        return candidates

    def _nominees(self, candidates: Ints) -> Ints:
        """Return each row's broadest untested rule that looks precise and would beat its best."""
        breadth = np.array(self.arms.breadth)[candidates]
        eligible = (breadth > self._best_breadth[:, None]) & ~np.isin(candidates, [*self.measured])
        eligible &= candidates != NO_ARM
        is_open = eligible.any(axis=1)
        candidates, eligible = candidates[is_open], eligible[is_open]
        is_wide = (breadth[is_open] >= _NARROW) | self.rules.is_local
        # A rule that is barely at the target would need endless draws to prove it.
        thresholds = 1 - np.where(is_wide, 0.8, 0.4) * (1 - self._settings.precision)
        while True:
            precisions, draws = (
                lucb.precisions(candidates, self._tally),
                self._tally.draws[candidates],
            )
            # One early miss is forgiven, or half of the rules that hold would be passed over.
            allowance = is_wide * (draws < _DRAWS_TO_NOMINATE) / np.maximum(draws, 1)
            promising = eligible & (precisions + allowance >= thresholds)
            widest = candidates[np.arange(len(candidates)), promising.argmax(axis=1)]
            nominees = np.unique(widest[promising.any(axis=1)])
            unsure = nominees[self._tally.draws[nominees] < _DRAWS_TO_NOMINATE]
            if not len(unsure):
                return nominees
            self._tally.draw_up_to(
                unsure, np.maximum(2 * self._tally.draws[unsure], lucb.FIRST_DRAWS)
            )

    def _certify(self, nominees: Ints) -> None:
        """Test nominees on fresh draws, and adopt those whose lower bound reaches the target."""
        if not len(nominees):
            return
        target, is_local = self._settings.precision, self.rules.is_local
        # A rule that many rows share is worth a longer test.
        looks = certify.draws_at_each_look(target, _LOOKS + (not is_local))
        # Each round gets new draws, as its nominees depend on how earlier rounds ended.
        fresh = Tally(self.arms, self.rules.sampler(self._rng, looks[-1]), self._budget)
        # `delta` is split evenly over the most rounds that a search can have.
        rounds = (self._settings.max_conditions + 1) * (_ATTEMPTS_PER_LENGTH + is_local) + 1
        if not is_local:
            rounds += _ATTEMPTS_AT_PROPOSALS + _WIDENINGS * _ATTEMPTS_PER_LENGTH
        measured = certify.measure_precisions(
            nominees, fresh, looks, target, self._settings.delta / rounds
        )
        self.measured |= measured
        for arm, precision in measured.items():
            if precision.lower >= target:
                self._adopt(arm)

    def _adopt(self, arm: int) -> None:
        """Adopt a certified rule for each row that meets it, gets its answer and has no broader."""
        adopts = self.rules.covered(self.arms.rule[arm])[self.rules.rows]
        adopts &= in_band(self._answers, self.arms.band[arm])
        adopts &= self._best_breadth < self.arms.breadth[arm]
        self.best[adopts] = arm
        self._best_breadth[adopts] = self.arms.breadth[arm]

    def _record_closest(self, leaders: Ints) -> None:
        """Record and measure the most precise rule of each row that has no anchor."""
        rows = np.flatnonzero(self.best == NO_ARM)
        closest = leaders[rows, lucb.precisions(leaders[rows], self._tally).argmax(axis=1)]
        self._certify(np.setdiff1d(closest, [*self.measured]).astype(int))
        self.closest[rows] = closest
