"""The sample as a matrix of integer codes, which are cheap to perturb and to score."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from xdl_monitor.data.sample import Column, Floats, Inputs, Ints, Mask
from xdl_monitor.modalities.table.bins import bin_edges, bin_of
from xdl_monitor.modalities.table.effects import ValueGroups, group_by_effect, has_many_categories
from xdl_monitor.modalities.table.free_text import FreeText
from xdl_monitor.modalities.table.known_scores import KnownScores
from xdl_monitor.models.model import Model
from xdl_monitor.seeds import stream

EFFECT_QUERIES = 20_000

_MAX_CELLS = 4_000_000
_MIN_BACKGROUND_ROWS, _MAX_BACKGROUND_ROWS = 4, 100
_BINS_BY_EFFECT = 8
_LEADING_COLUMNS = 8
_KNOWN_ROWS_PER_CELL = 40


class Span(NamedTuple):
    """A condition on one feature: its code is from `low` up to, but not including, `high`.

    For free text, the value must also have (True) or lack (False) each of the `words`.
    """

    feature: int
    low: int
    high: int
    words: tuple[tuple[int, bool], ...] = ()

    def intersection(self, other: "Span") -> "Span":
        """Return the span that requires both this one and `other`, which is of the same feature."""
        low, high = max(self.low, other.low), min(self.high, other.high)
        if high - low == 1 or not other.words:  # a single text has no need of words
            return Span(self.feature, low, high)
        return Span(self.feature, low, high, tuple(sorted({*self.words, *other.words})))


TableRule = tuple[Span, ...]
"""At most one span for each feature, in the features' order."""


class CodedTable:
    """A table's sample, with the means to score any matrix of its columns' codes.

    `codes` has shape (rows, features). A code is a position in its column's distinct values.
    """

    def __init__(
        self,
        inputs: Inputs,
        model: Model,
        text: FreeText | None = None,
        effect_queries: int = EFFECT_QUERIES,
    ) -> None:
        self.model, self.text, self._effect_queries = model, text, effect_queries
        self.features = tuple(inputs)
        self.columns = tuple(inputs.values())
        self.codes = np.column_stack([column.codes for column in self.columns])
        self.edges = [bin_edges(column) for column in self.columns]
        outputs = len(model.output_spec.classes) or 1
        self.rows_at_once = max(1, _MAX_CELLS // (len(self.columns) + outputs))
        self._effects: dict[int, Floats] = {}
        self._hash_factors = stream(0, "row hash").integers(2**63, size=len(self.columns)) | 1
        self._known = KnownScores(_KNOWN_ROWS_PER_CELL * self.codes.size, outputs)

    @cached_property
    def bins(self) -> Ints:
        """The bin of each cell, with shape (features, rows)."""
        bins = np.stack(
            [
                self.groups(feature, _BINS_BY_EFFECT).of_code[column.codes]
                if has_many_categories(column)
                else bin_of(column.codes, self.edges[feature])
                for feature, column in enumerate(self.columns)
            ]
        )
        return bins.astype(np.min_scalar_type(bins.max()))

    def rows_meeting(self, span: Span) -> Mask:
        """Return which rows meet a span."""
        codes = self.columns[span.feature].codes
        is_met = (codes >= span.low) & (codes < span.high)
        for word, is_present in span.words:
            assert self.text is not None
            is_met &= self.text.rows_with(word, span.feature) == is_present
        return is_met

    def groups(self, feature: int, max_groups: int) -> ValueGroups:
        """Group a feature's values by their effect on the model's margins."""
        return group_by_effect(self.columns[feature], self.effects(feature), max_groups)

    def effects(self, feature: int) -> Floats:
        """Return the mean margins under each of a feature's distinct values."""
        if feature not in self._effects:
            self._effects[feature] = self.mean_margins(feature, self.columns[feature].values)
        return self._effects[feature]

    def mean_margins(self, feature: int, values: NDArray[Any]) -> Floats:
        """Return, for each value, the first rows' mean margins with the feature set to it."""
        rows = np.clip(
            self._effect_queries // len(values), _MIN_BACKGROUND_ROWS, _MAX_BACKGROUND_ROWS
        )
        background, means = self.codes[:rows], []
        step = max(1, self.rows_at_once // len(background))
        for batch in (values[start : start + step] for start in range(0, len(values), step)):
            inputs = dict(self.inputs(np.tile(background, (len(batch), 1))))
            inputs[self.features[feature]] = Column(
                batch, np.arange(len(batch)).repeat(len(background))
            )
            margins = self.model.task.margins(self.model.score(inputs))
            means.append(margins.reshape(len(batch), len(background), -1).mean(axis=1))
        return np.vstack(means)

    def inputs(self, codes: Ints) -> Inputs:
        """Turn a matrix of codes into model inputs."""
        return {
            name: Column(column.values, codes[:, index])
            for index, (name, column) in enumerate(zip(self.features, self.columns, strict=True))
        }

    def leading_columns(self, important: Sequence[int]) -> Inputs:
        """Return the few columns by which rows are compared, the `important` ones first."""
        ranked = list(dict.fromkeys([*important, *range(len(self.columns))]))[:_LEADING_COLUMNS]
        return {self.features[feature]: self.columns[feature] for feature in ranked}

    def score_blocks(self, blocks: Iterable[Ints]) -> Iterator[Floats]:
        """Score many small blocks of rows, and yield the scores in large batches."""
        batch, rows = list[Ints](), 0
        for block in blocks:
            if rows and rows + len(block) > self.rows_at_once:
                yield self.score(np.concatenate(batch))
                batch, rows = [], 0
            batch.append(block)
            rows += len(block)
        if rows:
            yield self.score(np.concatenate(batch))

    def score(self, codes: Ints) -> Floats:
        """Score a matrix of codes, asking the model only about rows that it has not been asked."""
        hashes = self._hashes(codes)
        if not len(new := np.flatnonzero(~self._known.has(hashes))):
            return self._known.get(hashes)
        scores = answered = self._score_distinct(codes, new, hashes[new])
        if len(new) < len(codes):
            scores = self._known.get(hashes)
            scores[new] = answered
        self._known.add(hashes[new], answered)
        return scores

    def score_afresh(self, codes: Ints) -> Floats:
        """Score a matrix of codes, with a count of queries that owes nothing to earlier steps."""
        return self._score_distinct(codes, np.arange(len(codes)), self._hashes(codes))

    def _hashes(self, codes: Ints) -> Ints:
        return np.asarray(np.einsum("ij,j->i", codes, self._hash_factors))  # wraps, as a hash may

    def _score_distinct(self, codes: Ints, rows: Ints, hashes: Ints) -> Floats:
        """Score these rows of the matrix. Those with equal hashes are scored once."""
        position, distinct_hashes = pd.factorize(hashes)
        distinct = np.empty(len(distinct_hashes), int)
        distinct[position] = rows
        scores = self.model.score(self.inputs(codes.take(distinct, 0)))
        return scores if len(distinct) == len(rows) else scores.take(position, 0)
