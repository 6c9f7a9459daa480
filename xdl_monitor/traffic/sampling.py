"""Draws a seeded uniform sample from one window of a log."""

from collections.abc import Mapping, Sequence
from datetime import datetime

import numpy as np

from xdl_monitor.config import Settings, TrafficSettings
from xdl_monitor.errors import InputError, suggestion
from xdl_monitor.results import Column, ColumnKind, Ints, RowCounts, Sample, Window
from xdl_monitor.traffic import cells, times
from xdl_monitor.traffic.log import Log
from xdl_monitor.traffic.reservoir import Piece, Reservoir


def draw_sample(
    log: Log, features: Mapping[str, ColumnKind], settings: Settings, until: datetime | None = None
) -> Sample:
    traffic = settings.traffic
    columns = _needed_columns(log, features, settings)
    window = _window(log, traffic, until)
    reservoir = Reservoir(traffic.sample, settings.seed)
    position = in_window = 0
    for batch in log.batches(columns):
        rows = np.arange(len(batch.table))
        if traffic.time is not None:
            rows = rows[times.within(times.read_times(batch.table[traffic.time]), window)]
        ids = cells.as_text(batch.table[traffic.id].take(rows)) if traffic.id else position + rows
        reservoir.offer(batch, rows, ids)
        position += len(batch.table)
        in_window += len(rows)
    if not in_window:
        raise InputError(f"{log.name} has no rows in {window}.")
    pieces, order = reservoir.draw()
    return Sample(
        ids=tuple(np.concatenate([piece.ids for piece in pieces])[order].astype(str).tolist()),
        features={name: _column(pieces, order, name, kind) for name, kind in features.items()},
        labels=_column(pieces, order, traffic.label, "any") if traffic.label else None,
        protected={name: _column(pieces, order, name, "any") for name in settings.policy.protected},
        window=window,
        rows=RowCounts(in_window=in_window, sampled=len(order)),
    )


def _needed_columns(log: Log, features: Mapping[str, ColumnKind], settings: Settings) -> list[str]:
    traffic = settings.traffic
    named_by: dict[str, Sequence[str | None]] = {
        "traffic.features": list(features),
        "traffic.id": [traffic.id],
        "traffic.time": [traffic.time],
        "traffic.label": [traffic.label],
        "policy.protected": settings.policy.protected,
    }
    needed = {name: key for key, names in named_by.items() for name in names if name is not None}
    for name, key in needed.items():
        if name not in log.columns:
            raise InputError(
                f"{key}: {log.name} has no column {name!r}. {suggestion(name, log.columns)}"
            )
    return list(needed)


def _window(log: Log, traffic: TrafficSettings, until: datetime | None) -> Window:
    if traffic.time is None:
        if until is not None:
            raise InputError("A window needs traffic.time, the column that dates each row.")
        return Window()
    if until is None:
        newest = [
            np.nanmax(times.read_times(batch.table[traffic.time]))
            for batch in log.batches([traffic.time])
        ]
        if not newest:
            raise InputError(f"{log.name} has no rows.")
        until = times.just_after(max(newest))
    return times.window_ending(until, traffic.window)


def _column(pieces: Sequence[Piece], order: Ints, name: str, kind: ColumnKind) -> Column:
    arrays = [piece.batch.table[name] for piece in pieces]
    if kind != "text":
        numbers, unreadable = map(np.concatenate, zip(*map(cells.as_numbers, arrays), strict=True))
        if not unreadable.any():
            return Column.of(numbers[order])
        if kind != "any":
            raise InputError(f"The model takes numbers for {name!r}, but the traffic holds text.")
    return Column.of(np.concatenate([cells.as_text(array) for array in arrays])[order])
