"""One pass over a log: offers the window's rows to a collector, and counts the unusable ones."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import islice

import numpy as np

from xdl_monitor.config import Settings
from xdl_monitor.errors import EmptyWindowError, InputError
from xdl_monitor.results import Ints, Mask, Rejection, RowCounts, Window
from xdl_monitor.traffic import cells
from xdl_monitor.traffic.log import Batch, Log, Period
from xdl_monitor.traffic.reservoir import Collector
from xdl_monitor.traffic.times import TimeColumn
from xdl_monitor.traffic.windows import period_ending, within


class Scan:
    def __init__(self, log: Log, settings: Settings, until: datetime | None) -> None:
        self._log, self._traffic, self._version = log, settings.traffic, settings.model.version
        self._dated: tuple[TimeColumn, Period] | None = None
        if self._traffic.time is not None:
            times = TimeColumn(log, self._traffic.time, self._traffic)
            self._dated = times, period_ending(until, log, times, settings)
        elif until is not None:
            raise InputError("A window needs traffic.time, the column that dates each row.")
        self._period = period = self._dated[1] if self._dated else None
        self.window = Window(since=period.since, until=period.until) if period else Window()
        self._position = self._lines = self._in_window = 0
        self._rejected: Counter[str] = Counter()
        self._examples: defaultdict[str, list[str]] = defaultdict(list)

    def run(self, columns: Sequence[str], collector: Collector) -> RowCounts:
        """The counts, but for how many rows the collector keeps."""
        for batch in self._log.batches(columns, self._period):
            self._position += batch.passed_over
            self._offer(batch, collector)
            self._position += len(batch.table)
            self._lines += batch.passed_over + len(batch.table) + len(batch.faults)
        rejections = tuple(
            Rejection.of(reason, count, self._examples[reason])
            for reason, count in self._rejected.most_common()
        )
        if 2 * self._rejected.total() > self._lines or (rejections and not self._in_window):
            raise InputError(f"Too few rows of {self._log.name} can be used. {rejections[0]}")
        if not self._in_window:
            where = f" in {self.window}" if self._period else ""
            whose = (
                f" of version {self._version!r}" if self._traffic.version and self._version else ""
            )
            raise EmptyWindowError(f"{self._log.name} has no rows{whose}{where}.")
        return RowCounts(
            in_window=self._in_window,
            sampled=0,
            rejected=self._rejected.total(),
            rejections=rejections,
        )

    def _offer(self, batch: Batch, collector: Collector) -> None:
        for reason, place in batch.faults:
            self._reject(reason, 1, [place])
        rows: Ints = np.arange(len(batch.table))
        if self._dated and len(rows):
            times = self._dated[0].read(batch)
            self._reject_cells(batch, rows, np.isnat(times), self._dated[1].column, "is no time")
            rows = rows[within(times, self._dated[1])]
        if self._traffic.version is not None and len(rows):
            rows = self._of_the_version(batch, rows, self._traffic.version)
        ids = self._position + rows
        if self._traffic.id is not None and len(rows):
            named = cells.ids(batch.column(self._traffic.id).take(rows), self._traffic.id)
            unnamed = named.is_null().to_numpy(zero_copy_only=False)
            self._reject_cells(batch, rows, unnamed, self._traffic.id, "is missing")
            rows, ids = rows[~unnamed], named.drop_null().to_numpy(zero_copy_only=False)
        collector.offer(batch, rows, ids)
        self._in_window += len(rows)

    def _of_the_version(self, batch: Batch, rows: Ints, column: str) -> Ints:
        names = cells.version_names(batch.column(column).take(rows), column)
        unnamed = names.is_null().to_numpy(zero_copy_only=False)
        self._reject_cells(batch, rows, unnamed, column, "is missing")
        is_wanted = names.to_numpy(zero_copy_only=False) == self._version
        return np.asarray(rows[is_wanted if self._version else ~unnamed])

    def _reject_cells(self, batch: Batch, rows: Ints, bad: Mask, column: str, fault: str) -> None:
        if bad.any():
            written = cells.texts([batch], column)[rows[bad]]
            places = (f"{cell or ''!r:.40} in {batch.origin}" for cell in written)
            self._reject(f"{column!r} {fault}", int(bad.sum()), places)

    def _reject(self, reason: str, count: int, examples: Iterable[str]) -> None:
        self._rejected[reason] += count
        known = self._examples[reason]
        known += islice(examples, Rejection.EXAMPLES - len(known))
