"""Finds numbers that were multiplied, offset or rounded on their way to the model."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from xdl_monitor.checks.inputs.compared import MANY_VALUES, Compared
from xdl_monitor.checks.inputs.faults import EVERY_VALUE, MIN_FAULTY_SHARE, Doubt, Fault, rows_with
from xdl_monitor.checks.inputs.marginal import LEVELS, Marginal, non_zero
from xdl_monitor.checks.shared.verdicts import MIN_ROWS
from xdl_monitor.data.sample import Floats
from xdl_monitor.results import Affected
from xdl_monitor.results.wording import number, percent

# No season or population multiplies a column by a huge factor, and few by a large one.
_HUGE_FACTOR, _LARGE_FACTOR, _MIN_FACTOR = 25, 4, 1.6
_MIN_OFFSET = 1.2
"""In standard deviations."""
_MIN_DISTANCE, _SAME_SHAPE = 0.2, 0.06
_MOSTLY_OUTSIDE = 0.5
# How many times the largest usual number a stray one is. In a year, a month grows 12-fold.
_FENCE, _SEASONAL_FENCE, _FAR_FENCE = 3, 5, 15
_MIN_RECENT_WINDOWS = 3
_NEARLY_CONSTANT = 0.98
_DAYS_IN_A_YEAR, _DAYS_IN_A_MONTH = 366, 31
# How far the logarithm of a factor may lie from a power of ten that it is taken for.
_REACH, _SEASONAL_REACH, _STRAY_REACH = 0.15, 0.4, 0.5


class _Conversion(NamedTuple):
    """A change of units: today's value is the true one times `factor`, plus `offset`."""

    factor: float = 1.0
    offset: float = 0.0

    def undone(self, column: Compared) -> Floats:
        return column.usual.rounded((column.cells - self.offset) / self.factor)

    def __str__(self) -> str:
        size, shift = abs(self.factor), _roughly(abs(self.offset))
        if self.factor == 1:
            return f"is about {shift} {'higher' if self.offset > 0 else 'lower'} than"
        if self.factor == -1:
            return "has the opposite sign to its values"
        times = f"{_roughly(size)} times" if size > 0.5 else f"1/{_roughly(1 / size)} of"
        turned = ", with the opposite sign," if self.factor < 0 else ""
        moved = f", {'plus' if self.offset > 0 else 'minus'} {shift}," if self.offset else ""
        return f"is{turned} about {times} its size{moved}"


def find_converted(column: Compared) -> Fault | None:
    """Find a change of units in every row."""
    if not _has_units(column):
        return None
    if column.today.distinct == 1 and column.usual.top_share < 1 and not column.is_seasonal:
        return None  # a default
    if factor := _huge_factor(column):
        return _converted(column, _Conversion(factor), Doubt.NONE)
    if column.is_seasonal:
        return _leap(column)
    by_rank = column.usual.rank_distance(column.cells, column.independent_share)
    moved = max(by_rank, column.moved)
    if moved.size < _MIN_DISTANCE or moved.p_value > column.alpha:
        return None
    is_outside = column.usual.is_outside(column.cells).mean() >= _MOSTLY_OUTSIDE
    if (conversion := _best_conversion(column, is_outside=is_outside)) is None:
        return None
    size = max(abs(conversion.factor), 1 / abs(conversion.factor))
    is_plain = is_outside or size >= _LARGE_FACTOR or conversion.factor < 0
    shift = abs(conversion.offset) / (column.usual.synthetic.std() or math.inf)
    if is_plain or size >= _MIN_FACTOR or shift >= _MIN_OFFSET:
        return _converted(column, conversion, Doubt.SLIGHT if is_plain else Doubt.SOME)
    return None


def find_strays(column: Compared) -> Fault | None:
    """Find rows whose numbers are far larger or smaller than any that the column used to hold."""
    if not _has_units(column):
        return None
    seen = [column.usual, *column.past.windows] if column.is_seasonal else [column.usual]
    known = np.concatenate([part.quantiles for part in seen])
    sizes, largest, fence = np.abs(column.cells), np.abs(known).max(), _FENCE
    if column.is_seasonal:
        fence = _SEASONAL_FENCE if _recent(column) else _FAR_FENCE
    high, low = fence * largest, np.abs(known).min() / fence
    candidates = {"larger": Affected(ranges=((None, -high), (high, None)))}
    if not column.is_seasonal and known.min() * known.max() > 0:
        candidates["smaller"] = Affected(ranges=((-low, 0), (0, low)))
    non_zero_share = np.mean(sizes > 0)
    for side, strays in candidates.items():
        rows = rows_with(strays, column.cells)
        is_many = rows.mean() >= MIN_FAULTY_SHARE * non_zero_share
        if is_many and column.is_above(rows, LEVELS[0] * non_zero_share):
            is_far = column.is_seasonal or np.median(sizes[rows]) > _FAR_FENCE * largest
            doubt = Doubt.NONE if is_far else Doubt.SLIGHT
            return _strayed(column, strays, f"far {side} than", doubt)
    rows = column.usual.is_outside(column.cells)
    if not column.is_seasonal and column.is_above(rows, _MOSTLY_OUTSIDE):
        ends = (None, column.usual.quantiles[0]), (column.usual.quantiles[-1], None)
        outside = Affected(ranges=ends, sound=tuple(column.usual.shares))
        return _strayed(column, outside, "outside the range of", Doubt.SLIGHT)
    return None


