"""One input's rows beside its baseline, with the tests by which a sign counts as new."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.inputs.compared import is_clearly_above
from xdl_monitor.checks.inputs.faults import percent_or_none
from xdl_monitor.checks.inputs.media.faults import Excess, Fault
from xdl_monitor.data.sample import Floats, Ints, Mask
from xdl_monitor.results import Affected, Evidence, Statistics
from xdl_monitor.results.wording import percent

ROWS = "rows"
LEVELS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.98, 0.99)
TAIL = 0.02
MIN_RISE = 0.1

# Another mix of classes, topics or scenes can make a sign this many times as common.
ORDINARY_FACTOR = 3
_TAILS_AND_RISES = (TAIL, 0.07), (0.1, 0.2)
_INNER_TAILS = np.array([TAIL, 0.1, 0.2, 0.35, 0.5])
_SIGNS_TESTED = 10
_MADE_UP_ROWS = 1000
# A profile's quantiles are rounded, which must not put the rows that equal one beyond it.
_ROUNDING = 0.002


class Rows(ABC):
    """The texts of one column, or the images, of any sample.

    Attributes
    ----------
    subject, column
        Their name in findings, and among the model's inputs.
    """

    subject: str
    column: str

    @abstractmethod
    def measure(self, name: str) -> Floats:
        """Return a measurement of each row. For a sign, it is 1 if the row has it and 0 if not."""

    @abstractmethod
    def numbers(self, clusters: Ints) -> dict[str, float]:
        """Return what a profile keeps of the rows."""

    @abstractmethod
    def faults(self, window: "Window") -> Iterator[Fault | None]:
        """Try each fault in turn. One that can cause the signs of another comes before it."""

    @abstractmethod
    def examples(self, title: str, rows: Ints, ids: Sequence[str]) -> Evidence:
        """Show these rows, whose `ids` are given."""

    def resemble(self, rows: Mask, others: Sequence[Any]) -> bool:
        """Return whether these rows could be of one sort with the other texts or images."""
        return True

    def marked(self, sign: Affected) -> Mask:
        """Mark the rows in which the sum of the sign's measurements lies in its range."""
        values = np.sum([self.measure(str(name)) for name in sign.values], axis=0)
        ((low, high),) = sign.ranges
        above, below = -np.inf if low is None else low, np.inf if high is None else high
        return np.asarray((values > above) & (values < below))

    def shares(self, names: Iterable[str]) -> dict[str, float]:
        return {name: float(self.measure(name).mean()) for name in names}


def quantiles(name: str, values: Floats) -> dict[str, float]:
    """Return a measurement's distribution, as a profile keeps it."""
    found = np.quantile(values, LEVELS, method="nearest").tolist()
    return {f"{name} {level}": value for level, value in zip(LEVELS, found, strict=True)}


