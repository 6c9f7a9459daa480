"""Puts a shortcut's picture into words, by the two groups of rows that the model tells apart."""

import math
from itertools import permutations

from xdl_monitor.checks.context import Context
from xdl_monitor.results import OutcomeEvidence, OutcomePoint
from xdl_monitor.results.wording import count, in_scale, likely, percent

_TINY = 1e-12


def describe_contrast(picture: OutcomeEvidence, context: Context) -> str:
    """Set the gap that the model expects against the real one, now and at the baseline.

    The text is empty if these two groups would not show what is wrong.
    """
    *earlier, now = picture.periods
    points = {index: point for index, point in enumerate(now.points) if point}
    # The choice goes by the model's scores, so that it does not seek out luck in the outcomes.
    pair = max(permutations(points, 2), key=lambda pair: _clarity(*(points[i] for i in pair)))
    high, low = (points[index] for index in pair)
    expected, real = high.predicted - low.predicted, high.actual - low.actual
    past = [point for period in earlier for index in pair if (point := period.points[index])]
    before = past[0].actual - past[1].actual if len(past) == 2 else None

    def bare(gap: float) -> str:
        return f"{100 * gap:z.0f}" if picture.is_share else in_scale(gap, abs(expected))

    def amount(gap: float) -> str:
        return count(round(100 * gap), "point") if picture.is_share else bare(gap)

    least, most = _interval_of_gap(high, low)
    gap = amount(real) + likely((least, most), bare)
    if before is not None:
        gap += f", against {amount(before)} in {earlier[0].name.removeprefix('Then: ')}"
    higher, lower = (_rows(picture, index, context) for index in pair)
    if picture.against == "other_features":
        if before is None or most >= before:
            return ""
        what = f"the {'chance of' if picture.is_share else 'predicted'} {picture.outcome}"
        return f"Going by the other features, {what} in {higher} exceeds that in {lower} by {gap}."
    if most >= max(expected, before or 0) or expected <= 0:
        return ""
    if picture.is_share:
        first, second = percent(high.predicted), percent(low.predicted)
        belief = f"{picture.outcome} in {first} of {higher} and {second} of {lower}"
    else:
        first, second = bare(high.predicted), bare(low.predicted)
        belief = f"a mean {picture.outcome} of {first} in {higher} and {second} in {lower}"
    return f"The model expects {belief}, a gap of {amount(expected)}. The real gap is {gap}."


def _clarity(high: OutcomePoint, low: OutcomePoint) -> float:
    least, most = _interval_of_gap(high, low)
    return (high.predicted - low.predicted) / max(most - least, _TINY)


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
    if label.startswith("it points "):
        return f"rows where it {'raises' if label.startswith('it points to') else 'lowers'} that"
    if label.startswith("it "):
        return f"rows where {label}"
    if space.column(space.features.index(picture.subject)) is None:
        return f"rows {label}"
    return f"rows where {picture.subject} is {label}"
