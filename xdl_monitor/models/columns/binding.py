"""Decides which traffic column goes into which of the model's inputs."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

from xdl_monitor.data.names import column_key, normalize
from xdl_monitor.errors import InputError, listing, suggestion
from xdl_monitor.models.columns.dummies import level_of
from xdl_monitor.models.model import MAX_INPUTS
from xdl_monitor.models.signature import POSITION_PREFIXES, InputFormat, InputSpec


def bind(
    specs: Sequence[InputSpec],
    input_format: InputFormat,
    listed: Sequence[str] | None,
    columns: Sequence[str],
) -> dict[str, InputSpec]:
    """Map each column that the model is fed, in input order, to the input that it fills.

    `listed` is `traffic.features`, and `columns` are all that the source has.
    """
    is_named = all(spec.name for spec in specs)
    if (usual := input_format.content_columns) and not is_named:
        listed = listed or tuple(c for name in usual for c in columns if normalize(c) == name)
        if len(listed) == 2 and specs[0].takes_pairs:
            specs = [*specs] * 2
        if len(listed) not in (len(usual), len(usual) + input_format.may_be_pair):
            raise InputError(
                f"traffic.features must name {input_format.description}.",
                detail=f"There is {listing(columns)}.",
            )
    elif listed:
        lists = _list_columns(columns)
        listed = tuple(column for name in listed for column in lists.get(name, [name]))
    elif not is_named:
        listed = _infer_from_list_columns(specs, columns) or _numbered_columns(specs, columns)
    if len(listed or specs) > MAX_INPUTS:
        raise InputError(f"The model has more inputs than the limit of {MAX_INPUTS:,}.")
    if is_named:
        return _bind_by_name(specs, listed, columns)
    return _bind_by_position(specs, listed)


def _list_columns(columns: Sequence[str]) -> dict[str, list[str]]:
    """Return the columns of each list, in order, by the list's name.

    A log shows the list `x` as the columns `x.0`, `x.1` and so on, or `x.0.0` if it is nested.
    """
    places: dict[str, dict[tuple[int, ...], str]] = defaultdict(dict)
    for column in columns:
        if match := re.fullmatch(r"(.+?)((?:\.[0-9]{1,9})+)", column):
            places[match[1]][tuple(map(int, match[2][1:].split(".")))] = column
    plain = set(columns)
    return {
        name: [elements[place] for place in sorted(elements)]
        for name, elements in places.items()
        if name not in plain and not any(min(elements))
    }


def _infer_from_list_columns(
    specs: Sequence[InputSpec], columns: Sequence[str]
) -> tuple[str, ...] | None:
    """Infer the features from the inputs' names, matching each matrix input to a list column.

    Returns None if any input has no match.
    """
    lists, features = _list_columns(columns), []
    for (name, matrix), group in groupby(specs, lambda spec: (spec.name, spec.matrix)):
        (match,) = match_inputs(
            [name or matrix or ""], columns if name else [*lists], may_respell=False
        )
        if match is None:
            return None
        group_specs, elements = list(group), [match] if name else lists[match]
        if len(elements) != len(group_specs) and not group_specs[0].repeats:
            raise InputError(
                f"The model's input {matrix!r} takes {len(group_specs):,} values, but the lists in "
                f"{match!r} have {len(elements):,}."
            )
        features += elements
    return tuple(features)


def _numbered_columns(specs: Sequence[InputSpec], columns: Sequence[str]) -> tuple[str, ...] | None:
    """Return the log's columns if they are named by position, as `f0`, `f1` and so on."""
    if any(spec.name or spec.repeats for spec in specs):
        return None
    for prefix in POSITION_PREFIXES:
        names = tuple(f"{prefix}{position}" for position in range(len(specs)))
        if set(names) <= set(columns) and f"{prefix}{len(specs)}" not in columns:
            return names
    return None


