"""Puts a shortcut's picture into words, by the two groups of rows that the feature sets apart.

The model's mean prediction in a group is never quoted. It holds what the other features do there
too, which can hide the feature's own effect altogether.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import permutations

from xdl_monitor.checks.context import Context
from xdl_monitor.results import OutcomeEvidence, OutcomePoint
from xdl_monitor.results.wording import in_scale, likely

_TINY = 1e-12


@dataclass(frozen=True)
class Contrast:
    """Some sentences of evidence, and the share of the former or expected link that they show.

    That is negative if the link has reversed, and 0 if no link is clear.
    """

    text: str
    kept: float


def describe_contrast(
    picture: OutcomeEvidence, own: Mapping[str, float], context: Context, *, has_changed: bool
) -> Contrast | None:
    """Set the real gap against the baseline's if it `has_changed`, or else against the model's.

    `own` is what the feature itself adds to the predictions, by group. The result is None if no two
    groups would show what is wrong.
    """
    *earlier, now = picture.periods
    points = {index: point for index, point in enumerate(now.points) if point}

    def effect(pair: tuple[int, ...]) -> float:
        return own[picture.values[pair[0]]] - own[picture.values[pair[1]]]

    def clarity(pair: tuple[int, ...]) -> float:
        least, most = _interval_of_gap(*(points[index] for index in pair))
        return effect(pair) / max(most - least, _TINY)

    # The choice goes by the model's scores, so that it does not seek out luck in the outcomes.
    pair = max(permutations(points, 2), key=clarity)
    high, low = (points[index] for index in pair)
    real, (least, most) = high.actual - low.actual, _interval_of_gap(high, low)
    past = [point for period in earlier for index in pair if (point := period.points[index])]
    is_then_and_now = has_changed and len(past) == 2
    if is_then_and_now:
        usual = past[0].actual - past[1].actual
    elif picture.against == "outcomes" and most < high.predicted - low.predicted:
        usual = effect(pair)
    else:
        return None
    if min(usual, effect(pair)) <= 0 or most >= usual:
        return None

    gaps = _Gaps(picture.is_share, usual)
    what = f"the {'rate of' if picture.is_share else 'mean'} {picture.outcome}"
    higher, lower = (_rows(picture, index, context) for index in pair)
    gap = f"{gaps.directed(usual)} in {higher} than in {lower}"
    found = gaps.found(real, least, most)
    if is_then_and_now:
        source = earlier[0].name.removeprefix("Then: ")
        basis = "" if picture.against == "outcomes" else "going by the other features, "
        text = f"In {source}, {basis}{what} was {gap}. Now {found}."
        text += " The model still uses it in the old way."
    else:
        text = f"Other things equal, the model expects {what} to be {gap}. In fact {found}."
    return Contrast(text, 0 if least <= 0 <= most else real / usual)


@dataclass(frozen=True)
class _Gaps:
    """Words gaps by their size and direction, with the decimals that the `usual` one needs."""

    is_share: bool
    usual: float

    def found(self, gap: float, least: float, most: float) -> str:
        if least <= 0 <= most:
            return (
                f"there is no clear gap (likely {self._size(least)} lower to {self.directed(most)})"
            )
        nearest, farthest = sorted((abs(least), abs(most)))
        only = "only " if gap > 0 else ""
        return f"it is {only}{self.directed(gap)}{likely((nearest, farthest), self._size)}"

    def directed(self, gap: float) -> str:
        size = self._size(gap)
        unit = (" point" if size == "1" else " points") if self.is_share else ""
        return f"{size}{unit} {'lower' if gap < 0 else 'higher'}"

    def _size(self, gap: float) -> str:
        if not self.is_share:
            return in_scale(abs(gap), self.usual)
        decimals = max(0, -1 - math.floor(math.log10(self.usual)))
        return f"{100 * abs(gap):.{decimals}f}"


def _interval_of_gap(high: OutcomePoint, low: OutcomePoint) -> tuple[float, float]:
    """Combine two groups' intervals into one for their difference, as Newcombe does."""
    gap = high.actual - low.actual
    return (
        gap - math.hypot(high.actual - high.interval[0], low.interval[1] - low.actual),
        gap + math.hypot(high.interval[1] - high.actual, low.actual - low.interval[0]),
    )


def _rows(picture: OutcomeEvidence, index: int, context: Context) -> str:
    """Name a group by its label, which is a value, "with it", or the way that "it" pushes."""
    label, space = picture.values[index], context.space
    feature = space.features.index(picture.subject)
    # A concept's name is long, and the finding has just given it.
    subject = "the group" if space.members(feature) else context.subject_label(picture.subject)
    if label.startswith(("it points ", "it raises ", "it lowers ")):
        return f"rows where {subject} {label.removeprefix('it ')}"
    if space.column(feature) is None:
        return f"rows {label.removesuffix(' it')} {subject}"
    return f"rows where {subject} is {label}"
