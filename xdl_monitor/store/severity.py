"""Ranks findings by how bad they are, and tests whether one has grown worse."""

import math

from xdl_monitor.results import SEVERITIES, Finding, Measure, Sighting, TrackedFinding, is_worse
from xdl_monitor.results.causes import cost_of
from xdl_monitor.results.record import Interval

# How many standard errors lie between an estimate and its interval's end. A check splits a small
# false-alarm rate among its subjects, which gives about three. Support has a 95% interval.
_ERRORS_PER_INTERVAL = {"support": 2.0}
_USUAL_ERRORS_PER_INTERVAL = 3.0
_MIN_ERRORS = 2.33
"""The least change that counts, in standard errors. Chance exceeds it once in a hundred."""
MIN_GROWTH = 0.1
"""The least change that counts, as a share of the distance past the threshold.

Without it, a large sample would make even a trivial change significant.
"""
_CLEAR_HALF_WIDTHS = 2.0
"""How far past its threshold a clear finding is. It takes one half-width to be flagged at all."""


def severity_key(finding: Finding) -> tuple[int, float]:
    """Return a sort key: the severity, and then the distance past the threshold."""
    return SEVERITIES.index(finding.severity), abs(_excess(finding))


def has_worsened(now: Finding, then: Sighting) -> bool:
    """Return whether the severity rose, or the estimate worsened by more than sampling noise."""
    if is_worse(now.severity, then.severity):
        return True
    if now.measure != then.measure or now.estimate is None or then.estimate is None:
        return False
    # A flagged measure lies on the bad side of its threshold.
    side = (_excess(now) > 0) - (_excess(now) < 0)
    change = side * (now.estimate - then.estimate)
    half_width = math.hypot(_half_width(then), _half_width(now))
    error = half_width / _ERRORS_PER_INTERVAL.get(now.measure, _USUAL_ERRORS_PER_INTERVAL)
    return change > max(_MIN_ERRORS * error, MIN_GROWTH * abs(_excess(then)))


def standard_error(measure: Measure) -> float:
    """Return roughly the standard error that a judged measure's interval implies."""
    return _reach(measure.value, measure.interval, measure.threshold) / _USUAL_ERRORS_PER_INTERVAL


def is_borderline(finding: Finding) -> bool:
    """Return whether it and its effects are all so near their thresholds that noise may decide."""
    parts = (part for part in (finding, *finding.effects) if part.is_at_least("warning"))
    return all(abs(_excess(part)) < _CLEAR_HALF_WIDTHS * _half_width(part) for part in parts)


def _excess(finding: Finding | Sighting) -> float:
    """Return the signed distance from the threshold to the estimate."""
    if finding.estimate is None or finding.threshold is None:
        return 0
    return finding.estimate - finding.threshold


def _half_width(finding: Finding | Sighting) -> float:
    return _reach(finding.estimate, finding.interval, finding.threshold)


def _reach(estimate: float | None, interval: Interval | None, threshold: float | None) -> float:
    """Return how far the interval extends towards the threshold. Its far end may be unbounded."""
    if estimate is None or interval is None:
        return 0
    end = interval[threshold is not None and estimate < threshold]
    return 0 if end is None else abs(end - estimate)


def pressing_first(finding: TrackedFinding) -> tuple[float, ...]:
    """Order findings for a reader: the gravest, then what is still seen, the newest, the costliest.

    What broke last week must not hide behind what has stood for months.
    """
    dates = -finding.last_seen.timestamp(), -finding.since.timestamp()
    return -SEVERITIES.index(finding.severity), *dates, -cost_of(finding)
