"""Defines which of the model's answers count as the favourable decision."""

from dataclasses import dataclass

import numpy as np

from xdl_monitor.data.names import Vocabulary
from xdl_monitor.data.sample import Floats, Mask
from xdl_monitor.errors import InputError, suggestion
from xdl_monitor.perturbation.space import Space

SIDES = ("low", "high")
"""The sides of the median, one of which is favourable in a regression."""


@dataclass(frozen=True)
class Selection:
    """A decision that may be the favourable one.

    `target` is the index of a class or, in a regression, of one of the `SIDES` of the `median`.
    `opposite` names every other decision, for use in a sentence.
    """

    name: str
    target: int
    opposite: str
    median: float | None = None

    @property
    def label(self) -> str:
        """Its name for use in a sentence."""
        return f"“{self.name}”" if self.median is None else self.name

    def selects(self, answers: Floats) -> Mask:
        decisions = answers if self.median is None else answers > self.median
        return np.asarray(decisions == self.target)


def selections(space: Space, favourable: str | None) -> list[Selection]:
    """Return the `favourable` decision or, if none is named, every decision, the last one first."""
    if classes := space.model.output_spec.classes:
        by_name = {
            name: Selection(
                name, k, f"“{classes[1 - k]}”" if len(classes) == 2 else "another class"
            )
            for k, name in enumerate(classes)
        }
    else:
        median = float(np.median(space.answers))
        low, high = "a value at or below the median", "a value above the median"
        by_name = {"low": Selection(low, 0, high, median), "high": Selection(high, 1, low, median)}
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
