"""The candidate anchors of a table's rows, which are rules over its columns."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, reduce
from itertools import chain
from operator import and_

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from xdl_monitor.config import AnchorSettings
from xdl_monitor.data.sample import Floats, Mask
from xdl_monitor.modalities.table import bins
from xdl_monitor.modalities.table.coded_table import CodedTable, Span, TableRule
from xdl_monitor.modalities.table.draws import Draws
from xdl_monitor.modalities.table.proposals import MAX_LEVELS, propose_rules
from xdl_monitor.perturbation.rules import RuleSampler
from xdl_monitor.results import Condition

_PARTS_SEARCHED = 12
_PARTS_PROPOSED = 32
_LEARNED_CUTS = 3
_WORDS_TRIED = 4


class TableRules:
    """The `Rules` that some of a table's `rows` share. A rule is a tuple of spans."""

    is_local = False
    empty: TableRule = ()

    def __init__(self, table: CodedTable, scores: Floats, rows: Sequence[int]) -> None:
        self._table, self._scores, self.rows = table, scores[rows], rows
        self._cuts = _cuts(table, table.model.task.decide(scores))
        self._every_row = (1 << len(table.codes)) - 1
        self._conditions = cache(self._find_conditions)
        self._spans_holding = cache(self._find_spans_holding)
        self._ranked_words = cache(self._find_ranked_words)
        self._bits = cache(self._find_bits)

    def promising(self, effects: Mapping[int, float], settings: AnchorSettings) -> Sequence[int]:
        return sorted(list(effects)[: max(_PARTS_SEARCHED, settings.max_conditions)])

    def proposals(
        self, parts: Sequence[Sequence[int]], settings: AnchorSettings, max_queries: int
    ) -> Iterable[Sequence[TableRule]]:
        affordable = max_queries // (len(parts) * MAX_LEVELS)
        count = min(max(_PARTS_PROPOSED, settings.max_conditions), affordable)
        if not count:
            return []
        # A feature that leads in no row can still tip one that is near the boundary.
        commonest = Counter(chain(*parts, range(len(self._cuts)))).most_common(count)
        cuts = {feature: self._cuts[feature] for feature, _ in commonest}
        return propose_rules(self._table, self.rows, self._scores, cuts, settings)

    def extensions(self, rule: TableRule, row: int, parts: Sequence[int]) -> Iterator[TableRule]:
        features, codes = [span.feature for span in rule], self._table.codes[row].tolist()
        for feature in parts:
            index = bisect_left(features, feature)
            for added in self._spans_holding(feature, codes[feature]):
                if feature not in features:
                    yield (*rule[:index], added, *rule[index:])
                elif (narrowed := rule[index].intersection(added)) != rule[index]:
                    yield (*rule[:index], narrowed, *rule[index + 1 :])

    def covered(self, rule: TableRule) -> Mask:
        rows = len(self._table.codes)
        packed = np.frombuffer(self._rows_meeting(rule).to_bytes((rows + 7) // 8, "little"), "u1")
        return np.unpackbits(packed, count=rows, bitorder="little").view(bool)

    def breadth(self, rule: TableRule) -> float:
        """Return the rule's coverage."""
        return self._rows_meeting(rule).bit_count() / len(self._table.codes)

    def conditions(self, rule: TableRule) -> tuple[Condition, ...]:
        return tuple(chain.from_iterable(map(self._conditions, rule)))

    def sampler(self, rng: np.random.Generator, max_draws: int) -> RuleSampler[TableRule]:
        return Draws(self._table, rng, max_draws).answers

    def _rows_meeting(self, rule: TableRule) -> int:
        """Return the rows that meet a rule, as an integer with a bit for each row."""
        return reduce(and_, map(self._bits, rule), self._every_row)

    def _find_bits(self, span: Span) -> int:
        bits = np.packbits(self._table.rows_meeting(span), bitorder="little")
        return int.from_bytes(bits.tobytes(), "little")

    def _find_conditions(self, span: Span) -> list[Condition]:
        name, column = self._table.features[span.feature], self._table.columns[span.feature]
        if span.words and (text := self._table.text):
            return [
                Condition(
                    feature=name,
                    op="has_word" if is_present else "lacks_word",
                    value=text.index.names[word],
                )
                for word, is_present in span.words
            ]
        return bins.conditions(name, column, span.low, span.high)

    def _find_spans_holding(self, feature: int, code: int) -> list[Span]:
        """Return the spans of a feature that include `code`."""
        column = self._table.columns[feature]
        if len(column.values) == 1:
            return []
        present = bins.present_values(column)
        if not column.is_numeric or code >= present or present == 1:
            return [Span(feature, code, code + 1), *self._word_spans(feature, code)]
        return [
            Span(feature, 0, cut) if code < cut else Span(feature, cut, present)
            for cut in self._cuts[feature]
        ]

    def _word_spans(self, feature: int, code: int) -> list[Span]:
        """Return conditions on a text's most influential words, and on its column's."""
        column, text = self._table.columns[feature], self._table.text
        if text is None or feature not in text.columns:
            return []
        ranked = self._ranked_words(feature)
        present = text.words_of(int(np.argmax(column.codes == code)), feature)
        in_text = [word for word in ranked if word in present]
        words = [*ranked[:_WORDS_TRIED], *in_text[:_WORDS_TRIED]]
        return [
            Span(feature, 0, len(column.values), ((word, word in present),))
            for word in dict.fromkeys(words)
        ]

    def _find_ranked_words(self, feature: int) -> list[int]:
        table = self._table
        assert table.text is not None
        return table.text.rank_words(feature, table.effects(feature)[table.codes[:, feature]])


def _cuts(table: CodedTable, answers: Floats) -> list[list[int]]:
    """Return where a condition may cut each numeric column: at bins, and where answers change.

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
        candidates = {*edges.tolist(), *(nodes.threshold[best].astype(int) + 1).tolist()}
        cuts.append(sorted(candidates & set(range(1, bins.present_values(column)))))
    return cuts
