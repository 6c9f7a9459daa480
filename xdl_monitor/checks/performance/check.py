"""The performance check: is the model still as good as it was at its baseline?

It is flagged when the loss has risen beyond what ordinary windows show, and the model's lead over a
constant answer has shrunk too. `gauges` says why it takes both.
"""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from pydantic import Field

from xdl_monitor.checks.base import Check, Outcome
from xdl_monitor.checks.cohort import Labelled
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.performance.class_mix import is_another_mix
from xdl_monitor.checks.performance.comparison import Judge, LossComparison
from xdl_monitor.checks.performance.culprits import Misfits, suspects
from xdl_monitor.checks.performance.fair_baseline import (
    CHECK,
    compare_fairly,
    window_statistics,
)
from xdl_monitor.checks.performance.findings import Decline, loss_name, then_and_now
from xdl_monitor.checks.performance.gauges import RANKING, SUBJECT
from xdl_monitor.checks.performance.measures import (
    GLOSSARY,
    metric_measures,
    rise_measure,
    skill_name,
)
from xdl_monitor.checks.performance.population import population_share
from xdl_monitor.checks.performance.predictions import CHANCE_AUC, MIN_EVENTS, Predictions
from xdl_monitor.checks.shared.wording import NO_BASELINE
from xdl_monitor.config import Section
from xdl_monitor.results import Estimate, Measure, Statistics
from xdl_monitor.results.wording import count, percent
from xdl_monitor.stats.intervals import normal_interval

# With less than this share of the baseline's outcomes, the rest may be on their way.
_MIN_SHARE_ARRIVED = 0.8
_COVERAGE = "label_coverage"
_MIN_USEFUL_SKILL = 0.01
_AWAITING_OUTCOMES = (
    "The model's errors have grown, but only {} of rows have an outcome, and the first to arrive "
    "may not be typical. If more are to come, set labels.delay."
)
_SELECTIVE = "Performance on those would mislead: it takes outcomes for a random share of rows."
_UNLABELLED_REFERENCE = "The reference has too few outcomes, and there is no earlier audit yet."
_FLATTERING_REFERENCE = (
    "The model does unusually well on the reference, so today's lower figure is not held against "
    "it. If those rows were held out from training, the fall may be real. If they were not, give "
    "reference.source rows that were."
)
_IF_TRAINED_ON = "If the model was trained on the reference, give reference.source other rows."
_AGAINST_AN_ESTIMATE = (
    "The model does unusually well on the reference, as if trained on it. So its fall is measured "
    "against an estimate of how it did on new rows."
)


class PerformanceOptions(Section):
    """Options of the `performance` check."""

    max_loss_rise: float = Field(0.2, gt=0)
    """The rise in loss, as a share of the baseline's, from which a change matters."""


class Performance(Check[PerformanceOptions]):
    name = CHECK
    question = "Does the model predict as well as it used to?"
    glossary: ClassVar = GLOSSARY
    alarm_share = 0.15
    reads_reliance = False
    reads_baseline = True
    Options = PerformanceOptions

    def run(self, context: Context) -> Outcome:
        if context.labelled is None:
            return Outcome("skipped", context.why_unlabelled)
        if gap := context.labelled.coverage_gap:
            return Outcome("inconclusive", f"{gap} {_SELECTIVE}")
        rows = Predictions(context.labelled.tested)
        if rows.events < MIN_EVENTS:
            return Outcome("inconclusive", rows.describe_too_few(MIN_EVENTS))
        misfits = Misfits(rows, suspects(context))
        today = window_statistics(rows) | misfits.statistics
        today[_COVERAGE] = Estimate(_coverage(context.labelled))
        judge = Judge(
            self.options.max_loss_rise,
            context.alpha,
            is_unresolved=SUBJECT in context.history.unresolved,
            is_brief=rows.cohort.sample.times is not None and rows.cohort.days is None,
        )
        if (comparison := compare_fairly(context, judge, rows, today)) is None:
            reason = NO_BASELINE if context.reference is None else _UNLABELLED_REFERENCE
            outcome = Outcome("skipped", reason)
        elif comparison.verdict == "flagged" and _may_await_outcomes(context, comparison, today):
            reason = _AWAITING_OUTCOMES.format(percent(today[_COVERAGE].value))
            return Outcome("inconclusive", reason, metric_measures(today, context.alpha))
        else:
            outcome = _outcome(context, judge, Decline(comparison, rows, today), misfits)
        return replace(
            outcome,
            reason=outcome.reason + _against_a_constant(today, context.alpha),
            measures=[*outcome.measures, *metric_measures(today, context.alpha)],
            profile={SUBJECT: today},
        )


