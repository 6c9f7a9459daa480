"""Tells a fault in one column from a change in who or what the traffic is about.

A fault changes one column and leaves the rest alone. Older customers, or one region, also move the
columns that go with age or region.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from xdl_monitor.checks.inputs.blanks import is_default
from xdl_monitor.checks.inputs.compared import Compared
from xdl_monitor.checks.inputs.faults import Doubt, Fault
from xdl_monitor.checks.inputs.marginal import Distance

_BY_CHANCE = 0.02
# A partner moves by about the column's distance times their tie. This share of that is enough.
_IN_PROPORTION = 0.3
_CLEAR_MOVE = 0.05
_MIN_COLUMNS_MOVED = 2
_MIN_STEADY_WINDOWS = 2
_JUMP = 3
_TELLING_TIE, _CLOSE_TIE = 0.3, 0.5


def is_change_of_population(
    fault: Fault, column: Compared, witnesses: Mapping[str, Compared]
) -> bool:
    """Return whether the `witnesses`, which are other columns, explain the column's symptom."""
    if fault.doubt is Doubt.NONE:
        return False
    # The weather has always moved. That says nothing of a column that ignores the calendar, or of
    # one whose latest windows already allow for it.
    is_season_known = column.is_steady or (column.is_seasonal and column.past.is_current)
    partners = [
        (tie, witness.moved)
        for name, tie in column.past.partners.items()
        if (witness := witnesses.get(name)) and not (witness.is_seasonal and is_season_known)
    ]
    has_moved = any(move.p_value * len(partners) < _BY_CHANCE for _, move in partners)
    if has_moved and (fault.doubt is Doubt.MUCH or _moved_in_proportion(column, partners)):
        return True
    if fault.doubt is Doubt.SLIGHT:
        return False
    if column.is_steady and not column.past.recent and any(t >= _TELLING_TIE for t, _ in partners):
        return False  # no window shows whether it jumped, but a close partner has stayed put
    return has_much_moved(witnesses) and not _has_jumped(column)


def may_be_one_segment(fault: Fault, column: Compared) -> bool:
    """Return whether traffic of one category, such as one region, would look just the same.

    That is so if no other column goes closely with this one. A flag that is stuck on its usual side
    is taken for a fault all the same, and so is a default.
    """
    if fault.doubt is not Doubt.MUCH or column.is_numeric:
        return False
    value = next(iter(column.today.shares))
    is_commonest = value == next(iter(column.usual.shares))
    is_stuck_flag = is_commonest and column.usual.distinct == 2
    # A tie may owe little to a lesser category.
    needed = _TELLING_TIE if is_commonest else _CLOSE_TIE
    is_tied = max(column.past.partners.values(), default=0) >= needed
    return not (is_tied or is_stuck_flag or is_default(value))


def _moved_in_proportion(column: Compared, partners: Sequence[tuple[float, Distance]]) -> bool:
    """Regress the partners' moves on those that their ties predict."""
    predicted = np.array([min(tie, 1.0) * column.shift for tie, _ in partners])
    moves = np.array([move.size for _, move in partners])
    return bool(predicted @ moves >= _IN_PROPORTION * predicted @ predicted)


def has_much_moved(witnesses: Mapping[str, Compared]) -> bool:
    """Return whether the season has changed, or several columns have."""
    moved = [
        column
        for column in witnesses.values()
        if column.moved.p_value < column.alpha and column.moved.size >= _CLEAR_MOVE
    ]
    return len(moved) >= _MIN_COLUMNS_MOVED or any(column.is_seasonal for column in moved)


def _has_jumped(column: Compared) -> bool:
    """Return whether the latest ordinary windows lay much nearer to the baseline than today."""
    usual, recent = column.usual, column.past.recent
    if len(recent) < _MIN_STEADY_WINDOWS:
        return False
    shifts = (max(usual.distance(w.synthetic).size, abs(w.missing - usual.missing)) for w in recent)
    return column.shift > _JUMP * max(shifts)
