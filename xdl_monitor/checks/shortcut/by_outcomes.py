"""Judges each relied-on feature by true outcomes, and says when there are too few."""

from collections.abc import Mapping, Sequence

import numpy as np

from xdl_monitor.checks.base import Flag, Outcome
from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.shared.known_outcomes import KnownOutcomes
from xdl_monitor.checks.shared.seasons import seasonal_features
from xdl_monitor.checks.shared.verdicts import as_inconclusive, majority_status
from xdl_monitor.checks.shortcut.association import Association
from xdl_monitor.checks.shortcut.diagnosis import Z_95, Criteria, Diagnosis, Past
from xdl_monitor.checks.shortcut.findings import FlagWriter
from xdl_monitor.checks.shortcut.support import Support, measure_correlation, measure_support
from xdl_monitor.checks.shortcut.word_criteria import WordCriteria, criteria_for
from xdl_monitor.errors import listing
from xdl_monitor.results import Measure, Profile, Verdict
from xdl_monitor.results.checks import NOTHING_TESTED
from xdl_monitor.results.wording import count

# With fewer events, the test's normal approximation cannot be trusted.
_EVENTS_TO_TEST = 30
# With fewer events, the test can find a gross fault, but a pass would mean little.
_EVENTS_TO_PASS = 100
_USEFUL_HALF_WIDTH = 0.4
_MAX_NAMED = 3
_VERDICTS: dict[Diagnosis, Verdict | None] = {
    Diagnosis.BORNE_OUT: "passed",
    Diagnosis.HARMLESS: None,
    Diagnosis.UNSETTLED: "inconclusive",
}


def judge_by_outcomes(context: Context, features: Sequence[int], min_support: float) -> Outcome:
    """Judge whether outcomes bear out each feature, as far as they did at the baseline."""
    if context.labelled is None:
        return Outcome("skipped", context.why_unlabelled)
    tested = context.labelled.tested
    coverage, gap = _label_coverage(context.labelled.matured), context.labelled.coverage_gap
    caveat = f" {gap} This says little about rows without one." if gap else ""
    known = KnownOutcomes(tested)
    events = known.events
    supports = {f: measure_support(tested, f) for f in features if events >= _EVENTS_TO_TEST}
    profile = {context.name(feature): now.statistics for feature, now in supports.items()}
    judge = _Judge(context, tested, supports, criteria_for(context, tested, min_support))
    diagnoses = judge.diagnoses
    measures = [judge.measure(feature) for feature in supports]
    flags = [flag for feature in supports if (flag := judge.flag(feature))]
    has_fault = any(diagnosis.is_fault for diagnosis in diagnoses.values())
    is_unsettled = all(diagnosis is Diagnosis.UNSETTLED for diagnosis in diagnoses.values())
    if not has_fault and (events < _EVENTS_TO_PASS or (diagnoses and is_unsettled)):
        reason = known.describe_too_few(_events_needed(events, measures))
        measures = [m if m.verdict == "flagged" else as_inconclusive(m) for m in measures]
        return Outcome(
            "inconclusive", reason + caveat, [*measures, *coverage], flags, profile=profile
        )
    verdicts = [
        "inconclusive" if d is Diagnosis.UNSETTLED else "passed" for d in diagnoses.values()
    ]
    harmless = [context.name(f) for f, d in diagnoses.items() if d is Diagnosis.HARMLESS]
    return Outcome(
        "flagged" if has_fault else majority_status(verdicts),
        _reason(context, tested, diagnoses, features) + caveat,
        [*measures, *coverage],
        flags,
        exempt={"support": harmless},
        profile=profile,
    )


def backwards_words(context: Context, features: Sequence[int], min_support: float) -> list[int]:
    """Return the words and concepts that outcomes go against, however few decisions each sways."""
    if context.labelled is None or KnownOutcomes(context.labelled.tested).events < _EVENTS_TO_TEST:
        return []
    criteria = criteria_for(context, context.labelled.tested, min_support)
    return criteria.find_backwards(features) if isinstance(criteria, WordCriteria) else []


