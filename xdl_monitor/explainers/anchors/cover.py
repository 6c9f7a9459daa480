"""Searches for a table's rule book directly: a greedy cover of the sample by short, wide rules.

Only the box that would add the most rows is tested, on fresh draws. Those then join the pool, so
that a box which fails is mended where it failed.
"""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from xdl_monitor.config import AnchorSettings
from xdl_monitor.data.sample import Floats, Ints, Mask
from xdl_monitor.explainers.anchors import certify
from xdl_monitor.explainers.anchors.arms import Band, Budget, BudgetSpentError, in_band
from xdl_monitor.explainers.anchors.boxes import BoxSearch, telling_axes
from xdl_monitor.explainers.anchors.moves import Goal
from xdl_monitor.explainers.anchors.pool import Pool, rows_in
from xdl_monitor.explainers.anchors.records import MeasuredRule
from xdl_monitor.models.outputs.task import Task
from xdl_monitor.perturbation.grid import Box, Grid, Rows
from xdl_monitor.results.explanations import SHORT_RULE
from xdl_monitor.results.redaction import MIN_SHARING

_MIXED_ROWS, _MIXED_SHARE_OF_BUDGET = 10_000, 0.2
_DRAWS_KEPT = 1500
_TESTS_PER_RULE, _MIN_TESTS = 6, 20
_LOOKS = 5
_MAX_ANSWERS = 100
_LEAST_GAIN = 0.001
# A box is fitted to the pool's noise, and one barely at the target would need endless draws. So it
# may use only a share of the allowed misses: less after each test that its answer fails.
_SHARES_OF_MISSES = (0.56, 0.45, 0.36)


@dataclass
class _Answer:
    """An answer with its best box. Unless `is_current`, `gain` only guesses at that box's."""

    band: Band
    gain: float
    box: Box | None = None
    axes: Ints | None = None
    failures: int = 0
    is_current: bool = False


class Cover:
    """Finds up to `settings.rule_book` certified rules for a sample that got these `answers`."""

    def __init__(
        self,
        grid: Grid,
        answers: Floats,
        settings: AnchorSettings,
        budget: Budget,
        rng: np.random.Generator,
    ) -> None:
        self._grid, self._settings, self._budget, self._rng = grid, settings, budget, rng
        self._is_open: Mask = np.ones(len(answers), bool)
        self._most_tests = max(_MIN_TESTS, _TESTS_PER_RULE * settings.rule_book)
        count = max(1, min(_MIXED_ROWS, int(_MIXED_SHARE_OF_BUDGET * budget.draws_left)))
        with budget.spending(count):
            self._pool = Pool(Rows(grid.cells, answers), grid.mixed(count, rng))

    def rules(self, task: Task) -> list[MeasuredRule]:
        """Return the rules, each of which is the first to describe some rows."""
        real, rules = self._pool.answers[self._pool.real], list[MeasuredRule]()
        answers = _commonest_answers(real, task)
        with suppress(BudgetSpentError):
            for _ in range(self._most_tests):
                if len(rules) == self._settings.rule_book or not (answer := self._next(answers)):
                    break
                assert answer.box is not None
                precision = self._test(answer.box, answer.band)
                if precision.lower < self._settings.precision:
                    answer.failures += 1
                    continue
                covered = rows_in(answer.box, self._grid.cells)
                conditions = self._grid.conditions(answer.box)
                rules.append(MeasuredRule(conditions, answer.band, precision, covered))
                self._is_open &= ~(covered & in_band(real, answer.band))
                answer.box, answer.failures = None, 0
        return rules

    def _next(self, answers: list[_Answer]) -> _Answer | None:
        """Return the answer whose box gains most. Gains seldom rise, so few are sought again."""
        least = max(MIN_SHARING, _LEAST_GAIN * len(self._is_open))
        for answer in answers:
            answer.is_current = False
        while (answer := max(answers, key=lambda answer: answer.gain)).gain >= least:
            if answer.is_current:
                return answer
            self._seek(answer)
        return None

    def _seek(self, answer: _Answer) -> None:
        is_hit, misses = in_band(self._pool.answers, answer.band), 1 - self._settings.precision
        if answer.axes is None:
            answer.axes = telling_axes(self._grid, self._pool, is_hit)
        share = _SHARES_OF_MISSES[min(answer.failures, len(_SHARES_OF_MISSES) - 1)]
        goal = Goal(share * misses, misses, min(SHORT_RULE, self._settings.max_conditions))
        search = BoxSearch(self._grid, self._pool, answer.axes, is_hit, self._is_open, goal)
        answer.box, answer.gain = search.best(answer.box, answer.gain)
        answer.is_current = True

    def _test(self, box: Box, band: Band) -> certify.Precision:
        """Measure a box on new draws. `delta` is split evenly over the most tests of a search."""
        batches: list[Rows] = []

        def count_hits(count: int) -> int:
            with self._budget.spending(count):
                batches.append(self._grid.draws(box, count, self._rng))
            return int(in_band(batches[-1].answers, band).sum())

        target, delta = self._settings.precision, self._settings.delta / self._most_tests
        looks = certify.draws_at_each_look(target, _LOOKS)
        precision = certify.measure_precision(count_hits, looks, target, delta)
        kept = (np.concatenate(parts)[:_DRAWS_KEPT] for parts in zip(*batches, strict=True))
        self._pool.add(box, Rows(*kept))
        return precision


def _commonest_answers(real: Floats, task: Task) -> list[_Answer]:
    """Return the classes or, for a regression, bands that start a quarter of their width apart."""
    low, high = task.band(0)
    step = (high - low) / 4 or 1
    centres, counts = np.unique(np.round(real / step) * step, return_counts=True)
    commonest = centres[np.argsort(-counts, kind="stable")[:_MAX_ANSWERS]].tolist()
    return [_Answer(band, in_band(real, band).sum()) for band in map(task.band, commonest)]
