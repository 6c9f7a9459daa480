"""Tells reliance on a long stretch of text from the effect of removing that much of any text."""

from collections.abc import Sequence

from xdl_monitor.checks.context import Context
from xdl_monitor.results import Measure
from xdl_monitor.seeds import stream
from xdl_monitor.stats.intervals import at_most, mean_error, normal_interval

# This allows half as much again as other text. Headers name their writers, as signatures do, so
# even a model that never saw a header gives them more than an even share.
_MAX_CONTRIBUTION_SHARE = 0.6


def control_for_size(
    context: Context, features: Sequence[int], flip_rate: Measure, alpha: float
) -> tuple[Measure, list[Measure]]:
    """Judge a flagged flip rate again, if the features are whole lines of text.

    Removing that much of any text changes decisions. So the verdict goes by how far the features
    move the scores, against as much other text. The list holds that share, if it was measured.
    """
    traffic, rng = context.traffic, stream(context.settings.seed, "decoys")
    if flip_rate.verdict != "flagged":
        return flip_rate, []
    if not (sizes := traffic.reliance.against_decoys(features, rng)):
        return flip_rate, []
    of_features, of_controls = sizes
    totals = of_features + of_controls
    share = float(of_features.sum() / totals.sum())
    error = mean_error(of_features - share * totals, traffic.clusters) / float(totals.mean())
    interval = normal_interval(share, error, alpha)
    measure = at_most(_MAX_CONTRIBUTION_SHARE, "push_share", flip_rate.subject, share, interval)
    flip_rate = flip_rate.model_copy(update={"verdict": measure.verdict})
    return flip_rate, [measure.model_copy(update={"verdict": None})]
