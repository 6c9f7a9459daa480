"""Encodes a table's rows as float vectors, and decodes vectors to valid rows.

A layout refers to values, not codes, so networks that were trained on one sample work on another.
"""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from scipy.special import ndtri

from xdl_monitor.data.sample import Column, Floats, Inputs, Ints, Mask
from xdl_monitor.modalities.table import bins
from xdl_monitor.modalities.table.coded_table import CodedTable
from xdl_monitor.results import Condition, Record, digest
from xdl_monitor.results.redaction import MIN_SHARING

_MAX_CATEGORIES = 50
_MAX_KNOTS = 256
_LARGEST = 1e300
_SWAPPED_SHARE = 0.3


class _Coding(Record):
    """How one column is encoded. This is what a layout saves.

    - A `scale` is a normal score, which tames skew, outliers and infinities. It is interpolated
      between `knots`. Each has its score, and the score at which the next value starts.
    - `bins` are one-hot. They start at their `knots`, and missing values come last.
    - `categories` are one-hot, and are identified by a hash of their names.
    """

    kind: Literal["scale", "bins", "categories"]
    knots: tuple[float, ...] = ()
    scores: tuple[float, ...] = ()
    next_scores: tuple[float, ...] = ()
    names: tuple[str, ...] = ()

    @property
    def options(self) -> int:
        return len(self.names) if self.kind == "categories" else len(self.knots) + 1


class _Scale:
    """A scale applied to one sample: each code's score, and the boundaries between codes."""

    def __init__(self, coding: _Coding, column: Column) -> None:
        values = _numbers(column)
        self.is_known: Mask = (values >= coding.knots[0]) & (values <= coding.knots[-1])
        self.scores = np.nan_to_num(np.interp(values, coding.knots, coding.scores))
        self.boundaries = np.interp(
            values[~np.isnan(values)][:-1], coding.knots, coding.next_scores
        )


class _Choice:
    """A one-hot coding applied to one sample. Each option decodes to a typical code."""

    def __init__(self, coding: _Coding, column: Column) -> None:
        if coding.kind == "categories":
            position = {name: index for index, name in enumerate(coding.names)}
            options = np.array([position.get(_hash_category(value), -1) for value in column.values])
        else:
            values = _numbers(column)
            within = np.maximum(np.searchsorted(coding.knots, values, side="right") - 1, 0)
            options = np.where(np.isnan(values), len(coding.knots), within)
        self.is_known: Mask = options >= 0
        self.option_of_code: Ints = options % coding.options  # the rare share the last option
        by_row = self.option_of_code[column.codes]
        members = [column.codes[by_row == option] for option in range(coding.options)]
        self.code_of_option = np.array([_typical_code(codes, column) for codes in members])
        # Added to the logits, so that an option which this sample lacks is never decoded.
        self.penalties = np.array([0 if len(codes) else -np.inf for codes in members], np.float32)


