"""Compares false positive and false negative rates between the groups of one attribute."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from xdl_monitor.checks.base import Outcome
from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.disparity.large_gaps import (
    LARGE_GAP,
    LARGE_RATIO,
    Contrast,
    clearest_gap,
    clearest_ratio,
    has_closed,
    large_and_certain,
)
from xdl_monitor.checks.disparity.rates import rates_by_group
from xdl_monitor.checks.disparity.selections import Selection
from xdl_monitor.checks.disparity.tables import (
    ERROR_RATES,
    MAX_CLASSES_SHOWN,
    disparity_flag,
    error_table,
    measures_by_group,
    qualifier_of,
    with_limit,
)
from xdl_monitor.checks.disparity.wording import ERROR_RATES_ADVICE, ERRORS_DIFFER
from xdl_monitor.checks.shared.cut_offs import SET_THRESHOLD, other_cut_offs
from xdl_monitor.checks.shared.groups import Attribute
from xdl_monitor.data.sample import Floats
from xdl_monitor.results import Measure, TableEvidence, Verdict
from xdl_monitor.results.wording import likely, percent
from xdl_monitor.stats.intervals import verdict_above
from xdl_monitor.stats.proportions import IntervalEstimate, Rate, gaps_to_lowest, pairwise_gaps

_GAP, _RATIO = "error_gap", "error_ratio"
_TOO_FEW_OUTCOMES = "Too few outcomes are known to compare both kinds of error."
_MAX_ERRORS_TOLD = 2


@dataclass(frozen=True)
class _Error:
    """One kind of error about one decision: each group's rate, and how those differ.

    `gap` is set if a gap is flagged. `ratio` is set if ratios are judged.
    """

    selection: Selection
    metric: str
    rates: dict[str, Rate]
    gaps: dict[str, IntervalEstimate]
    gap: Contrast | None
    ratio: Contrast | None

    @property
    def flagged(self) -> Contrast | None:
        return self.gap or (self.ratio if self.ratio and self.ratio.worse_off else None)


@dataclass(frozen=True)
class ErrorGaps:
    """The gaps in error rates between the groups of `attribute`, on the labelled rows of `cohort`.

    A `max_gap` is a limit that every gap must surely keep. Without one, `large_gaps` has the rule,
    and the error rates of a regression are only reported.
    """

    context: Context
    cohort: Cohort
    attribute: Attribute
    max_gap: float | None

    def judge(self, candidates: Sequence[Selection]) -> Outcome:
        """Judge the errors about each of these decisions, and raise at most one flag."""
        selections = candidates if len(candidates) > 2 else candidates[:1]  # two mirror each other
        errors = self._errors(selections, self.cohort.space.answers)
        if not (compared := [error for error in errors if error.gaps]):
            if self.max_gap:
                return Outcome("inconclusive", _TOO_FEW_OUTCOMES)
            return Outcome("skipped", "", caveats=[_TOO_FEW_OUTCOMES] * (not self.attribute.parts))
        # What denies people the favourable decision comes first, and then what is surest.
        harmful = "false_negative_rate" if len(candidates) == 1 else None
        flagged = [error for error in compared if error.flagged]
        flagged.sort(key=lambda error: (error.metric != harmful, *_doubt(error)))
        measures = [*self._headlines(compared, flagged), *self._by_group(errors, len(selections))]
        outcome = Outcome("skipped", "", measures, evidence=self._tables(errors, flagged))
        if flagged:
            return self._with_flag(outcome, flagged)
        if self.max_gap:
            return self._with_verdict(outcome, errors, selections, self.max_gap)
        return replace(outcome, exempt=self._closed(compared))

    @property
    def _limit(self) -> float | None:
        return self.max_gap or (LARGE_GAP if self.cohort.space.model.output_spec.classes else None)

    def _errors(self, selections: Sequence[Selection], answers: Floats) -> list[_Error]:
        alpha = self.context.alpha / (len(selections) * len(ERROR_RATES))
        return [
            self._error(selection, metric, answers, alpha)
            for selection in selections
            for metric in ERROR_RATES
        ]

    def _error(self, selection: Selection, metric: str, answers: Floats, alpha: float) -> _Error:
        is_positive, selected = selection.selects(self.cohort.outcomes), selection.selects(answers)
        rates = rates_by_group(metric, self.attribute, is_positive, selected, self.cohort.clusters)
        if len(rates) < 2:
            return _Error(selection, metric, rates, {}, None, None)
        pairs, gap, ratio = pairwise_gaps(rates, alpha), None, None
        if self.max_gap:
            gap = clearest_gap(list(rates), pairs, pairs.low > self.max_gap)
        elif self._limit:
            gap = clearest_gap(list(rates), pairs, large_and_certain(pairs, LARGE_GAP))
            ratio = clearest_ratio(rates, alpha)
        return _Error(selection, metric, rates, gaps_to_lowest(rates, alpha), gap, ratio)

    def _headlines(self, errors: Sequence[_Error], flagged: Sequence[_Error]) -> list[Measure]:
        """Return the attribute's gap and, if ratios are judged, its ratio."""
        found = [error.gap.size for error in flagged if error.gap]
        gap, limit = found[0] if found else _widest_gap(errors), self._limit
        verdict = "flagged" if found else verdict_above(gap.interval, limit) if limit else None
        measures = [self._measure(_GAP, gap, limit, verdict)]
        if ratios := [error.ratio for error in (*flagged, *errors) if error.ratio]:
            surest = min(ratios, key=lambda ratio: ratio.size.interval[1])
            ratio = next((ratio for ratio in ratios if ratio.worse_off), surest)
            verdict = "flagged" if ratio.worse_off else None
            measures.append(self._measure(_RATIO, ratio.size, LARGE_RATIO, verdict))
        return measures

    def _measure(
        self, name: str, size: IntervalEstimate, limit: float | None, verdict: Verdict | None
    ) -> Measure:
        return Measure(
            name=name,
            subject=self.attribute.name,
            value=size.value,
            interval=size.interval,
            threshold=limit,
            verdict=verdict,
        )

    def _by_group(self, errors: Sequence[_Error], decisions: int) -> list[Measure]:
        measures = []
        for error in errors:
            class_name, gap = error.selection.name if decisions > 1 else None, f"{error.metric}_gap"
            estimates: dict[str, Mapping[str, IntervalEstimate]] = {
                error.metric: error.rates,
                gap: error.gaps,
            }
            own = measures_by_group(self.attribute.name, class_name, estimates)
            groups = error.gap.worse_off if error.gap else ()
            flagged = [qualifier_of(class_name, group) for group in groups]
            measures += with_limit(own, gap, self._limit, flagged) if self._limit else own
        return measures

    def _tables(self, errors: Sequence[_Error], flagged: Sequence[_Error]) -> list[TableEvidence]:
        compared = [error for error in errors if error.gaps]
        ranked = sorted(compared, key=lambda error: -_widest_gap([error]).interval[0])
        shown = [*dict.fromkeys(e.selection for e in (*flagged, *ranked))][:MAX_CLASSES_SHOWN]
        tables = []
        for selection in sorted(shown, key=lambda selection: -selection.target):
            own = [error for error in errors if error.selection == selection]
            rates, gaps = {e.metric: e.rates for e in own}, {e.metric: e.gaps for e in own}
            tables.append(error_table(self.attribute, selection, rates, gaps))
        return tables

    def _with_flag(self, outcome: Outcome, flagged: Sequence[_Error]) -> Outcome:
        first = flagged[0]
        assert first.flagged
        measure = next(m for m in outcome.measures if m.name == (_GAP if first.gap else _RATIO))
        reason = " ".join(map(self._describe, flagged[:_MAX_ERRORS_TOLD]))
        summary = f"{ERRORS_DIFFER.format(self.attribute.label)} {reason}"
        flag = disparity_flag(measure, summary, first.flagged.worse_off, ERROR_RATES_ADVICE)
        return replace(outcome, status="flagged", reason=reason, flags=[flag])

    def _describe(self, error: _Error) -> str:
        pair, selection = error.flagged, error.selection
        assert pair
        higher, lower = (
            f"{percent(error.rates[group].value)} of those with "
            + self.attribute.group_label(group)
            for group in (pair.higher, pair.lower)
        )
        if error.gap:
            size = (
                f"a gap of {_points(pair.size.value)} points{likely(pair.size.interval, _points)}"
            )
        else:
            size = f"surely over {1 / max(pair.size.interval[1], 0.01):.1f} times as many"
        outcome, answer = selection.label, selection.opposite
        if error.metric == "false_positive_rate":
            outcome, answer = answer, outcome
        return (
            f"Of the rows whose outcome was {outcome}, the model wrongly predicts {answer} for "
            f"{higher}, against {lower}: {size}."
        )

    def _with_verdict(
        self,
        outcome: Outcome,
        errors: Sequence[_Error],
        selections: Sequence[Selection],
        max_gap: float,
    ) -> Outcome:
        """Judge gaps that are not flagged against the user's limit."""
        name, (widest, *others) = self.attribute.name, outcome.measures
        points, verdict = _points(widest.value or 0), widest.verdict or "inconclusive"
        reason = (
            f"Error rates by {self.attribute.label} differ by up to {points} points"
            f"{likely(widest.interval, _points)}, and the limit is {_points(max_gap)}."
        )
        if verdict == "passed" and (doubt := self._why_no_pass(errors, selections, max_gap)):
            verdict, reason = "inconclusive", f"{reason} {doubt}"
        measures = [widest.model_copy(update={"verdict": verdict}), *others]
        # A pass also resolves stored findings about a ratio, or one of many classes.
        exempt = dict.fromkeys((_GAP, _RATIO), [name] if verdict == "passed" else [])
        return Outcome(verdict, reason, measures, (), outcome.evidence, exempt)

    def _why_no_pass(
        self, errors: Sequence[_Error], selections: Sequence[Selection], max_gap: float
    ) -> str | None:
        """Return a reason if a group went untested, or the gap is too wide at another cut-off."""
        if any(len(error.rates) < len(self.attribute.values) for error in errors):
            return _TOO_FEW_OUTCOMES
        for cut in other_cut_offs(self.context):
            answers = 1.0 * (self.cohort.space.scores[:, 1] >= cut)
            gap = _widest_gap(self._errors(selections, answers))
            if gap.value > max_gap and gap.interval[0] > 0:
                return f"At a cut-off of {cut:g} it is {_points(gap.value)}. {SET_THRESHOLD}"
        return None

    def _closed(self, errors: Sequence[_Error]) -> dict[str, list[str]]:
        """Return the measures whose findings on this attribute are over."""
        lowest_ratio = min((error.ratio.size.value for error in errors if error.ratio), default=1)
        closed = {
            _GAP: has_closed(_widest_gap(errors).value, LARGE_GAP),
            _RATIO: has_closed(1 - lowest_ratio, 1 - LARGE_RATIO),
        }
        return {measure: [self.attribute.name] for measure, is_over in closed.items() if is_over}


def _doubt(error: _Error) -> tuple[bool, float]:
    """Return a key that sorts flagged gaps before flagged ratios, and the surest of each first."""
    assert error.flagged
    low, high = error.flagged.size.interval
    return (False, -low) if error.gap else (True, high)


def _widest_gap(errors: Sequence[_Error]) -> IntervalEstimate:
    gaps = [gap for error in errors for gap in error.gaps.values()]
    low, high = np.max([gap.interval for gap in gaps], axis=0).tolist()
    return IntervalEstimate(max(gap.value for gap in gaps), (low, high))


def _points(share: float) -> str:
    return f"{100 * share:.0f}"
