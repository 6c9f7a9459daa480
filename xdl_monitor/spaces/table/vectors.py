"""Rows as float vectors, for a VAE or an oracle, and vectors back as valid rows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from xdl_monitor.results import Column, Floats, Inputs, Ints
from xdl_monitor.spaces.table import bins
from xdl_monitor.spaces.table.table import Table

_MOST_CATEGORIES = 50


@dataclass(frozen=True)
class _Scale:
    """A numeric column by its normal scores, which tame skew, outliers and infinities."""

    scores: Floats
    boundaries: Floats


@dataclass(frozen=True)
class _Choice:
    """A column as one of a few options, each of which decodes to a typical code."""

    option_of_code: Ints
    code_of_option: Ints


class TableVectors:
    grid = None

    def __init__(self, table: Table) -> None:
        self._table = table
        self._scales = {
            feature: _scale(column)
            for feature, column in enumerate(table.columns)
            if _is_continuous(column)
        }
        self._choices = {
            feature: _Choice(*bins.typical_values(column, table.edges[feature], _MOST_CATEGORIES))
            for feature, column in enumerate(table.columns)
            if feature not in self._scales
        }
        self.continuous = len(self._scales)
        self.blocks = tuple(len(choice.code_of_option) for choice in self._choices.values())

    def encode(self, inputs: Inputs) -> Floats:
        codes = [column.codes for column in inputs.values()]
        numbers = [scale.scores[codes[feature], None] for feature, scale in self._scales.items()]
        one_hots = [
            np.eye(len(choice.code_of_option))[choice.option_of_code[codes[feature]]]
            for feature, choice in self._choices.items()
        ]
        return np.hstack([*numbers, *one_hots], dtype=np.float32)

    def decode(self, vectors: Floats) -> Inputs:
        codes = np.empty((len(vectors), len(self._table.columns)), np.int32)
        for position, (feature, scale) in enumerate(self._scales.items()):
            codes[:, feature] = np.searchsorted(scale.boundaries, vectors[:, position])
        start = self.continuous
        for size, (feature, choice) in zip(self.blocks, self._choices.items(), strict=True):
            codes[:, feature] = choice.code_of_option[vectors[:, start : start + size].argmax(1)]
            start += size
        return self._table.inputs(codes)


def _is_continuous(column: Column) -> bool:
    """Columns that are mostly one value, or have gaps, are modelled better by their bins."""
    return (
        column.is_numeric
        and len(column.values) > bins.FEW_VALUES
        and not column.is_missing.any()
        and column.counts().max() < len(column) / 2
    )


def _scale(column: Column) -> _Scale:
    shares = column.counts() / len(column)
    running = np.cumsum(shares)
    return _Scale(scores=ndtri(running - shares / 2), boundaries=ndtri(running[:-1]))