def find_rounded(column: Compared) -> Fault | None:
    """Find numbers that have lost digits."""
    today, usual = column.today, column.usual
    is_coarser = bool(usual.quantiles) and today.step > usual.step
    if column.is_seasonal or not is_coarser or today.top_share > _NEARLY_CONSTANT:
        return None
    # The step of a column with many digits is a matter of luck, and of no consequence.
    spread = np.ptp(usual.synthetic)
    if not spread / 50 <= today.step <= 2 * spread or 2 * today.distinct > usual.distinct:
        return None
    as_rounded = np.round(usual.synthetic / today.step) * today.step
    is_cut = np.nanmean(column.cells) < as_rounded.mean() - today.step / 4
    lost = column.redrawn(np.ones(len(column.cells), bool), np.linspace(0, today.step, 100))
    return Fault(
        "changed_units",
        f"{column.name} is rounded to the nearest {number(today.step)}, and was not in "
        f"{column.past.source}.",
        f"Check the type and the format in which {column.name} is stored and sent.",
        ~np.isnan(column.cells),
        {column.name: usual.rounded(column.cells + lost - (0 if is_cut else today.step / 2))},
        Doubt.SLIGHT,
        broken=EVERY_VALUE,
    )


def _huge_factor(column: Compared) -> float | None:
    """Return the factor by which small and large numbers alike have changed, if it is huge.

    A counter or a rate may get that far step by step, so it must also hold for the latest window.
    """
    latest = column.past.recent[-1:] if column.is_seasonal else []
    sizes = _sizes(column.today)
    ratios = [np.log(sizes / _sizes(part)) for part in (column.usual, *latest) if part.quantiles]
    if max(np.min(ratios), -np.max(ratios)) < math.log(_HUGE_FACTOR):
        return None
    if column.is_seasonal and np.max(ratios) < 0 and _may_start_again(column):
        return None
    spreads = [np.ptp(part.quantiles) for part in (column.today, column.usual)]
    if not column.is_seasonal and spreads[1] and 1 / 2 < spreads[0] / spreads[1] < 2:
        return None  # an offset
    return _snapped(math.exp(ratios[-1].mean()), _SEASONAL_REACH if column.is_seasonal else _REACH)


def _may_start_again(column: Compared) -> bool:
    """Return whether a column may be near 0 as a counter that was reset, or a wave that crosses."""
    today = column.today
    return today.step >= 1 or (today.distinct < MANY_VALUES and not column.past.is_current)


def _has_units(column: Compared) -> bool:
    """Return whether a column holds amounts, and its baseline enough of them to know their size."""
    is_known = column.usual.quantiles and column.usual.non_zero_rows >= MIN_ROWS
    return bool(is_known and column.today.quantiles) and not _is_part_of_a_date(column)


def _is_part_of_a_date(column: Compared) -> bool:
    """Return whether a column holds what a month, a week or a day of the year would."""
    today, usual = column.today, column.usual
    is_few_whole_numbers = min(today.step, usual.step) >= 1 and today.distinct <= _DAYS_IN_A_MONTH
    is_small = 0 <= np.nanmin(column.cells) <= np.nanmax(column.cells) <= _DAYS_IN_A_YEAR
    return column.is_seasonal and is_few_whole_numbers and bool(is_small)


def _sizes(distribution: Marginal) -> Floats:
    """Return a small, a middling and a large absolute value."""
    return np.quantile(np.abs(non_zero(np.array(distribution.quantiles))), [0.25, 0.5, 0.75])


