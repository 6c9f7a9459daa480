"""Draws a seeded uniform sample from one window of a log, in the types that the model takes."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from xdl_monitor.config import Settings
from xdl_monitor.errors import InputError, suggestion
from xdl_monitor.results import Column, ColumnKind, Sample, Unusable
from xdl_monitor.spelling import match_columns
from xdl_monitor.traffic import cells
from xdl_monitor.traffic.log import Log
from xdl_monitor.traffic.scan import Scan

_FEW_ROWS = 100


def draw_sample(
    log: Log, features: Mapping[str, ColumnKind], settings: Settings, until: datetime | None = None
) -> Sample:
    traffic = settings.traffic
    # A one-hot group is no column of the log; it is put together later.
    protected = [name for name in settings.policy.protected if name not in traffic.one_hot]
    columns = _needed_columns(log, features, protected, settings)
    scan = Scan(log, settings, until)
    counts = scan.run(columns)
    pieces, order = scan.reservoir.draw()
    batches = [piece.batch for piece in pieces]
    ids = np.concatenate([piece.ids for piece in pieces])[order].astype(str).tolist()
    unusable = [Unusable(pd.Index(ids).duplicated(), f"the id in {traffic.id!r} is a repeat")]

    def feature(name: str, kind: ColumnKind) -> NDArray[Any]:
        if not all(batch.has(name) for batch in batches):
            # What the model was given is then unknown, which is not the same as missing.
            lacks = np.repeat([not b.has(name) for b in batches], [len(b.table) for b in batches])
            unusable.append(Unusable(lacks[order], f"the row's file has no column {name!r}"))
        if kind != "number":
            return (cells.texts if kind == "text" else cells.as_typed)(batches, name)[order]
        numbers, unreadable = cells.numbers(batches, name, traffic.decimal)
        if unreadable.any():
            reason = f"{name!r} is not the number that the model takes"
            unusable.append(Unusable(unreadable[order], reason, cells.texts(batches, name)[order]))
        return numbers[order]

    def inferred(name: str) -> NDArray[Any]:
        return cells.inferred(batches, name, traffic.decimal)[order]

    few = f"Only {counts.sampled} rows were audited, which is too few to settle much."
    sample = Sample(
        ids=tuple(ids),
        features={name: Column.of(feature(name, kind)) for name, kind in features.items()},
        labels=Column.of(inferred(traffic.label)) if traffic.label else None,
        protected={name: Column.of(cells.tidied(inferred(name))) for name in protected},
        window=scan.window,
        rows=counts,
        warnings=(*log.warnings, *([few] if counts.sampled < _FEW_ROWS else [])),
    )
    return sample.without(unusable)


def _needed_columns(
    log: Log, features: Mapping[str, ColumnKind], protected: Sequence[str], settings: Settings
) -> list[str]:
    traffic = settings.traffic
    named_by: dict[str, Sequence[str | None]] = {
        "traffic.features": list(features),
        "traffic.id": [traffic.id],
        "traffic.time": [traffic.time],
        "traffic.label": [traffic.label],
        "policy.protected": protected,
    }
    needed = {name: key for key, names in named_by.items() for name in names if name is not None}
    found = match_columns(needed, log.columns, log.name)
    for name, key in needed.items():
        if name not in found:
            raise InputError(
                f"{key}: {log.name} has no column {name!r}. {suggestion(name, log.columns)}"
            )
    return list(needed)
