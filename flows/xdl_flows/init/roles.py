"""Guesses each column's role from its name and its first rows."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from xdl_flows.init.media import content_column
from xdl_monitor.config import Settings, TrafficSettings
from xdl_monitor.errors import InputError, listing, suggestion
from xdl_monitor.serving.binding import bind
from xdl_monitor.serving.model import InputSlot
from xdl_monitor.spelling import match_columns, names_a_time, names_an_identifier
from xdl_monitor.traffic import cells
from xdl_monitor.traffic.image_folder import ImageFolder
from xdl_monitor.traffic.log import Batch, Log
from xdl_monitor.traffic.times import TimeColumn

_PREDICTION = re.compile(r"(^|[\W_])(y_?)?(pred(icted|iction)?|served)($|[\W_])", re.IGNORECASE)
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
    prediction: str | None
    protected: list[str]
    doubts: list[str]


def guess_roles(slots: Sequence[InputSlot], log: Log, label: str | None, kind: str) -> Roles:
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
    times = {n: typical for n in others if (typical := _typical_time(n, head, log)) is not None}
    # A request comes after its customer's birthday or sign-up.
    time = max(times, key=times.__getitem__, default=None)
    doubts = [f"Of {listing(times)}, it took {time!r} for traffic.time."] * (len(times) > 1)
    prediction = next((name for name in others if _PREDICTION.search(name)), None)
    protected = [name for name in log.columns if _PROTECTED.search(name) and name != label]
    if kind == "question":
        passage = content_column(kind, head, others)
        question = content_column(kind, head, [name for name in others if name != passage])
        return Roles([question, passage], row_id, time, None, [], doubts)
    if kind != "table":
        content = content_column(kind, head, others)
        if kind == "image":
            doubts.append("If production crops or normalises images, say so under [model].")
        # A copied file's date says nothing of when it was scored.
        time = None if isinstance(log, ImageFolder) else time
        return Roles([content], row_id, time, prediction, protected, doubts)
    if named:
        return Roles(None, row_id, time, prediction, protected, doubts)
    features, doubt = _features(
        slots, head, [n for n in others if n not in (row_id, time, prediction)]
    )
    return Roles(features, row_id, time, prediction, protected, [*doubts, doubt])


def _features(
    slots: Sequence[InputSlot], head: Batch, candidates: list[str]
) -> tuple[list[str], str]:
    if all(slot.kind == "number" for slot in slots):
        candidates = [name for name in candidates if _holds_numbers(name, head)]
    takes_any_number = any(slot.repeats for slot in slots)
    for is_unlikely in (_NO_INPUT.search, names_an_identifier, _PROTECTED.search):
        if takes_any_number or len(candidates) > len(slots):
            candidates = [name for name in candidates if not is_unlikely(name)]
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
        return names_an_identifier(name) and len(set(cells.texts([head], name)) - {None}) == len(
            head.table
        )
    return False


def _typical_time(name: str, head: Batch, log: Log) -> np.datetime64 | None:
    """The median of the first rows' times, if the column holds times."""
    if not (pa.types.is_temporal(head.column(name).type) or names_a_time(name)):
        return None
    # Whether the day is first is left for the audit to ask.
    for day_first in (True, False):
        with suppress(InputError):
            times = TimeColumn(log, name, TrafficSettings(day_first=day_first)).read(head)
            if np.isnat(times).mean() < 0.1:
                return np.datetime64(np.sort(times)[len(times) // 2])
    return None
