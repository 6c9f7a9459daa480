"""The proxy check: does a feature that the model relies on stand in for a protected attribute?

The statistic is the feature's carry: its held-out R² for the group that it best tells from the
rest. A relied-on feature is flagged when the whole interval of its carry is above `max_carry`. The
finding also says how much of the gap in scores between groups runs through the feature.
"""

from typing import ClassVar

import numpy as np
from pydantic import Field

from xdl_monitor.checks.base import Check, Flag, Outcome
from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.shared.groups import Attribute, attributes, contrasts, with_group_caveats
from xdl_monitor.checks.shared.shortlist import with_shortlist_caveat
from xdl_monitor.checks.shared.verdicts import MIN_ROWS, majority_status, merge_outcomes
from xdl_monitor.checks.shared.wording import TOO_FEW_ROWS, describe_unsettled
from xdl_monitor.config import Section
from xdl_monitor.data.sample import Floats
from xdl_monitor.errors import listing
from xdl_monitor.results import Measure
from xdl_monitor.results.wording import percent
from xdl_monitor.stats.folds import explained_share
from xdl_monitor.stats.intervals import at_most, mean_error, size_interval

_MIN_GROUP_ROWS = 30
_MIN_GAP_IN_ERRORS = 3.0


class ProxyOptions(Section):
    """Options of the `proxy` check."""

    max_carry: float = Field(0.1, gt=0, lt=1)
    """The highest R² with which a feature may predict a protected attribute."""


class Proxy(Check[ProxyOptions]):
    name = "proxy"
    question = "Does a feature that the model relies on stand in for a protected attribute?"
    glossary: ClassVar = {
        "carry": "How well the feature, by itself, tells one group from the rest (held-out R²).",
        "gap_share": "How much of the gap in scores, between the groups that the model treats "
        "best and worst, runs through the feature. It is negative if the feature narrows the gap.",
    }
    alarm_share = 0.05
    kinds = ("table", "text")
    Options = ProxyOptions

    def run(self, context: Context) -> Outcome:
        protected = attributes(context.traffic.sample, context.settings.policy)
        if not protected:
            return Outcome("skipped", "No protected attribute is logged (policy.protected).")
        if context.traffic.independent_rows < MIN_ROWS:
            return Outcome("inconclusive", TOO_FEW_ROWS)
        features = [feature for feature in context.features if context.traffic.relies_on(feature)]
        alpha = context.alpha / max(1, len(protected) * len(features))
        parts = [self._judge(context, attribute, features, alpha) for attribute in protected]
        return with_shortlist_caveat(merge_outcomes(parts), context)

    def _judge(
        self, context: Context, attribute: Attribute, features: list[int], alpha: float
    ) -> Outcome:
        traffic, name = context.traffic, attribute.name
        attribute = attribute.without_small_groups(_MIN_GROUP_ROWS, traffic.clusters)
        if len(attribute.values) < 2:
            return Outcome("inconclusive", f"{name}: {attribute.why_untestable(_MIN_GROUP_ROWS)}")
        carries = {
            feature: self._carry(traffic, feature, attribute, alpha)
            for feature in features
            if context.subject_label(context.name(feature)) != name
        }
        ranked = sorted(carries, key=lambda feature: -(carries[feature].value or 0))
        measures, flags = [carries[feature] for feature in ranked], []
        for feature in ranked:
            if (carry := carries[feature]).verdict != "flagged":
                continue
            share, between = _gap_share(traffic, feature, attribute)
            measures.append(
                Measure(name="gap_share", subject=carry.subject, qualifier=name, value=share)
            )
            flags.append(_flag(context, carry, traffic.reliance.flip_rate(feature), share, between))
        proxies = listing(flag.measure.subject for flag in flags) or "no feature"
        reason = f"{name} is carried by {proxies}.{describe_unsettled(list(carries.values()))}"
        if name in context.space.inputs and name in map(context.name, features):
            reason += f" The model also relies on {name} itself."
        status = majority_status([carry.verdict for carry in carries.values()])
        exempt = {"carry": context.other_than(features)}
        outcome = Outcome(status, reason, measures, flags, exempt=exempt)
        return with_group_caveats(outcome, attribute)

    def _carry(self, traffic: Cohort, feature: int, attribute: Attribute, alpha: float) -> Measure:
        known = attribute.groups >= 0
        levels, clusters = traffic.space.levels(feature)[known], traffic.clusters[known]
        # Each group is set against the rest, or large groups would hide a proxy for a small one.
        groups = contrasts(range(len(attribute.values)))
        carry, error = max(
            explained_share(levels, 1.0 * (attribute.groups[known, None] == group), clusters)
            for group in groups
        )
        name, interval = (
            traffic.space.features[feature],
            size_interval(carry, error, alpha / len(groups)),
        )
        return at_most(self.options.max_carry, "carry", name, carry, interval, attribute.name)


def _gap_share(traffic: Cohort, feature: int, attribute: Attribute) -> tuple[float | None, str]:
    """Return the feature's share of the widest gap in scores between two groups, and their names.

    The share is None if the two groups' scores do not clearly differ.
    """
    members = [attribute.groups == group for group in range(len(attribute.values))]

    def group_means(values: Floats) -> Floats:
        return np.stack([values[rows].mean(axis=0) for rows in members])

    margins = group_means(traffic.reliance.margins)
    gaps = margins[:, None] - margins[None]
    first, second = np.unravel_index((gaps**2).sum(axis=2).argmax(), gaps.shape[:2])
    gap, names = gaps[first, second], f"{attribute.values[first]} and {attribute.values[second]}"
    along_gap = traffic.reliance.margins @ gap
    errors = [
        mean_error(along_gap[rows], traffic.clusters[rows])
        for rows in (members[first], members[second])
    ]
    if not gap @ gap > _MIN_GAP_IN_ERRORS * np.linalg.norm(errors):
        return None, names
    contributions = group_means(traffic.reliance.contribution(feature))
    return float((contributions[first] - contributions[second]) @ gap / (gap @ gap)), names


def _flag(
    context: Context, carry: Measure, flip_rate: float, share: float | None, between: str
) -> Flag:
    if share is None:
        gap = "The groups' scores do not clearly differ."
    elif share <= 0:
        gap = f"It narrows the gap in scores between {between}."
    else:
        gap = f"Of the gap in scores between {between}, {percent(min(1, share))} runs through it."
    return Flag(
        carry,
        "warning",  # whether a proxy is justified is a person's judgement
        f"{context.subject_label(carry.subject, starts=True)} stands in for {carry.qualifier}: it "
        f"explains {percent(carry.value or 0)} of the variation in {carry.qualifier}, and sways "
        f"{percent(flip_rate)} of decisions. {gap}",
        f"Decide whether {context.subject_label(carry.subject)} is justified on its merits. "
        "If not, retrain without it.",
    )
