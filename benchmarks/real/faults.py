"""What is done to sound traffic: pipeline faults, and a harmless shift of population."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

MARKER_RATES = (0.1, 0.4)
_SOME_ROWS = 0.2
_SHRINKS_BY, _GOES_MISSING_IN = 0.8, 0.4
# A column with fewer distinct numbers is a flag or a code, which has no units to get wrong.
_MIN_DISTINCT_NUMBERS = 5


class Planted(NamedTuple):
    """Rows with a fault, and the columns that it changed."""

    rows: pd.DataFrame
    culprits: tuple[str, ...]


_Change = Callable[[pd.Series, np.random.Generator], object]


def _in_some_rows(column: pd.Series, broken: object, rng: np.random.Generator) -> pd.Series:
    return column.mask(rng.random(len(column)) < _SOME_ROWS, broken)


_OF_A_NUMBER: dict[str, _Change] = {
    "times_100": lambda column, _: column * 100,
    "times_100_in_a_fifth": lambda column, rng: _in_some_rows(column, column * 100, rng),
    "zero_in_a_fifth": lambda column, rng: _in_some_rows(column, 0.0, rng),
    "offset": lambda column, _: column + 2 * column.std(),
    "divided_by_100": lambda column, _: column / 100,
    "constant": lambda column, _: column.median(),
    "null": lambda _column, _: np.nan,
}
FAULTS = (*_OF_A_NUMBER, "swapped", "renamed", "misjoined")
SLOW_FAULTS = ("shrinking", "going_missing")


def plant(
    fault: str, rows: pd.DataFrame, by_reliance: Sequence[str], rng: np.random.Generator
) -> Planted:
    """Plant a fault in the first of the features, most relied on first, that it can happen to."""
    numbers = quantities(rows, by_reliance)
    if fault == "swapped":
        first, second = numbers[:2]
        changes = {first: rows[second], second: rows[first]}
    elif fault == "renamed":
        name = next(name for name in by_reliance if rows[name].dtype != float)
        commonest = rows[name].mode()[0]
        changes = {name: rows[name].replace(commonest, f"{commonest}_v2")}
    elif fault == "misjoined":
        changes = {by_reliance[0]: rng.permutation(rows[by_reliance[0]].to_numpy())}
    else:
        changes = {numbers[0]: _OF_A_NUMBER[fault](rows[numbers[0]], rng)}
    return Planted(rows.assign(**changes), tuple(changes))


def plant_slowly(
    fault: str,
    rows: pd.DataFrame,
    by_reliance: Sequence[str],
    progress: pd.Series,
    rng: np.random.Generator,
) -> Planted:
    """Plant a fault in the most relied on number, growing with each row's `progress` to 1."""
    name = quantities(rows, by_reliance)[0]
    if fault == "shrinking":
        column = rows[name] * (1 - _SHRINKS_BY * progress)
    else:
        column = rows[name].mask(rng.random(len(rows)) < _GOES_MISSING_IN * progress)
    return Planted(rows.assign(**{name: column}), (name,))


def shifted(
    rows: pd.DataFrame, by_reliance: Sequence[str], rng: np.random.Generator
) -> pd.DataFrame:
    """Keep about half of the rows: the higher the most relied on number, the likelier.

    Every row that stays is real and keeps its outcome, so nothing is broken.
    """
    ranks = rows[quantities(rows, by_reliance)[0]].rank(pct=True).fillna(0.5)
    return rows[rng.random(len(rows)) < ranks]


def quantities(rows: pd.DataFrame, features: Sequence[str]) -> list[str]:
    """Return those of the features that hold amounts, in the same order."""
    return [
        name
        for name in features
        if rows[name].dtype == float and rows[name].nunique() >= _MIN_DISTINCT_NUMBERS
    ]
