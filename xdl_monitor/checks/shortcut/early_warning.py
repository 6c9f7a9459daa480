"""Warns that a shortcut has broken, before any outcome is known.

A feature that predicts the outcome points the same way as the other features that do. Once that
has stopped, it no longer agrees with them, nor can it be predicted from them. A
feature is flagged if both have fallen since the baseline, and the population has not narrowed.
"""

from collections.abc import Collection, Sequence
from functools import partial
from statistics import median

from xdl_monitor.checks.base import Outcome
from xdl_monitor.checks.baseline import Baseline
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.shared.seasons import seasonal_features
from xdl_monitor.checks.shared.verdicts import MIN_ROWS, majority_status
from xdl_monitor.checks.shared.wording import TOO_FEW_ROWS, describe_unsettled
from xdl_monitor.checks.shortcut.agreement import agreement_profile
from xdl_monitor.checks.shortcut.association import Association
from xdl_monitor.checks.shortcut.effects import effect_of, has_kept_its_size
from xdl_monitor.checks.shortcut.findings import FlagWriter
from xdl_monitor.errors import listing
from xdl_monitor.perturbation.capabilities import SupportsMarks
from xdl_monitor.results import Measure, Profile, Verdict
from xdl_monitor.results.wording import count

NO_BASELINE = "An early warning needs reference.source, or an earlier audit."

_MIN_AGREEMENT, _AGREEMENT_TO_PASS = 0.5, 0.75
_INTERVAL_ALPHA = 0.05
# A feature that loses one correlate stays predictable from the rest. A broken one loses them all.
_MIN_PREDICTABILITY_KEPT = 0.1
_PREDICTABLE_IN_ERRORS = 3.0
# An effect is a large one if it is at least this share of the largest.
_LARGE_EFFECT = 0.5


def warn_early(context: Context, profile: Profile, features: Sequence[int]) -> Outcome:
    """Judge whether each feature agrees with the others as much as it did at the baseline."""
    traffic, reference = context.traffic, context.reference
    if not traffic.space.has_levels:
        return Outcome("skipped", "There is no early warning for this kind of traffic.")
    baseline = context.baseline("shortcut", partial(agreement_profile, context))
    if not any(baseline.yardstick(name, "agreement") for name in profile):
        if reference is None:
            return Outcome("skipped", NO_BASELINE)
        if min(traffic.independent_rows, reference.independent_rows) < MIN_ROWS:
            return Outcome("inconclusive", TOO_FEW_ROWS)
    seasonal = {context.name(f) for f in seasonal_features(context.features, traffic, reference)}
    testable = [feature for feature in features if context.name(feature) not in seasonal]
    if not (agreements := _agreements(context, profile, baseline, testable)):
        reason = "The features say too little about each other to warn before outcomes arrive."
        return Outcome("skipped", reason)
    has_narrowed = _has_narrowed(profile, baseline, seasonal)
    # A concept and its words break together, so they are no witnesses of each other.
    kin = {f: f for f in agreements} | {w: f for f in agreements for w in traffic.space.members(f)}
    measures, flags = [], []
    for feature, agreement in agreements.items():
        name, source = context.name(feature), agreement.yardstick.source
        is_mark = isinstance(traffic.space, SupportsMarks) and traffic.space.is_mark(feature)
        others = [agreements[f] for f in agreements if kin[f] != kin[feature]]
        is_loose = (
            others_hold(others, is_mark=is_mark)
            and not has_narrowed
            and _is_unrelated(name, profile, baseline, is_mark=is_mark)
        )
        measures.append(_judge(name, agreement, context.alpha / len(features), is_loose=is_loose))
        if measures[-1].verdict == "flagged":
            flags.append(FlagWriter(context, feature, measures[-1]).disagrees(source))
    status = majority_status([measure.verdict for measure in measures])
    return Outcome(status, _reason(measures, len(features) - len(measures)), measures, flags)


def _agreements(
    context: Context, profile: Profile, baseline: Baseline, features: Sequence[int]
) -> dict[int, Association]:
    """Return the agreement of each feature that clearly agreed with the others at the baseline."""
    agreements = {}
    for feature in features:
        now = profile.get(context.name(feature), {}).get("agreement")
        yardstick = baseline.yardstick(context.name(feature), "agreement")
        if now is not None and yardstick is not None and yardstick.level.value > 0:
            levels = effect_of(context.traffic, feature).levels
            agreements[feature] = Association(now, yardstick, levels)
    return {feature: one for feature, one in agreements.items() if one.was_clear}


def _judge(name: str, agreement: Association, alpha: float, *, is_loose: bool) -> Measure:
    low, high = agreement.kept_interval(_INTERVAL_ALPHA)
    verdict: Verdict = "inconclusive"
    if is_loose and agreement.kept < _MIN_AGREEMENT and agreement.has_weakened(alpha):
        verdict = "flagged"
    elif low > _MIN_AGREEMENT or (low > 0 and agreement.kept >= _AGREEMENT_TO_PASS):
        verdict = "passed"
    return Measure(
        name="agreement",
        subject=name,
        value=agreement.kept,
        interval=(low, high),
        threshold=_MIN_AGREEMENT,
        verdict=verdict,
    )


def others_hold(others: Sequence[Association], *, is_mark: bool) -> bool:
    """Return whether most other features agree as they did. Screening by score loosens them all.

    The regions beside a mark agree only faintly, so a fall of theirs counts only if it is clear.
    """
    kept = [one.kept if not is_mark or one.has_weakened(_INTERVAL_ALPHA) else 1 for one in others]
    return not kept or median(kept) >= _MIN_AGREEMENT


def _is_unrelated(name: str, profile: Profile, baseline: Baseline, *, is_mark: bool) -> bool:
    """Return whether a feature varies as it did, but can no longer be told from the others."""
    now = profile[name]
    size, then = baseline.yardstick(name, "effect_size"), baseline.yardstick(name, "predictability")
    if size is None or then is None or not has_kept_its_size(now["effect_size"], size.level):
        return False
    # A mark hides some of the picture, and shows best on some grounds, so the rest hints at it.
    if is_mark:
        return True
    value, error = now["predictability"]
    return value <= max(_MIN_PREDICTABILITY_KEPT * then.level.value, _PREDICTABLE_IN_ERRORS * error)


def _has_narrowed(profile: Profile, baseline: Baseline, seasonal: Collection[str]) -> bool:
    """Return whether a large effect has stopped varying, which loosens the features around it."""
    then = {
        name: yardstick.level
        for name in profile
        if name not in seasonal and (yardstick := baseline.yardstick(name, "effect_size"))
    }
    large = _LARGE_EFFECT * max((size.value for size in then.values()), default=0)
    return any(
        size.value >= large and not has_kept_its_size(profile[name]["effect_size"], size)
        for name, size in then.items()
    )


def _reason(measures: Sequence[Measure], untested: int) -> str:
    if loose := [measure.subject for measure in measures if measure.verdict == "flagged"]:
        reason = f"Early warning: the other features no longer go with {listing(loose)}."
    else:
        tested = count(len(measures), "feature")
        reason = f"There is no early warning: none of {tested} has come loose from the rest."
    reason += describe_unsettled(measures)
    if untested:
        reason += f" {untested} more can be tested only against outcomes."
    return reason
