"""The drift check: has what the model relies on moved since the baseline?

A feature's reliance is the mean size of its contribution to the scores. The feature is flagged when
the whole interval of the change in its reliance is above `max_relative_shift` of what it was, and
above 3% of the total over all features. It is also flagged when its share of missing values moves
by more than `max_missing_shift`.

Seasons and new models move reliance too, so most of these findings only inform.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import ClassVar

import numpy as np
from pydantic import Field

from xdl_monitor.checks.base import Check, Flag, Outcome
from xdl_monitor.checks.baseline import describe_audits
from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.shared.flip_rates import describe_reliance
from xdl_monitor.checks.shared.shortlist import with_shortlist_caveat
from xdl_monitor.checks.shared.verdicts import MIN_ROWS, majority_status
from xdl_monitor.checks.shared.wording import (
    FLIP_RATE_DEFINITION,
    NO_BASELINE,
    TOO_FEW_ROWS,
    describe_unsettled,
)
from xdl_monitor.config import Section
from xdl_monitor.data.names import is_missing
from xdl_monitor.data.sample import Floats
from xdl_monitor.errors import listing
from xdl_monitor.results import AuditResult, Estimate, Measure, Profile
from xdl_monitor.results.wording import cell, number, percent, series
from xdl_monitor.stats.intervals import at_most, mean_error, normal_interval
from xdl_monitor.stats.yardstick import Yardstick

_SHOWN_ALPHA = 0.05
_MIN_RELIANCE_SHIFT = 0.03
_MIN_FLIP_RATE_SHIFT = 0.01
_PASSING_ERRORS = 2.0
_STATISTICS = ("reliance", "missing_rate", "flip_rate")

_Yardsticks = Mapping[str, Mapping[str, Yardstick]]
"""The baseline, by feature and then by statistic."""


class DriftOptions(Section):
    """Options of the `drift` check."""

    max_relative_shift: float = Field(0.33, gt=0)
    """How far a feature's reliance may move, as a share of what it was."""
    max_missing_shift: float = Field(0.05, gt=0, lt=1)
    """How far a feature's share of missing values may move."""


