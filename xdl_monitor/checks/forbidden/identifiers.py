"""Finds and judges identifiers and timestamps, from which a model can learn nothing that lasts."""

import re
from collections.abc import Sequence

import numpy as np

from xdl_monitor.checks.base import Flag, Outcome
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.shared.flip_rates import describe_reliance, judge_flip_rate
from xdl_monitor.data.names import names_a_time, names_an_identifier
from xdl_monitor.data.sample import Column, Floats
from xdl_monitor.models.columns.categories import is_free_text
from xdl_monitor.perturbation.space import Space

# With fewer values, a column such as `store_id` is an ordinary category.
_MIN_VALUES = 50
_MAX_FLIP_RATE = 0.01


def find_identifiers(space: Space, features: Sequence[int]) -> dict[int, str]:
    """Return the features that look like an identifier or a timestamp, with those words."""
    descriptions = {}
    for feature in features:
        column = space.column(feature)
        if column is not None and (description := _describe(space.features[feature], column)):
            descriptions[feature] = description
    return descriptions


def judge_identifier(context: Context, feature: int, description: str, alpha: float) -> Outcome:
    measure, doubt = judge_flip_rate(context, feature, _MAX_FLIP_RATE, alpha)
    name = measure.subject
    reason = f"{name!r} looks like {description}"
    if measure.verdict == "inconclusive":
        why = doubt or "It takes more rows to tell whether the model relies on it."
        return Outcome("inconclusive", f"{reason}. {why}", [measure])
    if measure.verdict == "passed":
        if context.settings.policy.forbidden:  # the forbidden features give the status
            return Outcome("skipped", "", [measure])
        return Outcome("passed", f"{reason}, but is unused.", [measure])
    flag = Flag(
        measure,
        "warning",
        f"The model relies on {name}, which looks like {description}. "
        + describe_reliance(context, feature),
        f"A model cannot learn anything lasting from {description}. Retrain without {name}, "
        "unless it really measures something.",
    )
    return Outcome("flagged", f"{reason}.", [measure], [flag])


def _describe(name: str, column: Column) -> str | None:
    """Return "a timestamp" or "an identifier" if the column seems to be one, and else None."""
    values = column.values[~column.is_missing]
    if len(values) < _MIN_VALUES:
        return None
    if column.is_numeric:
        is_whole = bool((values == np.round(values)).all())
        is_time = (is_whole or names_a_time(name)) and _are_times(name, values)
        is_id = is_whole and (names_an_identifier(name) or _are_serial(values, len(column)))
    else:
        is_time = all(re.match(r"\d{4}-\d\d-\d\d", value) for value in values)
        is_unique = len(values) > 0.9 * len(column)
        is_id = (names_an_identifier(name) or is_unique) and not is_free_text(column)
    return "a timestamp" if is_time else "an identifier" if is_id else None


def _are_times(name: str, values: Floats) -> bool:
    """Recognise Unix seconds or milliseconds, or dates like 20260314, between 2001 and 2033."""
    ranges = [(1e9, 2e9), (1e12, 2e12), *([(2001e4, 2034e4)] if names_a_time(name) else [])]
    return any(low <= values[0] and values[-1] <= high for low, high in ranges)


def _are_serial(values: Floats, rows: int) -> bool:
    """Return whether every row has its own value, and the values are evenly spread."""
    if len(values) < rows or not np.isfinite(values).all():
        return False
    unevenness = (values - values[0]) / (values[-1] - values[0]) - np.linspace(0, 1, rows)
    return bool(np.abs(unevenness).max() < 0.05)
