"""Finds values that went missing, or were replaced by a default."""

import re

import numpy as np
import pandas as pd

from xdl_monitor.checks.inputs.compared import MANY_VALUES, Compared
from xdl_monitor.checks.inputs.faults import MIN_FAULTY_SHARE, Doubt, Fault, percent_or_none, quoted
from xdl_monitor.checks.inputs.marginal import Value
from xdl_monitor.data.names import is_missing, normalize
from xdl_monitor.data.sample import Mask
from xdl_monitor.results import Affected
from xdl_monitor.results.wording import percent

_RARE = 0.02
_NEARLY_ALL = 0.9
_MIN_ODDS_RATIO, _LARGE_ODDS_RATIO = 2.5, 6
_MIN_FILLED_SHARE = 0.1
_SAME_SHAPE = 0.05
_SPIKE = 2.5
_NEAR_THE_MIDDLE = 0.15
_SENTINEL = re.compile(r"0|-1|-9|-?99+|-?999+\.9+|-?(32767|32768|65535|2147483648)")
_DEFAULT_WORDS = {"unknown", "unk", "undefined", "default", "(other)", "error"}


def find_missing(column: Compared, max_shift: float) -> Fault | None:
    """Find a rise of more than `max_shift` in the share of rows without a value."""
    rows, now, then = pd.isna(column.cells), column.today.missing, column.usual.missing
    is_new = then < _RARE / 2
    # Values that are often missing come and go with the day and the population.
    if now - then <= max_shift or not column.is_above(rows, then + max_shift, by_day=not is_new):
        return None
    if (odds_before := then * (1 - now) / (now * (1 - then))) > 1 / _MIN_ODDS_RATIO:
        return None
    is_mild = column.is_seasonal or then > 0.5 or odds_before > 1 / _LARGE_ODDS_RATIO
    doubt = Doubt.SOME if is_mild else Doubt.SLIGHT
    is_outage = is_new or (now > _NEARLY_ALL and then < 0.5)
    return Fault(
        "missing_values",
        f"{column.name} is missing in {percent(now)} of rows, against {percent_or_none(then)} in "
        f"{column.past.source}.",
        f"Check whatever supplies {column.name}.",
        rows,
        {column.name: column.redrawn(rows)},
        Doubt.NONE if is_outage else doubt,
        certainty=1 - odds_before,
        is_lost=True,
        is_blank=True,
        broken=Affected(values=(None,)),
    )


def find_filled(column: Compared) -> Fault | None:
    """Find one value that has taken the place of others."""
    usual, shares = column.usual, column.today.shares
    if not shares or usual.top_share > 1 - _RARE or usual.missing > 1 - _RARE:
        return None
    value = max(shares, key=lambda value: shares[value] - usual.share_at_most(value))
    now, then, rows = shares[value], usual.share_at_most(value), column.cells == value
    if now <= then:
        return None
    filled = (now - then) / (1 - then)
    if now - then < MIN_FAULTY_SHARE and filled < _NEARLY_ALL:
        return None
    if not column.is_above(rows, then * (1 - column.today.missing)):
        return None
    judge = _doubt_if_seasonal if column.is_seasonal else _doubt
    if (doubt := judge(column, value, rows, filled)) is None:
        return None
    is_exact = value in usual.shares or not then
    against = percent_or_none(then) if is_exact else f"under {percent(max(then, _RARE / 2))}"
    advice = f"Check whether whatever supplies {column.name} has failed, and gives a default."
    if filled >= _NEARLY_ALL:
        advice += " If it is not known when the model decides, retrain without it."
    return Fault(
        "filled_values",
        f"{column.name} is {quoted(value)} in {percent(now)} of rows, against {against} in "
        f"{column.past.source}.",
        advice,
        rows,
        {column.name: column.redrawn(rows)},
        doubt,
        certainty=filled / now,
        is_lost=True,
        is_blank=is_default(value) or _is_typical(column, value),
        broken=Affected(values=(value,)),
    )


def _doubt(column: Compared, value: Value, rows: Mask, filled: float) -> Doubt | None:
    """Return how doubtful the fault is in a column that ignores the season, or None if no fault."""
    then = column.usual.share_at_most(value)
    is_new = value not in column.usual.shares or then < _RARE
    if is_new and is_default(value):
        is_unseen = value not in column.usual.shares
        return Doubt.NONE if is_unseen or _keeps_shape(column, rows, then) else Doubt.SOME
    if filled >= _NEARLY_ALL:
        if not is_new:
            return Doubt.MUCH  # the traffic may be of one region, or one product
        return Doubt.SLIGHT if _is_typical(column, value) else Doubt.SOME
    if filled < _MIN_FILLED_SHARE or not _keeps_shape(column, rows, then):
        return None
    # More of one category, or of one side of a flag, is what any change of population looks like.
    if column.today.distinct <= 2 and column.usual.distinct == 2:
        return None
    if is_new:
        return Doubt.SLIGHT if column.is_numeric else Doubt.SOME
    is_likely_fill = is_default(value) or (column.is_numeric and _is_typical(column, value))
    return Doubt.MUCH if is_likely_fill and column.usual.distinct > 2 else None


def _doubt_if_seasonal(column: Compared, value: Value, rows: Mask, filled: float) -> Doubt | None:
    """Accept only a spike, in a column that has always had many values and seldom this one."""
    windows = column.past.windows
    seen = [column.usual, *windows]
    if np.median([part.distinct for part in windows or seen]) < MANY_VALUES:
        return None
    most_seen = max(part.share_at_most(value) for part in seen)
    if filled >= _NEARLY_ALL and windows:
        is_brief = column.past.has_times and column.cohort.days is None and not is_default(value)
        return None if is_brief or max(part.top_share for part in windows) > 0.5 else Doubt.NONE
    now, *others = sorted(column.today.shares.values(), reverse=True)
    rest = column.cells[~rows & ~pd.isna(column.cells)]
    is_apart = column.is_numeric and len(rest) and not rest.min() < value < rest.max()
    is_spike = column.today.shares[value] == now >= _SPIKE * max(others, default=0)
    if filled < _MIN_FILLED_SHARE or not column.is_above(rows, most_seen):
        return None
    if is_default(value):
        is_rare = max(part.shares.get(value, 0) for part in seen) < _RARE
        return Doubt.NONE if is_rare and (is_spike or is_apart) else None
    is_new = all(value not in part.shares for part in seen)
    return Doubt.NONE if is_new and is_spike and len(rest) >= len(rows) / 2 else None


def _keeps_shape(column: Compared, rows: Mask, usual_share: float) -> bool:
    """Return whether the column is as usual without the surplus of these rows."""
    surplus = np.flatnonzero(rows)[round(usual_share / (1 - usual_share) * (~rows).sum()) :]
    return column.distance(np.delete(column.cells, surplus)).is_within(_SAME_SHAPE)


def is_default(value: Value) -> bool:
    """Return whether programs commonly write this value when they have none."""
    if isinstance(value, str):
        return is_missing(value) or normalize(value) in _DEFAULT_WORDS
    return _SENTINEL.fullmatch(quoted(value)) is not None


def _is_typical(column: Compared, value: Value) -> bool:
    """Return whether an imputer might have chosen the value, as the mode, median or mean."""
    usual = column.usual
    if value == next(iter(usual.shares), None):
        return True
    if isinstance(value, str) or not usual.quantiles:
        return False
    low, high = sorted([np.median(usual.synthetic), usual.synthetic.mean()])
    margin = _NEAR_THE_MIDDLE * usual.synthetic.std()
    return bool(low - margin <= value <= high + margin)
