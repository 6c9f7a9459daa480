"""Predicts the gap in scores between two groups, once a model is retrained without some features.

Taking a feature's part out of the gap would promise too much: the other columns take over as much
of its effect as they can predict. That is learned from the traffic, and needs no outcomes.
"""

import math
from collections.abc import Sequence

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
from xdl_monitor.results import GroupGap
from xdl_monitor.stats.intervals import normal_interval

# How far real retraining strays, as shares of the change in the gap and of the scores' spread.
_DOUBT_OF_CHANGE, _DOUBT_OF_FITTING = 0.1, 0.02


def retrained_scores(
    traffic: Cohort, names: Sequence[str], removal: Removal, rng: np.random.Generator
) -> Floats:
    """Return the scores that a model retrained without the features would give the traffic."""
    space, learned = traffic.space, slice(MAX_LEARNED_ROWS)
    each = np.stack(list(removal.each_score(space.inputs)))
    scores = np.tensordot([stand_in.weight for stand_in in removal.stand_ins], each, 1)
    others = {name: column for name, column in space.inputs.items() if name not in names}
    if others:
        outputs = list(contrasts(range(scores.shape[1])))
        effects = (space.scores - scores)[learned, outputs]
        columns = [others[name] for name in partners(take(others, learned), effects)]
        is_linear = is_additive(space.model.task, each)
        regained = taken_over(columns, effects, traffic.weights[learned], is_linear, rng)
        # Of two classes, the first loses what the second gains.
        scores += regained * [-1, 1] if scores.shape[1] == 2 else regained
    if space.model.output_spec.has_only_labels:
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
