"""The leak check: does the model rely on something that is not known when it decides?

There are two tests. With outcomes, a relied-on feature is flagged if it gives the outcome away by
itself on held-out rows: it makes over `max_certain_share` of a class all but certain or, in a
regression, its R² on the outcome's rank is over `max_rank_fit`. With a reference, a column is
flagged if the model relied on it there, and it has gone blank in the traffic.
"""

from typing import ClassVar

import numpy as np
from pydantic import Field
from scipy.stats import binom, rankdata

from xdl_monitor.checks.base import Check, Flag, Outcome
from xdl_monitor.checks.context import Cohort, Context
from xdl_monitor.checks.shared.policy import is_plain_text
from xdl_monitor.checks.shared.shortlist import with_shortlist_caveat
from xdl_monitor.checks.shared.verdicts import (
    MIN_ROWS,
    majority_status,
    merge_outcomes,
    severity_of,
    unanimous_status,
)
from xdl_monitor.checks.shared.wording import TOO_FEW_ROWS, describe_unsettled
from xdl_monitor.config import Section
from xdl_monitor.data.sample import Column, Floats, Ints, Mask
from xdl_monitor.errors import listing
from xdl_monitor.results import Harm, Measure
from xdl_monitor.results.wording import cell, percent
from xdl_monitor.stats.folds import explained_share, held_out_sums
from xdl_monitor.stats.intervals import at_most, normal_interval, share_interval

_MIN_LABELS = 200
_MIN_ROWS_PER_CLASS = 30
_MIN_ROWS_PER_LEVEL = 12
_MAX_IMPURITY = 0.02
# A level is proved impure if a pure one would hold so many other rows less often than this.
_IMPURE_BY_CHANCE = 0.05
_MAX_VARIETY_LOST = 0.9


class LeakOptions(Section):
    """Options of the `leak` check."""

    max_certain_share: float = Field(0.4, gt=0, lt=1)
    """The largest share of a class that one feature may predict with near certainty."""
    max_rank_fit: float = Field(0.9, gt=0, lt=1)
    """For a regression, the highest R² on ranks that one feature may reach."""


class Leak(Check[LeakOptions]):
    name = "leak"
    question = "Does the model rely on something that is not known when it decides?"
    glossary: ClassVar = {
        "certain_share": "The share of a class's rows whose value of the feature, by itself, makes "
        "that class all but certain.",
        "rank_fit": "How well the feature, by itself, predicts the outcome's rank (R²).",
        "blanked": "How much of the feature's variety in the reference is gone from the traffic: "
        "at 1, every row has the same value or none.",
    }
    alarm_share = 0.05
    kinds = ("table", "text")
    Options = LeakOptions

    def run(self, context: Context) -> Outcome:
        parts = [self._judge_give_aways(context)]
        if context.reference is not None and not is_plain_text(context.space):
            parts.append(_judge_blank_columns(context, context.reference))
        return with_shortlist_caveat(merge_outcomes(parts), context)

    def _judge_give_aways(self, context: Context) -> Outcome:
        if context.labelled is None:
            return Outcome("skipped", context.why_unlabelled)
        cohort = context.labelled.tested
        outcomes = cohort.outcomes[~np.isnan(cohort.outcomes)]
        has_classes = bool(cohort.space.model.output_spec.classes)
        sizes = np.sort(np.unique(outcomes, return_counts=True)[1])
        lacks_a_class = has_classes and min(sizes[-1], sizes[:-1].sum()) < _MIN_ROWS_PER_CLASS
        if len(outcomes) < _MIN_LABELS or cohort.independent_rows < MIN_ROWS or lacks_a_class:
            reason = f"It needs {_MIN_LABELS} outcomes, and {_MIN_ROWS_PER_CLASS} of each class."
            return Outcome("inconclusive", reason)
        features = [feature for feature in context.features if context.traffic.relies_on(feature)]
        judge = self._certain_share if has_classes else self._rank_fit
        measures, flags = [], []
        for feature in features:
            measure, effect = judge(cohort, feature, context.alpha / len(features))
            measures.append(measure)
            if measure.verdict == "flagged":
                flags.append(_give_away_flag(context, measure, effect))
        names = listing(flag.measure.subject for flag in flags) or "No feature"
        reason = f"{names} gives the outcome away by itself.{describe_unsettled(measures)}"
        exempt = {"certain_share" if has_classes else "rank_fit": context.other_than(features)}
        # One feature is enough for a leak, so the others cannot outvote it.
        status = unanimous_status([measure.verdict for measure in measures])
        return Outcome(status, reason, measures, flags, exempt=exempt)

    def _certain_share(self, cohort: Cohort, feature: int, alpha: float) -> tuple[Measure, str]:
        """Return the measure for the class that the feature best gives away, with a phrase."""
        known = ~np.isnan(cohort.outcomes)
        levels, clusters = cohort.space.levels(feature)[known], cohort.clusters[known]
        classes, weights = cohort.space.model.output_spec.classes, cohort.weights[known]
        is_class = cohort.outcomes[known, None] == np.arange(len(classes))
        class_weights = held_out_sums(levels, is_class * weights[:, None], clusters)
        is_large = held_out_sums(levels, np.ones(len(levels)), clusters) >= _MIN_ROWS_PER_LEVEL
        is_certain: dict[int, Mask] = {}
        possible_share = 0.0
        for label in np.flatnonzero(is_class.sum(axis=0) >= _MIN_ROWS_PER_CLASS).tolist():
            members = is_class[:, label]
            # If the other outcomes are rare, 2% of them is no purer than the traffic as a whole.
            impurity = min(_MAX_IMPURITY, np.average(~members, weights=weights) / 10)
            needed = (1 - impurity) * class_weights.sum(axis=1)
            is_pure = is_large & (class_weights[:, label] >= needed)
            # Small levels can be pure by luck. The held-out rows then include other classes.
            is_pure &= weights[is_pure & ~members].sum() <= 2 * impurity * weights[is_pure].sum()
            is_certain[label] = is_pure[members]
            may_be_pure = is_large & _may_be_pure(levels, members, weights, impurity)
            possible_share = max(possible_share, float(may_be_pure[members].mean()))
        label = max(is_certain, key=lambda label: is_certain[label].mean())
        certain = is_certain[label].astype(float)
        low, high = share_interval(certain, clusters[is_class[:, label]], 2 * alpha)
        threshold = self.options.max_certain_share
        # In a small sample, one stray row makes a whole level look impure. That must not clear it.
        interval = low, max(high, possible_share) if possible_share > threshold else high
        name, share = cohort.space.features[feature], float(certain.mean())
        measure = at_most(threshold, "certain_share", name, share, interval)
        return measure, f"makes {percent(share)} of the outcomes {classes[label]} all but certain"

    def _rank_fit(self, cohort: Cohort, feature: int, alpha: float) -> tuple[Measure, str]:
        """Return the feature's held-out R² on the outcome's rank, with a phrase that states it."""
        known = ~np.isnan(cohort.outcomes)
        levels, ranks = cohort.space.levels(feature)[known], rankdata(cohort.outcomes[known])
        fit, error = explained_share(levels, ranks[:, None], cohort.clusters[known])
        name, interval = cohort.space.features[feature], normal_interval(fit, error, 2 * alpha)
        measure = at_most(self.options.max_rank_fit, "rank_fit", name, fit, interval)
        return measure, f"accounts for {percent(fit)} of the outcome's ranking"


