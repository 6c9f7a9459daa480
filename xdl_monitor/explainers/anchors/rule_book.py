"""Turns the search's rules into anchors that people can read, and picks a rule book from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from xdl_monitor.config import AnchorSettings
from xdl_monitor.data.sample import Mask
from xdl_monitor.explainers.anchors.arms import Budget
from xdl_monitor.explainers.anchors.lucb import NO_ARM
from xdl_monitor.explainers.anchors.search import BeamSearch
from xdl_monitor.explainers.pick import greedy_cover
from xdl_monitor.perturbation.space import Space
from xdl_monitor.results import Anchor, Condition, RuleBook
from xdl_monitor.results.wording import number, percent

# A group of rows may spend this many times its even share of the budget that is left. A hard row
# then cannot starve the others, and can use what easy rows left over.
_MAX_SHARES = 2
# Draws mix real rows' values, so a table's rule may be a little less precise on real rows alone.
_TRAFFIC_ALLOWANCE = 0.1


@dataclass(frozen=True)
class Anchors:
    """The anchor of each row, and the rule book that was picked from them."""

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
    """Find an anchor for each of the sample's first `len(ids)` rows, and pick a rule book.

    `effects` are the explainer's for each row. They decide which parts the search considers.
    """
    if not ids:
        return Anchors((), RuleBook())
    groups = list(space.rules(len(ids)))
    group_settings = settings.model_copy(update={"delta": settings.delta / len(groups)})
    anchors: list[Anchor] = []
    covers: dict[tuple[object, ...], tuple[str, Mask]] = {}
    draws_left = settings.budget
    while groups:
        allowed = min(draws_left, _MAX_SHARES * draws_left // len(groups))
        rules = groups.pop(0)
        budget = Budget(allowed, (lambda: space.model.queries) if rules.is_local else None)
        parts = [rules.promising(effects[row], settings) for row in rules.rows]
        search = BeamSearch(space, rules, parts, group_settings, budget, rng)
        search.run()
        draws_left -= allowed - budget.draws_left
        for index, row in enumerate(rules.rows):
            anchors.append(anchor := _anchor(space, search, index, ids[row], settings))
            key = anchor.conditions, anchor.prediction
            if anchor.is_certified and key not in covers:
                covered = rules.covered(search.arms.rule[search.best[index]])
                if _describes_traffic(anchor, int(covered.sum()), rules.is_local, settings):
                    covers[key] = ids[row], covered
    return Anchors(tuple(anchors), _rule_book(list(covers.values()), settings.rule_book))


def _describes_traffic(anchor: Anchor, rows: int, is_local: bool, settings: AnchorSettings) -> bool:
    """Return whether a certified rule that `rows` sampled rows meet may enter the rule book."""
    precision = anchor.traffic_precision or 0
    if rows == 1:
        return False
    if not is_local:
        return precision >= settings.precision - _TRAFFIC_ALLOWANCE
    # It was certified only around its own row, so other rows have to bear it out. If it is empty,
    # it says that this row is hard to change, and nothing about others.
    return bool(anchor.conditions) and precision >= settings.precision


def _anchor(
    space: Space, search: BeamSearch[Any], index: int, row_id: str, settings: AnchorSettings
) -> Anchor:
    """Report what the search found for the `index`th of its rows."""
    rules = search.rules
    prediction = space.model.task.prediction(space.answers[rules.rows[index]])
    is_certified = search.best[index] != NO_ARM
    arm = int(search.best[index] if is_certified else search.closest[index])
    if arm == NO_ARM:
        summary = "The search used up anchors.budget before it found a rule for this row."
        return Anchor(row=row_id, prediction=prediction, outcome="budget", summary=summary)
    rule, (low, high) = search.arms.rule[arm], search.arms.band[arm]
    conditions, precision = rules.conditions(rule), search.measured[arm]
    spec = space.model.output_spec
    if isinstance(prediction, str):
        answer = spec.class_label(prediction)
    else:
        answer = f"{spec.outcome or 'a value'} between {number(low, 4)} and {number(high, 4)}"
    holds = f"{percent(precision.estimate)} of the time the model predicts {answer}"
    premise = " and ".join(Condition.phrases(conditions))
    outcome: Literal["rule", "empty", "not_reached"]
    if not is_certified:
        outcome = "not_reached"
        summary = f"No rule could be shown to hold {percent(settings.precision)} of the time. "
        summary += f"The closest: if {premise}, then {holds}." if premise else f"As it is, {holds}."
    elif conditions:
        outcome, summary = "rule", f"If {premise}, then {holds}."
    elif rules.is_local:
        outcome = "empty"
        summary = f"No part of it is needed: on variations of this one row, {holds}."
    else:
        outcome, summary = "empty", f"No condition is needed: {holds}."
    covered = rules.covered(rule)
    answers = space.answers[covered]
    traffic_precision = float(np.mean((answers >= low) & (answers <= high)))
    if outcome == "rule" and len(answers) > 1 and traffic_precision < settings.precision:
        summary += (
            f" That is on made-up rows: of the {len(answers):,} real ones that meet the rule, "
            f"{percent(traffic_precision)} get this answer."
        )
    return Anchor(
        row=row_id,
        prediction=prediction,
        band=None if isinstance(prediction, str) else (low, high),
        outcome=outcome,
        summary=summary,
        conditions=conditions,
        precision=precision.estimate,
        precision_lower=precision.lower,
        traffic_precision=traffic_precision,
        coverage=float(covered.mean()),
    )


def _rule_book(candidates: Sequence[tuple[str, Mask]], size: int) -> RuleBook:
    """Pick up to `size` anchors that together cover the most rows, given each one's coverage."""
    if not candidates or not size:
        return RuleBook()
    covers = np.stack([covered for _, covered in candidates])
    picked = greedy_cover(covers, np.ones(covers.shape[1]), size)
    cumulative = np.logical_or.accumulate(covers[picked]).mean(axis=1).tolist()
    return RuleBook(
        rows=tuple(candidates[index][0] for index in picked),
        coverage=cumulative[-1],
        cumulative_coverage=tuple(cumulative),
    )