def _outcome(context: Context, judge: Judge, decline: Decline, misfits: Misfits) -> Outcome:
    comparison = decline.comparison
    measure = rise_measure(comparison, judge.limit)
    is_estimated = comparison.basis == "stand-in"
    if is_estimated and comparison.verdict != "flagged":
        # An estimate is too little for a pass, but it may resolve the finding that it raised.
        reason = f"{_FLATTERING_REFERENCE} Later audits will compare with the model's first ones."
        return Outcome("inconclusive", reason, [measure] if judge.is_unresolved else [])
    outcome = Outcome(
        comparison.verdict,
        _reason(comparison, decline.rows, judge.limit),
        [measure],
        evidence=[] if is_estimated else [then_and_now(comparison, decline.today)],
        caveats=_caveats(comparison),
    )
    if comparison.verdict != "flagged":
        return outcome
    if is_another_mix(decline.rows, comparison, judge.limit):
        decline = replace(decline, is_another_mix=True)
    elif not is_estimated:
        decline = _with_causes(context, decline, misfits)
    share = Measure(name="population_share", subject=SUBJECT, value=decline.population_share)
    flag = decline.flag(measure, is_brief=judge.is_brief)
    # Training rows can still pass for held-out ones, and only the user can tell.
    is_first = context.labelled_reference is not None and not context.history.audits
    if is_first and flag.severity != "info" and context.traffic.has_traits:
        flag = replace(flag, advice=f"{flag.advice} {_IF_TRAINED_ON}")
    return replace(
        outcome,
        measures=[measure] if share.value is None else [measure, share],
        flags=[flag],
        evidence=[*outcome.evidence, *decline.evidence()],
    )


def _caveats(comparison: LossComparison) -> list[str]:
    if comparison.verdict != "flagged":
        return [] if comparison.basis == "usual" else [_FLATTERING_REFERENCE]
    # A fall from the model's own early audits is real, whatever the reference holds.
    return [_AGAINST_AN_ESTIMATE] if comparison.basis == "stand-in" else []


def _with_causes(context: Context, decline: Decline, misfits: Misfits) -> Decline:
    comparison = decline.comparison
    rise, at_start = comparison.squared.absolute.value, comparison.at_start
    # A label does not say how hard its row is, so it cannot show a harder population.
    if comparison.decisive.gauge != RANKING and not decline.rows.has_only_labels:
        decline = replace(decline, population_share=population_share(decline.rows, at_start))
    if decline.is_harder_population or rise <= 0:
        return decline
    if context.labelled_reference and SUBJECT in comparison.baseline.reference:
        reference = Predictions(context.labelled_reference.tested)
        at_start = [Misfits(reference, misfits.levels_of).statistics]
    return replace(decline, culprits=misfits.culprits(at_start, rise))


def _coverage(labelled: Labelled) -> float:
    return float(np.mean(~np.isnan(labelled.matured.labels)))


def _may_await_outcomes(context: Context, comparison: LossComparison, today: Statistics) -> bool:
    """Return whether the rise may only show that one class's outcomes arrive before another's.

    That changes the Brier score, but leaves the AUC as it was.
    """
    ranking = next((name for name in ("auc", "balanced_accuracy") if name in today), None)
    if context.settings.labels.delay or ranking is None:
        return False
    coverage = comparison.level(_COVERAGE)
    if context.labelled_reference and SUBJECT in comparison.baseline.reference:
        coverage = _coverage(context.labelled_reference)
    if today[_COVERAGE].value >= _MIN_SHARE_ARRIVED * (coverage or 0):
        return False
    before = comparison.baseline.yardstick(SUBJECT, ranking)
    return before is not None and before.change(today[ranking], context.alpha)[1][1] >= 0


def _reason(comparison: LossComparison, rows: Predictions, limit: float) -> str:
    window = rows.cohort.sample.window
    period = f" from {window}" if window.since else ""
    subject = f"On {count(len(rows.outcomes), 'row')} with outcomes{period}"
    if comparison.verdict == "inconclusive":
        return (
            f"{subject}, it is not yet clear whether the model does as well as in "
            f"{comparison.source}. More outcomes, or the next window, will tell."
        )
    if comparison.verdict == "flagged":
        earlier = comparison.decisive.windows - 1
        together = f", together with {count(earlier, 'earlier window')}" if earlier else ""
        return f"{subject}{together}, the model does worse than in {comparison.source}."
    reason = f"{subject}, the model does about as well as in {comparison.source}, or better."
    rise, least, _ = comparison.squared.absolute
    if least > 0 and rise >= limit and not comparison.squared.exceeds(limit):
        return f"{reason} Its {loss_name(rows)} is up by {rise:.0%}, but the rows are harder too."
    return reason


def _against_a_constant(today: Statistics, alpha: float) -> str:
    """Say so if a constant answer would certainly do as well, starting with a space."""
    if normal_interval(*today[skill_name(today)], alpha)[1] > _MIN_USEFUL_SKILL:
        return ""
    if "auc" in today and normal_interval(*today["auc"], alpha)[0] > CHANCE_AUC:
        return (
            " It ranks rows better than luck, but its probabilities are no better than a constant."
        )
    return " On these rows, the model is no better than a constant answer."
