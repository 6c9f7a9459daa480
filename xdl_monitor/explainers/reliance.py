"""How much each prediction rests on each feature. Computed once; the checks read it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from xdl_monitor.results import Floats
from xdl_monitor.spaces.space import Space


@dataclass(frozen=True)
class Reliance:
    """What replacing one feature with other values from the traffic does to each row.

    For each measured feature, `push` has the model's margins less their mean under replacement, and
    `flips` each row's chance that a replacement changes its decision.
    """

    margins: Floats
    push: Mapping[int, Floats]
    flips: Mapping[int, Floats]

    def rest(self, feature: int) -> Floats:
        """The margins that the other features alone account for."""
        return np.asarray(self.margins - self.push[feature])


def measure_reliance(space: Space, features: Sequence[int]) -> Reliance:
    task = space.model.task
    margins = task.margins(space.scores)
    push = {feature: np.zeros(margins.shape) for feature in features}
    flips = {feature: np.zeros(len(margins)) for feature in features}
    for feature in features:
        for weight, scores in space.replacements(feature):
            push[feature] += weight * (margins - task.margins(scores))
            flips[feature] += weight * task.differ(space.answers, task.decide(scores))
    return Reliance(margins, push, flips)
