"""Judges the support of each relied-on feature, and says when there are too few outcomes."""

from collections.abc import Sequence

import numpy as np

from xdl_monitor.checks.base import Flag, Outcome
from xdl_monitor.checks.context import Cohort, Context
from xdl_monitor.checks.shared.verdicts import as_inconclusive, majority_status, severity_of
from xdl_monitor.checks.shortcut.support import measure_support
from xdl_monitor.errors import listing
from xdl_monitor.results import Harm, Measure
from xdl_monitor.results.wording import count, percent

# With fewer events, the test's normal approximation cannot be trusted.
_EVENTS_TO_TEST = 30
# With fewer events, the test can find a gross fault, but a pass would mean little.
_EVENTS_TO_PASS = 100
_USEFUL_HALF_WIDTH = 0.4


def judge_by_outcomes(context: Context, features: Sequence[int], min_support: float) -> Outcome:
    if context.labelled is None:
        return Outcome("skipped", context.why_unlabelled)
    tested = context.labelled.tested
    coverage, gap = _label_coverage(context.labelled.matured), context.labelled.coverage_gap
    caveat = f" {gap} This says little about rows without one." if gap else ""
    events, supports = _count_events(tested), []
    if events >= _EVENTS_TO_TEST:
        alpha = context.alpha / len(features)
        supports = [measure_support(tested, feature, min_support, alpha) for feature in features]
    flags = [
        _flag(context, support, context.traffic.reliance.flip_rate(feature))
        for feature, support in zip(features, supports, strict=False)
        if support.verdict == "flagged"
    ]
    status = majority_status([support.verdict for support in supports])
    is_any_settled = any(support.verdict != "inconclusive" for support in supports)
    if not is_any_settled or (events < _EVENTS_TO_PASS and not flags):
        reason = (
            f"There are {count(events, 'case')} of other than the commonest outcome, and it takes "
            f"roughly {_events_needed(events, supports):,} to tell."
        )
        unjudged = [as_inconclusive(support) for support in supports]
        return Outcome("inconclusive", reason + caveat, [*unjudged, *coverage])
    window = f" from {tested.sample.window}" if context.settings.labels.delay else ""
    rows = count(int((~np.isnan(tested.outcomes)).sum()), "labelled row") + window
    return Outcome(status, _reason(supports, rows) + caveat, [*supports, *coverage], flags)


def _count_events(cohort: Cohort) -> int:
    """Count the independent rows that do not have the commonest outcome."""
    known = ~np.isnan(cohort.outcomes)
    values, counts = np.unique(cohort.outcomes[known], return_counts=True)
    return len(np.unique(cohort.clusters[known & (cohort.outcomes != values[counts.argmax()])]))


def _events_needed(events: int, supports: Sequence[Measure]) -> int:
    """Estimate roughly how many events a verdict needs. Intervals narrow with their root."""
    ends = np.array([support.interval for support in supports], float).reshape(-1, 2)
    half_widths = np.diff(ends[np.isfinite(ends).all(axis=1)]) / 2
    needed = events * (np.median(half_widths) / _USEFUL_HALF_WIDTH) ** 2 if half_widths.size else 0
    return int(float(f"{max(needed, 2 * events, 3 * _EVENTS_TO_PASS):.1g}"))


def _label_coverage(matured: Cohort) -> list[Measure]:
    """Return the share of each decision's rows that have an outcome, unless all rows have one."""
    known, answers = ~np.isnan(matured.labels), matured.space.answers
    return [
        Measure(
            name="label_coverage",
            subject="model",
            qualifier=name,
            value=float(known[answers == index].mean()),
        )
        for index, name in enumerate(matured.space.model.output_spec.classes)
        if (answers == index).any() and not known.all()
    ]


def _flag(context: Context, support: Measure, flip_rate: float) -> Flag:
    return Flag(
        support,
        severity_of(Harm(decisions=flip_rate)),
        f"{context.subject_label(support.subject, starts=True)} sways {percent(flip_rate)} of "
        "decisions, but true outcomes do not follow it as the model expects.",
        "Find out whether the meaning or the source of "
        f"{context.subject_label(support.subject)} changed since training. Then retrain on recent "
        "data, or without it.",
    )


def _reason(supports: Sequence[Measure], rows: str) -> str:
    flagged = [support.subject for support in supports if support.verdict == "flagged"]
    passed = sum(support.verdict == "passed" for support in supports)
    undecided = len(supports) - len(flagged) - passed
    faults = f"Outcomes do not bear out {listing(flagged)}. " if flagged else ""
    ending = f", and leave {undecided} unsettled." if undecided else "."
    features = count(len(supports), "feature")
    return f"{faults}{rows} bear out {passed} of the {features} that the model relies on{ending}"
