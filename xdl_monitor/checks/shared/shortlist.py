"""Qualifies an outcome when there were too many features for a check to test them all."""

from dataclasses import replace

from xdl_monitor.checks.base import Outcome
from xdl_monitor.checks.context import Context
from xdl_monitor.explainers.pick import global_importance
from xdl_monitor.results.checks import VOCABULARY


def with_shortlist_caveat(outcome: Outcome, context: Context) -> Outcome:
    """Say how many features were tested, and withhold a pass if the rest may matter as much."""
    space, tested = context.space, set(context.features)
    if outcome.status == "skipped" or len(tested) == len(space.features):
        return outcome
    caveat = f"Only {len(tested):,} of the {len(space.features):,} features were tested."
    outcome = replace(outcome, reason=f"{outcome.reason} {caveat}")
    # Words do not count: there are always too many to test, and most occur in a handful of rows.
    names = {
        feature: name
        for feature, name in enumerate(space.features)
        if space.about(feature) not in VOCABULARY
    }
    if not (untested := [name for feature, name in names.items() if feature not in tested]):
        return outcome
    outcome = replace(outcome, caveats=[*outcome.caveats, caveat])
    importance = global_importance([local.explanation for local in context.local_models], ())
    weights = {item.feature: item.importance**2 for item in importance}
    if not weights:  # no row was explained, so all features count alike
        weights = dict.fromkeys(names.values(), 1.0)
    untested_weight = sum(weights.get(name, 0) for name in untested)
    if outcome.status == "passed" and 2 * untested_weight >= sum(weights.values()):
        reason = f"{outcome.reason} The others may matter as much."
        return replace(outcome, status="inconclusive", reason=reason)
    return outcome
