"""Gathers the figures for model validation from scores that the audit already has."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import numpy as np

from xdl_monitor.checks.cohort import Cohort, Labelled
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.shared.groups import attributes
from xdl_monitor.models.outputs.cut_off import CutOffFromLog, has_cut_off, known_cut_off
from xdl_monitor.models.outputs.spec import OutputSpec
from xdl_monitor.results import Measure, Window
from xdl_monitor.results.validation import CutOff, GroupResults, Validation
from xdl_monitor.summaries.accuracy import selective_label_warnings
from xdl_monitor.summaries.estimates import Rows, as_measure, commonest_classes, is_finite
from xdl_monitor.summaries.performance import MIN_ROWS, performance, rows_with_outcomes
from xdl_monitor.summaries.stability import stability

_MAX_GROUPS = 20
_MAX_DECISIONS = 5


def validation(context: Context, features: Sequence[str]) -> Validation:
    """Return the audit's figures. `features` are in order of importance."""
    labelled, reference, alpha = context.labelled, context.reference, context.alpha
    known, approved = (_fair_rows(rows, alpha) for rows in (labelled, context.labelled_reference))
    results = performance(known, in_full=True) if known else None
    return Validation(
        confidence=1 - alpha,
        cut_off=_cut_off(context.space.model.output_spec),
        label_delay=context.settings.labels.delay,
        outcome_window=labelled.matured.sample.window if labelled else None,
        coverage=tuple(_coverage(labelled.matured, alpha)) if labelled else (),
        performance=results,
        why_no_performance="" if results else _why_no_performance(context),
        reference=performance(approved) if approved else None,
        reference_rows=len(reference.sample) if reference else 0,
        reference_window=_span(reference) if reference else None,
        stability=stability(context.traffic, reference, features, alpha) if reference else (),
        groups=tuple(_groups(context, known)),
    )


def _span(cohort: Cohort) -> Window | None:
    times = cohort.sample.times
    if times is None or times.is_missing.all():
        return None
    ends = np.nanmin(times.cells()), np.nanmax(times.cells())
    first, last = (datetime.fromtimestamp(end, UTC) for end in ends)
    return Window(since=first, until=last)


def _fair_rows(labelled: Labelled | None, alpha: float) -> Rows | None:
    """Return the rows with outcomes, unless they are no fair sample of the traffic."""
    if labelled is None or labelled.is_selective:
        return None
    return rows_with_outcomes(labelled.tested, alpha)


def _why_no_performance(context: Context) -> str:
    if context.labelled is None:
        return context.why_unlabelled
    too_few = f"Fewer than {MIN_ROWS} independent rows have an outcome."
    return " ".join(selective_label_warnings(context.labelled)) or too_few


def _cut_off(spec: OutputSpec) -> CutOff | None:
    if not has_cut_off(spec):
        return None
    if (value := known_cut_off(spec)) is None:
        return CutOff(value=0.5, origin="assumed")
    return CutOff(value=value, origin="log" if isinstance(spec.task, CutOffFromLog) else "stated")


def _coverage(cohort: Cohort, alpha: float) -> Iterator[Measure]:
    has_outcome, rows = rows_with_outcomes(cohort, alpha).chosen, _all_rows(cohort, alpha)
    yield as_measure("coverage", rows.share(has_outcome))
    for label, name in _main_decisions(cohort).items():
        if decided := rows.where(cohort.space.answers == label):
            yield as_measure("coverage", decided.share(has_outcome), of_class=name)


def _groups(context: Context, known: Rows | None) -> Iterator[GroupResults]:
    traffic, policy = context.traffic, context.settings.policy
    # The rows with outcomes may be another window's. Their groups must have the same bands.
    theirs = attributes(known.cohort.sample, policy, like=traffic.sample) if known else []
    labelled = {attribute.name: attribute for attribute in theirs}
    for attribute in attributes(traffic.sample, policy):
        large = attribute.without_small_groups(MIN_ROWS, traffic.clusters)
        sizes = np.bincount(large.groups[large.groups >= 0])
        for group in sorted(np.argsort(-sizes, kind="stable")[:_MAX_GROUPS]):
            name, results = large.values[group], None
            rows = _all_rows(traffic, context.alpha).where(large.groups == group)
            if known and name in (same := labelled[attribute.name]).values:
                results = performance(known.where(same.groups == same.values.index(name)))
            yield GroupResults(
                attribute=attribute.name,
                group=name,
                rows=len(rows),
                answers=tuple(_answers(rows)),
                performance=results,
            )


def _answers(rows: Rows) -> Iterator[Measure]:
    answers = rows.cohort.space.answers
    if not (decisions := _main_decisions(rows.cohort)) and is_finite(mean := rows.mean(answers)):
        yield as_measure("mean_prediction", mean)
    for label, name in decisions.items():
        yield as_measure("decision_share", rows.share(answers == label), of_class=name)


def _main_decisions(cohort: Cohort) -> dict[int, str]:
    """Return the names of the classes by index: of many, only the commonest answers."""
    classes = cohort.space.model.output_spec.classes
    if len(classes) <= _MAX_DECISIONS:
        return dict(enumerate(classes))
    commonest = commonest_classes(cohort.space.answers, cohort.weights)[:_MAX_DECISIONS]
    return {label: classes[label] for label in sorted(commonest)}


def _all_rows(cohort: Cohort, alpha: float) -> Rows:
    return Rows(cohort, np.ones(len(cohort.sample), bool), alpha)
