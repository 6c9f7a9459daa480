"""Turns the search's rules into anchors that people can read, and picks a rule book from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from xdl_monitor.config import AnchorSettings
from xdl_monitor.explainers.anchors.lucb import NO_ARM
from xdl_monitor.explainers.anchors.search import BeamSearch
from xdl_monitor.explainers.pick import greedy_cover
from xdl_monitor.results import Anchor, Condition, RuleBook
from xdl_monitor.results.wording import number, percent
from xdl_monitor.spaces.space import Rules, Space

# The search tries conditions on this many of a row's parts, taking LIME's word for which matter.
_PARTS_SEARCHED = 12


@dataclass(frozen=True)
class Anchors:
    anchors: tuple[Anchor, ...]
    rule_book: RuleBook


def find_anchors(
    space: Space,
    ids: Sequence[str],
    ranked_parts: Sequence[Sequence[int]],
    settings: AnchorSettings,
    rng: np.random.Generator,
) -> Anchors:
    """An anchor for each of the sample's first rows, whose ids are given, and the rule book."""
    if not ids:
        return Anchors((), RuleBook())
    rules = space.rules()
    parts = [sorted(ranked[:_PARTS_SEARCHED]) for ranked in ranked_parts[: len(ids)]]
    search = BeamSearch(space, rules, parts, settings, rng)
    search.run()
    anchors = (_anchor(space, rules, search, row, ids[row], settings) for row in range(len(ids)))
    return Anchors(tuple(anchors), _rule_book(rules, search, ids, settings.rule_book))


def _anchor(
    space: Space,
    rules: Rules[Any],
    search: BeamSearch[Any],
    row: int,
    row_id: str,
    settings: AnchorSettings,
) -> Anchor:
    prediction = space.model.task.prediction(space.answers[row])
    is_certified = search.best[row] != NO_ARM
    arm = int(search.best[row] if is_certified else search.closest[row])
    if arm == NO_ARM:
        summary = "The search used up anchors.budget before it found a rule for this row."
        return Anchor(row=row_id, prediction=prediction, outcome="budget", summary=summary)
    rule, (low, high) = search.arms.rule[arm], search.arms.band[arm]
    conditions, precision = rules.conditions(rule), search.measured[arm]
    answer = prediction if isinstance(prediction, str) else f"{number(low, 4)} to {number(high, 4)}"
    holds = f"the model answers {answer} {percent(precision.estimate)} of the time"
    premise = " and ".join(Condition.phrases(conditions))
    outcome: Literal["rule", "empty", "not_reached"]
    if not is_certified:
        outcome = "not_reached"
        summary = f"No rule reached a certified precision of {percent(settings.precision)}. "
        summary += f"The closest: if {premise}, {holds}." if premise else f"As it is, {holds}."
    elif conditions:
        outcome, summary = "rule", f"If {premise}, {holds}."
    else:
        outcome, summary = "empty", f"The empty rule suffices: with no condition at all, {holds}."
    answers = space.answers[rules.covered(rule)]
    return Anchor(
        row=row_id,
        prediction=prediction,
        band=None if isinstance(prediction, str) else (low, high),
        outcome=outcome,
        summary=summary,
        conditions=conditions,
        precision=precision.estimate,
        precision_lower=precision.lower,
        traffic_precision=float(np.mean((answers >= low) & (answers <= high))),
        coverage=search.arms.coverage[arm],
    )


def _rule_book(
    rules: Rules[Any], search: BeamSearch[Any], ids: Sequence[str], size: int
) -> RuleBook:
    arms, first_rows = np.unique(search.best, return_index=True)
    rows = np.sort(first_rows[arms != NO_ARM])
    if not len(rows) or not size:
        return RuleBook()
    covers = np.stack([rules.covered(search.arms.rule[arm]) for arm in search.best[rows]])
    picked = greedy_cover(covers, np.ones(covers.shape[1]), size)
    cumulative = np.logical_or.accumulate(covers[picked]).mean(axis=1).tolist()
    return RuleBook(
        rows=tuple(ids[row] for row in rows[picked]),
        coverage=cumulative[-1],
        cumulative_coverage=tuple(cumulative),
    )