@dataclass(frozen=True)
class Window:
    """Today's rows, and their statistics in the baseline, which `source` names.

    A window that `is_lenient` finds weaker signs, so that a finding does not resolve too soon.
    """

    rows: Rows
    cohort: Cohort
    at_start: Sequence[Statistics]
    source: str
    alpha: float
    is_lenient: bool = False

    @property
    def baseline_rows(self) -> float:
        return sum(part[ROWS].value for part in self.at_start)

    def usual(self, name: str, otherwise: float = 0.0) -> float:
        """Return a statistic's mean over the baseline's windows."""
        values = [part[name].value if name in part else otherwise for part in self.at_start]
        return float(np.average(values, weights=[part[ROWS].value for part in self.at_start]))

    def named(self, prefix: str) -> list[str]:
        """Return the baseline's statistics whose names begin so."""
        return sorted({name for part in self.at_start for name in part if name.startswith(prefix)})

    def made_up(self, name: str) -> Floats:
        """Return values with the distribution that a measurement had in the baseline."""
        levels = (np.arange(_MADE_UP_ROWS) + 0.5) / _MADE_UP_ROWS
        parts = ([part[f"{name} {level}"].value for level in LEVELS] for part in self.at_start)
        return np.concatenate([np.interp(levels, LEVELS, values) for values in parts])

    def median(self, name: str) -> float:
        return self.usual(f"{name} 0.5")

    def against(self, excess: Excess) -> str:
        """Say how common a sign was before, to end a sentence on how common it is."""
        return f", against {percent_or_none(round(excess.before, 3))} in {self.source}."

    def in_words(self, excess: Excess, predicate: str) -> str:
        """Say how many rows do what the `predicate` says, and how many did."""
        return f"{percent(excess.rows.mean())} of them {predicate}{self.against(excess)}"

    def more_with(self, *names: str, least: float = MIN_RISE) -> Excess | None:
        """Find a rise in the rows with any of these signs, of which no row has two."""
        sign = Affected(values=names, ranges=((0, None),))
        return self.rise(sign, sum(map(self.usual, names)), least)

    def rise(self, sign: Affected, before: float, least: float = MIN_RISE) -> Excess | None:
        excess = self.excess(self.rows.marked(sign), before, least)
        return excess and replace(excess, sign=sign)

    def excess(self, rows: Mask, before: float, least: float = MIN_RISE) -> Excess | None:
        """Return the excess if it is at least `least`, and clearly more than a new mix brings."""
        now, errors = float(rows.mean()), float(ndtri(1 - self.alpha / _SIGNS_TESTED))
        if self.is_lenient:
            least, errors = least / 2, errors / 2
        ordinary = min(ORDINARY_FACTOR * before, 1 - (1 - before) / 10)
        if now < (limit := max(before + least, ordinary)):
            return None
        halfway = (before + ordinary) / 2
        if not is_clearly_above(rows, halfway, self.cohort, self.baseline_rows, errors):
            return None
        return Excess(rows, before, (now - before) / (1 - before), (limit - before) / (1 - before))

    def beyond(
        self, name: str, side: int, margin: float, drift: float, gap: float = 1
    ) -> Excess | None:
        """Find rows far below (`side` −1) or above (+1) the baseline's range of a measurement.

        They must be beyond it by the factor `margin`. All the rows may also have moved together, by
        up to the factor `drift`, as when reviews are longer this week. The far end of the
        distribution, which a fault in some rows leaves alone, shows how much they did. However
        alike the baseline's rows are, faulty ones must differ from its median by the factor `gap`.
        """
        now, then = (side * np.log(v) for v in (self.rows.measure(name), self.made_up(name)))
        moved = np.clip(np.quantile(now, 0.1) - np.quantile(then, 0.1), 0, math.log(drift))
        # If a few sound rows are extreme, a fault shows only against a wider tail.
        for tail, least in _TAILS_AND_RISES:
            edge = np.quantile(then, 1 - tail) + math.log(margin)
            usually = min(tail, float((then > edge).mean()) + TAIL / 2)
            is_beyond = now > max(edge + moved, np.median(then) + math.log(gap))
            if found := self.excess(is_beyond, usually, least):
                break
        else:
            return None
        # Faulty rows may also lie within the usual range, so count them from further in.
        edges = np.array([edge, *np.quantile(then, 1 - _INNER_TAILS)]) + _ROUNDING
        tails = np.array([0, *_INNER_TAILS])
        above, before = ((values[:, None] > edges).mean(axis=0) for values in (now, then))
        before = np.maximum(before, np.minimum(tails, LEVELS[0]))  # nothing is known beyond that
        shares = (above - before) / (1 - before)
        noise = np.sqrt(np.maximum(before, tails) * (1 / len(now) + 1 / self.baseline_rows))
        best = int(np.argmax(shares - (1 - shares) * (3 * noise + before / 2)))
        end = float(f"{math.exp(side * edges[best]):.4g}")
        sign = Affected(values=(name,), ranges=((end, None) if side > 0 else (None, end),))
        rows = self.rows.marked(sign)
        return Excess(rows, float(before[best]), float(shares[best]), found.limit, sign)
