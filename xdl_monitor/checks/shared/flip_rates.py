"""Judges how many decisions change when a feature is replaced."""

from xdl_monitor.checks.context import Context
from xdl_monitor.checks.shared.cut_offs import SET_THRESHOLD, flips_at_other_cut_offs
from xdl_monitor.checks.shared.verdicts import as_inconclusive
from xdl_monitor.checks.shared.wording import UNCHANGEABLE_INPUT, by_how_much, name_of_answers
from xdl_monitor.perturbation.capabilities import SupportsStandIns
from xdl_monitor.perturbation.space import Space
from xdl_monitor.results import Measure
from xdl_monitor.results.wording import likely, percent
from xdl_monitor.seeds import stream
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
        return as_inconclusive(measure), f"{label} would change {elsewhere}. {SET_THRESHOLD}"
    return measure, None


def describe_reliance(context: Context, feature: int) -> str:
    """Say how many decisions rest on a feature, with the figure that its finding's impact gets.

    That is for the feature's removal, except that a table's free text has only its flip rate.
    """
    traffic, space = context.traffic, context.space
    changed = traffic.reliance.flips(feature)
    rng = stream(context.settings.seed, "stand-ins")
    if not isinstance(space, SupportsStandIns) or space.stand_ins([feature], rng):
        task = space.model.task
        removed = task.differ(space.answers, task.decide(traffic.reliance.averaged_scores(feature)))
        changed = removed.astype(float) if removed.any() else changed
    interval = share_interval(changed, traffic.clusters, context.settings.policy.false_alarm_rate)
    answers = name_of_answers(space.model.output_spec)
    share, size = f"{percent(changed.mean())} of {answers}", by_how_much(space.model.task)
    if size:  # keep the interval beside its own figure
        return f"Without it, {share}{likely(interval)} would change{size}."
    return f"Without it, {share} would change{likely(interval)}."


def is_constant(space: Space, feature: int) -> bool:
    """Return whether the feature never varies, so that a flip rate of 0 proves nothing."""
    if space.about(feature) == "pattern":
        return not space.levels(feature).any()
    column = space.column(feature)
    return column is not None and len(column.values) == 1
