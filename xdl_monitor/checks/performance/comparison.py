"""Compares a window's gauges with the baseline's, and gives the verdict."""

import math
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from xdl_monitor.checks.baseline import EARLY_AUDITS, Baseline
from xdl_monitor.checks.performance.gauges import (
    BEYOND_CLAIM,
    GAUGES,
    RANKING,
    SQUARED,
    SUBJECT,
    TYPICAL,
    Gauge,
)
from xdl_monitor.checks.performance.predictions import CHANCE_AUC
from xdl_monitor.results import Statistics, Verdict
from xdl_monitor.stats.intervals import normal_interval
from xdl_monitor.stats.yardstick import mean_of

DOUBLED = 1.0
_RANKING_LEEWAY = 1.5
"""The limit's multiple for 1 - AUC, which a fault moves more than it does the Brier score."""
_WINDOWS_POOLED = 4
_DAYS_TO_LEARN = 7
_SHARE_OF_LIMIT_TO_RESOLVE = 0.25
# With a larger standard error of its logarithm, even a doubled loss would mostly be missed.
_MAX_ERROR_TO_PASS = 0.3
_ALPHA_OF_COLLAPSE = 0.01
_MIN_STRONG_AUC = 0.8
_LEAD_LEFT_BY_FAILURE = 0.25


class Rise(NamedTuple):
    """How much a statistic has grown, as a share of its level at the baseline, with an interval."""

    value: float
    low: float
    high: float

    @property
    def is_unusual(self) -> bool:
        """Whether the rise, on a log scale, is over half of what would make it certain."""
        return (1 + self.value) * (1 + self.low) > 1


@dataclass(frozen=True)
class Reading:
    """The rise of a gauge's loss, alone and over its benchmark, in the latest `windows`."""

    gauge: Gauge
    absolute: Rise
    relative: Rise
    windows: int
    is_less_calibrated: bool = False

    @property
    def certain(self) -> float:
        """The least by which both have risen."""
        return min(self.absolute.low, self.relative.low)

    def is_certain(self, limit: float) -> bool:
        """Return whether the rise is beyond chance and the spread of ordinary windows."""
        if self.certain > 0:
            return True
        # Noise in the outcomes raises a constant's loss too, and so shows faintly against it.
        if self.gauge == TYPICAL:
            return self.absolute.low >= limit and self.relative.is_unusual
        return self.gauge == SQUARED and self.absolute.low >= limit / 2 and self.is_less_calibrated

    def exceeds(self, limit: float) -> bool:
        """Return whether the rise is large enough to matter, whether or not it is certain."""
        if self.gauge == RANKING:
            return min(self.absolute.value, self.relative.value) >= _RANKING_LEEWAY * limit
        # The loss of a weak model is near a constant's at best, and cannot rise far above it.
        is_far_up = self.absolute.low >= DOUBLED / 2 and self.relative.value > 0
        return self.absolute.value >= limit and (self.relative.value >= limit / 2 or is_far_up)


@dataclass(frozen=True)
class LossComparison:
    """A window set against a baseline.

    Attributes
    ----------
    verdict, decisive, squared
        The verdict, the reading that it rests on, and today's reading of the main gauge.
    baseline, basis
        What the window was compared with. The basis is "usual" unless that is in place of a
        reference that flatters the model.
    """

    verdict: Verdict
    decisive: Reading
    squared: Reading
    baseline: Baseline
    basis: Literal["usual", "early audits", "stand-in"] = "usual"

    @property
    def source(self) -> str:
        return self.baseline.source(SUBJECT)

    @property
    def at_start(self) -> list[Statistics]:
        return self.baseline.at_start(SUBJECT)

    def level(self, statistic: str) -> float | None:
        """Return a statistic's value at the baseline, if it has one."""
        yardstick = self.baseline.yardstick(SUBJECT, statistic)
        return yardstick.level.value if yardstick else None


