"""Decides which traffic column goes into which of the model's inputs."""

import re
from collections.abc import Sequence

from xdl_monitor.config import Settings
from xdl_monitor.errors import InputError, listing, suggestion
from xdl_monitor.results import ColumnKind
from xdl_monitor.serving.model import InputSlot


def bind(
    slots: Sequence[InputSlot] | None, settings: Settings, columns: Sequence[str]
) -> dict[str, ColumnKind]:
    """Which of the log's `columns` to feed, in input order, and what the model takes in each."""
    features = _features(slots, settings.traffic.features, columns)
    if settings.traffic.label in features:
        raise InputError(
            f"traffic.label is {settings.traffic.label!r}, which is also one of the model's inputs."
        )
    if slots is None:
        return dict.fromkeys(features, "any")
    return {feature: slot.kind for feature, slot in zip(features, slots, strict=True)}


def _features(
    slots: Sequence[InputSlot] | None, listed: Sequence[str] | None, columns: Sequence[str]
) -> list[str]:
    if slots is None or any(slot.name is None for slot in slots):
        return _by_position(slots, listed)
    names = [str(slot.name) for slot in slots]
    matches = [_column_named(name, listed or columns) for name in names]
    if None not in matches:
        return [str(match) for match in matches]
    if listed is None:
        absent = names[matches.index(None)]
        raise InputError(
            f"The model's input {absent!r} matches no column of the traffic. "
            f"{suggestion(absent, columns)} If the names differ, list the columns in "
            f"traffic.features, in the model's order: {listing(names)}."
        )
    features = _by_position(slots, listed)
    for name, match, feature in zip(names, matches, features, strict=True):
        if match not in (None, feature):
            raise InputError(
                f"traffic.features puts {feature!r} where the model takes {name!r}. "
                f"The model's order is {listing(names)}."
            )
    return features


def _by_position(slots: Sequence[InputSlot] | None, listed: Sequence[str] | None) -> list[str]:
    if listed is None:
        raise InputError(
            "The model's input does not name its columns. List them in traffic.features, in the "
            "order that the model was trained on."
        )
    if slots is not None and len(listed) != len(slots):
        raise InputError(
            f"traffic.features gives {len(listed)} columns, but the model takes {len(slots)}."
        )
    return list(listed)


def _column_named(input_name: str, columns: Sequence[str]) -> str | None:
    if input_name in columns:
        return input_name
    matches = [column for column in columns if _exported(column) == _exported(input_name)]
    if len(matches) > 1:
        raise InputError(
            f"The model's input {input_name!r} could be any of {listing(matches)}. "
            "List the columns in traffic.features."
        )
    return matches[0] if matches else None


def _exported(name: str) -> str:
    """A name with all that exporters rewrite removed: `Hours-per week` is `hours_per_week`."""
    return re.sub(r"[\W_]+", "_", name).strip("_").casefold()