class Drift(Check[DriftOptions]):
    name = "drift"
    question = "Does the model rely on its features as much as it used to?"
    glossary: ClassVar = {
        "reliance_shift": "How far the feature's reliance has moved, as a share of the model's "
        "reliance on all features before. High is suspect.",
        "missing_shift": "How far the share of rows without a value has moved. High is suspect.",
        "ranking_ndcg": "How alike the features rank now and before: 1 is the same order. Low is "
        "suspect.",
        "reliance": "The mean size of the feature's push on the model's scores. It is for "
        "information.",
        "missing_rate": "The share of rows without a value. It is for information.",
        "flip_rate": FLIP_RATE_DEFINITION,
    }
    alarm_share = 0.05
    reads_baseline = True
    Options = DriftOptions

    def run(self, context: Context) -> Outcome:
        now = _profile(context.features, context.traffic)
        measures = _as_measures(now)
        if context.reference is None and not _earlier_audits(context):
            return Outcome("skipped", NO_BASELINE, measures, profile=_if_enough_rows(context, now))
        cohorts = filter(None, [context.traffic, context.reference])
        if any(cohort.independent_rows < MIN_ROWS for cohort in cohorts):
            profile = _if_enough_rows(context, now)
            return Outcome("inconclusive", TOO_FEW_ROWS, measures, profile=profile)
        previous_model = _previous_models_audit(context)
        if not (then := _yardsticks(context, now, previous_model)):
            reason = "No feature was also measured in an earlier audit. The next audit can tell."
            return Outcome("inconclusive", reason, measures, profile=now)

        least = _least_shift(context, now)
        shifts = self._reliance_shifts(now, then, bool(previous_model), least, context.alpha / 2)
        shifts += self._missing_shifts(now, then, context.alpha / 2)
        flagged = [shift for shift in shifts if shift.verdict == "flagged"]
        cause = "The model file changed." if previous_model else _cause_with_same_model(context)
        flags = [_flag(context, shift, now, then, cause) for shift in flagged]
        moved = listing(dict.fromkeys(shift.subject for shift in flagged))
        since = then[flagged[0].subject if flagged else next(iter(then))]["reliance"].source
        reason = f"No feature's part in the model has clearly changed since {since}."
        if flags:
            reason = f"The part of {moved} in the model has changed since {since}. {cause}"
        ranking = Measure(name="ranking_ndcg", subject="model", value=_ranking_ndcg(now, then))
        never_missing = [name for name in now if now[name].get("missing_rate") == (0, 0)]
        outcome = Outcome(
            majority_status([shift.verdict for shift in shifts]),
            reason + describe_unsettled(shifts),
            [*shifts, ranking, *measures],
            flags,
            exempt={"missing_shift": never_missing},
            profile=now,
        )
        return with_shortlist_caveat(outcome, context)

    def _reliance_shifts(
        self, now: Profile, then: _Yardsticks, is_new_model: bool, least: float, alpha: float
    ) -> list[Measure]:
        after = [_estimate(now, name, "reliance") for name in then]
        before = [yardsticks["reliance"].level for yardsticks in then.values()]
        # A new model may be more or less confident overall, which moves no feature in particular.
        scale = _median_ratio(after, before) if is_new_model else 1.0
        total = sum(old.value for old in before) or sum(new.value for new in after) or 1.0
        least, shifts = max(least, _MIN_RELIANCE_SHIFT * total), []
        for name, new, old in zip(then, after, before, strict=True):
            scaled = Estimate(new.value / scale, new.error / scale)
            limit = max(least, self.options.max_relative_shift * old.value)
            yardstick, level = then[name]["reliance"], alpha / len(then)
            shifts.append(_shift("reliance_shift", name, yardstick, scaled, limit, level, total))
        return shifts

    def _missing_shifts(self, now: Profile, then: _Yardsticks, alpha: float) -> list[Measure]:
        pairs = {
            name: (yardstick, rate)
            for name in then
            if (yardstick := then[name].get("missing_rate"))
            and (rate := now.get(name, {}).get("missing_rate"))
            and (rate.value or yardstick.level.value)
        }
        limit = self.options.max_missing_shift
        return [
            _shift("missing_shift", name, yardstick, rate, limit, alpha / len(pairs))
            for name, (yardstick, rate) in pairs.items()
        ]


def _profile(features: Sequence[int], cohort: Cohort) -> Profile:
    """Measure each feature's reliance, missing rate and flip rate."""

    def mean(values: Floats, error_factor: float = 1) -> Estimate:
        error = cohort.error((values - values.mean()) / len(values))
        least_error = error_factor * mean_error(values, cohort.clusters)
        return Estimate(float(values.mean()), max(error, least_error))

    profile: Profile = {}
    for feature in features:
        # Each row is both replaced and used as a replacement, which doubles the error of reliance.
        statistics = {"reliance": mean(cohort.reliance.sizes(feature), error_factor=2)}
        if (column := cohort.space.column(feature)) is not None:
            is_blank = column.is_missing
            if not column.is_numeric:  # a model may have a category of its own for it, such as `?`
                is_blank = is_blank | [is_missing(cell(value)) for value in column.values]
            statistics["missing_rate"] = mean(is_blank[column.codes].astype(float))
        statistics["flip_rate"] = Estimate(cohort.reliance.flip_rate(feature))
        profile[cohort.space.features[feature]] = statistics
    return profile


def _least_shift(context: Context, profile: Profile) -> float:
    """Return the shift in reliance that is too small to matter, whatever its share of the total.

    A labels-only model's reliance is its flip rate on another scale, so few rows show a small one.
    """
    flips = sum(statistics["flip_rate"].value for statistics in profile.values())
    if not flips or not context.space.model.output_spec.has_only_labels:
        return 0.0
    reliance = sum(statistics["reliance"].value for statistics in profile.values())
    return _MIN_FLIP_RATE_SHIFT * reliance / flips


