"""Judges how many decisions change when a feature is replaced."""

from xdl_monitor.checks.context import Context
from xdl_monitor.checks.shared.cut_offs import SET_THRESHOLD, flips_at_other_cut_offs
from xdl_monitor.checks.shared.verdicts import as_inconclusive
from xdl_monitor.checks.shared.wording import UNCHANGEABLE_INPUT
from xdl_monitor.perturbation.space import Space
from xdl_monitor.results import Measure
from xdl_monitor.stats.intervals import at_most, share_interval

_ROUNDING_ERROR = 1e-5


def judge_flip_rate(
    context: Context, feature: int, tolerance: float, alpha: float
) -> tuple[Measure, str | None]:
    """Return the feature's flip rate, and a sentence if its verdict needs explaining."""
    traffic, name = context.traffic, context.name(feature)
    flips = traffic.reliance.flips(feature)
    is_ignored = not flips.any() and traffic.reliance.sizes(feature).max() < _ROUNDING_ERROR
    interval = (0.0, 0.0) if is_ignored else share_interval(flips, traffic.clusters, alpha)
    measure = at_most(tolerance, "flip_rate", name, float(flips.mean()), interval)
    if name in context.space.model.unchangeable:
        return as_inconclusive(measure), UNCHANGEABLE_INPUT.format(name)
    if measure.verdict != "passed":
        return measure, None
    if is_constant(context.space, feature) or (traffic.is_one_sided and not is_ignored):
        return as_inconclusive(measure), None
    if not is_ignored and (elsewhere := flips_at_other_cut_offs(context, [feature], tolerance)):
        label = context.subject_label(name, starts=True)
        return as_inconclusive(measure), f"{label} sways {elsewhere}. {SET_THRESHOLD}"
    return measure, None


def is_constant(space: Space, feature: int) -> bool:
    """Return whether the feature never varies, so that a flip rate of 0 proves nothing."""
    if space.about(feature) == "pattern":
        return not space.levels(feature).any()
    column = space.column(feature)
    return column is not None and len(column.values) == 1
