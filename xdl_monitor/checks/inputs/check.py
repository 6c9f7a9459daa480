"""Compares each column with the baseline's profile, and weighs each fault by what it changes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar

from pydantic import Field

from xdl_monitor.checks.base import Check, Flag, Outcome
from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.inputs.as_read import Refusal, find_refusals, find_respelled, seldom_refused
from xdl_monitor.checks.inputs.compared import Compared
from xdl_monitor.checks.inputs.diagnosis import diagnose, not_in, still_suspect
from xdl_monitor.checks.inputs.faults import TITLES, Fault
from xdl_monitor.checks.inputs.harm import decisions_changed
from xdl_monitor.checks.inputs.marginal import Marginal, cells_of
from xdl_monitor.checks.inputs.media import faults as media_faults
from xdl_monitor.checks.inputs.profile import ColumnHistory, profile_of
from xdl_monitor.checks.inputs.ties import Ties
from xdl_monitor.checks.shared.logged import material_mismatch
from xdl_monitor.checks.shared.verdicts import severity_of
from xdl_monitor.checks.shared.wording import (
    NO_BASELINE,
    TOO_FEW_ROWS,
    by_how_much,
    name_of_answers,
)
from xdl_monitor.config import Section, Settings
from xdl_monitor.errors import listing
from xdl_monitor.results import Impact, Measure, Profile, Verdict
from xdl_monitor.results.wording import count, likely, percent, series
from xdl_monitor.stats.intervals import share_interval

_CHANGED_BY = "The share of answers changed by {}. High is bad."
_MAX_COLUMNS_IN_TITLE = 3
_MAX_COLUMNS = 250
# Profiling a column takes about a millisecond for each of the reference's windows.
_MAX_COLUMN_WINDOWS = 1000
_MAX_LOST = 0.1


class InputsOptions(Section):
    """Options of the `inputs` check."""

    max_decisions_changed: float = Field(0.005, ge=0, lt=1)
    """The share of decisions that a fault may change, and still be only for information."""
    max_missing_shift: float = Field(0.05, gt=0, lt=1)
    """How far a column's share of missing values may rise."""


