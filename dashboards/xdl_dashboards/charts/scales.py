"""Maps values to places along an axis, and chooses the values that it marks."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

from xdl_dashboards.charts.lettering import width_of

Ticks = dict[float, str]
"""The label of each marked value."""

_MARGIN = 0.05
_LABEL_GAP = 16
_DATE_ROOM = 64


@dataclass(frozen=True)
class Span:
    """The values at the two ends of an axis, and how they are written."""

    low: float
    high: float
    is_share: bool = False
    is_whole: bool = False

    @classmethod
    def around(
        cls, values: Iterable[float | None], *, is_share: bool = False, is_whole: bool = False
    ) -> Self:
        """Return a span with a margin beyond the least and the greatest value."""
        known = [value for value in values if value is not None] or [0]
        low, high = min(known), max(known)
        is_flat = math.isclose(low, high, rel_tol=1e-9, abs_tol=1e-300)
        margin = _MARGIN * ((abs(low) or 1) if is_flat else high - low)
        return cls(low - margin, high + margin, is_share, is_whole)

    def place(self, value: float, start: float, end: float) -> float:
        """Return where a value lies on an axis from `start` to `end`. One beyond is at the edge."""
        share = (value - self.low) / (self.high - self.low)
        return start + min(max(share, 0), 1) * (end - start)

    def ticks(self, most: int) -> Ticks:
        """Return round values, which part the span in at most this many steps."""
        least = max((self.high - self.low) / most, self.is_whole)
        power = 10.0 ** math.floor(math.log10(least))
        step = next(size * power for size in (1, 2, 5, 10, 20) if size * power >= least)
        numbers = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        ticks = {number * step: self._label(number * step) for number in numbers}
        # One mark gives no scale.
        return ticks if len(ticks) > 1 or least == self.is_whole else self.ticks(most + 1)

    def ticks_across(self, length: float) -> Ticks:
        """Return as many `ticks` as have room for their labels, side by side."""
        for most in range(7, 1, -1):
            ticks = self.ticks(most)
            room = max(map(width_of, ticks.values()), default=0) + _LABEL_GAP
            if room * most <= length:
                break
        if len(ticks) < 2:
            return ticks
        first, second, *_ = (self.place(value, 0, length) for value in ticks)
        return dict([*ticks.items()][:: math.ceil(room / (second - first))])

    def _label(self, value: float) -> str:
        text = f"{100 * value:.10g}%" if self.is_share else f"{value:,.12g}"
        return text.replace("-", "−")


def date_ticks(dates: Sequence[datetime], length: float) -> Ticks:
    """Mark a few of the dates that are drawn, as timestamps, each with its day, month and year."""
    distinct = sorted({date.astimezone(UTC) for date in dates})
    least_gap = (distinct[-1] - distinct[0]) * _DATE_ROOM / length
    marked = distinct[-1:]
    for date in distinct[-2::-1]:
        if marked[-1] - date >= least_gap:
            marked.append(date)
    under = "%Y" if len({date.date() for date in marked}) == len(marked) else "%H:%M"
    return {date.timestamp(): f"{date.day} {date:%b}\n{date:{under}}" for date in marked}
