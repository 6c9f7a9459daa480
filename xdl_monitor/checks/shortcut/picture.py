"""The picture that explains a shortcut: outcomes and predictions by its value, then and now.

An early warning has no outcomes, so what the other features predict takes their place. Where no
reference shows how things were, a model's first audits keep their averages in the check's profile.
"""

import json
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from xdl_monitor.checks.base import Outcome
from xdl_monitor.checks.baseline import EARLY_AUDITS, Baseline
from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.shared.known_outcomes import KnownOutcomes
from xdl_monitor.checks.shortcut.value_groups import MIN_GROUP_ROWS, Group, members, value_groups
from xdl_monitor.results import (
    Estimate,
    Measure,
    OutcomeEvidence,
    OutcomePeriod,
    OutcomePoint,
    Statistics,
)
from xdl_monitor.stats.intervals import exact_interval, normal_interval

Against = Literal["outcomes", "other_features"]

_ALPHA = 0.05
_STATISTICS = ("predicted", "actual", "rows")
_TITLES: dict[Against, str] = {
    "outcomes": "What the model expects and what really happened",
    "other_features": "What the model expects and what the other features suggest",
}
_NOTES: dict[Against, str] = {
    "outcomes": "If the model is right to rely on {}, real outcomes differ between these groups "
    "as much as it expects.",
    "other_features": "This needs no outcomes. While {} means what it used to, the other features "
    "differ between these groups as they did before.",
}


def with_pictures(outcome: Outcome, context: Context) -> Outcome:
    """Add a picture for each flag, and keep what later audits need to draw theirs."""

    profile = {subject: dict(statistics) for subject, statistics in outcome.profile.items()}
    for subject, statistics in profile.items():
        if "support" in statistics:
            statistics |= _picture(context, subject, "support").to_keep()
        feature = context.space.features.index(subject)
        if "agreement" in statistics and context.traffic.relies_on(feature):
            statistics |= _picture(context, subject, "agreement").to_keep()
    evidence = [block for flag in outcome.flags for block in pictures_of(flag.measure, context)]
    return replace(outcome, evidence=evidence, profile=profile)


def pictures_of(measure: Measure, context: Context) -> list[OutcomeEvidence]:
    """Return the picture of a flagged measure, unless there are too few rows for one."""
    return _picture(context, measure.subject, measure.name).evidence()


def own_effects(measure: Measure, context: Context) -> dict[str, float]:
    """Return what the feature itself adds to the mean prediction of each group, by its label."""
    return _picture(context, measure.subject, measure.name).own_effects()


def _picture(context: Context, subject: str, statistic: str) -> "_Picture":
    against: Against = "outcomes" if statistic == "support" else "other_features"
    return _Picture(context, context.space.features.index(subject), against)


