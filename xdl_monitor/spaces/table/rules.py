"""Rules over a table's columns, and the perturbed rows that meet them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from xdl_monitor.results import Condition, Floats, Ints, Mask
from xdl_monitor.spaces.space import RuleSampler
from xdl_monitor.spaces.table import bins
from xdl_monitor.spaces.table.table import Table

_PARTS_SEARCHED = 12
_LEARNED_CUTS = 3
_QUANTILE_STREAMS = 128


class Span(NamedTuple):
    """The values of one feature from code `low` up to, but not including, `high`."""

    feature: int
    low: int
    high: int


TableRule = tuple[Span, ...]
"""At most one span for each feature, in the features' order."""


class TableRules:
    is_local = False
    empty: TableRule = ()

    def __init__(self, table: Table, answers: Floats, rows: int) -> None:
        self._table, self.rows = table, range(rows)
        self._cuts = _cuts(table, answers)
        self._sorted_codes = np.sort(table.codes, axis=0)
        self._rows_before = [[0, *np.cumsum(column.counts()).tolist()] for column in table.columns]
        self._spans_holding = cache(self._find_spans_holding)
        self._bits = cache(self._find_bits)

    def promising(self, effects: Mapping[int, float]) -> Sequence[int]:
        return sorted(list(effects)[:_PARTS_SEARCHED])

    def extensions(self, rule: TableRule, row: int, parts: Sequence[int]) -> Iterator[TableRule]:
        held = {span.feature: span for span in rule}
        for feature in parts:
            old = held.get(feature)
            others = [span for span in rule if span is not old]
            for new in self._spans_holding(feature, int(self._table.codes[row, feature])):
                if old is not None:
                    new = Span(feature, max(old.low, new.low), min(old.high, new.high))
                if new != old:
                    yield tuple(sorted([*others, new]))

    def covered(self, rule: TableRule) -> Mask:
        covered = np.ones(len(self._table.codes), bool)
        for span in rule:
            covered &= self._meets(span)
        return covered

    def breadth(self, rule: TableRule) -> float:
        """Its coverage."""
        rows = len(self._table.codes)
        bits = -1
        for span in rule:
            bits &= self._bits(span)
        return bits.bit_count() / rows if rule else 1.0

    def conditions(self, rule: TableRule) -> tuple[Condition, ...]:
        table = self._table
        return tuple(
            condition
            for feature, low, high in rule
            for condition in bins.conditions(
                table.features[feature], table.columns[feature], low, high
            )
        )

    def sampler(self, rng: np.random.Generator, most_draws: int) -> RuleSampler[TableRule]:
        """A draw is a sampled row, with each value that breaks the rule redrawn to meet it.

        All rules start from the same rows and random numbers. That sharpens comparisons between
        them, and makes many of their draws coincide.
        """
        table = self._table
        starting_rows = rng.integers(len(table.codes), size=most_draws)
        # A random number for each draw and feature or, of very many, each place in a rule.
        quantiles = rng.random((most_draws, min(len(table.features), _QUANTILE_STREAMS)))

        def answers(rules: Sequence[TableRule], first: Ints, counts: Ints) -> Floats:
            spans = self._padded(rules)
            rule_of = np.repeat(np.arange(len(rules)), counts)
            draw_of = np.arange(len(rule_of)) + (first + counts - np.cumsum(counts))[rule_of]
            scores = []
            for start in range(0, len(rule_of), table.rows_at_once):
                chunk = slice(start, start + table.rows_at_once)
                codes = table.codes[starting_rows[draw_of[chunk]]]
                self._redraw(codes, spans, rule_of[chunk], quantiles, draw_of[chunk])
                scores.append(table.score(codes))
            return table.model.task.decide(np.vstack(scores))

        return answers

    def _padded(self, rules: Sequence[TableRule]) -> Ints:
        """For each place in a rule and each rule: the span, and its ends in the sorted column."""
        longest = max(map(len, rules))
        anything = (0, 0, len(self._table.columns[0].values), 0, 0)
        before = self._rows_before
        rows = [
            [(f, low, high, before[f][low], before[f][high]) for f, low, high in rule]
            + [anything] * (longest - len(rule))
            for rule in rules
        ]
        return np.array(rows, np.int32).reshape(len(rules), longest, 5).transpose(1, 2, 0)

    def _redraw(
        self, codes: Ints, spans: Ints, rule_of: Ints, quantiles: Floats, draw_of: Ints
    ) -> None:
        for place, (features, low, high, start, stop) in enumerate(spans):
            held = codes[np.arange(len(codes)), features[rule_of]]
            broken = np.flatnonzero((held < low[rule_of]) | (held >= high[rule_of]))
            rule = rule_of[broken]
            feature = features[rule]
            stream = feature if quantiles.shape[1] == codes.shape[1] else place
            offset = quantiles[draw_of[broken], stream] * (stop[rule] - start[rule])
            codes[broken, feature] = self._sorted_codes[start[rule] + offset.astype(int), feature]

    def _meets(self, span: Span) -> Mask:
        codes = self._table.columns[span.feature].codes
        return (codes >= span.low) & (codes < span.high)

    def _find_bits(self, span: Span) -> int:
        return int.from_bytes(np.packbits(self._meets(span)).tobytes())

    def _find_spans_holding(self, feature: int, code: int) -> list[Span]:
        column = self._table.columns[feature]
        if len(column.values) == 1:
            return []
        present = bins.present_values(column)
        if not column.is_numeric or code >= present or present == 1:
            return [Span(feature, code, code + 1)]
        return [
            Span(feature, 0, cut) if code < cut else Span(feature, cut, present)
            for cut in self._cuts[feature]
        ]


def _cuts(table: Table, answers: Floats) -> list[list[int]]:
    """Where a numeric condition may cut each column: at its bins, and where the answers change.

    A model's own thresholds seldom fall on quartiles, and a rule that misses one is imprecise. A
    small tree fitted to the answers finds them without a query.
    """
    tree = DecisionTreeRegressor(max_leaf_nodes=48, min_samples_leaf=3, random_state=0)
    nodes = tree.fit(table.codes, answers).tree_
    spread = nodes.impurity * nodes.n_node_samples
    gains = spread - spread[nodes.children_left] - spread[nodes.children_right]
    cuts = []
    for feature, (column, edges) in enumerate(zip(table.columns, table.edges, strict=True)):
        splits = np.flatnonzero(nodes.feature == feature)
        best = splits[np.argsort(-gains[splits], kind="stable")[:_LEARNED_CUTS]]
        found = {*edges.tolist(), *(nodes.threshold[best].astype(int) + 1).tolist()}
        cuts.append(sorted(found & set(range(1, bins.present_values(column)))))
    return cuts
