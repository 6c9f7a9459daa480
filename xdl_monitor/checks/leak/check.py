"""The leak check: does the model rely on something that is not known when it decides?

Data cannot say when a column gets its value. So the check raises an alarm only where the evidence
goes beyond what a sound feature gives, and otherwise asks. The policy holds the answers.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import ClassVar

from pydantic import Field

from xdl_monitor.checks.base import Check, Flag, Outcome
from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.leak.cases import MIN_OUTCOMES, MIN_ROWS_PER_CLASS, Cases, Clue
from xdl_monitor.checks.leak.findings import as_flag, clues_to_raise
from xdl_monitor.checks.leak.known_later import judge_known_later
from xdl_monitor.checks.leak.search import Search
from xdl_monitor.checks.shared.policy import column_timing, is_plain_text
from xdl_monitor.checks.shared.shortlist import with_shortlist_caveat
from xdl_monitor.checks.shared.verdicts import merge_outcomes
from xdl_monitor.checks.shared.wording import FLIP_RATE_DEFINITION
from xdl_monitor.config import Section, Settings
from xdl_monitor.errors import listing
from xdl_monitor.results import Measure, Verdict
from xdl_monitor.results.checks import NOTHING_TESTED

_MAX_UNSETTLED_NAMED = 5


class LeakOptions(Section):
    """Options of the `leak` check."""

    max_certain_share: float = Field(0.4, gt=0, lt=1)
    """The largest share of a class that one feature may predict with near certainty."""
    max_rank_fit: float = Field(0.9, gt=0, lt=1)
    """For a regression, the R² on ranks above which a feature, or a few, are always asked about."""


class Leak(Check[LeakOptions]):
    name = "leak"
    question = "Does the model rely on something that is not known when it decides?"
    glossary: ClassVar = {
        "flip_rate": FLIP_RATE_DEFINITION,
        "likeness": "How much of a blind guess's error is removed by taking the feature for the "
        "outcome. At 1, it is an exact copy. High is bad.",
        "stray_presence": "How often the feature has a value in other classes, relative to the "
        "class in which it has one most often. At 0, only that class has it. Low is suspect.",
        "category_share": "The share of one of the feature's categories that has a single class. "
        "High is suspect.",
        "certain_share": "The share of a class's rows whose value of the feature, by itself, makes "
        "that class all but certain. High is suspect.",
        "auc": "How well the feature, with those related to it, tells the classes apart: 0.5 is a "
        "guess, and 1 is flawless. High is suspect.",
        "rank_fit": "How well the feature, with those related to it, predicts the outcome's rank "
        "(R²). High is suspect.",
    }
    alarm_share = 0.05
    kinds = ("table", "text", "image")
    Options = LeakOptions

    def prepared(self, settings: Settings, traffic: Cohort) -> "Leak":
        column_timing(settings, traffic.space)  # raises if a name is misspelt
        return self

    def run(self, context: Context) -> Outcome:
        timing = column_timing(context.settings, context.space)
        declared = judge_known_later(context, timing.later)
        searched = self._search(context, {*timing.later, *timing.in_time})
        outcome = merge_outcomes([declared, searched])
        if outcome.status == "passed" and searched.status == "skipped":
            outcome = replace(outcome, status="inconclusive")
        if timing.absent:
            absent = f"The model has no input {listing(timing.absent)} (policy.known_later)."
            outcome = replace(outcome, reason=f"{outcome.reason} {absent}")
        answers = [measure.subject for measure in declared.measures if measure.verdict == "passed"]
        answers += map(context.name, timing.in_time)
        return with_shortlist_caveat(merge_outcomes([outcome, self._clearing(answers)]), context)

    def _search(self, context: Context, answered: Collection[int]) -> Outcome:
        """Look for leaks among the features that the policy does not answer for."""
        if answered and len(answered) == len(context.space.features):
            if column_timing(context.settings, context.space).later:  # those were tested
                return Outcome("passed", "The policy says when each input is known.")
            return Outcome("passed", f"{NOTHING_TESTED}the policy says when each input is known.")
        labelled = [rows for rows in (context.labelled_reference, context.labelled) if rows]
        if not labelled:
            return Outcome("skipped", context.why_unlabelled)
        samples = [Cases(rows.tested) for rows in labelled]
        if not (samples := [cases for cases in samples if cases.are_enough]):
            reason = f"It needs {MIN_OUTCOMES} outcomes, and {MIN_ROWS_PER_CLASS} of each class."
            return Outcome("inconclusive", reason)
        options = self.options
        search = Search(context, samples, answered, options.max_certain_share, options.max_rank_fit)
        clues = search.clues()
        raised = clues_to_raise(clues, search.main_sample, search.questioned)
        flags = [as_flag(clue, search.main_sample) for clue in raised]
        suspected = {f for clue in clues if clue.measure.verdict != "passed" for f in clue.features}
        unsettled = suspected.difference(*(clue.features for clue in raised))
        status: Verdict = "inconclusive" if suspected else "passed"
        outcome = Outcome(
            "flagged" if any(flag.severity != "info" for flag in flags) else status,
            _reason(context, flags, [context.name(feature) for feature in sorted(unsettled)]),
            _measures(clues, flags),
            flags,
        )
        cleared = context.other_than({*suspected, *answered})
        return merge_outcomes([outcome, self._clearing(cleared)])

    def _clearing(self, names: Sequence[str]) -> Outcome:
        """Return a part of an outcome that ends these features' findings, from whichever test."""
        return Outcome("skipped", "", exempt=dict.fromkeys(self.glossary, names))


def _measures(clues: Sequence[Clue], flags: Sequence[Flag]) -> list[Measure]:
    """Return one measure of each name and subject, starting with those of the findings."""
    measures: dict[tuple[str, str], Measure] = {}
    for measure in [flag.measure for flag in flags] + [clue.measure for clue in clues]:
        measures.setdefault((measure.name, measure.subject), measure)
    return list(measures.values())


def _reason(context: Context, flags: Sequence[Flag], unsettled: Sequence[str]) -> str:
    sentences = []
    if names := [flag.measure.subject for flag in flags if flag.severity != "info"]:
        sentences.append(f"The outcome is given away by {listing(names)}.")
    if names := [flag.measure.subject for flag in flags if flag.severity == "info"]:
        sentences.append(
            f"Data cannot show whether the model knows {listing(names)} when it decides. Say so in "
            "policy.known_in_time or policy.known_later."
        )
    is_text = is_plain_text(context.space)
    if unsettled:
        sentences.append(
            f"It is not clear whether {listing(unsettled, _MAX_UNSETTLED_NAMED)} may give the "
            "outcome away."
        )
        if not is_text and not flags:
            sentences.append("More outcomes would tell, or an entry in policy.known_in_time.")
    if sentences:
        return " ".join(sentences)
    if is_text:
        return "No word that the model relies on gives the outcome away by itself."
    known = context.settings.policy.known_in_time or context.settings.policy.known_later
    return (
        f"No feature that the model relies on{', beyond those in the policy,' if known else ''} "
        "gives the outcome away or dominates the rest. Data cannot show a weaker leak."
    )
