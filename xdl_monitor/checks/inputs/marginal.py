"""Summarises a column's values in a few numbers, and measures how far other values lie from them.

Numbers are compared in single precision, so that it does not matter how a file stored them.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr

from xdl_monitor.data.sample import Column, Floats, Ints, Mask
from xdl_monitor.results import Estimate, Statistics

Cells = NDArray[Any]
"""A value for each row: numbers with NaN for a missing one, or texts with None."""
Value = float | str

LEVELS = np.array([0.02, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.98])
_MIN_NUMBERS = 10
# A profile cannot be erased, so it holds only short values that many independent rows share.
_MIN_SHARE, _MIN_CLUSTERS, _MAX_LENGTH = 0.01, 5, 60
_MAX_VALUES = 16
_NEARLY_ALL = 0.95
_SIGNIFICANT_DIGITS = 5
_SYNTHETIC_ROWS = 1000
_ROUNDING_ERROR, _FLOAT32_ERROR = 1e-14, 2e-7
_NOISE_IN_ERRORS = 1.2


class Distance(NamedTuple):
    """How far some values lie from a distribution.

    `size` is the share of rows that would have to change, `noise` what sampling alone may add to
    that, and `p_value` the chance of so clear a difference if there is none.
    """

    size: float
    noise: float
    p_value: float

    def is_within(self, tolerance: float) -> bool:
        return self.size <= tolerance + self.noise


@dataclass(frozen=True)
class Marginal:
    """A column's marginal distribution in one or more windows.

    Attributes
    ----------
    rows, missing
        The number of independent rows, and the share of them without a value.
    distinct
        The number of distinct values.
    shares
        The common values, commonest first, with their shares of the rows that have a value.
    quantiles
        The quantiles at `LEVELS`, or none for text or too few numbers. Zeros are left out, since a
        change of units leaves them alone and many columns hold little else.
    step
        The power of ten that the numbers are rounded to, or 0.
    """

    rows: float
    missing: float
    distinct: float
    shares: Mapping[Value, float]
    quantiles: tuple[float, ...] = ()
    step: float = 0.0

    @classmethod
    def of(cls, cells: Cells, clusters: Ints) -> Self:
        """Summarise a column's cells, given each row's cluster."""
        rows, is_present = int(clusters.max()) + 1, ~pd.isna(cells)
        column = Column.of(cells[is_present])
        shares = column.counts() / max(1, len(column))
        pairs = np.unique(column.codes.astype(int) * rows + clusters[is_present])
        is_shared = np.bincount(pairs // rows, minlength=len(shares)) >= _MIN_CLUSTERS
        values = column.values.tolist()
        common = {
            values[code]: float(shares[code])
            for code in np.argsort(-shares, kind="stable")[:_MAX_VALUES]
            if is_shared[code] and shares[code] >= _MIN_SHARE
            if len(str(values[code])) <= _MAX_LENGTH
        }
        summary = rows, float(1 - is_present.mean()), len(values), common
        if not column.is_numeric or np.count_nonzero(column.cells()) < _MIN_NUMBERS:
            return cls(*summary)
        return cls(*summary, _quantiles(column, is_shared), _step(column.values))

    @classmethod
    def pooled(cls, parts: Sequence["Marginal"]) -> Self:
        """Combine the distributions of several windows."""
        present = [part for part in parts if part.missing < 1]
        shares: defaultdict[Value, float] = defaultdict(float)
        for part in present:
            for value, share in part.shares.items():
                shares[value] += share / len(present)
        numeric = [part for part in parts if part.quantiles]
        # An average of quantiles might be a value that the column never holds.
        quantiles = zip(*(part.quantiles for part in numeric), strict=True)
        return cls(
            sum(part.rows for part in parts),
            float(np.mean([part.missing for part in parts])),
            max(part.distinct for part in parts),
            dict(sorted(shares.items(), key=lambda item: -item[1])),
            tuple(sorted(values)[len(values) // 2] for values in quantiles),
            min((part.step for part in numeric), default=0.0),
        )

    def statistics(self) -> Statistics:
        """Return the distribution as part of a profile."""
        numbers = {"rows": self.rows, "missing": round(self.missing, 4), "distinct": self.distinct}
        for value, share in self.shares.items():
            name = f"text {value}" if isinstance(value, str) else f"number {_shortest(value)}"
            numbers[name] = round(share, 4)
        if self.quantiles:
            names = (f"quantile {level}" for level in LEVELS)
            numbers |= dict(zip(names, map(_shortest, self.quantiles), strict=True), step=self.step)
        return {name: Estimate(float(number)) for name, number in numbers.items()}

    @classmethod
    def read(cls, statistics: Statistics) -> Self:
        """Rebuild a distribution from its `statistics`."""
        numbers = {name: estimate.value for name, estimate in statistics.items()}
        shares: dict[Value, float] = {}
        for name in sorted(numbers, key=lambda name: -numbers[name]):
            kind, _, value = name.partition(" ")
            if kind in ("text", "number"):
                shares[value if kind == "text" else float(np.float32(value))] = numbers[name]
        summary = numbers["rows"], numbers["missing"], numbers["distinct"], shares
        if "step" not in numbers:
            return cls(*summary)
        quantiles = _as_float32(np.array([numbers[f"quantile {level}"] for level in LEVELS]))
        return cls(*summary, tuple(quantiles.tolist()), numbers["step"])

    @property
    def top_share(self) -> float:
        """The share of the commonest value."""
        return max(self.shares.values(), default=0.0)

    @property
    def is_listed(self) -> bool:
        """Whether nearly every row holds one of the common values."""
        return sum(self.shares.values()) >= _NEARLY_ALL

    @property
    def present_rows(self) -> float:
        return max(1.0, self.rows * (1 - self.missing))

    @property
    def non_zero_rows(self) -> float:
        return max(1.0, self.present_rows * (1 - self.shares.get(0.0, 0)))

    def share_at_most(self, value: Value) -> float:
        """Return a value's share or, if it is not common, the most that its share can be."""
        if value in self.shares:
            return self.shares[value]
        least_listed = min(self.shares.values()) if len(self.shares) >= _MAX_VALUES else 0
        unlisted = max(0.0, 1 - sum(self.shares.values()))
        return min(unlisted, max(least_listed, _MIN_SHARE, _MIN_CLUSTERS / self.present_rows))

    @cached_property
    def synthetic(self) -> Cells:
        """Made-up values with this distribution, in order. Empty if too little is known of it."""
        if not self.quantiles:
            counts = [math.ceil(share * _SYNTHETIC_ROWS) for share in self.shares.values()]
            is_text = any(isinstance(value, str) for value in self.shares)
            return np.array(list(self.shares), object if is_text else float).repeat(counts)
        if self.is_listed:
            counts = [round(share * _SYNTHETIC_ROWS) for share in self.shares.values()]
            return np.sort(np.array(list(self.shares)).repeat(counts))
        zeros = round(self.shares.get(0.0, 0) * _SYNTHETIC_ROWS)
        others = np.interp(np.linspace(0, 1, _SYNTHETIC_ROWS - zeros), LEVELS, self.quantiles)
        return np.sort(np.append(self.rounded(others), np.zeros(zeros)))

    def rounded(self, numbers: Floats) -> Floats:
        """Round numbers as the column's are."""
        return _as_float32(np.round(numbers / self.step) * self.step if self.step else numbers)

    def distance(self, cells: Cells, independent_share: float = 1.0) -> Distance:
        """Compare the cells that have a value with the common values' shares and the quantiles."""
        present = cells[~pd.isna(cells)]
        if not len(present) or not (self.shares or self.quantiles):
            return Distance(0.0, 1.0, 1.0)
        counts = pd.Series(present).value_counts().to_dict() if self.shares else {}
        now = np.array([counts.get(value, 0) for value in self.shares]) / len(present)
        then = np.array(list(self.shares.values()))
        variance = 1 / (len(present) * independent_share) + 1 / self.present_rows
        by_value = _distance(now, then, variance)
        if present.dtype == object:
            size = (np.abs(now - then).sum() + abs(now.sum() - then.sum())) / 2
            return by_value._replace(size=float(size))
        by_rank = self.rank_distance(present, independent_share)
        size = max(by_value.size, by_rank.size * np.count_nonzero(present) / len(present))
        return Distance(size, by_value.noise, 2 * min(by_value.p_value, by_rank.p_value, 0.5))

    def rank_distance(self, numbers: Floats, independent_share: float = 1.0) -> Distance:
        """Return the Kolmogorov-Smirnov distance of the non-zero numbers, at the quantiles."""
        ordered = np.sort(non_zero(numbers))
        if not len(ordered) or not self.quantiles:
            return Distance(0.0, 1.0, 1.0)
        below = np.searchsorted(ordered, self.quantiles, "left") / len(ordered)
        up_to = np.searchsorted(ordered, self.quantiles, "right") / len(ordered)
        variance = 1 / (len(ordered) * independent_share) + 1 / self.non_zero_rows
        return _distance(np.clip(LEVELS, below, up_to), LEVELS, variance)

    def is_outside(self, numbers: Floats) -> Mask:
        """Mark the numbers that lie beyond the outermost quantiles, and are not common values."""
        is_beyond = (numbers < self.quantiles[0]) | (numbers > self.quantiles[-1])
        return np.asarray(is_beyond & ~np.isin(numbers, list(self.shares)))


