"""Compares each input's texts or images with the baseline's profile, and raises its worst fault."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from xdl_monitor.checks.base import Flag, Outcome
from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.inputs.media.faults import GLOSSARY, Excess, Fault, Symptom
from xdl_monitor.checks.inputs.media.harm import MAX_FAULTS_WEIGHED, weigh
from xdl_monitor.checks.inputs.media.images import Images
from xdl_monitor.checks.inputs.media.texts import Texts
from xdl_monitor.checks.inputs.media.window import MIN_RISE, ORDINARY_FACTOR, ROWS, Rows, Window
from xdl_monitor.checks.shared.verdicts import MIN_ROWS, severity_of
from xdl_monitor.checks.shared.wording import (
    NO_BASELINE,
    TOO_FEW_ROWS,
    by_how_much,
    name_of_answers,
)
from xdl_monitor.data.sample import Sample
from xdl_monitor.errors import listing
from xdl_monitor.results import Estimate, Evidence, Measure, Profile, Severity, Verdict
from xdl_monitor.results.wording import likely, percent
from xdl_monitor.stats.intervals import share_interval

_UNUSABLE = "unusable"
_MIN_UNUSABLE = 5
_EXAMPLES = 4


def rows_of(sample: Sample, kind: str) -> list[Rows]:
    """Return the sample's images, or each of its columns of texts."""
    if kind == "image":
        return [Images(sample)]
    return [Texts(sample, column) for column in sample.features]


def judge(context: Context, check_name: str, limit: float) -> Outcome:
    """Run the check. A fault that changes at most `limit` of the decisions is for information."""
    traffic, kind = context.traffic, context.settings.traffic.kind
    inputs = rows_of(traffic.sample, kind)
    if not (profile := _profile(traffic, inputs)):
        return Outcome("inconclusive", TOO_FEW_ROWS)
    baseline = context.baseline(
        check_name, lambda c: _profile(c, rows_of(c.sample, kind)), max_windows=0
    )
    windows = [
        Window(rows, traffic, start, baseline.source(rows.subject), context.alpha / len(inputs))
        for rows in inputs
        if (start := baseline.at_start(rows.subject))
    ]
    if not windows:
        return Outcome("skipped", NO_BASELINE, profile=profile)

    flags, evidence, doubtful = [], [], []
    gone: dict[str, set[Symptom]] = {}
    swap = _find_swap(*windows) if len(windows) == 2 else None
    if swap:
        flags.append(_flag(context, windows[0], swap, limit))
        evidence += _examples(windows[0], swap)
        gone[windows[0].rows.subject] = {*GLOSSARY} - {swap.symptom}
    for window in () if swap else windows:
        subject = window.rows.subject
        if worst := _worst(context, window, limit):
            flags.append(worst[0])
            evidence += _examples(window, worst[1])
            if subject in context.history.broken:
                gone[subject] = {*GLOSSARY} - _symptoms_beside(window, worst[1])
        elif subject in context.history.broken and any(_faults(replace(window, is_lenient=True))):
            doubtful.append(subject)

    status: Verdict = "inconclusive" if doubtful else "passed"
    if any(flag.severity != "info" for flag in flags):
        status = "flagged"
    faulty = [flag.measure.subject for flag in flags]
    which = f" in {listing(faulty)}" * (len(inputs) > 1 and bool(faulty))
    look = "look changed" if faulty else "look sound"
    reason = f"Compared with {windows[0].source}, the {kind}s{which} {look}."
    if doubtful:
        reason += " It is not yet clear that they have recovered."
    # A column that the model no longer takes is not broken either.
    subjects = dict.fromkeys(
        [*(window.rows.subject for window in windows), *context.history.broken]
    )
    sound = [name for name in subjects if name not in (*faulty, *doubtful)]
    exempt = {str(s): [*sound, *(name for name in gone if s in gone[name])] for s in GLOSSARY}
    measures = [flag.measure for flag in flags]
    return Outcome(status, reason, measures, flags, evidence, exempt, profile=profile)


def _profile(cohort: Cohort, inputs: list[Rows]) -> Profile:
    if cohort.independent_rows < MIN_ROWS:
        return {}
    shared = {ROWS: cohort.independent_rows, _UNUSABLE: 1 - cohort.sample.rows.usable_share}
    return {
        rows.subject: {
            name: Estimate(round(float(value), 4))
            for name, value in (shared | rows.numbers(cohort.clusters)).items()
        }
        for rows in inputs
    }


def _faults(window: Window) -> Iterator[Fault]:
    yield from filter(None, window.rows.faults(window))
    if window.rows.column == next(iter(window.cohort.space.inputs)):
        yield from _find_unusable(window)


