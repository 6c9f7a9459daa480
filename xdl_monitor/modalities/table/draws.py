"""Draws the perturbed rows on which a table's candidate anchors are tested."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from xdl_monitor.data.sample import Floats, Ints, Mask
from xdl_monitor.modalities.table.coded_table import CodedTable, Span, TableRule

_CELLS_CACHED = 10_000_000


class Draws:
    """A source of rows that meet rules: sampled rows, with each offending value resampled.

    All rules start from the same rows and random numbers. That sharpens comparisons between them,
    and makes many of their draws coincide.
    """

    def __init__(self, table: CodedTable, rng: np.random.Generator, max_draws: int) -> None:
        self._table, self._seed = table, int(rng.integers(2**62))
        self._starting_rows = rng.integers(len(table.codes), size=max_draws)
        self._codes_for = lru_cache(_CELLS_CACHED // max_draws)(self._draw_codes)

    def answers(self, rules: Sequence[TableRule], starts: Ints, counts: Ints) -> Floats:
        """Return the model's answers for the rules' draws. This is a `RuleSampler`."""
        blocks = self._blocks(rules, starts.tolist(), (starts + counts).tolist())
        return np.concatenate(
            [*map(self._table.model.task.decide, self._table.score_blocks(blocks))]
        )

    def _blocks(
        self, rules: Sequence[TableRule], starts: Sequence[int], stops: Sequence[int]
    ) -> Iterator[Ints]:
        step = self._table.rows_at_once
        for rule, start, stop in zip(rules, starts, stops, strict=True):
            for offset in range(start, stop, step):
                draws = slice(offset, min(stop, offset + step))
                codes = self._table.codes.take(self._starting_rows[draws], axis=0)
                for span in rule:
                    codes[:, span.feature] = self._codes_for(span)[draws]
                yield codes

    def _draw_codes(self, span: Span) -> Ints:
        """Return the code of the span's feature in every draw."""
        if span.high - span.low == 1:
            return np.broadcast_to(np.int32(span.low), len(self._starting_rows))
        column, is_met = self._table.columns[span.feature].codes, self._table.rows_meeting(span)
        rng = np.random.default_rng([self._seed, span.feature])
        return made_to_meet(column, is_met, self._starting_rows, rng)


def made_to_meet(column: Ints, is_met: Mask, rows: Ints, rng: np.random.Generator) -> Ints:
    """Return these rows' codes, with each that breaks a condition drawn from those that meet it."""
    allowed = np.sort(column[is_met])
    resampled = allowed[(rng.random(len(rows)) * len(allowed)).astype(int)]
    return np.where(is_met.take(rows), column.take(rows), resampled)
