"""Reads every row of a window in parts of bounded size, each of them a uniform sample.

One scan deals the rows out by the hashes of their ids, so all copies of an id meet in one part,
however far apart the log has them. Past a size, the parts wait in a temporary file that has no name
and is gone when the process ends.
"""

import math
import pickle
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from itertools import chain, groupby
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from xdl_monitor.data.sample import ColumnKind, Ints, Sample
from xdl_monitor.results import RowCounts, Window
from xdl_monitor.traffic.duplicate_ids import DuplicateMerger
from xdl_monitor.traffic.keys import Keys, keys_of
from xdl_monitor.traffic.sampling import needed_columns, read_rows
from xdl_monitor.traffic.scan import Scan
from xdl_monitor.traffic.source import Batch, Rows, TrafficSource
from xdl_monitor.traffic.spec import SourceSpec

_BYTES_IN_MEMORY = 32_000_000
# Rows are dealt to this many piles first, and a pile that is too large is dealt again. Dealing
# each batch straight to thousands of parts would cut it into crumbs.
_MAX_PILES = 32

_Piece = tuple[Batch, NDArray[Any], Keys]
"""Some rows, with their ids and keys."""


class WholeWindow:
    """The rows that an audit of this window could have sampled, without their outcomes.

    `counts` and `warnings` are set once `parts` has yielded its first.
    """

    counts: RowCounts

    def __init__(
        self,
        source: TrafficSource,
        features: Mapping[str, ColumnKind],
        spec: SourceSpec,
        until: datetime | None,
    ) -> None:
        self._source, self._features, self._until = source, features, until
        self._spec = replace(spec, label=None, group=None)
        self.warnings: list[str] = []

    def parts(self, size: int) -> Iterator[Sample]:
        """Yield each usable row once, in parts of at most about `size` ids."""
        spec = self._spec
        roles = needed_columns(self._source, self._features, spec.protected, spec)
        scan = Scan(self._source, roles, spec, self._until)
        with SpooledTemporaryFile(_BYTES_IN_MEMORY) as file:
            piles = _Piles(file, _MAX_PILES, 1)
            scan.run(piles.offer)
            self.warnings = [*self._source.warnings, *scan.verify()]
            self.counts = scan.counts()
            for pieces in piles.in_parts(self.counts.in_window, size):
                yield self._read(pieces, scan.window)

    def _read(self, pieces: Iterator[_Piece], window: Window) -> Sample:
        batches, ids_of_batches, keys = zip(*_joined(pieces), strict=True)
        all_ids = np.concatenate(ids_of_batches)
        order = np.unique(keys_of(all_ids, self._spec.seed), return_index=True)[1]
        rows, ids = Rows(batches, order), all_ids[order]
        if len(ids) < len(all_ids):
            merger = DuplicateMerger(ids, list(self._features), self._spec)
            for batch, *ids_and_keys in zip(batches, ids_of_batches, keys, strict=True):
                merger.offer(batch, np.arange(len(batch.table)), *ids_and_keys)
            rows = merger.merge()[1]
        counts = RowCounts(in_window=self.counts.in_window, sampled=len(ids))
        sample, unusable = read_rows(rows, ids, self._features, self._spec, window, counts)
        return sample.without(unusable)


class _Piles:
    """Rows in a file, dealt to `count` piles by their keys. Each pile keeps the log's order.

    `stride` skips the digits of a key that an earlier deal has used.
    """

    def __init__(self, file: IO[bytes], count: int, stride: int) -> None:
        self._file, self._stride = file, stride
        self._offsets: list[list[int]] = [[] for _ in range(count)]

    def offer(self, batch: Batch, rows: Ints, ids: NDArray[Any], keys: Keys) -> None:
        piles = keys // np.uint64(self._stride) % np.uint64(len(self._offsets))
        for pile in np.unique(piles).tolist():
            chosen = np.flatnonzero(piles == pile)
            self._offsets[pile].append(self._file.tell())
            pickle.dump((batch.take(rows[chosen]), ids[chosen], keys[chosen]), self._file)

    def in_parts(self, rows: float, size: int) -> Iterator[Iterator[_Piece]]:
        """Share out these piles, which hold about so many `rows`, into parts of about `size`."""
        count = len(self._offsets)
        if rows <= size * count:
            parts = math.ceil(count / (size * count // rows))
            for part in range(parts):
                if offsets := sorted(chain(*self._offsets[part::parts])):
                    yield self._pieces(offsets)
            return
        smaller = min(_MAX_PILES, math.ceil(rows / count / size))
        for offsets in self._offsets:
            with SpooledTemporaryFile(_BYTES_IN_MEMORY) as file:
                again = _Piles(file, smaller, self._stride * count)
                for batch, ids, keys in _joined(self._pieces(offsets), _MAX_PILES):
                    again.offer(batch, np.arange(len(ids)), ids, keys)
                yield from again.in_parts(rows / count, size)

    def _pieces(self, offsets: list[int]) -> Iterator[_Piece]:
        for offset in offsets:
            self._file.seek(offset)
            yield pickle.load(self._file)  # only this process can have written it


def _joined(pieces: Iterator[_Piece], at_most: float = math.inf) -> Iterator[_Piece]:
    """Join neighbours whose cells are written alike, as reading a batch has a cost of its own."""

    def form(numbered: tuple[int, _Piece]) -> object:
        number, (batch, _, _) = numbered
        return batch.table.schema, batch.decimal, batch.is_typed, batch.origin, number // at_most

    for _, run in groupby(enumerate(pieces), form):
        batches, ids, keys = zip(*(piece for _, piece in run), strict=True)
        table = pa.concat_tables([batch.table for batch in batches])
        yield replace(batches[0], table=table), np.concatenate(ids), np.concatenate(keys)