def _find_swap(first: Window, second: Window) -> Fault | None:
    """Find a pair whose texts both look changed, but sound beside each other's baseline."""

    def looks_changed(window: Window, baseline: Window) -> bool:
        return any(window.rows.faults(replace(window, at_start=baseline.at_start)))

    if not (looks_changed(first, first) and looks_changed(second, second)):
        return None
    if looks_changed(first, second) or looks_changed(second, first):
        return None
    return Fault(
        "swapped_texts",
        Excess(np.ones(len(first.cohort.sample), bool), 0, 1, MIN_RISE),
        f"Texts seem to have changed places with those of {second.rows.column}.",
        f"Each column looks as the other did in {first.source}.",
        "Check the order in which the two are sent to the model, and logged.",
    )


def _symptoms_beside(window: Window, raised: Fault) -> set[Symptom]:
    """Return a fault's symptom, and any other that an earlier fault may still be showing."""
    others = _faults(replace(window, is_lenient=True))
    return {raised.symptom, *(fault.symptom for fault in others if not fault.is_faint)}


def _find_unusable(window: Window) -> Iterator[Fault]:
    """Find a rise in the rows that reading dropped, such as empty texts and damaged files."""
    counts, before = window.cohort.sample.rows, window.usual(_UNUSABLE)
    share = 1 - counts.usable_share
    limit = max(ORDINARY_FACTOR * before, before + MIN_RISE / (4 if window.is_lenient else 2))
    worst = max(counts.rejections, key=lambda rejection: rejection.count, default=None)
    if worst and worst.count >= _MIN_UNUSABLE and share >= limit:
        excess = Excess(np.zeros(len(window.cohort.sample), bool), before, share, limit)
        yield Fault(
            "empty_inputs",
            excess,
            "More rows cannot be used.",
            f"That is so of {percent(share)} of them{window.against(excess)} Most often, "
            f"{worst.reason}.",
            "Check whatever supplies them, and what production does with these rows.",
        )


def _worst(context: Context, window: Window, limit: float) -> tuple[Flag, Fault] | None:
    """Return the first fault that matters, or else the first. A harmless one hides no other."""
    notes: dict[str, tuple[Flag, Fault]] = {}
    faults, is_all_undone = _faults(window), True
    while len(notes) < MAX_FAULTS_WEIGHED and (fault := next(faults, None)):
        if fault.title in notes or (fault.is_faint and not is_all_undone):
            continue
        flag = _flag(context, window, fault, limit)
        if flag.severity != "info":
            return flag, fault
        notes[fault.title] = flag, fault
        if fault.is_reversible:
            window = _undone(window, fault, context.settings.traffic.kind)
            faults = _faults(window)
        is_all_undone &= fault.is_reversible or fault.is_faint or fault.is_harmless
    return next(iter(notes.values()), None)


def _undone(window: Window, fault: Fault, kind: str) -> Window:
    """Return the window as it would be without a reversible fault."""
    sample = fault.undone(window.cohort.sample, window.rows.column)
    return replace(
        window, cohort=replace(window.cohort, sample=sample), rows=rows_of(sample, kind)[0]
    )


def _flag(context: Context, window: Window, fault: Fault, limit: float) -> Flag:
    rows, model = window.rows, context.space.model
    impact, answers = weigh(context, rows, fault), name_of_answers(model.output_spec)
    severity: Severity = "critical" if fault.is_blank else "warning"
    effect = f"The audit cannot tell how many {answers} that changes."
    if impact and (share := impact.decisions or 0) > limit:
        amount = f"about {percent(share)} of {answers}{likely(impact.decisions_interval)}"
        severity, effect = severity_of(impact), f"That changes {amount}{by_how_much(model.task)}."
    elif impact:
        severity, effect = "info", f"That changes almost no {answers}{by_how_much(model.task)}."
    elif fault.is_excused:
        severity, effect = "info", ""
    title = fault.title
    if len(context.space.inputs) > 1:
        title = f"In {rows.column}, {title[0].lower()}{title[1:]}"
    return Flag(
        _measure(window, fault),
        severity,
        f"{title} {fault.what} {effect}".rstrip(),
        fault.advice,
        "input",
        impact=impact,
        affected=fault.excess.sign,
    )


def _measure(window: Window, fault: Fault) -> Measure:
    excess, interval = fault.excess, None
    if excess.rows.any():
        ends = share_interval(excess.rows.astype(float), window.cohort.clusters, window.alpha)
        margins = (np.array(ends) - excess.rows.mean()) / (1 - excess.before)
        interval = tuple((excess.share + margins).clip(0, 1))
    return Measure(
        name=fault.symptom,
        subject=window.rows.subject,
        value=excess.share,
        interval=interval,
        threshold=excess.limit,
        verdict="flagged",
    )


def _examples(window: Window, fault: Fault) -> list[Evidence]:
    rows = np.flatnonzero(fault.excess.rows)[:_EXAMPLES]
    ids = [window.cohort.sample.ids[row] for row in rows]
    title = f"Rows whose {window.rows.subject} has changed"
    return [window.rows.examples(title, rows, ids)] if ids else []
