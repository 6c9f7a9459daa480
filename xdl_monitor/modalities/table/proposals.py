"""Guesses each row's anchors cheaply, by changing one feature at a time.

A row's *lead* is the margin by which its answer wins. If the features' changes to the lead add up,
the chance that a draw loses the answer is at most exp(−t · lead) · Π E[exp(−t · change)], for any
*tilt* t > 0 (Chernoff's bound). The log of that bound is a rule's *risk*, and its *cost* is minus
the log of its coverage, plus a little for each condition. Both are roughly sums over features, so
for a given tilt and *price* of cost, each feature's best span is found alone.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from xdl_monitor.config import AnchorSettings
from xdl_monitor.data.sample import Column, Floats, Ints
from xdl_monitor.modalities.table import bins
from xdl_monitor.modalities.table.coded_table import CodedTable, Span, TableRule

MAX_LEVELS = 30

_TILTS = 1.8 ** np.arange(10)
_PRICES = 3 * 0.6 ** np.arange(-1, 14)
# The bound is loose, so rules are proposed for these powers of the allowed chance of a miss.
_POWERS = (0.4, 0.55, 0.75, 1, 1.5, 3)
# Each condition costs as much as losing a tenth of the coverage.
_COST_OF_A_CONDITION = 0.1
_ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class _Feature:
    """A column's levels, and the spans of codes that a rule may ask of it.

    `typical` has a code for each level. The first of the `spans` is the whole column. `mix` has
    each level's share of each span, `coverage` each span's share of the rows, and `shares` each
    code's.
    """

    position: int
    typical: Ints
    spans: Ints
    mix: Floats
    coverage: Floats
    shares: Floats

    @classmethod
    def of(cls, position: int, column: Column, cuts: Sequence[int]) -> Self:
        present, shares = bins.present_values(column), column.counts() / len(column)
        edges = np.union1d(bins.level_edges(column), cuts).astype(int)
        level_of, typical = bins.typical_values(column, edges, MAX_LEVELS)
        inner = edges[edges <= present].tolist() if column.is_numeric else []
        spans = [
            (0, len(shares)),
            *(span for cut in inner[1:-1] for span in ((0, cut), (cut, present))),
        ]
        spans += [
            span
            for step in (1, 2, 4)
            for span in zip(inner[1:], inner[1 + step : -1], strict=False)
        ]
        masses = np.array(
            [np.bincount(level_of[low:high], shares[low:high], len(typical)) for low, high in spans]
        )
        spans_in_use, masses = np.array(spans)[masses.any(axis=1)], masses[masses.any(axis=1)]
        return cls(
            position,
            typical,
            spans_in_use,
            (masses.T / masses.sum(axis=1)),
            masses.sum(axis=1),
            shares,
        )

    def options(self, codes: Ints, changes: Floats, tilts: Floats) -> tuple[Floats, Floats]:
        """Return each option's risk by row and tilt, and its cost by row.

        The options are the spans, followed by the row's exact value.
        """
        exponents = np.clip(-tilts[:, :, None] * changes[:, None], -60, 60)
        risks = np.pad(np.log(np.exp(exponents) @ self.mix), ((0, 0), (0, 0), (0, 1)))
        is_met = (self.spans[:, 0] <= codes[:, None]) & (codes[:, None] < self.spans[:, 1])
        coverage = np.column_stack([is_met * self.coverage, self.shares[codes]])
        with np.errstate(divide="ignore"):
            costs = _COST_OF_A_CONDITION - np.log(coverage)
        costs[:, 0] = 0
        return risks.astype(np.float32), costs.astype(np.float32)

    def span(self, option: int, code: int) -> Span:
        low, high = self.spans[option].tolist() if option < len(self.spans) else (code, code + 1)
        return Span(self.position, low, high)


def propose_rules(
    table: CodedTable,
    rows: Sequence[int],
    scores: Floats,
    cuts: Mapping[int, Sequence[int]],
    settings: AnchorSettings,
) -> Iterator[list[TableRule]]:
    """Yield ever safer rules for each row, given its scores, about the features in `cuts`."""
    task = table.model.task
    features = [_Feature.of(index, table.columns[index], cuts[index]) for index in sorted(cuts)]
    allowed = np.log(1 - settings.precision) * np.array(_POWERS)
    for start in range(0, len(scores), _ROWS_AT_ONCE):
        batch = scores[start : start + _ROWS_AT_ONCE]
        codes = table.codes[rows[start : start + len(batch)]]
        leads = task.lead(batch, task.decide(batch))
        changes = [_leads_with(f, codes, batch, table) - leads[:, None] for f in features]
        ladders = _ladders(features, codes, leads, changes, allowed, settings.max_conditions)
        for row_codes, ladder in zip(codes, ladders.tolist(), strict=True):
            rungs = dict.fromkeys(map(tuple, ladder))
            yield [_rule(features, rung, row_codes) for rung in rungs]


def _rule(features: Sequence[_Feature], options: Sequence[int], row_codes: Ints) -> TableRule:
    """Build the rule with these options. Option 0 is the whole column, so it is no condition."""
    return tuple(
        feature.span(option, row_codes.item(feature.position))
        for feature, option in zip(features, options, strict=True)
        if option
    )


def _leads_with(feature: _Feature, codes: Ints, scores: Floats, table: CodedTable) -> Floats:
    """Return each row's lead with the feature set to each level, with shape (rows, levels)."""
    levels, task = len(feature.typical), table.model.task
    changed = codes.repeat(levels, axis=0)
    changed[:, feature.position] = np.tile(feature.typical, len(codes))
    return task.lead(table.score_afresh(changed), task.decide(scores).repeat(levels)).reshape(
        -1, levels
    )


