"""The disparity check: do protected groups get the favourable decision about equally often?

The statistic is the impact ratio: the lowest group's selection rate over the highest group's. An
attribute, or an intersection of attributes, is flagged when the ratio's whole interval is below
`min_impact_ratio`. Where outcomes are known, the check also compares the groups' error rates or,
in a regression, their mean errors. An attribute has one finding, whichever of these differ.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
from pydantic import Field

from xdl_monitor.checks.base import Check, Flag, Outcome
from xdl_monitor.checks.cohort import Cohort, Labelled
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.disparity.error_gaps import ErrorGaps
from xdl_monitor.checks.disparity.impact import judge_impact, judge_logged_impact
from xdl_monitor.checks.disparity.mean_errors import judge_mean_errors
from xdl_monitor.checks.disparity.selections import Selection, selections
from xdl_monitor.checks.disparity.wording import BOTH_DIFFER, DECISIONS_DIFFER, ERRORS_DIFFER
from xdl_monitor.checks.shared.cut_offs import with_cut_off_caveats
from xdl_monitor.checks.shared.groups import (
    Attribute,
    attributes,
    intersections,
    with_group_caveats,
    without_redundant_intersections,
)
from xdl_monitor.checks.shared.logged import differing_decisions
from xdl_monitor.checks.shared.verdicts import (
    MIN_ROWS,
    majority_status,
    merge_outcomes,
    without_pass,
)
from xdl_monitor.config import Line, PolicySettings, Section, Settings
from xdl_monitor.data.sample import Floats
from xdl_monitor.results import Measure

_SELECTIVE_LABELS = (
    "Error rates by group are left out: whether an outcome is known depends on the decision."
)

_NO_OUTCOMES = "Without outcomes, the groups' errors were not compared."
_KEY = "checks.disparity.favourable"


class DisparityOptions(Section):
    """Options of the `disparity` check."""

    favourable: Line | None = None
    """The class that people hope for, or `"high"` or `"low"` for a regression. If unset, a verdict
    must hold for every choice. See docs/checks/disparity.md#the-favourable-decision.
    """
    min_impact_ratio: float = Field(0.8, gt=0, le=1)
    """A ratio of selection rates below this is flagged."""
    max_error_gap: float | None = Field(None, gt=0, lt=1)
    """How far an error rate may differ between groups. If set, the check needs outcomes to pass.
    If unset, a large and certain gap is flagged. See docs/checks/disparity.md#errors.
    """


class Disparity(Check[DisparityOptions]):
    name = "disparity"
    question = "Do all groups get the favourable decision, and wrong ones, about equally often?"
    glossary: ClassVar = {
        "impact_ratio": "How often the least favoured group gets the favourable decision, against "
        "the most favoured: 1 is as often. Low is bad. Under 0.8 is a common reason to look "
        "closer, and no finding of law.",
        "impact_ratio_if_favourable": "The same ratio, if this is the favourable decision. Low is "
        "bad.",
        "logged_impact_ratio": "The same ratio, for the decisions that production logged. Low is "
        "bad.",
        "selection_rate": "The share of a group that gets the favourable decision. Where none is "
        "named, it is of the second of two classes, or of a value above the median. Only gaps "
        "between groups are bad.",
        "group_impact_ratio": "A group's share over the highest group's. Low is bad.",
        "error_gap": "The most that a rate of errors differs between two groups. If flagged, it is "
        "the gap that is surely the widest. High is bad.",
        "error_ratio": "One group's rate of an error over another's, for the clearest pair: 1 is "
        "equal rates, and 0.5 is half as many errors. Low is bad.",
        "mean_error": "How far a group's predictions are above its outcomes, on average. Far from "
        "0 is bad.",
        "mean_error_gap": "How far the mean errors of two groups differ, in standard deviations of "
        "the outcome. High is bad.",
        "false_positive_rate": "The share of a group that was selected, of those whose outcome was "
        "another. High is bad.",
        "false_negative_rate": "The share of a group that was passed over, of those whose outcome "
        "was the selected one. High is bad.",
        "false_positive_rate_gap": "How much more often a group wrongly gets the favourable "
        "decision than the group that does so least. Where none is named, read the second of two "
        "classes. High is bad.",
        "false_negative_rate_gap": "How much more often a group is wrongly denied the favourable "
        "decision than the group that is so least. Where none is named, read the second of two "
        "classes. High is bad.",
        "unknown_rows": "How many sampled rows have no known group. High is bad.",
    }
    alarm_share = 0.05
    reads_reliance = False
    Options = DisparityOptions

    def prepared(self, settings: Settings, traffic: Cohort) -> "Disparity":
        selections(traffic.space, self.options.favourable)  # raises for an unknown class
        return self

    def run(self, context: Context) -> Outcome:
        protected = _protected_attributes(context.traffic, context.settings.policy)
        if not protected:
            return Outcome("skipped", "No protected attribute is logged (policy.protected).")
        context = replace(context, alpha=context.alpha / (2 * len(protected)))
        candidates = selections(context.space, self.options.favourable)
        logged = differing_decisions(context)
        judged = [self._judge(context, attribute, candidates, logged) for attribute in protected]
        outcome = merge_outcomes(_told_once([part for part, _ in judged], protected))
        if all(part.status == "passed" for part, must_pass in judged if must_pass):
            outcome = replace(outcome, status=majority_status([part.status for part, _ in judged]))
        if outcome.status == "inconclusive" and len(candidates) > 1 and _KEY not in outcome.reason:
            hint = f"Naming the favourable decision may help: {_KEY}."
            outcome = replace(outcome, reason=f"{outcome.reason} {hint}")
        if outcome.status == "passed" and context.labelled is None:
            outcome = replace(outcome, reason=f"{outcome.reason} {_NO_OUTCOMES}")
        outcome = replace(outcome, flags=without_redundant_intersections(outcome.flags, protected))
        return with_cut_off_caveats(outcome, context)

    def _judge(
        self,
        context: Context,
        attribute: Attribute,
        candidates: Sequence[Selection],
        logged: Floats | None,
    ) -> tuple[Outcome, bool]:
        """Return one attribute's outcome, and whether it must pass for the check to pass.

        An intersection need not, as it may just have too few rows.
        """
        name, must_pass = attribute.name, not attribute.parts
        unknown = Measure(name="unknown_rows", subject=name, value=attribute.unknown)
        if reason := attribute.why_untestable(MIN_ROWS):
            return Outcome("inconclusive", f"{attribute.label}: {reason}", [unknown]), must_pass
        min_ratio = self.options.min_impact_ratio
        impact, needs_setting = judge_impact(context, attribute, candidates, min_ratio)
        if logged is not None:
            logged_impact = judge_logged_impact(context, attribute, candidates, min_ratio, logged)
            if logged_impact.status in ("flagged", "inconclusive"):
                impact = without_pass(impact, "That is for the audited model's own decisions.")
            impact = merge_outcomes([impact, logged_impact])
        impact = replace(
            impact,
            reason=f"{attribute.label}: {impact.reason}",
            measures=[*impact.measures, unknown],
        )
        parts = [impact, *self._judge_errors(context, name, candidates)]
        outcome = replace(merge_outcomes(parts), flags=_as_one_flag(parts, attribute))
        return with_group_caveats(outcome, attribute), must_pass or needs_setting

    def _judge_errors(
        self, context: Context, name: str, candidates: Sequence[Selection]
    ) -> list[Outcome]:
        labelled, max_gap = context.labelled, self.options.max_error_gap
        if labelled is None:
            reason = f"Errors could not be held to max_error_gap. {context.why_unlabelled}"
            return [Outcome("inconclusive", reason)] if max_gap else []
        if labelled.is_selective:
            if max_gap:
                return [Outcome("inconclusive", _SELECTIVE_LABELS, caveats=[_SELECTIVE_LABELS])]
            return [Outcome("skipped", "", caveats=[_SELECTIVE_LABELS])]
        cohort = _with_most_outcomes(labelled)
        protected = _protected_attributes(cohort, context.settings.policy, context.traffic)
        attribute = next(attribute for attribute in protected if attribute.name == name)
        attribute = replace(
            attribute, groups=np.where(np.isnan(cohort.outcomes), -1, attribute.groups)
        )
        parts = [ErrorGaps(context, cohort, attribute, max_gap).judge(candidates)]
        if not context.space.model.output_spec.classes:
            parts.append(judge_mean_errors(cohort, attribute, context.alpha))
        return parts


def _with_most_outcomes(labelled: Labelled) -> Cohort:
    """Return the sample with more outcomes, unless its favouring rare ones would bias a rate."""
    tested = labelled.tested
    # Of two classes, each error rate is taken within one outcome.
    is_binary = len(tested.space.model.output_spec.classes) == 2
    is_even = np.ptp(tested.weights[~np.isnan(tested.outcomes)]) == 0
    return tested if is_binary or is_even else labelled.matured


def _told_once(outcomes: Sequence[Outcome], tested: Sequence[Attribute]) -> list[Outcome]:
    """Leave to the tables the figures of an intersection that only repeats a flagged attribute."""
    flagged = {flag.measure.subject for outcome in outcomes for flag in outcome.flags}
    return [
        replace(outcome, reason=f"The groups by {attribute.label} together differ too.")
        if outcome.flags and flagged.intersection(attribute.parts)
        else outcome
        for outcome, attribute in zip(outcomes, tested, strict=True)
    ]


def _as_one_flag(parts: Sequence[Outcome], attribute: Attribute) -> list[Flag]:
    """Join an attribute's flags under one title. The first gives the figures and the advice."""
    flags = [flag for part in parts for flag in part.flags]
    decisions, errors, both = (
        title.format(attribute.label) for title in (DECISIONS_DIFFER, ERRORS_DIFFER, BOTH_DIFFER)
    )
    titles = {decisions if flag.summary.startswith(decisions) else errors for flag in flags}
    bodies = "".join(f.summary.removeprefix(decisions).removeprefix(errors) for f in flags)
    title = titles.pop() if len(titles) == 1 else both
    return [replace(first, summary=title + bodies) for first in flags[:1]]


def _protected_attributes(
    cohort: Cohort, policy: PolicySettings, like: Cohort | None = None
) -> list[Attribute]:
    """Return the attributes and their intersections, without groups that are too small to test."""
    singles = attributes(cohort.sample, policy, (like or cohort).sample)
    return [
        attribute.without_small_groups(MIN_ROWS, cohort.clusters)
        for attribute in (*singles, *intersections(singles, policy))
    ]
