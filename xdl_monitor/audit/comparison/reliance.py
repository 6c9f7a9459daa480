"""Measures how much of each model's decisions rests on untrustworthy features.

This is the model-selection experiment of the LIME paper, with the checks in place of a person.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from xdl_monitor.audit.comparison.sides import Side, shared_rows
from xdl_monitor.checks.shared.policy import forbidden_features
from xdl_monitor.data.sample import Floats
from xdl_monitor.impact.removal import features_named
from xdl_monitor.results import RelianceGap
from xdl_monitor.seeds import stream
from xdl_monitor.stats.intervals import mean_error, normal_interval

_DISTRUSTING = "forbidden", "shortcut", "leak"
_MAX_LEADING = 5


@dataclass(frozen=True)
class Reliances:
    """Each model's share of decisions that rests on the `untrustworthy` features.

    `interval` is that of the current model's share less the other's. Words and parts of images are
    removed, where a column is shuffled.
    """

    untrustworthy: tuple[str, ...]
    current_share: float
    other_share: float
    interval: tuple[float, float]
    gaps: tuple[RelianceGap, ...]
    is_by_removal: bool = False


def compare_reliance(current: Side, other: Side) -> Reliances:
    untrustworthy = _flagged(current) | _flagged(other)
    rows, other_rows = shared_rows(current.traffic, other.traffic)
    ours = _flip_chances(current, untrustworthy)[rows]
    theirs = _flip_chances(other, untrustworthy)[other_rows]
    error = mean_error(ours - theirs, current.traffic.clusters[rows])
    return Reliances(
        tuple(sorted(untrustworthy)),
        float(ours.mean()),
        float(theirs.mean()),
        normal_interval(float((ours - theirs).mean()), error, current.alpha),
        _gaps(current, other, untrustworthy),
        is_by_removal=current.traffic.has_traits,
    )


def _flagged(side: Side) -> set[str]:
    settings, space = side.inputs.settings, side.traffic.space
    # A note or an open question is no reason to distrust a feature.
    serious = [f for f in side.result.all_findings() if f.is_at_least("warning")]
    flagged = {subject for f in serious if f.kind in _DISTRUSTING for subject in f.subjects}
    # Such a finding says that the forbidden features sway decisions together.
    if any(f.kind == "forbidden" and f.about == "model" for f in side.result.findings):
        forbidden = forbidden_features(settings.policy, space, settings.traffic.one_hot)
        flagged |= {space.features[feature] for feature in forbidden}
    return flagged.intersection(space.features)


def _flip_chances(side: Side, untrustworthy: Collection[str]) -> Floats:
    """Return each row's chance that its decision changes when those features are replaced."""
    # The other model's shortcut does not count against this one if outcomes support its use.
    supported = {
        measure.subject
        for check in side.result.checks
        for measure in check.measures
        if (measure.name, measure.verdict) == ("support", "passed")
    }
    counted = set(untrustworthy) - (supported - _flagged(side))
    features = [i for i, name in enumerate(side.traffic.space.features) if name in counted]
    return side.traffic.reliance.flips_together(features, stream(side.result.seed, "compare"))


def _flip_rates(side: Side, features: Iterable[int]) -> dict[str, float]:
    names, reliance = side.traffic.space.features, side.traffic.reliance
    return {names[feature]: reliance.flip_rate(feature) for feature in features}


def _gaps(current: Side, other: Side, untrustworthy: set[str]) -> tuple[RelianceGap, ...]:
    ours, theirs = (_flip_rates(side, side.features) for side in (current, other))
    names = list(ours | theirs)
    if current.traffic.has_traits:
        # Each audit tests its own choice of words, and one that it left out may still matter.
        leading = (sorted(rates, key=rates.__getitem__)[-_MAX_LEADING:] for rates in (ours, theirs))
        wanted = untrustworthy.union(ours.keys() & theirs.keys(), *leading)
        names = [name for name in names if name in wanted]
        ours, theirs = (
            _flip_rates(side, features_named(side.traffic.space, names))
            for side in (current, other)
        )
    gaps = (RelianceGap(feature=n, current=ours.get(n, 0), other=theirs.get(n, 0)) for n in names)
    return tuple(sorted(gaps, key=lambda gap: -abs(gap.current - gap.other)))
