"""One column of the window, set beside its baseline."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.inputs.marginal import Cells, Distance, Marginal
from xdl_monitor.checks.inputs.profile import ColumnHistory
from xdl_monitor.data.sample import Column, Mask
from xdl_monitor.seeds import stream
from xdl_monitor.stats.intervals import mean_error

MANY_VALUES = 10
"""A column with this many distinct values is a measurement, rather than a month or a flag."""
_DAYS_DIFFER = 1.8


@dataclass(frozen=True)
class Compared:
    """A column's cells and history. `alpha` is the column's share of the false-alarm rate."""

    name: str
    cells: Cells
    today: Marginal
    past: ColumnHistory
    is_seasonal: bool
    cohort: Cohort
    alpha: float
    seed: int

    @property
    def usual(self) -> Marginal:
        return self.past.usual

    @property
    def is_numeric(self) -> bool:
        return bool(self.cells.dtype != object)

    @property
    def is_steady(self) -> bool:
        """Whether the column is known to ignore the calendar. Only rows with times can show it."""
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
        return is_clearly_above(rows, share, self.cohort, self.usual.rows, self.critical_value)

    def redrawn(self, rows: Mask, among: Cells | None = None) -> Cells:
        """Return the cells, with those of these rows drawn from the baseline or from `among`."""
        among = self.usual.synthetic if among is None else among
        if not self.usual.is_listed and not self.usual.quantiles and not rows.all():
            among = self.cells[~rows]  # ids and free text, of which a profile keeps nothing
        if not len(among):
            return self.cells
        drawn = stream(self.seed, f"repair of {self.name}").choice(among, len(rows))
        kept = self.cells
        if drawn.dtype != kept.dtype:  # a column without any value looks numeric
            kept = np.full(len(rows), None if drawn.dtype == object else np.nan)
        return np.where(rows, drawn, kept)


def is_clearly_above(
    rows: Mask, share: float, cohort: Cohort, baseline_rows: float, errors: float
) -> bool:
    """Return whether these rows are so many standard `errors` more than a baseline's `share`."""
    now, error = float(rows.mean()), mean_error(rows.astype(float), cohort.clusters)
    size = now * (1 - now) / error**2 if error else cohort.independent_rows
    # On the arcsine scale, a small share has the same error as a large one.
    rise = 2 * (math.asin(math.sqrt(now)) - math.asin(math.sqrt(share)))
    return rise > errors * math.sqrt(1 / size + 1 / baseline_rows)
