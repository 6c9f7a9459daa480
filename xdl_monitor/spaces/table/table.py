"""The sample as a matrix of codes, and the model as a function of such matrices."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from xdl_monitor.results import Column, Floats, Inputs, Ints, Mask
from xdl_monitor.seeds import stream
from xdl_monitor.serving.model import Model
from xdl_monitor.spaces.table.bins import bin_edges, bin_of

_MOST_CELLS = 4_000_000


class Span(NamedTuple):
    """The values of one feature from code `low` up to, but not including, `high`."""

    feature: int
    low: int
    high: int

    def holds(self, codes: Ints) -> Mask:
        return (codes >= self.low) & (codes < self.high)


TableRule = tuple[Span, ...]
"""At most one span for each feature, in the features' order."""


class Table:
    """`codes` has a row for each input and a column for each feature."""

    def __init__(self, inputs: Inputs, model: Model) -> None:
        self.model = model
        self.features = tuple(inputs)
        self.columns = tuple(inputs.values())
        self.codes = np.column_stack([column.codes for column in self.columns])
        self.edges = [bin_edges(column) for column in self.columns]
        self.rows_at_once = max(1, _MOST_CELLS // len(self.columns))
        self._hash_factors = stream(0, "row hash").integers(2**63, size=len(self.columns)) | 1

    @cached_property
    def bins(self) -> Ints:
        """Each value's bin, with a row for each feature."""
        pairs = zip(self.columns, self.edges, strict=True)
        bins = np.stack([bin_of(column.codes, edges) for column, edges in pairs])
        return bins.astype(np.min_scalar_type(bins.max()))

    def inputs(self, codes: Ints) -> Inputs:
        return {
            name: Column(column.values, codes[:, index])
            for index, (name, column) in enumerate(zip(self.features, self.columns, strict=True))
        }

    def scores_of(self, blocks: Iterable[Ints]) -> Iterator[Floats]:
        """The scores of many small blocks of rows, a large batch at a time."""
        waiting, rows = list[Ints](), 0
        for block in blocks:
            if rows and rows + len(block) > self.rows_at_once:
                yield self.score(np.concatenate(waiting))
                waiting, rows = [], 0
            waiting.append(block)
            rows += len(block)
        if rows:
            yield self.score(np.concatenate(waiting))

    def score(self, codes: Ints) -> Floats:
        """The model's scores. Perturbed rows often coincide, and are then scored once."""
        hashes = np.einsum("ij,j->i", codes, self._hash_factors)  # wraps around, as a hash should
        position, kinds = pd.factorize(hashes)
        distinct = np.empty(len(kinds), int)
        distinct[position] = np.arange(len(codes))
        scores = self.model.score(self.inputs(codes.take(distinct, 0)))
        return np.asarray(scores.take(position, 0))
