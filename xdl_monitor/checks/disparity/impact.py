"""Judges the impact ratio of one attribute.

The settings may leave open which decision is favourable, and where the cut-off is. A flag must hold
for every candidate decision, and a pass also at every plausible cut-off.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from xdl_monitor.checks.base import Outcome
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.disparity.rates import rates_by_group
from xdl_monitor.checks.disparity.selections import Selection
from xdl_monitor.checks.disparity.tables import (
    MAX_CLASSES_SHOWN,
    disparity_flag,
    measures_by_group,
    rate_table,
    with_limit,
)
from xdl_monitor.checks.disparity.wording import DECISIONS_DIFFER
from xdl_monitor.checks.shared.cut_offs import SET_THRESHOLD, is_cut_off_assumed, other_cut_offs
from xdl_monitor.checks.shared.groups import Attribute
from xdl_monitor.checks.shared.verdicts import MIN_ROWS
from xdl_monitor.data.sample import Floats
from xdl_monitor.results import Measure
from xdl_monitor.results.wording import likely, percent
from xdl_monitor.stats.intervals import verdict_below
from xdl_monitor.stats.proportions import IntervalEstimate, Rate, ratios_to_highest

_LOGGED_RATIO = "logged_impact_ratio"
_ONE_ANSWER = "The model predicts {} for {} row, so groups cannot be compared."


@dataclass(frozen=True)
class _Impact:
    """Each group's rate of one selection, and that rate's ratio to the highest."""

    attribute: Attribute
    selection: Selection
    rates: dict[str, Rate]
    ratios: dict[str, IntervalEstimate]

    @property
    def ratio(self) -> float:
        return min(ratio.value for ratio in self.ratios.values())

    @property
    def interval(self) -> tuple[float, float]:
        low, high = np.min([ratio.interval for ratio in self.ratios.values()], axis=0).tolist()
        return low, high

    def groups_below(self, min_ratio: float) -> list[str]:
        return [group for group, ratio in self.ratios.items() if ratio.interval[1] < min_ratio]

    def __str__(self) -> str:
        lowest, *_, highest = sorted(self.rates, key=lambda group: self.rates[group].value)
        low, high = (percent(self.rates[group].value) for group in (lowest, highest))
        group = self.attribute.group_label
        return (
            f"the model predicts {self.selection.label} for {low} of rows with {group(lowest)}, "
            f"against {high} of those with {group(highest)}: {self.ratio:.2f} times as often"
            f"{likely(self.interval, '{:.2f}'.format)}."
        )

    @property
    def sentence(self) -> str:
        return "T" + str(self)[1:]


def judge_impact(
    context: Context, attribute: Attribute, candidates: Sequence[Selection], min_ratio: float
) -> tuple[Outcome, bool]:
    """Judge the model's decisions, and return whether a missing setting prevents a verdict."""
    answers = context.space.answers
    selections = _selections_made(candidates, attribute, answers)
    if not selections:
        return Outcome("inconclusive", _ONE_ANSWER.format(candidates[0].label, "no")), True
    if selections[0].selects(answers)[attribute.groups >= 0].all():
        return Outcome("inconclusive", _ONE_ANSWER.format(selections[0].label, "every")), True
    impacts = [_measure_impact(context, attribute, selection, answers) for selection in selections]
    ranked = sorted(impacts, key=lambda impact: impact.ratio)
    worst, mildest = ranked[0], ranked[-1]
    interval = _enclosing_interval(impacts)
    verdict = verdict_below(interval, min_ratio)
    needs_setting = verdict == "inconclusive" and any(
        verdict_below(impact.interval, min_ratio) == "flagged" for impact in impacts
    )
    shown = mildest if verdict == "flagged" else worst
    reason = shown.sentence
    if needs_setting:
        reason += f" {mildest.sentence}"
        reason += " The verdict depends on which is favourable: set checks.disparity.favourable."
    elif verdict == "inconclusive":
        reason += f" It takes more rows to tell whether that is under the limit of {min_ratio:g}."
    elif verdict == "passed" and (
        doubt := _disparity_at_other_cut_offs(context, attribute, selections, min_ratio)
    ):
        verdict, needs_setting = "inconclusive", True
        reason += f" That is at the assumed cut-off of 0.5. {doubt} {SET_THRESHOLD}"
    elif is_cut_off_assumed(context):
        reason += " That is at the assumed cut-off of 0.5."
    measure = Measure(
        name="impact_ratio",
        subject=attribute.name,
        value=shown.ratio,
        interval=interval,
        threshold=min_ratio,
        verdict=verdict,
    )
    supporting = _supporting_measures(context, attribute.name, impacts)
    worse_off = impacts[0].groups_below(min_ratio)
    if len(impacts) == 1 or (len(impacts) == 2 and verdict == "flagged"):
        supporting = with_limit(supporting, "group_impact_ratio", min_ratio, worse_off)
    measures = [measure, *supporting]
    summary = f"{DECISIONS_DIFFER.format(attribute.label)} {reason}"
    flag = disparity_flag(measure, summary, worse_off)
    flags = [flag] if verdict == "flagged" else []
    surest = sorted(impacts, key=lambda impact: impact.interval[1])[:MAX_CLASSES_SHOWN]
    tables = [
        rate_table(attribute, impact.selection.label, impact.rates, impact.ratios)
        for impact in impacts
        if impact in surest
    ]
    # A pass also resolves stored findings about the logged decisions, or one of many classes.
    cleared = [attribute.name] if verdict == "passed" else []
    exempt = {"impact_ratio": cleared, _LOGGED_RATIO: cleared}
    return Outcome(verdict, reason, measures, flags, tables, exempt), needs_setting


