"""The disparity check: impact ratios and, where outcomes are known, gaps in error rates."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from pydantic import Field

from xdl_monitor.checks.check import FEWEST_ROWS, Check, Flag, Outcome, combined
from xdl_monitor.checks.context import Cohort, Context
from xdl_monitor.checks.disparity.rates import (
    Estimate,
    gaps_to_lowest,
    rates_by_group,
    ratios_to_highest,
)
from xdl_monitor.checks.disparity.tables import ERRORS, error_table, rate_table
from xdl_monitor.checks.groups import Attribute, attributes, intersections, without_echoes
from xdl_monitor.checks.intervals import verdict_above
from xdl_monitor.config import Line, Section, Settings
from xdl_monitor.errors import InputError, suggestion
from xdl_monitor.results import Floats, Mask, Measure
from xdl_monitor.results.wording import percent


class DisparityOptions(Section):
    favourable: Line | None = None
    min_impact_ratio: float = Field(0.8, gt=0, le=1)
    max_error_gap: float | None = Field(None, gt=0, lt=1)


@dataclass(frozen=True)
class _Selection:
    """What counts as being selected: one class, or a value above `cut`."""

    name: str
    target: int | None = None
    cut: float = 0

    def of(self, answers: Floats) -> Mask:
        return np.asarray(answers > self.cut if self.target is None else answers == self.target)


class Disparity(Check[DisparityOptions]):
    name = "disparity"
    question = "Do all groups get the favourable decision about equally often?"
    glossary: ClassVar = {
        "impact_ratio": "The lowest group's selection rate over the highest group's: 1 is equal "
        "rates. Under 0.8 is a common reason to look closer, and no finding of law.",
        "selection_rate": "The share of a group that gets the favourable decision.",
        "group_impact_ratio": "A group's selection rate over the highest group's.",
        "error_gap": "The most that a rate of errors differs between two groups.",
        "false_positive_rate": "The share of a group that was selected, of those whose outcome was "
        "not the favourable one.",
        "false_negative_rate": "The share of a group that was passed over, of those whose outcome "
        "was the favourable one.",
        "false_positive_rate_gap": "A group's false positive rate less the lowest group's.",
        "false_negative_rate_gap": "A group's false negative rate less the lowest group's.",
        "unknown_rows": "How many sampled rows have no known group.",
    }
    alarm_share = 0.05
    reads_reliance = False
    Options = DisparityOptions

    def prepared(self, settings: Settings, traffic: Cohort) -> "Disparity":
        named, classes = self.options.favourable, traffic.space.model.reading.classes
        if named is not None and named not in classes:
            raise InputError(
                f"checks.disparity.favourable: the model has no class {named!r}. "
                + suggestion(named, classes)
            )
        return self

    def run(self, context: Context) -> Outcome:
        every = _attributes(context, context.traffic)
        if not every:
            return Outcome("skipped", "No protected attribute is logged (policy.protected).")
        selections = self._selections(context.traffic)
        context = replace(context, alpha=context.alpha / (2 * len(every) * len(selections)))
        parts = [
            self._of(context, own, chosen, len(selections) > 1)
            for own in every
            for chosen in selections
        ]
        outcome = combined(parts)
        return replace(outcome, flags=without_echoes(outcome.flags, every))

    def _selections(self, traffic: Cohort) -> list[_Selection]:
        """Unless told: the second of two classes, each of more, or a value above the median."""
        if not (classes := traffic.space.model.reading.classes):
            return [
                _Selection("a value above the median", cut=float(np.median(traffic.space.answers)))
            ]
        named = (
            [self.options.favourable] if self.options.favourable else classes[len(classes) == 2 :]
        )
        return [_Selection(name, classes.index(name)) for name in named]

    def _of(
        self, context: Context, attribute: Attribute, selection: _Selection, is_one_of_many: bool
    ) -> Outcome:
        traffic, name, least = context.traffic, attribute.name, self.options.min_impact_ratio
        about = selection.name if is_one_of_many else None
        topic = f"{name}, for {about}" if about else name
        measures = [
            Measure(name="unknown_rows", subject=name, qualifier=about, value=attribute.unknown)
        ]
        selected = selection.of(traffic.space.answers)
        reason = attribute.why_untestable(FEWEST_ROWS)
        if reason is None and len(np.unique(selected[attribute.groups >= 0])) == 1:
            reason = f"{'every' if selected.all() else 'no'} row gets {selection.name}."
        if reason:
            return Outcome("inconclusive", f"{topic}: {reason}", measures)
        rates = rates_by_group("selection_rate", attribute, selected, selected, traffic.clusters)
        ratios = ratios_to_highest(rates, context.alpha)
        lowest, highest = (pick(rates, key=lambda g: rates[g].value) for pick in (min, max))
        ends = np.min([ratio.interval for ratio in ratios.values()], axis=0)
        verdict = verdict_above((-ends[1], -ends[0]), -least)
        deciding = Measure(
            name="impact_ratio",
            subject=name,
            qualifier=about,
            value=ratios[lowest].value,
            interval=tuple(ends),
            threshold=least,
            verdict=verdict,
        )
        reason = (
            f"{percent(rates[lowest].value)} of {lowest} and {percent(rates[highest].value)} of "
            f"{highest} get {selection.name}, a ratio of {ratios[lowest].value:.2f}."
        )
        by_group = _measures(name, about, {"selection_rate": rates, "group_impact_ratio": ratios})
        measures = [deciding, *measures, *by_group]
        flags = [_flag(deciding, f"Decisions differ by {name}: {reason}")] * (verdict == "flagged")
        doubt = " That is too uncertain to settle." * (verdict == "inconclusive")
        table = rate_table(attribute, selection.name, rates, ratios)
        outcome = Outcome(
            verdict, f"{topic}: {reason}{doubt}{attribute.left_out()}", measures, flags, [table]
        )
        return combined([outcome, self._errors(context, name, selection, about)], all_needed=True)

    def _errors(
        self, context: Context, name: str, selection: _Selection, about: str | None
    ) -> Outcome:
        if isinstance(context.labelled, str):
            return Outcome("skipped", "")
        cohort, most = context.labelled.matured, self.options.max_error_gap
        (attribute,) = (own for own in _attributes(context, cohort) if own.name == name)
        attribute = replace(
            attribute, groups=np.where(np.isnan(cohort.outcomes), -1, attribute.groups)
        )
        truths, selected = selection.of(cohort.outcomes), selection.of(cohort.space.answers)
        rates = {
            kind: rates_by_group(kind, attribute, truths, selected, cohort.clusters)
            for kind in ERRORS
        }
        gaps = {
            kind: gaps_to_lowest(own, context.alpha / 2)
            for kind, own in rates.items()
            if len(own) > 1
        }
        if not gaps:
            return Outcome("skipped", "")
        every = [gap for own in gaps.values() for gap in own.values()]
        low, high = np.max([gap.interval for gap in every], axis=0)
        widest = Measure(
            name="error_gap",
            subject=name,
            qualifier=about,
            value=max(gap.value for gap in every),
            interval=(low, high),
        )
        columns: dict[str, Mapping[str, Estimate]] = {
            **rates,
            **{f"{kind}_gap": own for kind, own in gaps.items()},
        }
        measures, table = (
            _measures(name, about, columns),
            error_table(attribute, selection.name, rates, gaps),
        )
        if most is None:
            return Outcome("skipped", "", [widest, *measures], evidence=[table])
        verdict = verdict_above((low, high), most)
        widest = widest.model_copy(update={"threshold": most, "verdict": verdict})
        points = round(100 * (widest.value or 0))
        reason = f"Error rates differ by up to {points} points between the groups of {name}."
        flags = [_flag(widest, reason)] * (verdict == "flagged")
        return Outcome(verdict, reason, [widest, *measures], flags, [table])


def _attributes(context: Context, cohort: Cohort) -> list[Attribute]:
    singles = attributes(cohort.sample, context.settings.policy)
    every = (*singles, *intersections(singles, context.settings.policy))
    return [attribute.with_groups_of(FEWEST_ROWS, cohort.clusters) for attribute in every]


def _measures(
    subject: str, about: str | None, columns: Mapping[str, Mapping[str, Estimate]]
) -> list[Measure]:
    return [
        Measure(
            name=name,
            subject=subject,
            qualifier=f"{about}, {group}" if about else group,
            value=rate.value,
            interval=rate.interval,
        )
        for name, column in columns.items()
        for group, rate in column.items()
    ]


def _flag(measure: Measure, summary: str) -> Flag:
    advice = (
        "Find out whether legitimate factors explain the difference, and whether another model "
        "would narrow it. A difference alone shows no fault in law."
    )
    return Flag(measure, "warning", summary, advice, "attribute")
