"""Reports one cause in an image once, without the regions and colours that only show it."""

from dataclasses import replace

import numpy as np

from xdl_monitor.checks.base import Flag, Outcome
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.shortcut.effects import effect_of
from xdl_monitor.errors import listing
from xdl_monitor.perturbation.capabilities import SupportsMarks
from xdl_monitor.results import SEVERITIES
from xdl_monitor.stats.folds import explained_share

# Two shortcuts that broke are unrelated, so even a small share is a sign of one cause.
_MIN_SHARE_ECHOED = 0.1
# A colour that is flagged beside more regions than this is what they have in common.
_MAX_REGIONS_OF_ONE_THING = 4
_MAX_NAMED = 3


def without_echoes(outcome: Outcome, context: Context) -> Outcome:
    """Drop each flag whose feature or effect follows one with a better claim to be the cause."""
    space, traffic = context.space, context.traffic
    if not isinstance(space, SupportsMarks):
        return outcome
    flags = {space.features.index(flag.measure.subject): flag for flag in outcome.flags}
    effects = {feature: effect_of(traffic, feature) for feature in flags}
    regions = sum(space.about(feature) == "region" for feature in flags)

    def claim(feature: int) -> tuple[bool, bool, bool, bool, float]:
        is_colour = space.about(feature) == "appearance"
        return (
            flags[feature].severity != "info",
            space.is_mark(feature),
            context.name(feature) in context.history.watched,  # so that the finding keeps its id
            is_colour and regions > _MAX_REGIONS_OF_ONE_THING,
            effects[feature].size,
        )

    def explains(cause: int, feature: int) -> bool:
        levels, targets = space.levels(cause), (effects[feature].main, np.c_[space.levels(feature)])
        shares = (explained_share(levels, target, traffic.clusters)[0] for target in targets)
        return max(shares) >= _MIN_SHARE_ECHOED

    kept: dict[int, Flag] = {}
    for feature in sorted(flags, key=claim, reverse=True):
        cause = next((other for other in kept if explains(other, feature)), None)
        if cause is None:
            kept[feature] = flags[feature]
        else:
            severity = max(kept[cause].severity, flags[feature].severity, key=SEVERITIES.index)
            kept[cause] = replace(kept[cause], severity=severity)
    if not (echoes := [context.name(feature) for feature in flags if feature not in kept]):
        return outcome
    reason = f"{outcome.reason} Left out as echoes of a finding: {listing(echoes, _MAX_NAMED)}."
    return replace(outcome, flags=list(kept.values()), reason=reason)
