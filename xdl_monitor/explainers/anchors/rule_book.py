"""Finds the rule book, and an anchor for each row that is asked for."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from xdl_monitor.config import AnchorSettings
from xdl_monitor.data.sample import Mask
from xdl_monitor.explainers.anchors.arms import Budget, in_band
from xdl_monitor.explainers.anchors.cover import Cover
from xdl_monitor.explainers.anchors.records import MeasuredRule, as_anchor, without_rule
from xdl_monitor.explainers.anchors.search import BeamSearch
from xdl_monitor.explainers.pick import greedy_cover
from xdl_monitor.perturbation.grid import SupportsGrid
from xdl_monitor.perturbation.space import Space
from xdl_monitor.results import Anchor, RuleBook

# A group of rows may spend this many times its even share of the budget that is left. A hard row
# then cannot starve the others, and can use what easy rows left over.
_MAX_SHARES = 2


@dataclass(frozen=True)
class Anchors:
    """The anchor of each row, and the rule book, which names some of those rows."""

    anchors: tuple[Anchor, ...]
    rule_book: RuleBook

    @property
    def in_rule_book(self) -> tuple[Anchor, ...]:
        return tuple(anchor for anchor in self.anchors if anchor.row in self.rule_book.rows)


def find_anchors(
    space: Space,
    ids: Sequence[str],
    effects: Sequence[Mapping[int, float]],
    settings: AnchorSettings,
    rng: np.random.Generator,
) -> Anchors:
    """Find a rule book, and an anchor for each of the first `len(effects)` rows of the sample.

    `effects` are the explainer's for each row. They decide which parts its own search considers.
    A table's book comes first, and a row that it describes needs no such search.
    """
    if not effects:
        return Anchors((), RuleBook())
    rule_of: dict[int, MeasuredRule] = {}
    book: list[int] = []
    is_searched, delta, draws = True, settings.delta, settings.budget
    if isinstance(space, SupportsGrid) and settings.rule_book:
        is_searched = settings.rows is not None
        searches = 1 + is_searched
        delta, budget = delta / searches, Budget(allowed := max(1, draws // searches))
        for_book = settings.model_copy(update={"delta": delta})
        rules = Cover(space.grid(), space.answers, for_book, budget, rng).rules(space.model.task)
        draws -= allowed - budget.draws_left
        rule_of, book = _share_out(space, rules, len(effects))
    if is_searched:
        for_rows = settings.model_copy(update={"delta": delta, "budget": draws})
        left = {row: own for row, own in enumerate(effects) if row not in rule_of}
        rule_of |= _search_rows(space, left, for_rows, rng)
    anchors = {
        row: as_anchor(space, row, ids[row], rule_of[row], settings.precision)
        if row in rule_of
        else without_rule(space, row, ids[row], "budget" if is_searched else "not_covered")
        for row in sorted({*range(len(effects)), *book})
    }
    book = book or _pick(anchors, rule_of, settings)
    return Anchors(tuple(anchors.values()), _rule_book({ids[r]: rule_of[r].covered for r in book}))


def _share_out(
    space: Space, rules: Sequence[MeasuredRule], count: int
) -> tuple[dict[int, MeasuredRule], list[int]]:
    """Give the first `count` rows the first rule that describes them. Name a row for each rule."""
    rule_of: dict[int, MeasuredRule] = {}
    book, is_open = [], np.ones(len(space.answers), bool)
    for rule in rules:
        rows = np.flatnonzero(is_open & rule.covered & in_band(space.answers, rule.band))
        is_open[rows] = False
        book.append(int(rows[0]))
        rule_of |= dict.fromkeys([book[-1], *rows[rows < count].tolist()], rule)
    return rule_of, book


def _search_rows(
    space: Space,
    effects: Mapping[int, Mapping[int, float]],
    settings: AnchorSettings,
    rng: np.random.Generator,
) -> Iterator[tuple[int, MeasuredRule]]:
    """Yield each row that has `effects` with its best rule, unless the budget runs out first."""
    groups = list(space.rules(list(effects))) if effects else []
    for_group = settings.model_copy(update={"delta": settings.delta / max(1, len(groups))})
    draws_left = settings.budget
    while groups:
        allowed = min(draws_left, _MAX_SHARES * draws_left // len(groups))
        rules = groups.pop(0)
        budget = Budget(allowed, (lambda: space.model.queries) if rules.is_local else None)
        parts = [rules.promising(effects[row], settings) for row in rules.rows]
        yield from BeamSearch(space, rules, parts, for_group, budget, rng).run().items()
        draws_left -= allowed - budget.draws_left


def _pick(
    anchors: Mapping[int, Anchor], rule_of: Mapping[int, MeasuredRule], settings: AnchorSettings
) -> list[int]:
    """Pick the rows whose own anchors together cover the most rows."""
    distinct: dict[tuple[object, ...], int] = {}
    for row, anchor in anchors.items():
        # A rule may have been certified only around its own row, so other rows have to bear it out.
        # If it is empty, it says that this row is hard to change, and nothing about others.
        is_borne_out = (anchor.traffic_precision or 0) >= settings.precision
        is_fit = anchor.outcome == "rule" and anchor.is_short and is_borne_out
        if is_fit and rule_of[row].covered.sum() > 1:
            distinct.setdefault((anchor.conditions, anchor.prediction), row)
    if not (rows := list(distinct.values())):
        return []
    covers = np.stack([rule_of[row].covered for row in rows])
    return [rows[i] for i in greedy_cover(covers, np.ones(covers.shape[1]), settings.rule_book)]


def _rule_book(covers: Mapping[str, Mask]) -> RuleBook:
    if not covers:
        return RuleBook()
    cumulative = np.logical_or.accumulate([*covers.values()]).mean(axis=1).tolist()
    return RuleBook(
        rows=tuple(covers), coverage=cumulative[-1], cumulative_coverage=tuple(cumulative)
    )