def _may_be_pure(levels: Ints, members: Mask, weights: Floats, impurity: float) -> Mask:
    """Return which rows lie in a level whose other classes are too few to prove it impure."""
    # A sample that is stratified by outcome holds the rarer classes more often than traffic does.
    odds = impurity / (1 - impurity) * weights[members].mean() / weights[~members].mean()
    sizes, others = np.bincount(levels), np.bincount(levels, ~members)
    return np.asarray(binom.sf(others - 1, sizes, odds / (1 + odds)) > _IMPURE_BY_CHANCE)[levels]


def _give_away_flag(context: Context, measure: Measure, effect: str) -> Flag:
    if is_plain_text(context.space):
        summary = f"{context.subject_label(measure.subject, starts=True)} by itself {effect}."
        advice = "If it tells where the texts came from, and not what they say, retrain without it."
        return Flag(measure, "warning", f"{summary} It may be an artefact.", advice)
    return Flag(
        measure,
        "warning",  # one table cannot prove a leak
        f"{measure.subject} by itself {effect}. It may be recorded after the outcome.",
        f"Check when {measure.subject} gets its value. If that is after the decision, the model's "
        "accuracy is an illusion: retrain without it.",
    )


def _judge_blank_columns(context: Context, reference: Cohort) -> Outcome:
    """Flag the columns that varied in the reference, but hold nearly one value in the traffic."""
    traffic = context.traffic
    if min(traffic.independent_rows, reference.independent_rows) < MIN_ROWS:
        return Outcome("inconclusive", TOO_FEW_ROWS)
    measures, flags, exempt = [], [], []
    for feature in context.features:
        name = context.name(feature)
        current, earlier = traffic.space.column(feature), reference.space.column(feature)
        if current is None or earlier is None:
            continue
        both = Column.concatenate([current, earlier])
        commonest = np.bincount(both.codes[: len(current)]).argmax()
        varies, varied = np.split(both.codes != commonest, [len(current)])
        if not varied.any() or not reference.relies_on(feature):
            exempt.append(name)
            continue
        alpha = context.alpha / len(context.features)
        low, high = share_interval(varies.astype(float), traffic.clusters, alpha)
        earlier_low, earlier_high = share_interval(varied.astype(float), reference.clusters, alpha)
        interval = max(0.0, 1 - high / earlier_low), max(0.0, 1 - low / earlier_high)
        lost = max(0.0, 1 - varies.mean() / varied.mean())
        measure = at_most(_MAX_VARIETY_LOST, "blanked", name, lost, interval)
        measures.append(measure)
        if measure.verdict == "flagged":
            rate = reference.reliance.flip_rate(feature)
            summary = (
                f"{name} swayed {percent(rate)} of decisions in the reference, but is "
                f"{cell(both.values[commonest])} in {percent(1 - varies.mean())} of the traffic."
            )
            advice = (
                f"If {name} is not known when the model decides, retrain without it. Otherwise "
                "mend whatever supplies it."
            )
            flags.append(Flag(measure, severity_of(Harm(decisions=rate)), summary, advice))
    names = listing(flag.measure.subject for flag in flags) or "No feature"
    reason = f"{names} has gone blank since the reference.{describe_unsettled(measures)}"
    status = majority_status([measure.verdict for measure in measures])
    return Outcome(status, reason, measures, flags, exempt={"blanked": exempt})
