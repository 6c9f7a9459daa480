"""Reports a measured rule as the anchor of a row, in words that people can read."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from xdl_monitor.data.sample import Mask
from xdl_monitor.explainers.anchors.arms import Band, in_band
from xdl_monitor.explainers.anchors.certify import Precision
from xdl_monitor.perturbation.space import Space
from xdl_monitor.results import Anchor, Condition
from xdl_monitor.results.wording import number, percent

_WHY_NO_RULE = {
    "budget": "The search used up anchors.budget before it found a rule for this row.",
    "not_covered": "No rule of the rule book describes this row.",
}


@dataclass(frozen=True)
class MeasuredRule:
    """A rule with its precision on fresh draws, and the sampled rows that it has `covered`.

    If it `is_local`, the draws were variations of one row.
    """

    conditions: tuple[Condition, ...]
    band: Band
    precision: Precision
    covered: Mask
    is_local: bool = False


def without_rule(
    space: Space, row: int, row_id: str, outcome: Literal["budget", "not_covered"]
) -> Anchor:
    prediction, summary = space.model.task.prediction(space.answers[row]), _WHY_NO_RULE[outcome]
    return Anchor(row=row_id, prediction=prediction, outcome=outcome, summary=summary)


def as_anchor(space: Space, row: int, row_id: str, rule: MeasuredRule, target: float) -> Anchor:
    """Report a rule for a row. It is certified if its precision is proven to reach `target`."""
    prediction, spec = space.model.task.prediction(space.answers[row]), space.model.output_spec
    if isinstance(prediction, str):
        answer = spec.class_label(prediction)
    else:
        low, high = rule.band
        answer = f"{spec.outcome or 'a value'} between {number(low, 4)} and {number(high, 4)}"
    holds = f"{percent(rule.precision.estimate)} of the time the model predicts {answer}"
    premise = " and ".join(Condition.phrases(rule.conditions))
    outcome: Literal["rule", "empty", "not_reached"]
    if rule.precision.lower < target:
        outcome = "not_reached"
        summary = f"No rule could be shown to hold {percent(target)} of the time. "
        summary += f"The closest: if {premise}, then {holds}." if premise else f"As it is, {holds}."
    elif rule.conditions:
        outcome, summary = "rule", f"If {premise}, then {holds}."
    elif rule.is_local:
        outcome = "empty"
        summary = f"No part of it is needed: on variations of this one row, {holds}."
    else:
        outcome, summary = "empty", f"No condition is needed: {holds}."
    answers = space.answers[rule.covered]
    traffic_precision = float(np.mean(in_band(answers, rule.band)))
    if outcome == "rule" and len(answers) > 1 and traffic_precision < target:
        summary += (
            f" That is on made-up rows: of the {len(answers):,} real ones that meet the rule, "
            f"{percent(traffic_precision)} get this answer."
        )
    return Anchor(
        row=row_id,
        prediction=prediction,
        band=None if isinstance(prediction, str) else rule.band,
        outcome=outcome,
        summary=summary,
        conditions=rule.conditions,
        precision=rule.precision.estimate,
        precision_lower=rule.precision.lower,
        traffic_precision=traffic_precision,
        coverage=float(rule.covered.mean()),
    )