class TableVectors:
    """The `Vectors` of a table: its continuous columns, then a one-hot block for each other."""

    grid = None

    def __init__(self, table: CodedTable, layout: Sequence[Any] | None = None) -> None:
        self._table = table
        codings = (
            list(map(_fit_coding, table.columns, table.edges))
            if layout is None
            else list(map(_Coding.model_validate, layout))
        )
        self.layout = [coding.model_dump(exclude_defaults=True) for coding in codings]
        self._scales: dict[int, _Scale] = {}
        self._choices: dict[int, _Choice] = {}
        for feature, (coding, column) in enumerate(zip(codings, table.columns, strict=True)):
            if coding.kind == "scale":
                self._scales[feature] = _Scale(coding, column)
            else:
                self._choices[feature] = _Choice(coding, column)
        self.continuous = len(self._scales)
        self.blocks = tuple(len(choice.penalties) for choice in self._choices.values())

    @property
    def unknown_share(self) -> float:
        encoders = self._scales | self._choices
        return max(
            float(np.mean(~encoders[feature].is_known[self._table.codes[:, feature]]))
            for feature in encoders
        )

    def phrases(self) -> list[tuple[str, str] | None]:
        """Return, for each dimension, the phrases for a low and for a high value.

        A dimension gets None if its option is too rare to show, or stands for many rare values.
        """
        table, phrases = self._table, list[tuple[str, str] | None]()
        phrases += [
            (f"lower {table.features[f]}", f"higher {table.features[f]}") for f in self._scales
        ]
        for feature, choice in self._choices.items():
            column, name = table.columns[feature], table.features[feature]
            for option in range(len(choice.penalties)):
                codes = np.flatnonzero(choice.option_of_code == option)
                is_pooled = len(codes) > 1 and not column.is_numeric
                if is_pooled or column.counts()[codes].sum() < MIN_SHARING:
                    phrases.append(None)
                    continue
                (phrase,) = Condition.phrases(
                    bins.conditions(name, column, codes[0], codes[-1] + 1)
                )
                phrases.append((f"not {phrase}", phrase))
        return phrases

    def encode(self, inputs: Inputs) -> Floats:
        codes = [column.codes for column in inputs.values()]
        vectors = np.zeros((len(codes[0]), self.continuous + sum(self.blocks)), np.float32)
        for position, (feature, scale) in enumerate(self._scales.items()):
            vectors[:, position] = scale.scores[codes[feature]]
        rows, start = np.arange(len(vectors)), self.continuous
        for size, (feature, choice) in zip(self.blocks, self._choices.items(), strict=True):
            vectors[rows, start + choice.option_of_code[codes[feature]]] = 1
            start += size
        return vectors

    def decode(self, vectors: Floats) -> Inputs:
        codes = np.empty((len(vectors), len(self._table.columns)), np.int32)
        for position, (feature, scale) in enumerate(self._scales.items()):
            codes[:, feature] = np.searchsorted(scale.boundaries, vectors[:, position])
        start = self.continuous
        for size, (feature, choice) in zip(self.blocks, self._choices.items(), strict=True):
            chosen = (vectors[:, start : start + size] + choice.penalties).argmax(axis=1)
            codes[:, feature] = choice.code_of_option[chosen]
            start += size
        return self._table.inputs(codes)

    def shift(self, inputs: Inputs, start: Inputs, end: Inputs) -> Inputs:
        """Move numbers as far along their scales. Other cells stay, unless `start` changes."""
        own, before, after = (
            np.column_stack([column.codes for column in rows.values()])
            for rows in (inputs, start, end)
        )
        codes = after.copy()
        for feature, scale in self._scales.items():
            move = scale.scores[after[:, feature]] - scale.scores[before[:, feature]]
            codes[:, feature] = np.searchsorted(
                scale.boundaries, scale.scores[own[:, feature]] + move
            )
        return self._table.inputs(np.where(after == before, own, codes))

    def augment(self, rows: Ints, rng: np.random.Generator) -> Inputs:
        """Swap some of each row's values for those of another of these rows."""
        codes = self._table.codes[rows]
        is_swapped = rng.random(codes.shape) < _SWAPPED_SHARE
        return self._table.inputs(np.where(is_swapped, rng.permutation(codes), codes))


def _fit_coding(column: Column, edges: Ints) -> _Coding:
    if not column.is_numeric:
        commonest = np.argsort(-column.counts(), kind="stable")[:_MAX_CATEGORIES]
        return _Coding(
            kind="categories", names=tuple(map(_hash_category, column.values[commonest]))
        )
    values = _numbers(column)
    if not _is_continuous(column):
        starts = values[edges[:-1]]
        return _Coding(kind="bins", knots=tuple(starts[~np.isnan(starts)].tolist()))
    shares = column.counts() / len(column)
    cumulative = np.cumsum(shares)
    knots = np.arange(len(values))
    if len(values) > _MAX_KNOTS:
        quantiles = np.searchsorted(cumulative, np.arange(_MAX_KNOTS) / _MAX_KNOTS)
        knots = np.unique([*quantiles, len(values) - 1])
    return _Coding(
        kind="scale",
        knots=tuple(values[knots].tolist()),
        scores=tuple(ndtri(cumulative - shares / 2)[knots].tolist()),
        next_scores=tuple(ndtri(np.minimum(cumulative, 1 - shares[-1] / 4))[knots].tolist()),
    )


def _is_continuous(column: Column) -> bool:
    """Return whether to use a scale. Bins suit a column with gaps or one dominant value better."""
    return (
        len(column.values) > bins.FEW_VALUES
        and not column.is_missing.any()
        and column.counts().max() < len(column) / 2
    )


def _numbers(column: Column) -> Floats:
    """Return a column's values clipped to be finite, or all NaN if it is no longer numeric."""
    if not column.is_numeric:
        return np.full(len(column.values), np.nan)
    return np.asarray(np.clip(column.values, -_LARGEST, _LARGEST))


def _hash_category(category: object) -> str:
    return digest(str(category))[:8]


def _typical_code(codes: Ints, column: Column) -> int:
    if not len(codes):
        return 0
    return int(
        np.sort(codes)[len(codes) // 2] if column.is_numeric else np.bincount(codes).argmax()
    )
