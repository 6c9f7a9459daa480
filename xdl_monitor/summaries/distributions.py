"""Tallies the sample's columns. Rare values are pooled, so that no row can be recovered."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.data.sample import Column, Floats
from xdl_monitor.results import Distribution
from xdl_monitor.results.redaction import MIN_SHARING

PREDICTION = "(prediction)"

_MAX_FEATURES = 12
_MAX_VALUES = 200
_OTHER = "(other)"


def distributions(cohort: Cohort, features: Sequence[str]) -> tuple[Distribution, ...]:
    """Tally the model's answers, the rows' traits, and the first `features` that are columns."""
    space = cohort.space
    classes = np.array(space.model.output_spec.classes, object)
    predictions = classes[space.answers.astype(int)] if len(classes) else space.answers
    columns = {PREDICTION: Column.of(predictions)}
    for name in features[:_MAX_FEATURES]:
        if (column := space.column(space.features.index(name))) is not None:
            columns[name] = column
    columns |= cohort.traits
    tallies = (_tally(name, column) for name, column in columns.items())
    return tuple(tally for tally in tallies if tally.counts)


def _tally(name: str, column: Column) -> Distribution:
    is_present = ~column.is_missing & (column.counts() > 0)
    if column.is_numeric:
        is_present &= np.isfinite(column.values)
    values, counts = column.values[is_present], column.counts()[is_present]
    min_count = max(MIN_SHARING, counts.sum() // _MAX_VALUES)
    if not column.is_numeric:
        is_common = counts >= min_count
        tally = dict(zip(values[is_common], counts[is_common].tolist(), strict=True))
        if rare_rows := int(counts[~is_common].sum()):
            tally[_OTHER] = tally.get(_OTHER, 0) + rare_rows
        return Distribution(name=name, values=tuple(tally), counts=tuple(tally.values()))
    # Rare numbers are pooled with their neighbours, and each pool is shown as its mean.
    cells, ends = np.repeat(values, counts), [0]
    for end in np.cumsum(counts).tolist():
        leaves_small_pool = 0 < len(cells) - end < min_count
        if end - ends[-1] >= min_count and not leaves_small_pool:
            ends.append(end)
    means = tuple(_mean(cells[start:end]) for start, end in pairwise(ends))
    return Distribution(name=name, values=means, counts=np.diff(ends).tolist())


def _mean(pool: Floats) -> float:
    """Return the mean of sorted numbers: exactly if they are all equal, and without overflow."""
    return float(pool[0] if pool[0] == pool[-1] else (pool / len(pool)).sum())
