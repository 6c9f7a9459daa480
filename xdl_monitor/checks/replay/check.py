"""The replay check: does the audited file give the answers that production logged?

The statistic is the mismatch rate: the share of sampled rows whose logged answer is not the file's.
It is flagged when its whole interval is above `tolerance`. Every other finding may then be about
the wrong model, so this one is shown first, with its likely cause.
"""

from dataclasses import replace
from math import ceil, log
from typing import ClassVar

import numpy as np

from xdl_monitor.checks.base import Check, Flag, Outcome
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.replay.causes import find_causes
from xdl_monitor.checks.shared.cut_offs import ASSUMED_CUT_OFF, cut_off_in_log, is_cut_off_assumed
from xdl_monitor.checks.shared.logged import ReplayOptions, compare_with_log
from xdl_monitor.checks.shared.verdicts import severity_of
from xdl_monitor.data.sample import Floats
from xdl_monitor.models.outputs.cut_off import CutOffFromLog
from xdl_monitor.models.outputs.labels import UNMATCHED
from xdl_monitor.perturbation.space import Space
from xdl_monitor.results import Impact, Measure, TableEvidence
from xdl_monitor.results.wording import cell, count, likely, percent
from xdl_monitor.stats.intervals import at_most, share_interval

# The check's share of the false-alarm rate bounds false flags. A pass needs only 95% confidence.
_PASS_ALPHA = 0.05
_EXAMPLE_ROWS = 5


class Replay(Check[ReplayOptions]):
    name = "replay"
    question = "Does the audited model give the answers that production logged?"
    glossary: ClassVar = {
        "mismatch_rate": "The share of rows for which the audited model's answer is not the logged "
        "one. High is bad.",
        "cut_off": "The probability of the second class from which production chose it. It is "
        "for information.",
    }
    alarm_share = 0.01
    Options = ReplayOptions

    def run(self, context: Context) -> Outcome:
        outcome = self._judge_mismatches(context)
        if is_cut_off_assumed(context):
            return replace(outcome, caveats=[ASSUMED_CUT_OFF])
        if (cut_off := cut_off_in_log(context)) is None:
            return outcome
        measure = Measure(name="cut_off", subject="model", value=cut_off)
        outcome = replace(outcome, measures=[*outcome.measures, measure])
        if outcome.flags and _cut_off_explains_log(context):
            return _blame_cut_off(outcome, context, cut_off)
        return outcome

    def _judge_mismatches(self, context: Context) -> Outcome:
        traffic, served, space = context.traffic, context.traffic.sample.served, context.space
        if served is None:
            return Outcome("skipped", "Production's answers are not logged (traffic.prediction).")
        logged, replayed, differs = compare_with_log(space, served, file_answers(context, space))
        if not (is_logged := ~np.isnan(logged)).any():
            return Outcome("skipped", "No sampled row has a logged prediction.")
        mismatches, clusters = differs[is_logged].astype(float), traffic.clusters[is_logged]
        rate = float(mismatches.mean())
        interval = (
            share_interval(mismatches, clusters, context.alpha)[0],
            share_interval(mismatches, clusters, _PASS_ALPHA)[1],
        )
        measure = at_most(self.options.tolerance, "mismatch_rate", "model", rate, interval)
        reason = self._describe(measure, mismatches, len(np.unique(clusters)))
        if measure.verdict != "flagged":
            return Outcome(measure.verdict or "inconclusive", reason, [measure])
        causes = [] if _cut_off_explains_log(context) else find_causes(context, served, logged)
        reason = " ".join([reason, *(cause.text for cause in causes)])
        advice = " ".join(cause.advice for cause in causes)
        advice = advice or context.modality.replay_advice
        summary = f"Production may be serving another model than the one audited. {reason}"
        ids, cells = traffic.sample.ids, served.cells()
        examples = TableEvidence(
            title="Rows whose answers differ",
            columns=("Row", "Logged", "Audited model"),
            rows=tuple(
                (ids[row], cell(cells[row]), replayed[row])
                for row in np.flatnonzero(differs)[:_EXAMPLE_ROWS]
            ),
            holds_traffic=True,
        )
        impact = Impact(decisions=rate)
        flag = Flag(measure, severity_of(impact), summary, advice, "model", impact=impact)
        return Outcome("flagged", reason, [measure], [flag], [examples])

    def _describe(self, rate: Measure, mismatches: Floats, independent_rows: int) -> str:
        tolerance = self.options.tolerance
        if mismatches.any():
            reason = (
                f"The audited model's answer differs from the logged one in {mismatches.sum():,.0f}"
                f" of {count(len(mismatches), 'row')}, or {percent(rate.value or 0)}"
                f"{likely(rate.interval)}."
            )
            if rate.verdict != "inconclusive":
                return reason
            return (
                f"{reason} It takes more rows (traffic.sample) to tell whether that is over the "
                f"{percent(tolerance)} allowed."
            )
        rows = count(independent_rows, "independent row")
        reason = f"The audited model gives every logged answer, in {rows}."
        if rate.verdict == "passed" or not tolerance:
            return reason
        needed = ceil(log(_PASS_ALPHA / 2) / log(1 - tolerance))
        return f"{reason} It takes {needed:,} to show that at most {percent(tolerance)} differ."


def file_answers(context: Context, space: Space) -> Floats:
    """Return the answers that the log is held against, for the rows of `space`."""
    # Deciding at a cut-off that was taken from this same log would hide the difference.
    is_from_log = isinstance(space.model.task, CutOffFromLog) and _cut_off_explains_log(context)
    return 1.0 * space.scores.argmax(axis=1) if is_from_log else space.answers


def _blame_cut_off(outcome: Outcome, context: Context, cut_off: float) -> Outcome:
    """Reword a flagged outcome whose only cause is that production uses another cut-off."""
    cause = f"A cut-off of {cut_off:g} gives the logged answers."
    flag = replace(outcome.flags[0], advice=f"{cause} Set model.threshold to it.")
    if isinstance(context.space.model.task, CutOffFromLog):
        summary = (
            f"Production decides at a cut-off of {cut_off:g}, which model.threshold lacks. This "
            "audit took it from the log, so a change in it would go unnoticed."
        )
        flag = replace(flag, severity="warning", summary=summary)
    else:
        summary = f"Production decides at a cut-off of {cut_off:g}, which this audit did not."
        flag = replace(flag, summary=f"{summary} {outcome.reason}")
    return replace(outcome, reason=f"{outcome.reason} {cause}", flags=[flag])


def _cut_off_explains_log(context: Context) -> bool:
    """Return whether the log holds only the model's classes, and one cut-off reproduces them."""
    served = context.traffic.sample.served
    if served is None or cut_off_in_log(context) is None:
        return False
    logged, _, _ = compare_with_log(context.space, served)
    return UNMATCHED not in logged