def cells_of(column: Column) -> Cells:
    """Return a column's cells, with numbers rounded to single precision."""
    return (_as_float32(column.values) if column.is_numeric else column.values)[column.codes]


def _as_float32(numbers: Floats) -> Floats:
    """Round to single precision. Infinity becomes the largest number, and sin(π) becomes 0."""
    numbers = np.where(np.abs(numbers) < _ROUNDING_ERROR, 0, numbers)
    largest = float(np.finfo(np.float32).max)
    return np.asarray(np.clip(numbers, -largest, largest).astype(np.float32), float)


def non_zero(numbers: Floats) -> Floats:
    """Return the numbers that are neither 0 nor missing."""
    return numbers[np.abs(numbers) > 0]


def _distance(now: Floats, then: Floats, variance: float) -> Distance:
    """Compare two sets of shares. `variance` is the sum of their inverse sample sizes."""
    gaps, middles = np.abs(now - then), (now + then) / 2
    errors = np.sqrt(np.maximum(middles * (1 - middles), variance) * variance)
    p_value = 2 * max(1, len(gaps)) * ndtr(-np.max(gaps / errors, initial=0))
    noise = _NOISE_IN_ERRORS * math.sqrt(variance)
    return Distance(float(np.max(gaps, initial=0)), noise, min(1.0, p_value))


def _quantiles(column: Column, is_shared: Mask) -> tuple[float, ...]:
    """Return the quantiles. One that few rows share is averaged with the values beside it."""
    codes = np.quantile(column.codes[column.cells() != 0], LEVELS, method="inverted_cdf")
    values = column.values
    starts = np.clip(codes - 1, 0, max(0, len(values) - 3))
    blurred = [values[start : start + 3].mean() for start in starts]
    return tuple(np.sort(_as_float32(np.where(is_shared[codes], values[codes], blurred))).tolist())


def _step(numbers: Floats) -> float:
    sizes = np.abs(non_zero(numbers))
    first = math.floor(math.log10(np.median(sizes)))
    for step in (10.0**power for power in range(first, first - _SIGNIFICANT_DIGITS, -1)):
        is_on_grid = np.abs(sizes - np.round(sizes / step) * step) <= _FLOAT32_ERROR * sizes
        if is_on_grid.mean() >= _NEARLY_ALL:
            return step
    return 1.0 if np.mean(sizes % 1 == 0) >= _NEARLY_ALL else 0.0


def _shortest(number: float) -> float:
    """Return the shortest decimal that is this number in single precision."""
    return float(str(np.float32(number)))
