"""Describes any kind of row by columns, so that a check can tell one kind of row from another."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.data.sample import Column, Inputs
from xdl_monitor.perturbation.space import Space
from xdl_monitor.results import Condition
from xdl_monitor.results.explanations import ABSENT, PRESENT
from xdl_monitor.results.wording import presence_label

_MAX_FEATURES = 500
# Conditions are stored for good, so they name only what many rows have, and many lack.
_MIN_ROWS, _MIN_SHARE = 20, 0.01
_PRESENCE = np.array([ABSENT, PRESENT], object)


@dataclass(frozen=True)
class Description:
    """A table's columns or, for texts and images, their traits and which `features` they have.

    `features` gives positions in the traffic's space by their labels, such as "the word “not”".
    """

    features: Mapping[str, int]

    @classmethod
    def of(cls, space: Space, conditions: Iterable[Condition] = ()) -> Self:
        """Choose the commonest features, and any others that the conditions name."""
        counts, rows = space.occurrences(), len(space.scores)
        fewer = {feature: min(count, rows - count) for feature, count in counts.items()}
        common = (f for f in fewer if fewer[f] >= max(_MIN_ROWS, _MIN_SHARE * rows))
        chosen = sorted(common, key=lambda f: (-fewer[f], space.features[f]))[:_MAX_FEATURES]
        if named := {condition.feature for condition in conditions}:
            chosen += [feature for feature in counts if _label(space, feature) in named]
        return cls({_label(space, feature): feature for feature in chosen})

    def among(self, features: Collection[int]) -> "Description":
        """Return the description with the traits, and with only these of its features."""
        return Description({label: f for label, f in self.features.items() if f in features})

    def columns(self, cohort: Cohort) -> Inputs:
        """Describe the traffic, or another cohort that has its features."""
        space = cohort.space
        if not cohort.has_traits:
            return space.inputs
        presence = {
            label: Column(_PRESENCE, (space.levels(feature) > 0).astype(np.int8))
            for label, feature in self.features.items()
        }
        return {**cohort.traits, **presence}


def _label(space: Space, feature: int) -> str:
    return presence_label(space.features[feature], space.about(feature))
