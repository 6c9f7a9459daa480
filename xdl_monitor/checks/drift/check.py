"""The drift check: has what the model relies on moved since the baseline?

A feature's reliance is the mean size of its contribution to the scores. The feature is flagged when
the whole interval of the change in its reliance is above `max_relative_shift` of what it was, and
above 3% of the total over all features. It is also flagged when its share of missing values moves
by more than `max_missing_shift`.

Seasons and new models move reliance too, so most of these findings only inform.
"""

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from pydantic import Field

from xdl_monitor.checks.base import Check, Outcome
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.drift.baselines import (
    NAME,
    Yardsticks,
    earlier_audits,
    find_yardsticks,
    previous_models_audit,
)
from xdl_monitor.checks.drift.findings import cause_with_same_model, shift_flag
from xdl_monitor.checks.drift.profile import (
    MIN_FLIP_RATE_SHIFT,
    as_measures,
    estimate_of,
    measure_profile,
)
from xdl_monitor.checks.shared.concepts import without_repeats
from xdl_monitor.checks.shared.shortlist import with_shortlist_caveat
from xdl_monitor.checks.shared.verdicts import MIN_ROWS, majority_status
from xdl_monitor.checks.shared.wording import (
    FLIP_RATE_DEFINITION,
    NO_BASELINE,
    TOO_FEW_ROWS,
    describe_unsettled,
)
from xdl_monitor.config import Section
from xdl_monitor.errors import listing
from xdl_monitor.results import Estimate, Measure, Profile
from xdl_monitor.stats.intervals import at_most
from xdl_monitor.stats.yardstick import Yardstick

_MIN_RELIANCE_SHIFT = 0.03
_PASSING_ERRORS = 2.0


class DriftOptions(Section):
    """Options of the `drift` check."""

    max_relative_shift: float = Field(0.33, gt=0)
    """How far a feature's reliance may move, as a share of what it was."""
    max_missing_shift: float = Field(0.05, gt=0, lt=1)
    """How far a feature's share of missing values may move."""


class Drift(Check[DriftOptions]):
    name = NAME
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
        now = measure_profile(context.features, context.traffic)
        measures = as_measures(now)
        if context.reference is None and not earlier_audits(context):
            return Outcome("skipped", NO_BASELINE, measures, profile=_if_enough_rows(context, now))
        cohorts = filter(None, [context.traffic, context.reference])
        if any(cohort.independent_rows < MIN_ROWS for cohort in cohorts):
            profile = _if_enough_rows(context, now)
            return Outcome("inconclusive", TOO_FEW_ROWS, measures, profile=profile)
        previous_model = previous_models_audit(context)
        if not (then := find_yardsticks(context, now, previous_model)):
            reason = "No feature was also measured in an earlier audit. The next audit can tell."
            return Outcome("inconclusive", reason, measures, profile=now)

        least = _least_shift(context, now)
        shifts = self._reliance_shifts(now, then, bool(previous_model), least, context.alpha / 2)
        shifts += self._missing_shifts(now, then, context.alpha / 2)
        flagged = [shift for shift in shifts if shift.verdict == "flagged"]
        cause = "The model file changed." if previous_model else cause_with_same_model(context)
        flags = [shift_flag(context, shift, now, then, cause) for shift in flagged]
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
        return with_shortlist_caveat(without_repeats(outcome, context), context)

    def _reliance_shifts(
        self, now: Profile, then: Yardsticks, is_new_model: bool, least: float, alpha: float
    ) -> list[Measure]:
        after = [estimate_of(now, name, "reliance") for name in then]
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

    def _missing_shifts(self, now: Profile, then: Yardsticks, alpha: float) -> list[Measure]:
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


def _least_shift(context: Context, profile: Profile) -> float:
    """Return the shift in reliance that is too small to matter, whatever its share of the total.

    A labels-only model's reliance is its flip rate on another scale, so few rows show a small one.
    """
    flips = sum(statistics["flip_rate"].value for statistics in profile.values())
    if not flips or not context.space.model.output_spec.has_only_labels:
        return 0.0
    reliance = sum(statistics["reliance"].value for statistics in profile.values())
    return MIN_FLIP_RATE_SHIFT * reliance / flips


def _if_enough_rows(context: Context, profile: Profile) -> Profile:
    return profile if context.traffic.independent_rows >= MIN_ROWS else {}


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


def _median_ratio(after: Sequence[Estimate], before: Sequence[Estimate]) -> float:
    """Return the median of new over old reliance. Each feature weighs as its smaller share."""
    new, old = (np.array([estimate.value for estimate in side]) for side in (after, before))
    both = (new > 0) & (old > 0)
    if not both.any():
        return 1.0
    weights = np.minimum(new / new.sum(), old / old.sum())[both]
    return float(np.quantile(new[both] / old[both], 0.5, weights=weights, method="inverted_cdf"))


def _ranking_ndcg(now: Profile, then: Yardsticks) -> float:
    """Return the nDCG of today's ranking of the features, with the earlier reliance as gains."""
    order = sorted(then.keys() & now.keys(), key=lambda name: (-now[name]["reliance"].value, name))
    gains = {name: yardsticks["reliance"].level.value for name, yardsticks in then.items()}
    ideal = sorted(gains.values(), reverse=True)
    return _dcg([gains[name] for name in order]) / _dcg(ideal) if any(ideal) else 1.0


def _dcg(gains: Sequence[float]) -> float:
    return sum(gain / math.log2(rank + 2) for rank, gain in enumerate(gains))
