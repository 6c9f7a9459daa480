"""How much each prediction rests on each feature. Computed once; the checks read it."""

from dataclasses import dataclass

import numpy as np

from xdl_monitor.results import Floats
from xdl_monitor.spaces.space import Space


@dataclass(frozen=True)
class Reliance:
    """What replacing one feature with other values from the traffic does to each row.

    `push` is (features, rows, score columns): the model's margin less its mean margin under
    replacement. `flips` is (features, rows): the chance that a replacement changes the decision.
    """

    margins: Floats
    push: Floats
    flips: Floats

    def rest(self, feature: int) -> Floats:
        """The margins that the other features alone account for."""
        return np.asarray(self.margins - self.push[feature])


def measure_reliance(space: Space) -> Reliance:
    task = space.model.task
    margins = task.margins(space.scores)
    push = np.zeros((len(space.features), *margins.shape))
    flips = np.zeros((len(space.features), len(margins)))
    for feature in range(len(space.features)):
        for weight, scores in space.replacements(feature):
            push[feature] += weight * (margins - task.margins(scores))
            flips[feature] += weight * task.differ(space.answers, task.decide(scores))
    return Reliance(margins, push, flips)
