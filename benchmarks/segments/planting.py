"""Draws a segment of 5% of a table's rows, and changes the outcomes in it."""

import numpy as np
import pandas as pd

from benchmarks.real.tables import features_of
from xdl_monitor.data.sample import Floats, Mask

_SHARE, _TOLERANCE = 0.05, 0.005
_ATTEMPTS = 3000


def draw_segment(rows: pd.DataFrame, columns: int, rng: np.random.Generator) -> Mask:
    """Return the rows that meet a random condition on each of so many columns.

    A table that has no such segment gets one of more columns.
    """
    for _ in range(_ATTEMPTS):
        inside = np.ones(len(rows), bool)
        for left, name in enumerate(rng.choice(features_of(rows), columns, replace=False)):
            share = (_SHARE / inside.mean()) ** (1 / (columns - left))
            narrowed = inside & _condition(rows[name], inside, min(share, 1), rng)
            if not 0 < narrowed.sum() < 0.8 * inside.sum():  # each condition has to matter
                break
            inside = narrowed
        else:
            if abs(inside.mean() - _SHARE) <= _TOLERANCE:
                return inside
    return draw_segment(rows, columns + 1, rng)


def changed(rows: pd.DataFrame, inside: Mask, scores: Floats, way: int) -> pd.DataFrame:
    """Change the outcomes inside, in one of two ways.

    Values rise or fall by a standard deviation. Classes each become the next, or all become the one
    that the model expects least there.
    """
    labels = rows.label.to_numpy()
    if rows.label.dtype == float:
        other = labels + (1, -1)[way] * labels.std()
    else:
        classes, index = np.unique(labels, return_inverse=True)
        least = scores[inside].mean(axis=0).argmin()
        other = classes[np.full(len(rows), least) if way else (index + 1) % len(classes)]
    return rows.assign(label=np.where(inside, other, labels))


def _condition(column: pd.Series, among: Mask, share: float, rng: np.random.Generator) -> Mask:
    if column.dtype != float:
        values = column.unique()
        chosen = rng.choice(values, rng.integers(1, min(3, len(values)) + 1), replace=False)
        return np.asarray(column.isin(chosen))
    if rng.random() < 0.5:
        return np.asarray(column <= column[among].quantile(share))
    return np.asarray(column > column[among].quantile(1 - share))