def _best_conversion(column: Compared, *, is_outside: bool) -> _Conversion | None:
    """Return the conversion whose undoing gives the column its usual shape, if there is one."""

    def misfit(conversion: _Conversion) -> float:
        undone = conversion.undone(column)
        by_rank = column.usual.rank_distance(undone, column.independent_share)
        return max(fit.size - fit.noise for fit in (by_rank, column.distance(undone)))

    now = np.nanquantile(column.cells, LEVELS[1:-1], method="inverted_cdf")
    then = np.quantile(column.usual.synthetic, LEVELS[1:-1], method="inverted_cdf")
    best = min(_simple_conversions(column, now - then), key=misfit)
    # A factor and an offset together can also mimic a choice of rows from within the usual range.
    if misfit(best) > _SAME_SHAPE and is_outside and then.std() and now.std():
        factor = float(now.std() / then.std())
        best = _Conversion(factor, float(now.mean() - factor * then.mean()))
    return best if misfit(best) <= _SAME_SHAPE else None


def _simple_conversions(column: Compared, differences: Floats) -> Iterator[_Conversion]:
    """Yield the likely factors and offsets, the roundest first."""
    today, usual = column.today, column.usual
    factor = float(np.exp(np.log(_sizes(today) / _sizes(usual)).mean()))
    for size in (_snapped(factor), factor):
        yield from (_Conversion(size), _Conversion(-size))
    yield _Conversion(offset=float(np.median(differences)))
    # Common values show a conversion exactly.
    for now in map(float, list(today.shares)[:2]):
        for then in map(float, list(usual.shares)[:2]):
            yield _Conversion(offset=now - then)
            if now and then:
                yield _Conversion(now / then)


def _recent(column: Compared) -> list[Marginal]:
    """Return the windows that lead up to today, if there are enough to show the present season."""
    recent = [part for part in column.past.recent if part.quantiles]
    return recent if column.past.is_current and len(recent) >= _MIN_RECENT_WINDOWS else []


def _leap(column: Compared) -> Fault | None:
    """Find a seasonal column that has left all that it ever held, in one step from recent ones."""
    if not (recent := _recent(column)):
        return None
    if min(part.distinct for part in (column.today, *recent)) < MANY_VALUES:
        return None
    today, lately = np.array(column.today.quantiles), np.array([part.quantiles for part in recent])
    ever = np.concatenate([part.quantiles for part in (column.usual, *column.past.windows)])
    middle = np.median(today)
    is_new = today[1] > ever.max() or today[-2] < ever.min()
    if not is_new or max(middle - lately.max(), lately.min() - middle) < np.ptp(lately):
        return None
    if (np.diff(lately.ravel()) >= 0).all():
        return None  # a counter, which runs on while no audit looks
    offset = float(middle - np.median(lately[-1]))
    what = (
        f"has jumped by about {_roughly(offset)} since the last sound window, to values that it "
        "never held before"
    )
    return _converted(column, _Conversion(offset=offset), Doubt.SLIGHT, what)


def _converted(column: Compared, conversion: _Conversion, doubt: Doubt, what: str = "") -> Fault:
    what = what or f"{conversion} in {column.past.source}"
    rows, repaired = ~np.isnan(column.cells), {column.name: conversion.undone(column)}
    what = f"{column.name} {what}."
    return Fault("changed_units", what, _advice(column), rows, repaired, doubt, broken=EVERY_VALUE)


def _strayed(column: Compared, strays: Affected, relation: str, doubt: Doubt) -> Fault:
    """Describe stray rows, by a factor if dividing by it gives the column its usual shape."""
    rows = rows_with(strays, column.cells)
    ratio = float(np.median(np.abs(column.cells[rows])) / _sizes(column.usual)[1])
    factor = _snapped(ratio, _STRAY_REACH) if ratio else 1.0  # no factor turns a number into 0
    undone = np.where(rows, _Conversion(factor).undone(column), column.cells)
    if factor != 1 and column.distance(undone).is_within(_SAME_SHAPE):
        what = f"{column.name} {_Conversion(factor)} in {column.past.source}"
    else:
        what = f"{column.name} is {relation} nearly all its values in {column.past.source}"
        undone = column.redrawn(rows)
    what = f"In {percent(rows.mean())} of rows, {what}."
    repaired = {column.name: undone}
    return Fault("changed_units", what, _advice(column), rows, repaired, doubt, broken=strays)


def _advice(column: Compared) -> str:
    return f"Check the units and the formula of whatever supplies {column.name}."


def _snapped(factor: float, reach: float = _REACH) -> float:
    """Return the nearest power of ten if its logarithm is within reach, and else the factor."""
    power = round(math.log10(factor))
    return 10.0**power if abs(math.log10(factor) - power) <= reach else factor


def _roughly(amount: float) -> str:
    return number(float(f"{amount:.2g}"))
