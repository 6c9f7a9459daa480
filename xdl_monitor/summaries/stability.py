"""The population stability index (PSI) of the scores and the columns, against the reference."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.data.sample import Column, Floats, Ints
from xdl_monitor.modalities.table.bins import FEW_VALUES, bin_edges, present_values
from xdl_monitor.results import Measure
from xdl_monitor.stats.intervals import by_cluster, normal_interval
from xdl_monitor.stats.proportions import IntervalEstimate
from xdl_monitor.summaries.estimates import as_measure
from xdl_monitor.summaries.performance import MIN_ROWS

_MAX_COLUMNS = 100
_QUANTILES = 10
_MAX_CATEGORIES = 20
_MIN_ROWS_PER_CATEGORY = 10
_ROWS_IN_AN_EMPTY_BIN = 0.5


def stability(
    traffic: Cohort, reference: Cohort, features: Sequence[str], alpha: float
) -> tuple[Measure, ...]:
    """Return the PSI of the model's output, and of the first `features` that are columns."""
    cohorts = traffic, reference
    if min(cohort.independent_rows for cohort in cohorts) < MIN_ROWS:
        return ()
    return tuple(
        as_measure(name, _psi(_bins(now, then), cohorts, alpha), subject)
        for name, subject, now, then in (
            *_outputs(traffic, reference),
            *islice(_columns(traffic, reference, features), _MAX_COLUMNS),
        )
    )


def _outputs(traffic: Cohort, reference: Cohort) -> Iterator[tuple[str, str, Column, Column]]:
    spaces, spec = (traffic.space, reference.space), traffic.space.model.output_spec
    if not spec.has_only_labels:
        is_many = len(spec.classes) > 2
        now, then = (s.scores.max(axis=1) if is_many else s.scores[:, -1] for s in spaces)
        yield "score_psi", "model", _rounded(now), _rounded(then)
    if spec.classes:
        now, then = (s.answers.astype(str).astype(object) for s in spaces)
        yield "decision_psi", "model", Column.of(now), Column.of(then)


def _rounded(scores: Floats) -> Column:
    """Keep seven digits. Equal rows can get scores that differ in the last, and share a bin."""
    fractions, exponents = np.frexp(scores)
    return Column.of(np.ldexp(fractions.astype(np.float32).astype(float), exponents))


def _columns(
    traffic: Cohort, reference: Cohort, features: Sequence[str]
) -> Iterator[tuple[str, str, Column, Column]]:
    index_of = {name: index for index, name in enumerate(traffic.space.features)}
    for name in features:
        now, then = (rows.space.column(index_of[name]) for rows in (traffic, reference))
        if now is not None and then is not None and not _is_free_text(then):
            yield "psi", name, now, then


def _is_free_text(column: Column) -> bool:
    """Return whether no value is common enough for a bin, so that the index could not move."""
    counts = column.counts()[~column.is_missing]
    return not column.is_numeric and 0 < counts.max(initial=0) < _MIN_ROWS_PER_CATEGORY


def _bins(now: Column, then: Column) -> list[Ints]:
    """Return the bin of each row of both columns. The missing value has the bin 0."""
    if now.is_numeric and then.is_numeric and present_values(then) > FEW_VALUES:
        # Each bin ends at a value of the reference. Those below and above all join the nearest.
        present = then.values[~then.is_missing]
        edges = bin_edges(then, _QUANTILES, point_mass=1 / _QUANTILES)
        ends = present[edges[(edges > 0) & (edges < len(present))] - 1]
        bins = [np.searchsorted(ends, column.values) for column in (now, then)]
    else:
        counts = np.where(then.is_missing, 0, then.counts())
        commonest = np.argsort(-counts, kind="stable")[:_MAX_CATEGORIES]
        named = then.values[commonest[counts[commonest] >= _MIN_ROWS_PER_CATEGORY]]
        bin_of = {value: number for number, value in enumerate(named, 1)}
        bins = [np.array([bin_of.get(v, 0) for v in column.values]) for column in (now, then)]
    return [
        np.where(column.is_missing, 0, 1 + of_values)[column.codes]
        for column, of_values in zip((now, then), bins, strict=True)
    ]


def _psi(bins: list[Ints], cohorts: tuple[Cohort, Cohort], alpha: float) -> IntervalEstimate:
    """Return the index of the first cohort against the second, given their rows' bins."""
    size = max(of_rows.max() for of_rows in bins) + 1
    counts = np.array([np.bincount(of_rows, minlength=size) for of_rows in bins])
    is_used = counts.any(axis=0)
    now, then = np.maximum(counts, _ROWS_IN_AN_EMPTY_BIN) / counts.sum(axis=1, keepdims=True)
    logs = np.log(now / then)
    value = float(((now - then) * logs)[is_used].sum())
    slopes = logs - then / now, -logs - now / then
    errors = map(_error, slopes, bins, cohorts)
    low, high = normal_interval(value, math.hypot(*errors), alpha)
    # The index is like a sum of squares. Chance adds to it, and near 0 its slopes hide its error.
    noise = sum(1 / cohort.independent_rows for cohort in cohorts)
    low -= (is_used.sum() - 1) * noise
    high += normal_interval(0, noise**0.5, alpha)[1] ** 2
    return IntervalEstimate(value, (max(0.0, low), high))


def _error(slopes: Floats, bins: Ints, cohort: Cohort) -> float:
    """Return the error from one cohort, given how the index moves with each bin's share."""
    influence = (slopes[bins] - slopes[bins].mean()) / len(bins)
    return float(np.linalg.norm(by_cluster(influence, cohort.clusters)))
