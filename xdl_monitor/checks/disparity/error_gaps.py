"""Compares false positive and false negative rates between the groups of one attribute."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from xdl_monitor.checks.base import Outcome
from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.disparity.rates import rates_by_group
from xdl_monitor.checks.disparity.selections import Selection
from xdl_monitor.checks.disparity.tables import (
    ERROR_RATES,
    disparity_flag,
    error_table,
    measures_by_group,
)
from xdl_monitor.checks.shared.cut_offs import SET_THRESHOLD, other_cut_offs
from xdl_monitor.checks.shared.groups import Attribute
from xdl_monitor.data.sample import Floats
from xdl_monitor.results import Measure
from xdl_monitor.stats.intervals import verdict_above
from xdl_monitor.stats.proportions import IntervalEstimate, Rate, gaps_to_lowest

_TOO_FEW_OUTCOMES = "Too few outcomes are known to compare both kinds of error."


@dataclass(frozen=True)
class ErrorGaps:
    """The gaps in error rates between the groups of `attribute`, on the labelled rows of `cohort`.

    Without a `max_gap`, they are reported but get no verdict.
    """

    context: Context
    cohort: Cohort
    attribute: Attribute
    max_gap: float | None

    def judge(self, selection: Selection, qualifier: str | None) -> Outcome:
        """Judge the widest gap, with `selection` as the positive class."""
        name = self.attribute.name
        rates, gaps = self._rates_and_gaps(selection, self.cohort.space.answers)
        if not gaps:
            if self.max_gap is None:
                return Outcome("skipped", "")
            return Outcome("inconclusive", _TOO_FEW_OUTCOMES)
        gap = _widest_gap(gaps)
        widest = Measure(
            name="error_gap",
            subject=name,
            qualifier=qualifier,
            value=gap.value,
            interval=gap.interval,
        )
        estimates: dict[str, Mapping[str, IntervalEstimate]] = {
            **rates,
            **{f"{metric}_gap": by_group for metric, by_group in gaps.items()},
        }
        measures = measures_by_group(name, qualifier, estimates)
        table = error_table(self.attribute, selection.name, rates, gaps)
        if self.max_gap is None:
            return Outcome("skipped", "", [widest, *measures], evidence=[table])
        verdict = verdict_above(gap.interval, self.max_gap)
        points = round(100 * gap.value)
        reason = f"Error rates differ by up to {points} points between the groups of {name}."
        if verdict == "passed" and (doubt := self._why_no_pass(selection, rates, self.max_gap)):
            verdict, reason = "inconclusive", f"{reason} {doubt}"
        widest = widest.model_copy(update={"threshold": self.max_gap, "verdict": verdict})
        worse_off = [
            group
            for by_group in gaps.values()
            for group, own in by_group.items()
            if verdict_above(own.interval, self.max_gap) == "flagged"
        ]
        flags = [disparity_flag(widest, reason, worse_off)] if verdict == "flagged" else []
        return Outcome(verdict, reason, [widest, *measures], flags, [table])

    def _rates_and_gaps(
        self, selection: Selection, answers: Floats
    ) -> tuple[dict[str, dict[str, Rate]], dict[str, dict[str, IntervalEstimate]]]:
        """Return both by metric and then by group. A metric needs two groups to have gaps."""
        is_positive, selected = selection.selects(self.cohort.outcomes), selection.selects(answers)
        clusters = self.cohort.clusters
        rates = {
            metric: rates_by_group(metric, self.attribute, is_positive, selected, clusters)
            for metric in ERROR_RATES
        }
        gaps = {
            metric: gaps_to_lowest(by_group, self.context.alpha / 2)
            for metric, by_group in rates.items()
            if len(by_group) > 1
        }
        return rates, gaps

    def _why_no_pass(
        self, selection: Selection, rates: Mapping[str, Mapping[str, Rate]], max_gap: float
    ) -> str | None:
        """Return a reason if a group went untested, or the gap is too wide at another cut-off."""
        if any(len(by_group) < len(self.attribute.values) for by_group in rates.values()):
            return _TOO_FEW_OUTCOMES
        for cut in other_cut_offs(self.context):
            _, gaps = self._rates_and_gaps(selection, 1.0 * (self.cohort.space.scores[:, 1] >= cut))
            gap = _widest_gap(gaps)
            if gap.value > max_gap and gap.interval[0] > 0:
                return f"At a cut-off of {cut:g} it is {round(100 * gap.value)}. {SET_THRESHOLD}"
        return None


def _widest_gap(gaps: Mapping[str, Mapping[str, IntervalEstimate]]) -> IntervalEstimate:
    all_gaps = [gap for by_group in gaps.values() for gap in by_group.values()]
    low, high = np.max([gap.interval for gap in all_gaps], axis=0).tolist()
    return IntervalEstimate(max(gap.value for gap in all_gaps), (low, high))