def _ladders(
    features: Sequence[_Feature],
    codes: Ints,
    leads: Floats,
    changes: Sequence[Floats],
    allowed: Floats,
    max_conditions: int,
) -> Ints:
    """Choose a ladder of rules for each row, as options with shape (rows, rungs, features).

    Each rung is the cheapest rule within one of the `allowed` risks. A last rung holds the features
    that matter most at the row's exact values.
    """
    losses = np.column_stack(
        [
            np.minimum(change, 0) ** 2 @ f.mix[:, 0]
            for f, change in zip(features, changes, strict=True)
        ]
    )
    tilts = _TILTS / np.sqrt(losses.sum(axis=1, keepdims=True) + 1e-30)
    picks, risks, costs = [], [], []
    for feature, change in zip(features, changes, strict=True):
        risk, cost = feature.options(codes[:, feature.position], change, tilts)
        pick = np.stack(
            [(risk + np.float32(price) * cost[:, None]).argmin(axis=2) for price in _PRICES], 2
        )
        picks.append(pick.reshape(len(codes), -1))
        risks.append(np.take_along_axis(risk, pick, axis=2).reshape(len(codes), -1))
        costs.append(np.take_along_axis(cost, picks[-1], axis=1))
    spans = np.stack(picks, axis=2)
    risk = np.sum(risks, axis=0) - (tilts * leads[:, None]).repeat(len(_PRICES), axis=1)
    risk[np.count_nonzero(spans, axis=2) > max_conditions] = np.inf
    cost = np.where(risk[:, None] <= allowed[:, None], np.sum(costs, axis=0)[:, None], np.inf)
    rungs = np.take_along_axis(spans, cost.argmin(axis=2)[..., None], axis=1)
    is_held = (losses > 0) & ((-losses).argsort(axis=1).argsort(axis=1) < max_conditions)
    exact = (is_held * [len(feature.spans) for feature in features])[:, None]
    return np.hstack([np.where(np.isfinite(cost).any(axis=2, keepdims=True), rungs, exact), exact])
