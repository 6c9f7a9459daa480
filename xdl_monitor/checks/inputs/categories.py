"""Finds categories, or their codes, that have been given other names."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from xdl_monitor.checks.inputs.compared import Compared
from xdl_monitor.checks.inputs.faults import EVERY_VALUE, Doubt, Fault, quoted
from xdl_monitor.checks.inputs.marginal import Value
from xdl_monitor.data.names import column_key
from xdl_monitor.data.sample import Mask
from xdl_monitor.results import Affected
from xdl_monitor.results.wording import percent, series

_MIN_SHARE = 0.02
# What is left of a category's share once it has gone, and once it has partly gone.
_GONE, _FALLEN = 0.1, 0.7
_MAX_IMBALANCE = 2
_MOST = 0.5
_MIN_SEASONAL_WINDOWS = 3
_MAX_NAMED = 3


def find_retyped(column: Compared) -> Fault | None:
    """Find a column that holds text where it held numbers, or the reverse."""
    usual, rows = column.usual.synthetic, ~pd.isna(column.cells)
    if not len(usual) or not rows.any() or column.is_numeric == (usual.dtype != object):
        return None
    now, then = ("numbers", "text") if column.is_numeric else ("text", "numbers")
    return Fault(
        "renamed_values",
        f"{column.name} holds {now}, and held {then} in {column.past.source}.",
        f"Check the type and the format in which {column.name} is stored and sent.",
        rows,
        {column.name: column.redrawn(rows)},
        is_lost=True,
        broken=EVERY_VALUE,
    )


def find_unfamiliar(column: Compared) -> Fault | None:
    """Find a column of a few categories in which most rows now hold something else."""
    if column.is_numeric or column.is_seasonal or not column.usual.is_listed:
        return None
    rows = ~_holds(column, list(column.usual.shares)) & ~pd.isna(column.cells)
    if not column.is_above(rows, _MOST):
        return None
    return Fault(
        "renamed_values",
        f"In {percent(rows.mean())} of rows, {column.name} holds none of the categories that it "
        f"held in {column.past.source}.",
        f"Check whatever supplies {column.name}.",
        rows,
        {column.name: column.redrawn(rows)},
        Doubt.SLIGHT,
        is_lost=True,
        broken=Affected(ranges=EVERY_VALUE.ranges, sound=tuple(column.usual.shares)),
    )


def find_renamed(column: Compared) -> Fault | None:
    """Find values that the baseline never had, in about as many rows as others have lost."""
    today, usual = column.today, column.usual
    if column.is_numeric and not (today.is_listed and usual.is_listed):
        return None
    new = [
        value
        for value, share in today.shares.items()
        if value not in usual.shares and share >= max(_MIN_SHARE, 2 * usual.share_at_most(value))
    ]
    if not new or not column.is_above(_holds(column, new), sum(map(usual.share_at_most, new))):
        return None
    if spellings := _same_but_for_spelling(new, list(usual.shares)):
        return _renamed(column, list(spellings.values()), list(spellings), Doubt.NONE)
    arrived = sum(today.shares[value] for value in new)
    for left in (_GONE, _FALLEN):
        losses = {
            value: share - now
            for value, share in usual.shares.items()
            if (now := float(np.mean(column.cells == value))) <= left * share
        }
        if 1 / _MAX_IMBALANCE <= sum(losses.values()) / arrived <= _MAX_IMBALANCE:
            if not _is_renaming(column, losses, new):
                return None
            old = sorted(losses, key=lambda value: -losses[value])
            return _renamed(column, old, new, Doubt.SLIGHT if left == _GONE else Doubt.SOME)
    return None


def _is_renaming(column: Compared, old: Mapping[Value, float], new: Sequence[Value]) -> bool:
    """Rule out a default that stands in for all values alike, and the turn of a month."""
    if len(new) == 1 and len(old) == len(column.usual.shares):
        return False
    if not column.is_seasonal:
        return True
    windows, others = column.past.windows, column.usual.shares.keys() - old.keys()
    if not windows:
        return len(others) > 1 and others <= column.today.shares.keys()
    return len(windows) >= _MIN_SEASONAL_WINDOWS and all(
        len(window.shares) > 1
        and old.keys() <= window.shares.keys()
        and window.shares.keys().isdisjoint(new)
        for window in windows
    )


def _same_but_for_spelling(new: Sequence[Value], old: Sequence[Value]) -> dict[Value, Value]:
    """Map each new text to an old one that differs only in case, spaces or separators."""
    by_key = {column_key(text): text for text in old if isinstance(text, str) and text[:1] != "-"}
    keys = {text: column_key(text) for text in new if isinstance(text, str) and text[:1] != "-"}
    return {text: by_key[key] for text, key in keys.items() if key in by_key}


def _renamed(column: Compared, old: Sequence[Value], new: Sequence[Value], doubt: Doubt) -> Fault:
    rows = _holds(column, new)
    if len(old) == len(new):
        repaired = column.cells.copy()
        for before, after in zip(old, new, strict=True):
            repaired[column.cells == after] = before
    else:
        repaired = column.redrawn(rows, np.array(old, column.cells.dtype))
    remaining = _holds(column, old).mean() / sum(column.usual.shares[value] for value in old)
    fate = "gone" if remaining <= _GONE else "become rarer"
    return Fault(
        "renamed_values",
        f"In {column.name}, {_named(old)} {fate} since {column.past.source}, and {_named(new)} "
        f"come, in {percent(rows.mean())} of rows.",
        f"Check whether the categories of {column.name} were renamed. Map them back, or retrain.",
        rows,
        {column.name: repaired},
        doubt,
        broken=Affected(values=tuple(new)),
    )


def _holds(column: Compared, values: Sequence[Value]) -> Mask:
    return np.asarray(np.any([column.cells == value for value in values], axis=0))


def _named(values: Sequence[Value]) -> str:
    """Return the first few values, with the verb that goes with them."""
    names = list(map(quoted, values[:_MAX_NAMED]))
    if len(values) > _MAX_NAMED:
        names.append(f"{len(values) - _MAX_NAMED} more")
    return f"{series(names)} {'has' if len(values) == 1 else 'have'}"
