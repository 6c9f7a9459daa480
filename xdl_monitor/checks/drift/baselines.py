"""Chooses what each feature is compared with: the baseline, an accepted audit or the last model."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from xdl_monitor.checks.baseline import describe_audits
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.drift.profile import IS_MARK, measure_profile
from xdl_monitor.results import AuditResult, Estimate, Profile, Statistics
from xdl_monitor.stats.yardstick import Yardstick

NAME = "drift"
_STATISTICS = ("reliance", "missing_rate", "flip_rate")

Yardsticks = Mapping[str, Mapping[str, Yardstick]]
"""The baseline, by feature and then by statistic."""


def previous_models_audit(context: Context) -> AuditResult | None:
    """Return the last audit of the previous model, if this is a new model's first audit."""
    audits, sha256 = earlier_audits(context), context.space.model.identity.sha256
    return audits[-1] if audits and all(a.model.sha256 != sha256 for a in audits) else None


def earlier_audits(context: Context) -> list[AuditResult]:
    """Return the audits that measured reliance, unless a reference takes their place."""
    audits = context.history.audits if context.reference is None else ()
    return [audit for audit in audits if audit.profile(NAME)]


def find_yardsticks(
    context: Context, now: Profile, previous_model: AuditResult | None
) -> Yardsticks:
    """Return the baseline of each feature that can be compared."""
    if previous_model:
        earlier = previous_model.profile(NAME)
        if len(now) == len(context.space.features):  # so an absent feature was added or dropped
            return {name: _as_in(previous_model, name) for name in {**now, **earlier}}
        return {name: _as_in(previous_model, name) for name in now if name in earlier}

    whole = context.baseline(NAME, partial(measure_profile, context.features))
    audits = {audit.id: audit for audit in earlier_audits(context)}
    then: dict[str, Mapping[str, Yardstick]] = {}
    for name in now:
        alike = (a for a in whole.history.audits if _is_alike(a.profile(NAME).get(name), now[name]))
        baseline = replace(whole, history=replace(whole.history, audits=tuple(alike)))
        if accepted := audits.get(context.history.accepted_drift.get(name, "")):
            then[name] = _as_in(accepted, name)
        elif baseline.at_start(name):
            found = {statistic: baseline.yardstick(name, statistic) for statistic in _STATISTICS}
            then[name] = {statistic: stick for statistic, stick in found.items() if stick}
    return then


def _is_alike(then: Statistics | None, now: Statistics) -> bool:
    """Return whether two measurements of a feature can be compared.

    A sample may show a tag where another showed none. The tag is only a part of its region, so it
    is no change if it matters less.
    """
    if then is None or (IS_MARK in then) == (IS_MARK in now):
        return True
    tag, region = (then, now) if IS_MARK in then else (now, then)
    return tag["reliance"].value > region["reliance"].value


def _as_in(audit: AuditResult, name: str) -> dict[str, Yardstick]:
    """Return a feature's statistics in one audit, as a baseline."""
    unused = {"reliance": Estimate(0.0), "flip_rate": Estimate(0.0)}
    statistics, source = audit.profile(NAME).get(name, unused), describe_audits([audit])
    return {
        statistic: Yardstick(level, 1, (), source, is_reference=False)
        for statistic, level in statistics.items()
    }
