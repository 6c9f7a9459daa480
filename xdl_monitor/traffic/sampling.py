"""Draws a seeded uniform sample from one window of a log, in the types that the model takes."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from xdl_monitor.config import Settings
from xdl_monitor.errors import EmptyWindowError, InputError, listing, suggestion
from xdl_monitor.results import Column, ColumnKind, Sample, Unusable
from xdl_monitor.results.wording import count
from xdl_monitor.spelling import match_columns
from xdl_monitor.traffic import cells
from xdl_monitor.traffic.log import Log
from xdl_monitor.traffic.reservoir import Collector, Reservoir
from xdl_monitor.traffic.scan import Scan

_FEW_ROWS = 100


def draw_sample(
    log: Log,
    features: Mapping[str, ColumnKind],
    settings: Settings,
    until: datetime | None = None,
    collector: Collector | None = None,
) -> Sample:
    """Uniform, unless a `collector` chooses the rows."""
    traffic = settings.traffic
    # A one-hot group is no column of the log; it is put together later.
    protected = [name for name in settings.policy.protected if name not in traffic.one_hot]
    columns = needed_columns(log, features, protected, settings)
    scan = Scan(log, settings, until)
    collector = collector or Reservoir(traffic.sample, settings.seed)
    counts = scan.run(columns, collector)
    if not (pieces := collector.draw()):
        raise EmptyWindowError(f"{log.name} has no such row.")
    order = np.argsort(np.concatenate([piece.keys for piece in pieces]), kind="stable")
    weights = np.concatenate([np.full(len(piece.keys), piece.weight) for piece in pieces])[order]
    counts = counts.model_copy(update={"sampled": len(order)})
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

    sample = Sample(
        ids=tuple(ids),
        features={name: Column.of(feature(name, kind)) for name, kind in features.items()},
        labels=Column.of(inferred(traffic.label)) if traffic.label else None,
        protected={name: Column.of(cells.tidied(inferred(name))) for name in protected},
        window=scan.window,
        rows=counts,
        served=Column.of(inferred(traffic.prediction)) if traffic.prediction else None,
        groups=Column.of(cells.texts(batches, traffic.group)[order]) if traffic.group else None,
        weights=Column.of(weights) if np.ptp(weights) else None,
        warnings=tuple(log.warnings),
    )
    if len(features) > 2:
        # Such as a health check that shares the log with the requests.
        is_blank = np.all([c.is_missing[c.codes] for c in sample.features.values()], axis=0)
        unusable.append(Unusable(is_blank, "every feature is missing"))
    sample = sample.without(unusable)
    return sample.warned(*_doubts(sample))


def _doubts(sample: Sample) -> list[str]:
    doubts = []
    if len(sample) < _FEW_ROWS:
        doubts.append(f"The sample has only {count(len(sample), 'row')}, too few to settle much.")
    if blank := [name for name, column in sample.features.items() if column.is_missing.all()]:
        doubts.append(f"No sampled row has a value for {listing(blank)}, so its effect is unknown.")
    return doubts


def needed_columns(
    log: Log, features: Iterable[str], protected: Sequence[str], settings: Settings
) -> list[str]:
    traffic = settings.traffic
    named_by: dict[str, Sequence[str | None]] = {
        "traffic.features": list(features),
        "traffic.id": [traffic.id],
        "traffic.time": [traffic.time],
        "traffic.label": [traffic.label],
        "traffic.prediction": [traffic.prediction],
        "traffic.version": [traffic.version],
        "traffic.group": [traffic.group],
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
