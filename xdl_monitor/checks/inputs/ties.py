"""Measures how closely each pair of columns goes together.

Each column becomes a few orthonormal contrasts: a line and a curve in a number's rank, or its
commonest categories. A tie's strength is the root of the pair's summed squared canonical
correlations, less what chance gives. For two numbers that rise together, it is near Spearman's rho.
"""

import math
from collections.abc import Mapping

import numpy as np
from scipy.special import chdtrc

from xdl_monitor.data.sample import Column, Floats, Ints

_MAX_ROWS = 3000
_MAX_CATEGORIES = 6
# A tie that rests on a few rows, or on missing values, comes and goes by itself.
_MIN_ROWS, _MIN_MINORITY = 10, 0.05
_MAX_PARTNERS = 4
_MIN_STRENGTH = 0.08
_BY_CHANCE = 1e-4


class Ties:
    """The ties among some columns, measured on one row of each cluster."""

    def __init__(self, columns: Mapping[str, Column], clusters: Ints) -> None:
        rows = np.sort(np.unique(clusters, return_index=True)[1])[:_MAX_ROWS]
        contrasts = [_contrasts(column.take(rows)) for column in columns.values()]
        widths = np.array([block.shape[1] for block in contrasts])
        matrix = np.hstack(contrasts).astype(np.float32)
        owners = np.eye(len(widths), dtype=np.float32).repeat(widths, axis=0)
        self.rows = len(rows)
        self._index = {name: index for index, name in enumerate(columns)}
        self._squares = np.asarray(owners.T @ np.square(matrix.T @ matrix) @ owners, float)
        self._freedom = np.outer(widths, widths)
        self._strengths = np.sqrt(np.maximum(0, self._squares - self._freedom / self.rows))
        np.fill_diagonal(self._strengths, 0)

    def strength(self, first: str, second: str) -> float:
        return float(self._strengths[self._index[first], self._index[second]])

    def likeness(self, first: str, second: str) -> float:
        """Return a tie's strength on a scale of 0 to 1, where 1 is a column's tie with itself."""
        return 1.0 if first == second else min(1.0, self.strength(first, second))

    def shortfall(self, first: str, second: str, strength: float) -> float:
        """Return how much weaker a tie is than `strength`, where the error is 1 / sqrt(rows).

        Adding half of what chance gives stabilises the variance of a noncentral chi-square.
        """
        pair = self._index[first], self._index[second]
        by_chance = self._freedom[pair] / self.rows / 2
        now = max(0.0, self._squares[pair] - by_chance)
        return math.sqrt(strength**2 + by_chance) - math.sqrt(now)

    def is_measured(self, name: str) -> bool:
        """Return whether a column varies enough to show any tie."""
        return bool(self._freedom[self._index[name], self._index[name]])

    def is_clear(self, first: str, second: str) -> bool:
        """Return whether two columns go together more than chance can explain."""
        pair = self._index[first], self._index[second]
        freedom, statistic = self._freedom[pair], self.rows * self._squares[pair]
        return bool(freedom and chdtrc(freedom, statistic) < _BY_CHANCE)

    def partners(self, name: str) -> dict[str, float]:
        """Return the few columns that this one clearly goes with, and the strength of each tie."""
        names, strengths = list(self._index), self._strengths[self._index[name]]
        return {
            names[other]: float(strengths[other])
            for other in np.argsort(-strengths, kind="stable")[:_MAX_PARTNERS]
            if strengths[other] >= _MIN_STRENGTH and self.is_clear(name, names[other])
        }


def _contrasts(column: Column) -> Floats:
    """Return orthonormal columns of mean 0 that stand for a column. A constant one has none."""
    column = column.take(is_present := ~column.is_missing[column.codes])
    counts, rows = column.counts(), len(is_present)
    fewest = max(_MIN_ROWS, _MIN_MINORITY * rows)
    if len(column) - counts.max() < fewest:
        return np.empty((rows, 0))
    if column.is_numeric:
        ranks = (np.cumsum(counts) - counts / 2) / len(column)
        # A curve that rests on the few rows of a third value would tie columns by chance.
        has_curve = len(column) - np.sort(counts)[-2:].sum() >= fewest
        by_value = np.column_stack([ranks, ranks**2] if has_curve else [ranks])
    else:
        commonest = np.argsort(-counts, kind="stable")[:_MAX_CATEGORIES]
        others = len(column) - np.cumsum(counts[commonest])
        commonest = commonest[(counts[commonest] >= _MIN_ROWS) & (others >= fewest)]
        by_value = np.arange(len(counts))[:, None] == commonest
    centred = np.zeros((rows, by_value.shape[1]))
    centred[is_present] = by_value[column.codes] - by_value[column.codes].mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred)
    is_kept = variances > 1e-6
    return np.asarray(centred @ (axes[:, is_kept] / np.sqrt(variances[is_kept])))