class _Judge:
    """Diagnoses the features of one audit. Those that follow the calendar can only pass."""

    def __init__(
        self, context: Context, tested: Cohort, supports: Mapping[int, Support], criteria: Criteria
    ) -> None:
        self._context, self._supports, self._criteria = context, supports, criteria
        doubted = [feature for feature, now in supports.items() if not criteria.is_borne_out(now)]
        seasonal = seasonal_features(doubted, tested, context.reference)
        doubted = [feature for feature in doubted if feature not in seasonal]
        self._pasts = self._read_baseline(doubted)
        judged = {feature: now for feature, now in supports.items() if feature not in seasonal}
        self.diagnoses = criteria.diagnose(judged, self._pasts)
        if context.labelled and context.labelled.is_selective:
            # Selection alone weakens correlations, so only one that costs counts as lost.
            loose = [f for f, d in self.diagnoses.items() if d is Diagnosis.CAME_LOOSE]
            self.diagnoses |= dict.fromkeys(loose, Diagnosis.UNSETTLED)
        self._in_reference = self._misleading_in_reference(doubted)
        for feature in self._in_reference:
            if self.diagnoses[feature] in (Diagnosis.UNSETTLED, Diagnosis.HARMLESS):
                self.diagnoses[feature] = Diagnosis.NEVER_HELPED

    def measure(self, feature: int) -> Measure:
        value, error = self._supports[feature].support
        return Measure(
            name="support",
            subject=self._context.name(feature),
            value=value,
            interval=(value - Z_95 * error, value + Z_95 * error),
            threshold=self._criteria.min_support,
            verdict=_VERDICTS.get(self.diagnoses.get(feature, Diagnosis.UNSETTLED), "flagged"),
        )

    def flag(self, feature: int) -> Flag | None:
        now = self._supports[feature]
        writer = FlagWriter(self._context, feature, self.measure(feature))
        match self.diagnoses.get(feature):
            case Diagnosis.BROKE:
                past = self._pasts[feature]
                is_certain = self._criteria.is_beyond_doubt(now, past, len(self._supports))
                return writer.broke(now, past.correlation.yardstick.source, is_certain=is_certain)
            case Diagnosis.CAME_LOOSE:
                return writer.came_loose(self._pasts[feature].correlation.yardstick.source)
            case Diagnosis.UNSUPPORTED:
                return writer.unsupported(now)
            case Diagnosis.NEVER_HELPED:
                return writer.never_helped(self._in_reference[feature])
        return None

    def _read_baseline(self, features: Sequence[int]) -> dict[int, Past]:
        name = self._context.name

        def measure(cohort: Cohort) -> Profile:
            if KnownOutcomes(cohort).events < _EVENTS_TO_TEST:
                return {}
            return {name(feature): measure_correlation(cohort, feature) for feature in features}

        baseline, pasts = self._context.baseline("shortcut", measure, with_outcomes=True), {}
        for feature in features:
            then = baseline.yardstick(name(feature), "correlation")
            size = baseline.yardstick(name(feature), "effect_size")
            support = baseline.yardstick(name(feature), "support")
            if then and size:
                now = self._supports[feature]
                early = support.level if support and not then.is_reference else None
                correlation = Association(now.correlation, then, now.levels, now.ordinary_drift)
                pasts[feature] = Past(correlation, size.level, early)
        return pasts

    def _misleading_in_reference(self, features: Sequence[int]) -> dict[int, Support]:
        labelled = self._context.labelled_reference
        if labelled is None or KnownOutcomes(labelled.tested).events < _EVENTS_TO_TEST:
            return {}
        supports = {feature: measure_support(labelled.tested, feature) for feature in features}
        among = len(self._supports)
        return {
            f: then for f, then in supports.items() if self._criteria.plainly_misleads(then, among)
        }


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


def _reason(
    context: Context, tested: Cohort, diagnoses: Mapping[int, Diagnosis], features: Sequence[int]
) -> str:
    seasonal = listing([context.name(f) for f in features if f not in diagnoses], _MAX_NAMED)
    too_few_days = f"window has too few days to judge what follows the calendar: {seasonal}."
    if not diagnoses:
        return f"{NOTHING_TESTED}the {too_few_days}"
    window = f" from {tested.sample.window}" if context.settings.labels.delay else ""
    rows = count(len(KnownOutcomes(tested).outcomes), "row") + f" with outcomes{window}"
    faulty = [context.name(feature) for feature, d in diagnoses.items() if d.is_fault]
    sound = sum(diagnosis.is_sound for diagnosis in diagnoses.values())
    reason = f"Outcomes do not follow {listing(faulty)} as the model expects. " if faulty else ""
    which = "the" if sound == len(features) else f"{sound} of the"
    reason += (
        f"On {rows}, nothing is wrong with {which} {count(len(features), 'feature')} that the "
        "model relies on."
    )
    if unsettled := [context.name(f) for f, d in diagnoses.items() if d is Diagnosis.UNSETTLED]:
        reason += f" For {listing(unsettled, _MAX_NAMED)}, it takes more outcomes to tell."
    if seasonal:
        reason += f" The {too_few_days}"
    return reason
