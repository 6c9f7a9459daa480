"""Predicts the gap in scores between two groups, once a model is retrained without some features.

Taking a feature's part out of the gap would promise too much: the other columns take over as much
of its effect as they can predict. That is learned from the traffic, and needs no outcomes.
"""

import math
from collections.abc import Collection, Sequence

import numpy as np

from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.proxy.gaps import Groups
from xdl_monitor.checks.shared.groups import Attribute, attributes, contrasts
from xdl_monitor.data.sample import Floats
from xdl_monitor.impact.removal import Removal
from xdl_monitor.impact.retraining import taken_over
from xdl_monitor.impact.trial import MAX_LEARNED_ROWS, is_additive, partners
from xdl_monitor.models.model import take
from xdl_monitor.models.outputs.task import MANY_CLASSES
from xdl_monitor.results import GroupGap
from xdl_monitor.stats.intervals import normal_interval

# How far real retraining strays, as shares of the change in the gap and of the scores' spread.
_DOUBT_OF_CHANGE, _DOUBT_OF_FITTING = 0.1, 0.02


def retrained_scores(
    traffic: Cohort,
    names: Sequence[str],
    removal: Removal,
    wanted: Collection[str | None],
    rng: np.random.Generator,
) -> Floats:
    """Return the scores that a model retrained without the features would give the traffic.

    Of many classes, only the `wanted` ones allow for what the other columns take over.
    """
    space, learned = traffic.space, slice(MAX_LEARNED_ROWS)
    spec, scores = space.model.output_spec, np.zeros_like(space.scores)
    ends: list[Floats] = []  # the scores under the first stand-in, and under the last
    for stand_in, each in zip(removal.stand_ins, removal.each_score(space.inputs), strict=True):
        scores += stand_in.weight * each
        ends[1:] = [each]
    others = {name: column for name, column in space.inputs.items() if name not in names}
    if others:
        outputs = list(contrasts(range(scores.shape[1])))
        if len(outputs) > MANY_CLASSES and not spec.has_only_labels:
            outputs = [output for output in outputs if spec.classes[output] in wanted]
        effects = (space.scores - scores)[learned, outputs]
        columns = [others[name] for name in partners(take(others, learned), effects)]
        is_linear = is_additive(space.model.task, ends[0], ends[-1])
        regained = taken_over(columns, effects, traffic.weights[learned], is_linear, rng)
        scores[:, outputs] += regained
        if scores.shape[1] == 2:  # the first class loses what the second gains
            scores[:, :1] -= regained
    if spec.has_only_labels:
        scores = np.eye(scores.shape[1])[scores.argmax(axis=1)]
    return np.asarray(scores)


def attribute_named(context: Context, name: str) -> Attribute:
    protected = attributes(context.traffic.sample, context.settings.policy)
    return next(each for each in protected if each.name == name)


def gap_left(
    context: Context, name: str, gap: GroupGap, scores: Floats
) -> tuple[float, tuple[float, float]]:
    """Return the gap between the same groups of the attribute under these scores."""
    traffic, classes = context.traffic, context.space.model.output_spec.classes
    attribute = attribute_named(context, name)
    pair = attribute.values.index(gap.higher), attribute.values.index(gap.lower)
    output = 0 if gap.output is None else classes.index(gap.output)
    left = Groups(traffic, attribute).difference(scores[:, output], pair)
    error = math.hypot(
        traffic.error(left.influence),
        _DOUBT_OF_CHANGE * (left.value - gap.size),
        _DOUBT_OF_FITTING * float(context.space.scores[:, output].std()),
    )
    return left.value, normal_interval(left.value, error, context.alpha)