def _bind_by_name(
    specs: Sequence[InputSpec], listed: Sequence[str] | None, columns: Sequence[str]
) -> dict[str, InputSpec]:
    names = [str(spec.name) for spec in specs]
    matches = match_inputs(names, listed or columns, may_respell=listed is None)
    if None not in matches and len(set(matches)) == len(matches):
        return dict(zip(map(str, matches), specs, strict=True))
    if listed is None or len(listed) != len(specs):
        _refuse_unmade_dummies(names, columns)
    if listed is None:
        absent = next(
            n
            for n, match in zip(names, matches, strict=True)
            if not match or matches.count(match) > 1
        )
        raise InputError(
            f"The model's input {absent!r} matches no one column of the traffic. If the names "
            "differ, list the columns in traffic.features, in the model's order: "
            f"{listing(names)}.",
            detail=suggestion(absent, columns),
        )
    bound = _bind_by_position(specs, listed)
    for name, match, feature in zip(names, matches, bound, strict=True):
        if match not in (None, feature) and matches.count(match) == 1:
            raise InputError(
                f"traffic.features puts {feature!r} where the model takes {name!r}. "
                f"The model's order is {listing(names)}."
            )
    return bound


def dummy_groups(names: Sequence[str], columns: Sequence[str]) -> dict[str, list[str]]:
    """Map each column to the inputs that are its dummies, as `sex` is to `sex_Male`.

    Returns nothing unless that accounts for every input that the `columns` lack.
    """
    matches = match_inputs(names, columns, may_respell=False)
    unused = sorted(set(columns).difference(matches), key=lambda column: (-len(column), column))
    groups = defaultdict(list)
    for name in (name for name, match in zip(names, matches, strict=True) if match is None):
        if (group := next((column for column in unused if level_of(name, column)), None)) is None:
            return {}
        groups[group].append(name)
    return dict(groups)


def _refuse_unmade_dummies(names: Sequence[str], columns: Sequence[str]) -> None:
    for group, members in dummy_groups(names, columns).items():
        raise InputError(
            f"The model takes dummy columns, such as {members[0]!r}, and the traffic has only "
            f"{group!r}. Declare the group in traffic.one_hot, as `xdl init` does."
        )


def _bind_by_position(
    specs: Sequence[InputSpec], listed: Sequence[str] | None
) -> dict[str, InputSpec]:
    if listed is None:
        raise InputError(
            "The model's input does not name its columns. List them in traffic.features, in the "
            "order that the model was trained on."
        )
    spare = len(listed) - len(specs)
    filled = [spec for spec in specs for _ in range(1 + spare * spec.repeats)]
    if len(listed) != len(filled):
        raise InputError(
            f"traffic.features gives {len(listed)} columns, but the model takes {len(specs)}."
        )
    return dict(zip(listed, filled, strict=True))


def match_inputs(
    names: Sequence[str], columns: Sequence[str], *, may_respell: bool
) -> list[str | None]:
    """Return each input's column, or None if not exactly one has its name.

    An exporter may have rewritten the name. With `may_respell`, a column that differs from it only
    in case or spacing is returned under the input's name.
    """
    exact, by_key = set(columns), defaultdict(list)
    for column in exact.difference(names):
        for key in {
            _export_key(column),
            column_key(column),
            _bare_key(column),
            "." + _export_key(column.rpartition(".")[2]),
        }:
            by_key[key].append(column)

    def match(name: str) -> str | None:
        if name in exact:
            return name
        # Last, the input `age` may be a nested field such as `features.age`.
        for key in (_export_key(name), column_key(name), _bare_key(name), "." + _export_key(name)):
            if len(candidates := by_key[key]) == 1:
                # A header in capitals should not rename the feature.
                is_same = normalize(candidates[0]) == normalize(name)
                return name if may_respell and is_same else str(candidates[0])
            if candidates:
                return None
        return None

    return [match(name) for name in names]


def _bare_key(name: str) -> str:
    """Remove all punctuation, as people do for LightGBM, which refuses some in a name."""
    return "#" + _export_key(name).replace("_", "")


def _export_key(name: str) -> str:
    """Remove the differences that exporters introduce: `Hours-per week` is `hours_per_week`."""
    return re.sub(r"[\W_]+", "_", normalize(name)).strip("_")
