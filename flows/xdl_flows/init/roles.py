"""Guesses each column's role from its name and its first rows."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from xdl_monitor.config import Settings, TrafficSettings
from xdl_monitor.errors import InputError, listing, suggestion
from xdl_monitor.serving.binding import bind
from xdl_monitor.serving.model import InputSlot
from xdl_monitor.spelling import match_columns
from xdl_monitor.traffic import cells
from xdl_monitor.traffic.log import Batch, Log
from xdl_monitor.traffic.times import TimeColumn

_ID = re.compile(r"(^|[\W_])((?i:id|uuid|guid))$|[a-z]I[dD]$")
_TIME = re.compile(r"time|date|(^|[\W_])(at|ts|dt|day|when)$", re.IGNORECASE)
_NO_INPUT = re.compile(
    r"^(label|target|outcome|y|class|split|served|index|__index_level_0__|unnamed: 0)$"
    r"|^(y_)?pred|prediction|version",
    re.IGNORECASE,
)
_PROTECTED = re.compile(r"(^|[\W_])(sex|gender|race|ethnicity|religion)$", re.IGNORECASE)
_ROWS_LOOKED_AT = 2000


@dataclass(frozen=True)
class Roles:
    """`features` is None where the model's inputs name the columns. `doubts` are for the user."""

    features: list[str] | None
    id: str | None
    time: str | None
    protected: list[str]
    doubts: list[str]


def guess_roles(slots: Sequence[InputSlot], log: Log, label: str | None) -> Roles:
    if label is not None and not match_columns([label], log.columns, log.name):
        raise InputError(
            f"--label: {log.name} has no column {label!r}. {suggestion(label, log.columns)}"
        )
    first = next((batch for batch in log.batches(log.columns) if len(batch.table)), None)
    if first is None:
        raise InputError(f"{log.name} has no rows.")
    head = Batch(first.table.slice(0, _ROWS_LOOKED_AT), first.origin, first.decimal)
    named: list[str] = []
    with suppress(InputError):
        named = list(bind(slots, Settings(), log.columns))
    taken = set(match_columns([*named, *filter(None, [label])], log.columns, log.name).values())
    others = [name for at, name in enumerate(log.columns) if at not in taken]
    row_id = next((name for name in others if _is_id(name, head)), None)
    time = next((name for name in others if _is_time(name, head, log)), None)
    protected = [name for name in log.columns if _PROTECTED.search(name) and name != label]
    if named:
        return Roles(None, row_id, time, protected, [])
    features, doubt = _features(slots, head, [n for n in others if n not in (row_id, time)])
    return Roles(features, row_id, time, protected, [doubt])


def _features(
    slots: Sequence[InputSlot], head: Batch, candidates: list[str]
) -> tuple[list[str], str]:
    if all(slot.kind == "number" for slot in slots):
        candidates = [name for name in candidates if _holds_numbers(name, head)]
    takes_any_number = any(slot.repeats for slot in slots)
    for unlikely in (_NO_INPUT, _ID, _PROTECTED):
        if takes_any_number or len(candidates) > len(slots):
            candidates = [name for name in candidates if not unlikely.search(name)]
    if not takes_any_number and len(candidates) != len(slots):
        return candidates, (
            f"The model takes {len(slots)} columns, and {len(candidates)} could be its features: "
            f"{listing(candidates)}. Correct traffic.features."
        )
    return candidates, (
        "The model does not name its columns, so traffic.features follows the log's order. "
        "Check that it is the order that the model was trained on."
    )


def _holds_numbers(name: str, head: Batch) -> bool:
    with suppress(InputError):
        return bool(cells.numbers([head], name, ".")[1].mean() < 0.1)
    return False


def _is_id(name: str, head: Batch) -> bool:
    with suppress(InputError):
        return bool(_ID.search(name)) and len(set(cells.texts([head], name)) - {None}) == len(
            head.table
        )
    return False


def _is_time(name: str, head: Batch, log: Log) -> bool:
    if not (pa.types.is_temporal(head.column(name).type) or _TIME.search(name)):
        return False
    # Whether the day is first is left for the audit to ask.
    with suppress(InputError):
        return any(
            np.isnat(TimeColumn(log, name, TrafficSettings(day_first=order)).read(head)).mean()
            < 0.1
            for order in (True, False)
        )
    return False