def judge_logged_impact(
    context: Context,
    attribute: Attribute,
    candidates: Sequence[Selection],
    min_ratio: float,
    logged: Floats,
) -> Outcome:
    """Judge the decisions that production `logged`, for when they differ from the model's."""
    attribute = replace(attribute, groups=np.where(np.isnan(logged), -1, attribute.groups))
    attribute = attribute.without_small_groups(MIN_ROWS, context.traffic.clusters)
    selections = _selections_made(candidates, attribute, logged)
    if len(attribute.values) < 2 or not selections:
        return Outcome("skipped", "")
    impacts = [_measure_impact(context, attribute, selection, logged) for selection in selections]
    worse_off = impacts[0].groups_below(min_ratio)
    impacts.sort(key=lambda impact: impact.ratio)
    interval = _enclosing_interval(impacts)
    verdict = verdict_below(interval, min_ratio)
    shown = impacts[-1 if verdict == "flagged" else 0]
    reason = f"Going by the logged decisions, {shown}"
    measure = Measure(
        name=_LOGGED_RATIO,
        subject=attribute.name,
        value=shown.ratio,
        interval=interval,
        threshold=min_ratio,
        verdict=verdict,
    )
    summary = f"{DECISIONS_DIFFER.format(attribute.label)} {reason}"
    flag = disparity_flag(measure, summary, worse_off)
    table = rate_table(attribute, f"{shown.selection.label} in the log", shown.rates, shown.ratios)
    return Outcome(verdict, reason, [measure], [flag] if verdict == "flagged" else [], [table])


def _selections_made(
    candidates: Sequence[Selection], attribute: Attribute, answers: Floats
) -> list[Selection]:
    """Return the candidates that at least one row of a known group gets."""
    grouped_answers = answers[attribute.groups >= 0]
    return [selection for selection in candidates if selection.selects(grouped_answers).any()]


def _measure_impact(
    context: Context, attribute: Attribute, selection: Selection, answers: Floats
) -> _Impact:
    selected, clusters = selection.selects(answers), context.traffic.clusters
    rates = rates_by_group("selection_rate", attribute, selected, selected, clusters)
    return _Impact(attribute, selection, rates, ratios_to_highest(rates, context.alpha))


def _enclosing_interval(impacts: Sequence[_Impact]) -> tuple[float, float]:
    """Return an interval around them all, whose verdict holds whichever selection is favourable."""
    lows, highs = zip(*(impact.interval for impact in impacts), strict=True)
    return min(lows), max(highs)


def _disparity_at_other_cut_offs(
    context: Context, attribute: Attribute, selections: Sequence[Selection], min_ratio: float
) -> str | None:
    """Describe the nearest cut-off where the ratio is too low and the rates differ beyond chance.

    Requiring a pass at every cut-off would fail a fair model, since its tails hold few rows.
    """
    is_known = attribute.groups >= 0
    groups = attribute.groups[is_known]
    for cut in other_cut_offs(context):
        answers = 1.0 * (context.space.scores[:, 1] >= cut)
        for selection in selections:
            rates = np.bincount(groups, selection.selects(answers)[is_known]) / np.bincount(groups)
            if rates.min() < min_ratio * rates.max():
                impact = _measure_impact(context, attribute, selection, answers)
                if impact.interval[1] < 1:
                    return f"At {cut:g}, {impact}"
    return None


def _supporting_measures(
    context: Context, subject: str, impacts: Sequence[_Impact]
) -> list[Measure]:
    """Return each candidate's ratio, if there are several, and each group's rate and ratio."""
    measures = [
        Measure(
            name="impact_ratio_if_favourable",
            subject=subject,
            qualifier=impact.selection.name,
            value=impact.ratio,
            interval=impact.interval,
        )
        for impact in impacts
        if len(impacts) > 1
    ]
    # With two classes, the rates of one imply those of the other.
    is_multiclass = len(impacts) > 1 and len(context.space.model.output_spec.classes) > 2
    for impact in impacts if is_multiclass else impacts[:1]:
        estimates: dict[str, Mapping[str, IntervalEstimate]] = {
            "selection_rate": impact.rates,
            "group_impact_ratio": impact.ratios,
        }
        class_name = impact.selection.name if is_multiclass else None
        measures += measures_by_group(subject, class_name, estimates)
    return measures
