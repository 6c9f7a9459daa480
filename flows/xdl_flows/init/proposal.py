"""Guesses each column's role."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from xdl_monitor.config import Settings
from xdl_monitor.errors import InputError, listing, suggestion
from xdl_monitor.serving.binding import bind
from xdl_monitor.serving.model import InputSlot
from xdl_monitor.traffic import cells, times
from xdl_monitor.traffic.log import Log

_ID = re.compile(r"(^|[\W_])(id|uuid|guid)$|[a-z]Id$", re.ASCII)
_TIME = re.compile(r"time|date|(^|[\W_])(at|ts|day|when)$")
_ANSWER = re.compile(r"^(label|target|outcome|y|class|split|served)$|^(y_)?pred|prediction|version")
_PROTECTED = re.compile(r"(^|[\W_])(sex|gender|race|ethnicity|religion)$")


@dataclass(frozen=True)
class Proposal:
    """`features` is None where the model's inputs name the columns. `doubts` are for the user."""

    features: list[str] | None
    id: str | None
    time: str | None
    protected: list[str]
    doubts: list[str]


def propose(slots: Sequence[InputSlot] | None, log: Log, label: str | None) -> Proposal:
    if label is not None and label not in log.columns:
        raise InputError(
            f"--label: {log.name} has no column {label!r}. {suggestion(label, log.columns)}"
        )
    first = next(log.batches(log.columns), None)
    if first is None:
        raise InputError(f"{log.name} has no rows.")
    head = first.table.slice(0, 2000)
    named: list[str] = []
    with suppress(InputError):
        named = list(bind(slots, Settings(), log.columns))
    others = [name for name in log.columns if name not in named and name != label]
    row_id = next((name for name in others if _is_id(name, head[name])), None)
    time = next((name for name in others if _is_time(name, head[name])), None)
    protected = [name for name in log.columns if _PROTECTED.search(name.lower()) and name != label]
    if named:
        return Proposal(None, row_id, time, protected, [])
    candidates = [name for name in others if name not in (row_id, time)]
    features, doubt = _features(slots, head, candidates)
    return Proposal(features, row_id, time, protected, [doubt])


def _features(
    slots: Sequence[InputSlot] | None, head: pa.Table, candidates: list[str]
) -> tuple[list[str], str]:
    if all(slot.kind != "text" for slot in slots or ()):
        candidates = [name for name in candidates if not cells.as_numbers(head[name])[1].any()]
    for unlikely in (_ANSWER, _ID, _PROTECTED):
        if slots is None or len(candidates) > len(slots):
            candidates = [name for name in candidates if not unlikely.search(name.lower())]
    if slots is not None and len(candidates) != len(slots):
        return candidates, (
            f"The model takes {len(slots)} columns, and {len(candidates)} could be its features: "
            f"{listing(candidates)}. Correct traffic.features."
        )
    return candidates, (
        "The model does not name its columns, so traffic.features follows the log's order. "
        "Check that it is the order that the model was trained on."
    )


def _is_id(name: str, values: pa.ChunkedArray) -> bool:
    is_named_so = _ID.search(name) or _ID.search(name.lower())
    return bool(is_named_so) and len(set(cells.as_text(values)) - {None}) == len(values)


def _is_time(name: str, values: pa.ChunkedArray) -> bool:
    if not (pa.types.is_temporal(values.type) or _TIME.search(name.lower())):
        return False
    return bool(np.isnat(times.read_times(values)).mean() < 0.1)