def _as_measures(profile: Profile) -> list[Measure]:
    return [
        Measure(
            name=name,
            subject=subject,
            value=value,
            interval=None if name == "flip_rate" else normal_interval(value, error, _SHOWN_ALPHA),
        )
        for subject, statistics in profile.items()
        for name, (value, error) in statistics.items()
    ]


def _if_enough_rows(context: Context, profile: Profile) -> Profile:
    return profile if context.traffic.independent_rows >= MIN_ROWS else {}


def _estimate(profile: Profile, name: str, statistic: str) -> Estimate:
    """Return a feature's statistic, which is 0 if the model does not take the feature."""
    return profile.get(name, {}).get(statistic, Estimate(0.0))


def _previous_models_audit(context: Context) -> AuditResult | None:
    """Return the last audit of the previous model, if this is a new model's first audit."""
    audits, sha256 = _earlier_audits(context), context.space.model.identity.sha256
    return audits[-1] if audits and all(a.model.sha256 != sha256 for a in audits) else None


def _earlier_audits(context: Context) -> list[AuditResult]:
    """Return the audits that measured reliance, unless a reference takes their place."""
    audits = context.history.audits if context.reference is None else ()
    return [audit for audit in audits if audit.profile(Drift.name)]


def _yardsticks(context: Context, now: Profile, previous_model: AuditResult | None) -> _Yardsticks:
    """Return the baseline of each feature that can be compared."""
    names = _comparable_features(context, now)
    if previous_model:
        earlier = previous_model.profile(Drift.name)
        if len(names) == len(context.space.features):  # so an absent feature was added or dropped
            return {name: _as_in(previous_model, name) for name in {**now, **earlier}}
        return {name: _as_in(previous_model, name) for name in names if name in earlier}

    baseline = context.baseline(Drift.name, partial(_profile, context.features))
    audits = {audit.id: audit for audit in _earlier_audits(context)}
    then: dict[str, Mapping[str, Yardstick]] = {}
    for name in names:
        if accepted := audits.get(context.history.accepted_drift.get(name, "")):
            then[name] = _as_in(accepted, name)
        elif baseline.at_start(name):
            found = {statistic: baseline.yardstick(name, statistic) for statistic in _STATISTICS}
            then[name] = {statistic: stick for statistic, stick in found.items() if stick}
    return then


def _comparable_features(context: Context, now: Profile) -> Collection[str]:
    if context.reference is not None:
        return now.keys()
    # Each audit finds its own colours, so only a reference has the same ones.
    features = (f for f in context.features if context.space.about(f) != "appearance")
    return [context.name(feature) for feature in features]


def _as_in(audit: AuditResult, name: str) -> dict[str, Yardstick]:
    """Return a feature's statistics in one audit, as a baseline."""
    unused = {"reliance": Estimate(0.0), "flip_rate": Estimate(0.0)}
    statistics, source = audit.profile(Drift.name).get(name, unused), describe_audits([audit])
    return {
        statistic: Yardstick(level, 1, (), source, is_reference=False)
        for statistic, level in statistics.items()
    }


def _shift(
    name: str,
    subject: str,
    then: Yardstick,
    now: Estimate,
    limit: float,
    alpha: float,
    unit: float = 1.0,
) -> Measure:
    """Judge the size of a change either way, and state it as a share of `unit`."""
    change, (low, high) = then.change(now, alpha)
    interval = max(0.0, low, -high) / unit, max(-low, high) / unit
    qualifier = "missing" if name == "missing_shift" else None
    shift = at_most(limit / unit, name, subject, abs(change) / unit, interval, qualifier)
    # Where ordinary windows stray past the limit, none could pass if it had to be under it.
    largest = abs(change) + _PASSING_ERRORS * math.hypot(now.error, then.level.error)
    is_ordinary = largest <= limit + _PASSING_ERRORS * then.spread
    return shift.model_copy(update={"verdict": "passed"}) if is_ordinary else shift


