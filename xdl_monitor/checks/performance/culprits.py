"""Finds the columns that are behind a rise in loss, where that is clear.

A column's misfit is the loss that a correction for each of its levels would win back, beyond what
recalibrating the whole model would. A column is named if its misfit has grown since the baseline,
and no other column could account for that as well. Its signal is the share of the outcomes'
variance that it explains by itself. A column is also named if it alone has lost that.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import takewhile
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.linalg import orth

from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.performance.fair_baseline import has_few_classes
from xdl_monitor.checks.performance.predictions import Predictions
from xdl_monitor.checks.shared.descriptions import Description
from xdl_monitor.data.sample import Column, Floats, Ints
from xdl_monitor.results import Estimate, Statistics
from xdl_monitor.stats.folds import explained_share, held_out_sums

_MISFIT, _SIGNAL = "misfit_of_", "signal_of_"
# Smaller shares are left out of the profile, and count as 0.
_MIN_STORED = 0.01
_ROUNDING = 1e-9
_MAX_CULPRITS = 3
_MIN_SHARE_OF_RISE = 0.15
_MIN_STANDARD_ERRORS = 4.0
# The share of its misfit that a column must keep when its closest rivals are allowed for.
_MIN_OWN_SHARE = 0.5
_RIVALS = 5
_MIN_SIGNAL = 0.04
# The share of its signal below which a column has lost it, and above which the others keep theirs.
_SIGNAL_LOST, _SIGNAL_KEPT = 0.25, 0.75
_TRAIT_QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)


LevelsOf = Callable[[Cohort], Iterable[tuple[str, Ints]]]


def suspects(context: Context) -> LevelsOf:
    """Return what may be named: a table's columns, or else traits and tested words or marks."""
    space = context.space
    if not has_few_classes(context):
        return lambda _: ()
    if not context.traffic.has_traits:
        columns = [feature for feature in context.features if space.column(feature) is not None]
        return lambda cohort: ((context.name(f), cohort.space.levels(f)) for f in columns)
    describe = Description.of(space).among(context.features).columns
    return lambda cohort: ((name, _binned(column)) for name, column in describe(cohort).items())


def _binned(column: Column) -> Ints:
    if not column.is_numeric:
        return column.codes
    return np.searchsorted(np.quantile(column.cells(), _TRAIT_QUANTILES), column.cells())


class Culprit(NamedTuple):
    """A column, and the share of the added loss that correcting for it would win back.

    The share is None for a column that has lost its signal, since no correction restores that.
    """

    name: str
    share: float | None


