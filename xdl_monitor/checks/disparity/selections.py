"""Defines which of the model's answers count as the favourable decision."""

from dataclasses import dataclass

import numpy as np

from xdl_monitor.data.names import Vocabulary
from xdl_monitor.data.sample import Floats, Mask
from xdl_monitor.errors import InputError, suggestion
from xdl_monitor.models.outputs.task import ANOTHER_CLASS
from xdl_monitor.perturbation.space import Space
from xdl_monitor.results.wording import in_scale

SIDES = ("low", "high")
"""The sides of the median, one of which is favourable in a regression."""


@dataclass(frozen=True)
class Selection:
    """A decision that may be the favourable one.

    `target` is the index of a class or, in a regression, of one of the `SIDES` of the `median`.
    For use in a sentence, `label` names it and `opposite` every other decision.
    """

    name: str
    target: int
    label: str
    opposite: str
    median: float | None = None

    def selects(self, answers: Floats) -> Mask:
        decisions = answers if self.median is None else answers > self.median
        return np.asarray(decisions == self.target)


def selections(space: Space, favourable: str | None) -> list[Selection]:
    """Return the `favourable` decision or, if none is named, every decision, the last one first."""
    spec = space.model.output_spec
    if classes := spec.classes:
        labels = [spec.class_label(name) for name in classes]
        by_name = {
            name: Selection(
                name, k, labels[k], labels[1 - k] if len(classes) == 2 else ANOTHER_CLASS
            )
            for k, name in enumerate(classes)
        }
    else:
        median = float(np.median(space.answers))
        limit, value = in_scale(median, float(space.answers.std())), spec.outcome or "a value"
        low, high = f"{value} of {limit} or less", f"{value} above {limit}"
        by_name = {
            "low": Selection("a value at or below the median", 0, low, high, median),
            "high": Selection("a value above the median", 1, high, low, median),
        }
    if favourable is None:
        return list(by_name.values())[::-1]
    if (name := Vocabulary(list(by_name)).match(favourable)) is not None:
        return [by_name[name]]
    raise InputError(
        "checks.disparity.favourable: "
        + (
            f"the model has no class {favourable!r}. {suggestion(favourable, classes)}"
            if classes
            else 'the model outputs a value, so write "high" or "low".'
        )
    )
