"""Matches the names in the policy's lists, such as `policy.forbidden`, to a space's features."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from xdl_monitor.config import PolicySettings, Settings
from xdl_monitor.data.names import column_key
from xdl_monitor.errors import InputError, nearest, suggestion
from xdl_monitor.perturbation.capabilities import SupportsMarks
from xdl_monitor.perturbation.space import Space
from xdl_monitor.results.checks import VOCABULARY
from xdl_monitor.results.wording import word_and_side

OneHot = Mapping[str, Sequence[str]]
"""The members of each one-hot feature, as in `traffic.one_hot`."""

# `race` must not count as a misspelling of `rate`, since most models rightly have no such input.
_MISSPELLING_SIMILARITY = 0.85
_MAX_LETTERS_SLIPPED = 2


class Timing(NamedTuple):
    """The columns that are known only later, and in time. `absent` entries name no input."""

    later: list[int]
    in_time: list[int]
    absent: list[str]


def forbidden_features(policy: PolicySettings, space: Space, one_hot: OneHot) -> list[int]:
    """Return the features that `policy.forbidden` or `policy.forbidden_patterns` names."""
    features = set(map(space.features.index, policy.forbidden_patterns))
    for entry in policy.forbidden:
        features.update(_matching_features(entry, space, one_hot))
    return sorted(features)


def fixed_features(policy: PolicySettings, space: Space, one_hot: OneHot) -> list[int]:
    """Return the columns that `policy.fixed` names, or raise `InputError` if an entry has none."""
    features: set[int] = set()
    for entry in policy.fixed:
        if not (columns := matching_columns(entry, space, one_hot)):
            raise InputError(
                f"policy.fixed: {entry!r} is no feature. {suggestion(entry, space.inputs)}"
            )
        features.update(columns)
    return sorted(features)


def column_timing(settings: Settings, space: Space) -> Timing:
    """Match `policy.known_later` and `policy.known_in_time`, of which the first prevails.

    An entry may name no input, since a mended model no longer takes the column. It raises
    `InputError` only if it looks like a misspelling of an input that the policy does not name.
    """
    policy, one_hot = settings.policy, settings.traffic.one_hot
    matching = _matching_features if isinstance(space, SupportsMarks) else matching_columns
    later, in_time = (
        {entry: matching(entry, space, one_hot) for entry in entries}
        for entries in (policy.known_later, policy.known_in_time)
    )
    named = {entry.casefold() for entry in (*later, *in_time)}
    unnamed = [name for name in space.inputs if name.casefold() not in named]
    for key, entries in (("known_later", later), ("known_in_time", in_time)):
        for entry in (entry for entry, columns in entries.items() if not columns):
            if name := _misspelt_name(entry, unnamed):
                raise InputError(
                    f"policy.{key}: {entry!r} is no feature. Did you mean {name!r}? If not, remove "
                    f"{entry!r}, or list {name!r} too, in known_later or known_in_time."
                )
    known_later = {feature for columns in later.values() for feature in columns}
    known_in_time = {feature for columns in in_time.values() for feature in columns} - known_later
    absent = [entry for entry, columns in later.items() if not columns]
    return Timing(sorted(known_later), sorted(known_in_time), absent)


def _misspelt_name(entry: str, names: Sequence[str]) -> str | None:
    """Return the name that the entry is a slip for. `last_score` is no slip for `score`."""
    alike = [name for name in names if abs(len(name) - len(entry)) <= _MAX_LETTERS_SLIPPED]
    alike = [name for name in alike if re.findall(r"\d+", name) == re.findall(r"\d+", entry)]
    jumbled = (name for name in alike if sorted(name.casefold()) == sorted(entry.casefold()))
    return next(jumbled, None) or nearest(entry, alike, _MISSPELLING_SIMILARITY)


def matching_columns(entry: str, space: Space, one_hot: OneHot) -> list[int]:
    """Return the features that are columns of a table, and that the entry names."""
    features = _matching_features(entry, space, one_hot)
    return [feature for feature in features if space.column(feature) is not None]


def unmatched_entries(
    policy: PolicySettings, space: Space, one_hot: OneHot
) -> dict[str, str | None]:
    """Map each forbidden entry that matches nothing to the name that it may be a misspelling of."""
    # A word that is absent from the traffic is not a misspelling, however like another it is.
    names = [name for f, name in enumerate(space.features) if space.about(f) not in VOCABULARY]
    candidates = [] if is_plain_text(space) else names
    return {
        entry: nearest(entry, candidates, _MISSPELLING_SIMILARITY)
        for entry in policy.forbidden
        if not _matching_features(entry, space, one_hot)
    }


def is_plain_text(space: Space) -> bool:
    """Return whether every feature is a word or a pattern, unlike those of a table with text."""
    abouts = map(space.about, range(len(space.features)))
    return all(about in (*VOCABULARY, "pattern") for about in abouts)


def matches(entry: str, name: str) -> bool:
    """Return whether the entry names the column, by wildcard or by another spelling."""
    return bool(_compile(entry).fullmatch(name)) or column_key(entry) == column_key(name)


def _matching_features(entry: str, space: Space, one_hot: OneHot) -> list[int]:
    """Return the features that the entry names.

    A column also goes by its last dotted part and by its one-hot members. A column of 0 and 1, such
    as `sex_Male`, also goes by its stem. A word is named on both sides of a pair.
    """
    expression = _compile(entry)

    def is_match(feature: int, name: str) -> bool:
        if (column := space.column(feature)) is None:
            if space.about(feature) == "concept" or not expression.fullmatch(
                word_and_side(name)[0]
            ):
                return False
            # A word that is in no sampled text cannot be tested.
            return space.about(feature) != "word" or bool(space.levels(feature).any())
        aliases = [name, name.rpartition(".")[2], *one_hot.get(name, ())]
        if column.is_numeric and len(column.values) <= 2 and set(column.values) <= {0, 1}:
            aliases += [name[: separator.start()] for separator in re.finditer("[_=]", name)]
        return any(matches(entry, alias) for alias in aliases)

    return [feature for feature, name in enumerate(space.features) if is_match(feature, name)]


def _compile(entry: str) -> re.Pattern[str]:
    """Treat only `*` as a wildcard, as brackets and question marks are common in column names."""
    literals = map(re.escape, re.split(r"\*+", entry))
    return re.compile(".*".join(literals), re.IGNORECASE | re.DOTALL)