class InputFaults(Check[InputsOptions]):
    name = "inputs"
    question = "Has a fault broken the values of a column?"
    glossary: ClassVar = {
        "missing_values": _CHANGED_BY.format("values that went missing"),
        "filled_values": _CHANGED_BY.format("one value that took the place of others"),
        "changed_units": _CHANGED_BY.format("numbers that were multiplied, offset or rounded"),
        "renamed_values": _CHANGED_BY.format("categories that were renamed"),
        "swapped_values": _CHANGED_BY.format("two columns that hold each other's values"),
        "broken_ties": _CHANGED_BY.format("a column that no longer goes with the others"),
        "refused_rows": "The share of rows that get no answer because of the column's value. High "
        "is bad.",
        **{
            name: f"The share of texts or images that {what}. High is bad."
            for name, what in media_faults.GLOSSARY.items()
        },
    }
    alarm_share = 0.1
    kinds: ClassVar[Collection[str]] = ("table", "text", "image")
    reads_reliance = False
    reads_baseline = True
    Options = InputsOptions

    def prepared(self, settings: Settings, traffic: Cohort) -> Check[InputsOptions]:
        return MediaFaults(self.options) if settings.traffic.kind in MediaFaults.kinds else self

    def run(self, context: Context) -> Outcome:
        traffic = context.traffic
        if not (profile := profile_of(traffic, _columns_to_test(context))):
            return Outcome("inconclusive", TOO_FEW_ROWS)
        columns = self._compared(context, profile)
        refusals = list(find_refusals(traffic.sample, columns))
        outcome = Outcome("skipped", NO_BASELINE)
        if columns:
            outcome = self._judge(context, columns, {r.subject for r in refusals if r.is_new})
        if refusals:
            outcome = _with_refusals(outcome, refusals)
        if outcome.status == "passed" and (lost := traffic.sample.rows.lost_share) > _MAX_LOST:
            reason = f"{outcome.reason} But {percent(lost)} of the rows could not be used."
            outcome = replace(outcome, status="inconclusive", reason=reason)
        exempt = {**outcome.exempt, "refused_rows": seldom_refused(traffic.sample)}
        return replace(outcome, exempt=exempt, profile=profile)

    def _judge(
        self, context: Context, columns: Mapping[str, Compared], refused: Collection[str]
    ) -> Outcome:
        """Judge all but the `refused` columns, whose remaining rows would mislead."""
        space, max_shift = context.space, self.options.max_missing_shift
        ties = Ties({name: space.inputs[name] for name in columns}, context.traffic.clusters)
        faults, excused = diagnose(columns, ties, max_shift)
        # Logged answers that match the model's show that production reads the texts alike.
        if context.traffic.sample.served is None or material_mismatch(context):
            faults += filter(None, map(find_respelled, not_in(faults, columns).values()))
        faults = [fault for fault in faults if fault.subject not in refused]
        others = [name for name in not_in(faults, columns) if name not in refused]
        unresolved = [name for name in others if name in context.history.broken]
        doubtful = still_suspect(unresolved, columns, ties, max_shift)

        flags = [self._flag(context, fault, columns) for fault in faults]
        status: Verdict = "inconclusive" if doubtful else "passed"
        if any(flag.severity != "info" for flag in flags):
            status = "flagged"
        faulty = listing([*sorted(refused), *(name for fault in faults for name in fault.repaired)])
        source = next(iter(columns.values())).past.source
        reason = f"Compared with {source}, no column's values look broken."
        if faulty:
            reason = f"Compared with {source}, the values of {faulty} look broken."
        if doubtful:
            reason += f" It is not yet clear that {listing(doubtful)} has recovered."
        if excused:
            reason += (
                f" The change in {listing(excused)} looks like a new mix of rows, or the season."
            )
        caveats = []
        if len(columns) < len(space.inputs):
            caveats.append(f"Only {len(columns):,} of {len(space.inputs):,} columns were compared.")
        exempt = dict.fromkeys(map(str, TITLES), tuple(n for n in others if n not in doubtful))
        measures = [flag.measure for flag in flags]
        return Outcome(status, reason, measures, flags, exempt=exempt, caveats=caveats)

    def _compared(self, context: Context, profile: Profile) -> dict[str, Compared]:
        """Set each column that has a baseline beside its past."""
        measure = partial(profile_of, names=list(profile))
        max_windows = _MAX_COLUMN_WINDOWS // len(profile)
        baseline = context.baseline(self.name, measure, max_windows=max_windows)
        traffic, columns = context.traffic, {}
        starts = {name: start for name in profile if (start := baseline.at_start(name))}
        # Under a new model, only a column with an open finding has a baseline. Its ties can be
        # tested only beside the other columns, so those start from today.
        if not starts.keys().isdisjoint(context.history.unresolved):
            starts |= {name: [today] for name, today in profile.items() if name not in starts}
        for name, at_start in starts.items():
            today, ordinary = profile[name], baseline.ordinary(name)
            is_current = len(ordinary) > sum(name in part for part in baseline.reference_windows)
            source = baseline.source(name) if baseline.at_start(name) else "this window"
            past = ColumnHistory(source, at_start, ordinary, is_current)
            columns[name] = Compared(
                name,
                cells_of(traffic.space.inputs[name]),
                Marginal.read(today),
                past,
                past.is_seasonal(name, today),
                traffic,
                context.alpha / len(profile),
                context.settings.seed,
            )
        return columns

    def _flag(self, context: Context, fault: Fault, columns: Mapping[str, Compared]) -> Flag:
        changed = decisions_changed(context, fault, columns)
        share, limit = float(changed.mean()), self.options.max_decisions_changed
        measure = Measure(
            name=fault.symptom,
            subject=fault.subject,
            value=share,
            interval=share_interval(changed, context.traffic.clusters, context.alpha),
            threshold=limit,
            verdict="flagged",
        )
        impact = Impact(decisions=share)
        answers = name_of_answers(context.space.model.output_spec)
        effect = f"almost no {answers}"
        if share > limit:
            effect = f"about {percent(share)} of {answers}{likely(measure.interval)}"
        effect += by_how_much(context.space.model.task)
        names, cause = list(fault.repaired), "That" if fault.is_proven else "If stuck, it"
        title = TITLES[fault.symptom].format(
            series(names) if len(names) <= _MAX_COLUMNS_IN_TITLE else count(len(names), "column")
        )
        severity = "warning" if fault.needs_confirming else severity_of(impact)
        return Flag(
            measure,
            severity if share > limit and fault.is_proven else "info",
            f"{title} {fault.what} {cause} changes {effect}.",
            fault.advice,
            related=names[1:],
            affected=fault.broken,
            impact=impact,
        )


class MediaFaults(InputFaults):
    """The same check for texts and images."""

    question = "Has a fault broken the texts or images that the model is given?"
    kinds = ("text", "image")

    def run(self, context: Context) -> Outcome:
        from xdl_monitor.checks.inputs.media.judge import judge  # a table's audit is spared it

        return judge(context, self.name, self.options.max_decisions_changed)


def _with_refusals(outcome: Outcome, refusals: Sequence[Refusal]) -> Outcome:
    """Add a flag for each refusal, unless its column has one. Every refused row is harmed."""
    flags = {flag.measure.subject: flag for flag in outcome.flags}
    for name, share, what, is_new in refusals:
        measure = Measure(name="refused_rows", subject=name, value=share, verdict="flagged")
        impact = Impact(decisions=share)
        advice = f"Check whatever supplies {name}, and what production does with these rows."
        severity = severity_of(impact) if is_new else "info"
        summary = f"{TITLES['refused_rows'].format(name)} {what}"
        flags.setdefault(name, Flag(measure, severity, summary, advice, impact=impact))
    names = [refusal.subject for refusal in refusals]
    return replace(
        outcome,
        status="flagged" if any(refusal.is_new for refusal in refusals) else outcome.status,
        reason=f"{outcome.reason} Rows get no answer because of {listing(names)}.",
        measures=[flag.measure for flag in flags.values()],
        flags=list(flags.values()),
    )


def _columns_to_test(context: Context) -> Sequence[str]:
    """Return all the columns or, of very many, those that matter most and then the first."""
    inputs = context.space.inputs
    ranked = dict.fromkeys([*map(context.name, context.features), *inputs])
    chosen = set([name for name in ranked if name in inputs][:_MAX_COLUMNS])
    return [name for name in inputs if name in chosen]