@dataclass(frozen=True)
class _Picture:
    """One feature's picture, in which the model's predictions are set `against` something."""

    context: Context
    feature: int
    against: Against

    def evidence(self) -> list[OutcomeEvidence]:
        """Return the picture, unless fewer than two groups have enough rows to show."""
        outcome, groups = self._layout
        averages = self._averages(self._now)
        window = self._now.sample.window
        periods = {f"Now: {window}" if window.until else "Now": averages}
        source, before = self._then()
        if sum(self._key("rows", group) in before for group in groups) > 1:
            periods = {f"Then: {source}": before} | periods
        if sum(self._key("rows", group) in averages for group in groups) < 2:
            return []
        shown = [g for g in groups if any(self._key("rows", g) in p for p in periods.values())]
        latest = before | averages

        def place(group: Group) -> float:
            """Categories go by what the model expects, so that its line slopes one way."""
            is_category = isinstance(group.value, str)
            return latest[self._key("predicted", group)].value if is_category else math.inf

        shown.sort(key=place)
        label, spec = self.context.subject_label(self._name), self._now.space.model.output_spec
        outcome = None if outcome is None else spec.class_label(outcome)
        return [
            OutcomeEvidence(
                title=f"{_TITLES[self.against]}, by {label}",
                note=_NOTES[self.against].format(label),
                subject=self._name,
                outcome=outcome or spec.outcome or "outcome",
                is_share=outcome is not None,
                against=self.against,
                values=tuple(group.label(outcome) for group in shown),
                periods=tuple(
                    OutcomePeriod(name=name, points=tuple(self._point(period, g) for g in shown))
                    for name, period in periods.items()
                ),
            )
        ]

    def own_effects(self) -> dict[str, float]:
        (outcome, groups), cohort = self._layout, self._now
        output = self._classes.index(outcome) if outcome is not None else 0
        added = (cohort.space.scores - cohort.reliance.averaged_scores(self.feature))[:, output]
        label = None if outcome is None else cohort.space.model.output_spec.class_label(outcome)
        return {
            group.label(label): float(np.average(added[mask], weights=cohort.weights[mask]))
            for group, mask in zip(
                groups, members(cohort, self.feature, groups, output), strict=True
            )
            if mask.any()
        }

    def to_keep(self) -> Statistics:
        """Return today's averages, if later audits will need them to show how things were."""
        is_needed = self._reference is None and len(self._kept) < EARLY_AUDITS
        return self._averages(self._now) if is_needed else {}

    @property
    def _name(self) -> str:
        return self.context.name(self.feature)

    @property
    def _classes(self) -> tuple[str, ...]:
        return self.context.space.model.output_spec.classes

    @property
    def _now(self) -> Cohort:
        labelled = self.context.labelled
        return labelled.tested if labelled and self.against == "outcomes" else self.context.traffic

    @property
    def _reference(self) -> Cohort | None:
        if self.against == "other_features":
            return self.context.reference
        labelled = self.context.labelled_reference
        return labelled.tested if labelled else None

    @cached_property
    def _baseline(self) -> Baseline:
        return self.context.baseline("shortcut", lambda _: {})

    @cached_property
    def _kept(self) -> list[list[str]]:
        """The names of the averages that each earlier audit kept, if it kept any."""
        opening = f'["{self.against}"'
        earlier = [] if self._reference else self._baseline.ordinary(self._name)
        names = ([name for name in audit if name.startswith(opening)] for audit in earlier)
        return list(filter(None, names))

    @cached_property
    def _layout(self) -> tuple[str | None, list[Group]]:
        """The class to show, and the groups. They stay those of the first audit that kept any."""
        keys = [json.loads(name) for name in self._kept[0]] if self._kept else []
        if keys and keys[0][2] in (self._classes or [None]):
            return keys[0][2], sorted({Group(*key[3:]) for key in keys})
        groups, classes = value_groups(self._now, self.feature), self._classes
        if len(classes) <= 2:
            return classes[-1] if classes else None, groups
        moved = self._now.space.scores - self._now.reliance.averaged_scores(self.feature)
        return classes[int(moved.var(axis=0).argmax())], groups

    def _key(self, statistic: str, group: Group) -> str:
        return json.dumps([self.against, statistic, self._layout[0], *group])

    def _then(self) -> tuple[str, Statistics]:
        if self._reference:
            return "the reference", self._averages(self._reference)
        names = self._kept[0] if self._kept else []
        past = {name: one for name in names if (one := self._baseline.yardstick(self._name, name))}
        source = next((one.source for one in past.values()), "")
        return source, {name: one.level for name, one in past.items()}

    def _averages(self, cohort: Cohort) -> Statistics:
        """Return the averages of each group that has enough rows, weighted as they were sampled."""
        outcome, groups = self._layout
        output = self._classes.index(outcome) if outcome is not None else 0
        if self.against == "outcomes":
            known = KnownOutcomes(cohort)
            is_known, actual = known.is_known, known.as_columns(cohort.outcomes)[:, output]
        else:
            actual = cohort.reliance.averaged_scores(self.feature)[:, output]
            is_known = np.ones(len(actual), bool)
        actual = np.where(is_known, actual, 0)
        averages: Statistics = {}
        masks = members(cohort, self.feature, groups, output)
        for group, mask in zip(groups, masks, strict=True):
            if (rows := len(np.unique(cohort.clusters[mask & is_known]))) < MIN_GROUP_ROWS:
                continue
            weights = cohort.weights * (mask & is_known)
            shares = weights / weights.sum()
            mean = float(shares @ actual)
            estimates = (
                Estimate(float(shares @ cohort.space.scores[:, output])),
                Estimate(mean, cohort.error(shares * (actual - mean))),
                Estimate(rows),
            )
            averages |= {
                self._key(s, group): e for s, e in zip(_STATISTICS, estimates, strict=True)
            }
        return averages

    def _point(self, averages: Statistics, group: Group) -> OutcomePoint | None:
        if self._key("rows", group) not in averages:
            return None
        predicted, (mean, error), rows = (averages[self._key(name, group)] for name in _STATISTICS)
        if self._classes:
            mean = min(1.0, max(0.0, mean))
            interval = exact_interval(mean, error, int(rows.value), _ALPHA)
        else:
            interval = normal_interval(mean, error, _ALPHA)
        return OutcomePoint(predicted=predicted.value, actual=mean, interval=interval)