class Misfits:
    """The model's errors on some rows, level by level of each column that `levels_of` gives."""

    def __init__(self, rows: Predictions, levels_of: LevelsOf) -> None:
        self.levels_of = levels_of
        self._rows, self._clusters = rows, rows.cohort.clusters[rows.is_known]
        self._levels = {name: levels[rows.is_known] for name, levels in levels_of(rows.cohort)}
        self._root = np.sqrt(rows.weights / rows.weights.sum())[:, None]

    @cached_property
    def statistics(self) -> Statistics:
        """Each column's misfit, as a share of the loss, and its signal."""
        shares = {}
        for name, levels in self._levels.items():
            shares[_MISFIT + name] = self._misfit(name).value
            shares[_SIGNAL + name] = explained_share(levels, self._rows.observed, self._clusters)[0]
        return {name: Estimate(round(s, 3)) for name, s in shares.items() if s >= _MIN_STORED}

    def culprits(self, at_start: Sequence[Statistics], rise: float) -> list[Culprit]:
        """Return the columns that are clearly behind this `rise` in loss, the worst first."""
        now = [self.statistics]
        signal_then, signal_now = self._means(at_start, _SIGNAL), self._means(now, _SIGNAL)
        emptied = [
            name
            for name, signal in signal_then.items()
            if signal >= _MIN_SIGNAL and signal_now[name] < _SIGNAL_LOST * signal
        ]
        misfitting = self._misfitting(self._means(at_start, _MISFIT), rise)
        # The neighbours of a column that lost its signal fill in for it, and so look guilty.
        if found := list(takewhile(lambda c: not emptied or c.name in emptied, misfitting)):
            return found
        others_then, others_now = (
            sum(signal for name, signal in signals.items() if name not in emptied)
            for signals in (signal_then, signal_now)
        )
        others_hold = others_then >= _MIN_SIGNAL and others_now >= _SIGNAL_KEPT * others_then
        return [Culprit(emptied[0], None)] if len(emptied) == 1 and others_hold else []

    def _misfitting(self, before: Mapping[str, float], rise: float) -> Iterator[Culprit]:
        """Yield the column that wins back most after those already named, while one stands out."""
        named: list[str] = []
        left = 1.0
        while len(named) < min(_MAX_CULPRITS, len(before)):
            misfits = {name: self._misfit(name, named) for name in before if name not in named}
            shares = {
                name: min(left, (misfit.value * (1 + rise) - before[name]) / rise)
                for name, misfit in misfits.items()
            }
            best, *rivals = sorted(shares, key=shares.__getitem__, reverse=True)[: 1 + _RIVALS]
            misfit, error = misfits[best]
            own = min((self._misfit(best, [*named, r]).value for r in rivals), default=misfit)
            is_clear = misfit > _MIN_STANDARD_ERRORS * error and own >= _MIN_OWN_SHARE * misfit
            if shares[best] < _MIN_SHARE_OF_RISE or not is_clear:
                return
            yield Culprit(best, shares[best])
            named.append(best)
            left -= shares[best]

    def _means(self, windows: Sequence[Statistics], prefix: str) -> dict[str, float]:
        return {
            name: fmean(window.get(prefix + name, Estimate(0.0)).value for window in windows)
            for name in self._levels
        }

    def _misfit(self, name: str, allowed_for: Sequence[str] = ()) -> Estimate:
        """Return the share of the loss that the column's correction wins back after the others'."""
        errors, correction = self._errors.ravel(), self._corrections[name]
        if allowed_for:
            others = np.column_stack([self._corrections[other] for other in allowed_for])
            errors, correction = (_without(others, values) for values in (errors, correction))
        by_row = (errors * correction).reshape(len(self._root), -1).sum(axis=1)
        if (agreement := by_row.sum()) <= _ROUNDING * (errors @ errors):
            return Estimate(0.0)
        loss = np.square(self._root * self._rows.residuals).sum()
        scale = agreement / (correction @ correction) / loss
        error = np.linalg.norm(by_row - by_row.mean())
        return Estimate(float(scale * agreement), float(scale * error))

    @cached_property
    def _calibration(self) -> Floats:
        """An orthonormal basis of the ways to recalibrate the whole model."""
        rows = self._rows
        slopes = rows.centred(rows.predicted) / (rows.predicted.std() or 1)
        terms = np.column_stack([np.eye(rows.bands.max() + 1)[rows.bands], slopes])
        return np.asarray(orth(self._root * terms))

    @cached_property
    def _errors(self) -> Floats:
        return self._recalibrated(self._root * self._rows.residuals)

    @cached_property
    def _corrections(self) -> dict[str, Floats]:
        return {name: self._correction(levels) for name, levels in self._levels.items()}

    def _correction(self, levels: Ints) -> Floats:
        """Return the mean error at each row's level, learnt from other folds."""
        weights = self._root**2
        sums = held_out_sums(levels, self._root * self._errors, self._clusters)
        sizes = held_out_sums(levels, weights, self._clusters) + weights.mean()
        return self._recalibrated(self._root * sums / sizes).ravel()

    def _recalibrated(self, values: Floats) -> Floats:
        return np.asarray(values - self._calibration @ (self._calibration.T @ values))


def _without(terms: Floats, values: Floats) -> Floats:
    return np.asarray(values - terms @ np.linalg.lstsq(terms, values)[0])
