"""The model with some features averaged out, which can be asked about any rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from xdl_monitor.checks.context import Context
from xdl_monitor.checks.shared.policy import forbidden_features
from xdl_monitor.data.sample import Floats, Inputs, Mask
from xdl_monitor.models.model import Model
from xdl_monitor.perturbation.capabilities import StandIn, SupportsStandIns
from xdl_monitor.perturbation.space import Space
from xdl_monitor.results import Finding
from xdl_monitor.seeds import stream


@dataclass(frozen=True)
class Removal:
    """Scores a row by the mean of its scores under each stand-in for the features.

    A row's answer does not depend on the rows that come with it, so a window can be scored in
    batches.
    """

    model: Model
    score: Callable[[Inputs], Floats]
    stand_ins: Sequence[StandIn]

    @classmethod
    def of(cls, space: Space, names: Sequence[str], seed: int) -> "Removal | None":
        """Remove those of the names that are features, or return None if that cannot be done."""
        features = features_named(space, names)
        if not features or not isinstance(space, SupportsStandIns):
            return None
        stand_ins = space.stand_ins(features, stream(seed, "stand-ins"))
        return cls(space.model, space.score, stand_ins) if stand_ins else None

    def each_score(self, inputs: Inputs) -> Iterator[Floats]:
        """Yield the rows' scores under each stand-in in turn."""
        return (self.score(stand_in.put_into(inputs)) for stand_in in self.stand_ins)

    def scores(self, inputs: Inputs) -> Floats:
        pairs = zip(self.stand_ins, self.each_score(inputs), strict=True)
        return np.asarray(sum(stand_in.weight * scores for stand_in, scores in pairs))

    def changed(self, inputs: Inputs, scores: Floats) -> Mask:
        """Mark the rows that the model, which gave them `scores`, would decide otherwise."""
        return decided_otherwise(self.model, scores, self.scores(inputs))


def decided_otherwise(model: Model, scores: Floats, others: Floats) -> Mask:
    task = model.task
    return task.differ(task.decide(scores), task.decide(others))


def names_behind(finding: Finding, context: Context) -> Sequence[str]:
    """Return the names of the features whose use a finding is about, if it is about any."""
    if finding.measure == "joint_flip_rate":
        policy, one_hot = context.settings.policy, context.settings.traffic.one_hot
        return list(map(context.name, forbidden_features(policy, context.space, one_hot)))
    is_about_use = finding.about not in ("model", "attribute", "input") and not finding.conditions
    return finding.subjects if is_about_use or finding.measure == "direct_flip_rate" else ()


def features_named(space: Space, names: Sequence[str]) -> list[int]:
    """Return the positions of those of the names that are features, in the model's order."""
    return [feature for feature, name in enumerate(space.features) if name in names]