@dataclass(frozen=True)
class Judge:
    """Gives a window its verdict.

    Attributes
    ----------
    limit, alpha
        The rise in loss that matters, and the chance of flagging an ordinary window.
    is_unresolved
        Whether a finding is open. It then takes more to pass, so that the finding does not flap.
    is_brief
        Whether the window is of a few days at most, which one spell of weather can fill.
    """

    limit: float
    alpha: float
    is_unresolved: bool
    is_brief: bool

    def compare(self, today: Statistics, baseline: Baseline) -> LossComparison | None:
        """Judge today's statistics, or return None if the baseline has none to compare them with.

        A rise must matter today, and be certain either today or in the latest windows together.
        """
        if self.is_brief and len(without_reference(baseline).ordinary(SUBJECT)) >= _DAYS_TO_LEARN:
            # A reference's sample has too few rows a day to show how single days vary.
            baseline = replace(baseline, reference_windows=())
        if not (readings := self._read([today], baseline)):
            return None
        latest = _latest_windows(baseline)
        pooled = self._read([*latest, today], _without_windows(baseline, latest))
        may_be_odd = self.is_brief and not has_failed(today, baseline)
        for candidates in [pooled] if may_be_odd else [readings, pooled]:
            flagged = [
                reading
                for gauge, reading in candidates.items()
                if reading.is_certain(self.limit) and reading.exceeds(self.limit)
                if readings[gauge].exceeds(self.limit)
            ]
            if flagged:
                worst = max(flagged, key=lambda one: (one.gauge != RANKING, one.certain))
                return LossComparison("flagged", worst, readings[SQUARED], baseline)
        error = min(today[gauge.absolute].error for gauge in readings)
        passes = error <= _MAX_ERROR_TO_PASS and not any(map(self._is_doubtful, readings.values()))
        verdict: Verdict = "passed" if passes else "inconclusive"
        return LossComparison(verdict, readings[SQUARED], readings[SQUARED], baseline)

    def _is_doubtful(self, reading: Reading) -> bool:
        if self.is_unresolved:
            return reading.exceeds(self.limit * _SHARE_OF_LIMIT_TO_RESOLVE)
        is_unusual = reading.absolute.is_unusual and reading.relative.is_unusual
        return reading.exceeds(self.limit) and is_unusual

    def _read(self, windows: list[Statistics], baseline: Baseline) -> dict[Gauge, Reading]:
        def rise_of(statistic: str) -> Rise | None:
            yardstick = baseline.yardstick(SUBJECT, statistic)
            if yardstick is None or statistic not in windows[-1]:
                return None
            now = mean_of([window[statistic] for window in windows if statistic in window])
            # Only a rise is flagged, so each of a model's two gauges spends half of alpha.
            difference, interval = yardstick.change(now, self.alpha)
            return Rise(*map(math.expm1, (difference, *interval)))

        beyond_claim = rise_of(BEYOND_CLAIM)
        is_less_calibrated = beyond_claim is not None and beyond_claim.low > 0
        return {
            gauge: Reading(gauge, absolute, relative, len(windows), is_less_calibrated)
            for gauge in GAUGES
            if (absolute := rise_of(gauge.absolute)) and (relative := rise_of(gauge.relative))
        }


def has_failed(today: Statistics, baseline: Baseline) -> bool:
    """Return whether a strong classifier is now surely little better than chance.

    An odd day moves the outcomes' rate and the loss, but does not undo such a model's ranking.
    """
    return keeps_under(_LEAD_LEFT_BY_FAILURE, _MIN_STRONG_AUC, today, baseline)


def keeps_under(share: float, min_auc: float, today: Statistics, baseline: Baseline) -> bool:
    """Return whether an AUC of `min_auc` or more surely keeps under this share of its lead."""
    name = "auc" if "auc" in today else "balanced_accuracy"
    if name not in today or (before := baseline.yardstick(SUBJECT, name)) is None:
        return False
    level, (_, most) = before.level.value, normal_interval(*today[name], _ALPHA_OF_COLLAPSE)
    return level >= min_auc and most - CHANCE_AUC < share * (level - CHANCE_AUC)


def without_reference(baseline: Baseline) -> Baseline:
    """Return the baseline that the model's own audits give."""
    return replace(baseline, reference={}, reference_windows=())


def _without_windows(baseline: Baseline, windows: list[Statistics]) -> Baseline:
    """Leave out the windows that are being judged, so that a step up is no ordinary spread."""
    audits = tuple(
        audit
        for audit in baseline.history.audits
        if audit.profile(baseline.check).get(SUBJECT) not in windows
    )
    return replace(baseline, history=replace(baseline.history, audits=audits))


def _latest_windows(baseline: Baseline) -> list[Statistics]:
    """Return the windows before today's, except any that the baseline's level is made of."""
    audits = without_reference(baseline).ordinary(SUBJECT)
    later = audits if SUBJECT in baseline.reference else audits[EARLY_AUDITS:]
    return later[1 - _WINDOWS_POOLED :]
