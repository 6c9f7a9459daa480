"""What the search for faults works on, and what it finds."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.inputs.distribution import Cells, Distance, Distribution, Value
from xdl_monitor.checks.inputs.profile import Past
from xdl_monitor.data.sample import Column, Mask
from xdl_monitor.results.wording import number, percent
from xdl_monitor.seeds import stream
from xdl_monitor.stats.intervals import mean_error

MIN_FAULTY_SHARE = 0.05
MANY_VALUES = 10
"""A column with this many distinct values is a measurement, rather than a month or a flag."""
_DAYS_DIFFER = 1.8

Symptom = Literal[
    "missing_values",
    "filled_values",
    "changed_units",
    "renamed_values",
    "swapped_values",
    "broken_ties",
    "refused_rows",
]


class Doubt(Enum):
    """How readily a change of population could explain a symptom instead."""

    NONE = auto()
    """No population has such values."""
    SLIGHT = auto()
    """It could, if the columns that go with this one moved in proportion."""
    SOME = auto()
    """It also could if much else has moved, unless this column jumped."""
    MUCH = auto()
    """It also could if a column that goes with this one moved at all."""


@dataclass(frozen=True)
class Fault:
    """Something that happened to one or more columns.

    Attributes
    ----------
    symptom
        The kind of fault, which names its measure.
    what, advice
        What happened and what to do, in sentences.
    rows
        The rows that it may have happened to.
    repaired
        Each faulty column as it would be without the fault. The first is the finding's subject.
    doubt
        What else could explain it.
    certainty
        The share of `rows` that are faulty. It is under 1 if sound rows look the same.
    is_lost
        Whether the true values cannot be worked out, so that `repaired` is only a guess.
    is_blank
        Whether the rows hold no information: no value, or a default.
    is_proven
        Whether it can be told from a harmless change. If not, it is only for information.
    """

    symptom: Symptom
    what: str
    advice: str
    rows: Mask
    repaired: Mapping[str, Cells]
    doubt: Doubt = Doubt.NONE
    certainty: float = 1.0
    is_lost: bool = False
    is_blank: bool = False
    is_proven: bool = True

    @property
    def subject(self) -> str:
        return next(iter(self.repaired))


@dataclass(frozen=True)
class Compared:
    """One column of the window, beside its past. `alpha` is its share of the false-alarm rate."""

    name: str
    cells: Cells
    today: Distribution
    past: Past
    is_seasonal: bool
    cohort: Cohort
    alpha: float
    seed: int

    @property
    def usual(self) -> Distribution:
        return self.past.usual

    @property
    def is_numeric(self) -> bool:
        return bool(self.cells.dtype != object)

    @property
    def is_steady(self) -> bool:
        """Whether the column is known to ignore the calendar, which takes rows with times."""
        if self.is_seasonal or self.past.has_times:
            return not self.is_seasonal
        if self.cohort.days is None or self.today.distinct < 2:
            return False
        # One calm week may hide the weather from a rough test, but its days still differ.
        ranks = rankdata(Column.of(self.cells).codes)
        by_day = self.cohort.error((ranks - ranks.mean()) / len(ranks))
        return by_day < _DAYS_DIFFER * mean_error(ranks, self.cohort.clusters)

    @property
    def independent_share(self) -> float:
        return self.cohort.independent_rows / len(self.cells)

    @property
    def critical_value(self) -> float:
        """How many standard errors make a difference clear."""
        return float(ndtri(1 - self.alpha))

    @cached_property
    def moved(self) -> Distance:
        """How far the column lies from its baseline."""
        return self.distance(self.cells)

    @property
    def shift(self) -> float:
        """The size of `moved`, or the change in the share of missing values if that is larger."""
        return max(self.moved.size, abs(self.today.missing - self.usual.missing))

    def distance(self, cells: Cells) -> Distance:
        """Return how far some cells of this window lie from the column's baseline."""
        return self.usual.distance(cells, self.independent_share)

    def is_above(self, rows: Mask, share: float, *, by_day: bool = False) -> bool:
        """Return whether these rows are clearly more than a share measured on the baseline.

        With `by_day`, and in a seasonal column, a few unusual days are not enough.
        """
        now, share = float(rows.mean()), min(share, 1.0)
        if by_day or self.is_seasonal:
            error = self.cohort.error((rows - now) / len(rows))
            if now - share <= self.critical_value * error:
                return False
        error = mean_error(rows.astype(float), self.cohort.clusters)
        size = now * (1 - now) / error**2 if error else self.cohort.independent_rows
        # On the arcsine scale, a small share has the same error as a large one.
        rise = 2 * (math.asin(math.sqrt(now)) - math.asin(math.sqrt(share)))
        return rise > self.critical_value * math.sqrt(1 / size + 1 / self.usual.rows)

    def redrawn(self, rows: Mask, among: Cells | None = None) -> Cells:
        """Return the cells, with those of these rows drawn from the baseline or from `among`."""
        among = self.usual.stand_ins if among is None else among
        if not self.usual.is_listed and not self.usual.quantiles and not rows.all():
            among = self.cells[~rows]  # ids and free text, of which a profile keeps nothing
        if not len(among):
            return self.cells
        drawn = stream(self.seed, f"repair of {self.name}").choice(among, len(rows))
        kept = self.cells
        if drawn.dtype != kept.dtype:  # a column without any value looks numeric
            kept = np.full(len(rows), None if drawn.dtype == object else np.nan)
        return np.where(rows, drawn, kept)


def percent_or_none(share: float) -> str:
    return percent(share) if share else "none"


def quoted(value: Value) -> str:
    """Format a common value for a sentence."""
    return repr(value) if isinstance(value, str) else number(value, 6)