def _cause_with_same_model(context: Context) -> str:
    """Say why reliance may have moved although the model's file is the same."""
    identity = context.space.model.identity
    audits = [audit for audit in _earlier_audits(context) if audit.model.sha256 == identity.sha256]
    if audits:
        if audits[0].model.tokenizer_sha256 != identity.tokenizer_sha256:
            return "The tokenizer changed."
        then, now = audits[0].settings.get("model", {}), context.settings.for_the_record()["model"]
        changed = [
            f"model.{key}"
            for key, value in now.items()
            if key != "version" and then.get(key, value) != value
        ]
        if changed:
            return f"The model file is the same, but {series(changed)} changed."
    return "The traffic changed, not the model."


def _median_ratio(after: Sequence[Estimate], before: Sequence[Estimate]) -> float:
    """Return the median of new over old reliance. Each feature weighs as its smaller share."""
    new, old = (np.array([estimate.value for estimate in side]) for side in (after, before))
    both = (new > 0) & (old > 0)
    if not both.any():
        return 1.0
    weights = np.minimum(new / new.sum(), old / old.sum())[both]
    return float(np.quantile(new[both] / old[both], 0.5, weights=weights, method="inverted_cdf"))


def _ranking_ndcg(now: Profile, then: _Yardsticks) -> float:
    """Return the nDCG of today's ranking of the features, with the earlier reliance as gains."""
    order = sorted(then.keys() & now.keys(), key=lambda name: (-now[name]["reliance"].value, name))
    gains = {name: yardsticks["reliance"].level.value for name, yardsticks in then.items()}
    ideal = sorted(gains.values(), reverse=True)
    return _dcg([gains[name] for name in order]) / _dcg(ideal) if any(ideal) else 1.0


def _dcg(gains: Sequence[float]) -> float:
    return sum(gain / math.log2(rank + 2) for rank, gain in enumerate(gains))


def _flag(context: Context, shift: Measure, now: Profile, then: _Yardsticks, cause: str) -> Flag:
    name = shift.subject
    statistic = "missing_rate" if shift.name == "missing_shift" else "flip_rate"
    old, new = then[name][statistic].level.value, _estimate(now, name, statistic).value
    since = then[name][statistic].source
    if shift.name == "missing_shift":
        summary = (
            f"{name} is missing {'more' if new > old else 'less'} often. It has no value in "
            f"{percent(new)} of rows, against {percent(old)} in {since}."
        )
        return Flag(shift, "info", summary, f"Check whatever supplies {name}.")
    # Whether a column broke is for `inputs` to say. No other check watches words and regions.
    is_column = name not in now or "missing_rate" in now[name]
    matters = abs(new - old) >= _MIN_FLIP_RATE_SHIFT and not _previous_models_audit(context)
    return Flag(
        shift,
        "warning" if matters and not is_column else "info",
        f"{_describe_shift(context, name, now, then)} {cause}",
        "Check that the change was expected. If it was, accept this finding, or renew "
        "reference.source if that is set.",
    )


def _describe_shift(context: Context, name: str, now: Profile, then: _Yardsticks) -> str:
    before, label = then[name]["reliance"], context.subject_label(name)
    old, new = before.level.value, _estimate(now, name, "reliance").value
    if not new:
        return f"The model no longer relies on {label}. It did in {before.source}."
    reach = describe_reliance(context, context.space.features.index(name))
    if not old:
        return f"The model now relies on {label}. It did not in {before.source}. {reach}"
    return (
        f"The model now relies {'more' if new > old else 'less'} on {label}. It moves the scores "
        f"{number(new / old, 2)} times as far as in {before.source}, beyond chance. {reach}"
    )
