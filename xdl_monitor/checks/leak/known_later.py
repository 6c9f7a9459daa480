"""Judges the features that `policy.known_later` declares unknown when the model decides."""

from collections.abc import Sequence
from dataclasses import replace

from xdl_monitor.checks.base import Flag, Outcome
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.shared.flip_rates import describe_reliance, judge_flip_rate
from xdl_monitor.checks.shared.verdicts import severity_of, unanimous_status
from xdl_monitor.errors import listing
from xdl_monitor.results import Impact, Measure

_TOLERANCE = 0.002
"""The share of decisions that such a feature may change."""


def judge_known_later(context: Context, features: Sequence[int]) -> Outcome:
    """Flag each of the features that sways decisions. This needs no outcomes."""
    if not features:
        return Outcome("skipped", "")
    measures, flags, doubts = [], [], []
    for feature in features:
        alpha = context.alpha / len(features)
        measure, doubt = judge_flip_rate(context, feature, _TOLERANCE, alpha)
        judged, where = context, ""
        # Such a feature is often blank in the traffic, where replacing it changes nothing.
        if measure.verdict == "inconclusive" and context.reference is not None:
            judged = replace(context, traffic=context.reference)
            measure, doubt = judge_flip_rate(judged, feature, _TOLERANCE, alpha)
            where = " That is in the reference."
        measures.append(measure)
        doubts += [doubt] if doubt else []
        if measure.verdict == "flagged":
            flags.append(_flag(measure, describe_reliance(judged, feature) + where))
    sentences = [
        wording.format(listing(names))
        for verdict, wording in (
            ("flagged", "The model relies on {}, known only later."),
            ("passed", "Decisions do not depend on {}, known only later."),
            ("inconclusive", "These rows do not show whether the model relies on {}, known later."),
        )
        if (names := [measure.subject for measure in measures if measure.verdict == verdict])
    ]
    status = unanimous_status([measure.verdict for measure in measures])
    return Outcome(status, " ".join([*sentences, *doubts[:1]]), measures, flags)


def _flag(flip_rate: Measure, reach: str) -> Flag:
    name, impact = flip_rate.subject, Impact(decisions=flip_rate.value or 0)
    return Flag(
        flip_rate,
        severity_of(impact),
        f"The model relies on {name}, which is not known when it decides (policy.known_later). "
        + reach,
        f"Retrain without {name}. Until then, expect the model to do worse than it did in testing.",
        impact=impact,
    )
