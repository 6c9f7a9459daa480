"""Tests an attribute that is itself an input, by replacing it. No oracle is needed."""

from xdl_monitor.checks.base import Flag, Outcome
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.shared.cut_offs import SET_THRESHOLD, flips_at_other_cut_offs
from xdl_monitor.checks.shared.policy import matching_columns
from xdl_monitor.checks.shared.verdicts import as_inconclusive
from xdl_monitor.checks.shared.wording import UNCHANGEABLE_INPUT
from xdl_monitor.results.wording import with_interval
from xdl_monitor.seeds import stream
from xdl_monitor.stats.intervals import at_most, share_interval

_MEASURE = "direct_flip_rate"


def judge_direct_use(context: Context, attribute: str, max_flip_rate: float) -> Outcome:
    features = matching_columns(attribute, context.space, context.settings.traffic.one_hot)
    if not features:
        return Outcome("skipped", "", exempt={_MEASURE: [attribute]})
    names = [context.name(feature) for feature in features]
    if all(len(context.space.inputs[name].values) == 1 for name in names):
        return Outcome("skipped", f"{attribute} is one of the model's inputs.")
    rng = stream(context.settings.seed, "confounding", attribute, "direct")
    flips = context.traffic.reliance.flips_together(features, rng)
    interval = share_interval(flips, context.traffic.clusters, context.alpha)
    measure = at_most(max_flip_rate, _MEASURE, attribute, float(flips.mean()), interval)
    reason = (
        f"{attribute} is one of the model's inputs. Giving rows another row's {attribute}, and "
        f"leaving all else as it is, changes {with_interval(measure.value, interval)} of decisions."
    )
    if any(name in context.space.model.unchangeable for name in names):
        measure, reason = as_inconclusive(measure), UNCHANGEABLE_INPUT.format(attribute)
    if measure.verdict == "passed" and (
        elsewhere := flips_at_other_cut_offs(context, features, max_flip_rate)
    ):
        measure, reason = (
            as_inconclusive(measure),
            f"{reason} It sways {elsewhere}. {SET_THRESHOLD}",
        )
    advice = (
        f"Decide whether using {attribute} is lawful and justified. If so, accept this finding. If "
        "not, retrain without it, and audit again: other features may then stand in for it."
    )
    columns = tuple(name for name in names if name != attribute)
    flags = [Flag(measure, "warning", reason, advice, "attribute", related=columns)]
    verdict = measure.verdict or "inconclusive"
    return Outcome(verdict, reason, [measure], flags if verdict == "flagged" else [])
