"""Splits rows into groups by a protected attribute, or by an intersection of several."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, compress, pairwise

import numpy as np

from xdl_monitor.checks.base import Flag, Outcome
from xdl_monitor.checks.shared.verdicts import without_pass
from xdl_monitor.config import PolicySettings
from xdl_monitor.data.names import normalize
from xdl_monitor.data.sample import Column, Floats, Ints, Mask, Sample
from xdl_monitor.errors import InputError
from xdl_monitor.modalities.table.bins import limit_between
from xdl_monitor.results.redaction import MIN_SHARING
from xdl_monitor.results.wording import cell, count, percent, series

_MAX_VALUES_WITHOUT_BANDS = 12
_MAX_CATEGORY_CODE = 100
_QUANTITY_WORDS = {"age", "year", "years", "months", "income", "weight", "height"}
_QUANTITY_WORDS |= {"count", "children"}
_CATEGORY_WORDS = {"race", "ethnicity", "ethnic", "nationality", "origin", "country", "religion"}
_CATEGORY_WORDS |= {"language", "region", "state", "disability", "code", "id", "group"}
_MAX_SMALL_GROUPS_NAMED = 4
_MAX_EXCLUDED_SHARE = 0.5
_RARE_VALUE = "rare value"


@dataclass(frozen=True)
class Attribute:
    """A protected attribute, with the group that each sampled row belongs to."""

    name: str
    values: tuple[str, ...]
    """The names of the groups."""
    groups: Ints
    """Each row's index into `values`, or −1 for a row that is in no group."""
    unknown: int
    """The number of rows whose group is not known."""
    parts: tuple[str, ...] = ()
    """For an intersection, the names of the attributes that it crosses."""
    too_small: Mapping[str, int] = field(default_factory=dict)
    """The number of rows in each group that was dropped for its size."""

    @property
    def label(self) -> str:
        """Its name for use in a sentence, such as "sex and age"."""
        return series(self.parts or (self.name,))

    def group_label(self, group: str) -> str:
        """Name a group by its columns and values, such as "sex = f and age under 30"."""
        if group.startswith(_RARE_VALUE):
            return group
        names = self.parts or (self.name,)
        return " and ".join(
            value if value.startswith(f"{name} ") else f"{name} = {value}"  # a band has its name
            for name, value in zip(names, group.split(" × ", len(names) - 1), strict=False)
        )

    def without_small_groups(self, min_rows: int, clusters: Ints) -> "Attribute":
        """Return a copy without the groups that have fewer than `min_rows` independent rows."""
        is_known = self.groups >= 0
        sizes = np.bincount(self.groups[is_known], minlength=len(self.values)).tolist()
        pairs = np.unique(np.column_stack([self.groups, clusters])[is_known], axis=0)
        independent_rows = np.bincount(pairs[:, 0], minlength=len(self.values))
        is_large = independent_rows >= min_rows
        too_small: dict[str, int] = {}
        for group in np.flatnonzero(~is_large & (independent_rows > 0)):
            # Naming a group of one or two people would identify them.
            can_be_named = independent_rows[group] >= MIN_SHARING
            name = self.values[group] if can_be_named else f"{_RARE_VALUE} {len(too_small) + 1}"
            too_small[name] = sizes[group]
        # The extra last entry maps −1 to itself.
        new_index = np.append(np.where(is_large, np.cumsum(is_large) - 1, -1), -1)
        values = tuple(compress(self.values, is_large))
        return replace(self, values=values, groups=new_index[self.groups], too_small=too_small)

    def why_untestable(self, min_rows: int) -> str | None:
        """Return the reason why the groups cannot be compared, or None if they can."""
        if self.unknown > _MAX_EXCLUDED_SHARE * len(self.groups):
            return f"it is unknown for {percent(self.unknown / len(self.groups))} of the rows."
        if len(self.values) >= 2:
            return None
        if len(names := [*self.values, *self.too_small]) == 1:
            return f"every row has {self.group_label(names[0])}, so there is none to compare with."
        return f"it needs two groups of {min_rows} independent rows.{self.describe_excluded()}"

    def describe_excluded(self) -> str:
        """Describe the rows that are in no group. The text is empty, or starts with a space."""
        names = [
            f"{self.group_label(value)} ({count(rows, 'row')})"
            for value, rows in self.too_small.items()
        ]
        if len(names) > _MAX_SMALL_GROUPS_NAMED:
            rows = count(sum(self.too_small.values()), "row")
            names = [f"{count(len(names), 'group')}, with {rows} in all"]
        small = f" Too small to test: {series(names)}." if names else ""
        unknown = f" It is unknown for {count(self.unknown, 'row')}." if self.unknown else ""
        return small + unknown


def attributes(
    sample: Sample, policy: PolicySettings, like: Sample | None = None
) -> list[Attribute]:
    """Return the sample's protected attributes. Quantities, such as age, are cut into bands.

    With `like`, the bands are those of that other sample.
    """
    banded = (like or sample).protected
    return [
        _attribute(name, column, _cuts(name, banded[name], policy), policy)
        for name, column in sample.protected.items()
    ]


def intersections(singles: Sequence[Attribute], policy: PolicySettings) -> list[Attribute]:
    """Return the intersections that the policy names or, by default, every pair of attributes."""
    by_name = {attribute.name: attribute for attribute in singles}
    wanted = combinations(by_name, 2) if policy.intersections is None else policy.intersections
    return [
        _intersection([by_name[name] for name in names])
        for names in wanted
        if all(name in by_name for name in names)
    ]


def contrasts(indices: Sequence[int]) -> Sequence[int]:
    """Return the groups or classes to test against the rest. Of two, the second tells all."""
    return indices[1:] if len(indices) == 2 else indices


def with_group_caveats(outcome: Outcome, attribute: Attribute) -> Outcome:
    """Say which rows were in no group, and withhold a pass if that is most rows or groups."""
    if not (excluded := attribute.describe_excluded()):
        return outcome
    caveats = [] if attribute.parts else [f"{attribute.name}:{excluded}"]
    outcome = replace(
        outcome, reason=outcome.reason + excluded, caveats=[*outcome.caveats, *caveats]
    )
    if len(attribute.too_small) > len(attribute.values):
        return without_pass(outcome, "Most groups went untested.")
    if np.mean(attribute.groups < 0) > _MAX_EXCLUDED_SHARE:
        return without_pass(outcome, "Most rows went untested.")
    return outcome


def without_redundant_intersections(
    flags: Sequence[Flag], tested: Sequence[Attribute]
) -> list[Flag]:
    """Drop the flag on an intersection if one of the attributes that it crosses is flagged."""
    flagged = {flag.measure.subject for flag in flags}
    redundant = {attribute.name for attribute in tested if flagged.intersection(attribute.parts)}
    return [flag for flag in flags if flag.measure.subject not in redundant]


def _known_values(column: Column, policy: PolicySettings) -> Mask:
    unknown_values = set(map(normalize, policy.unknown_values))
    is_listed = [normalize(cell(value)) in unknown_values for value in column.values]
    return ~(column.is_missing | is_listed)


def _cuts(name: str, column: Column, policy: PolicySettings) -> Sequence[float]:
    """Return where an attribute is cut into bands, or nothing if each value is a group."""
    is_known_value = _known_values(column, policy)
    is_known_row = is_known_value[column.codes]
    cuts = policy.bands.get(name, ())
    if cuts and not column.is_numeric and is_known_row.any():
        raise InputError(f"policy.bands: {name!r} holds text, which cannot be cut into bands.")
    if not cuts and column.is_numeric and _is_quantity(name, column.values[is_known_value]):
        return _quartile_cuts(column.cells()[is_known_row])
    return cuts


def _attribute(
    name: str, column: Column, cuts: Sequence[float], policy: PolicySettings
) -> Attribute:
    is_known_value = _known_values(column, policy)
    is_known_row = is_known_value[column.codes]
    if cuts and column.is_numeric:
        values = _band_names(name, cuts)
        groups = np.searchsorted(cuts, column.cells(), side="right")
    else:
        values = tuple(map(cell, column.values[is_known_value]))
        groups = (np.cumsum(is_known_value) - 1)[column.codes]
    return Attribute(name, values, np.where(is_known_row, groups, -1), int((~is_known_row).sum()))


def _is_quantity(name: str, values: Floats) -> bool:
    """Tell measurements from category codes, whose bands would mix unrelated groups."""
    if len(values) <= _MAX_VALUES_WITHOUT_BANDS:
        return False
    spaced_name = re.sub("(?<=[a-z])(?=[A-Z])", " ", name)
    words = set(re.findall("[a-z]+", spaced_name.lower()))
    if (values % 1).any() or words & _QUANTITY_WORDS:
        return True
    is_numbered_list = values[0] <= 1 and values[-1] <= _MAX_CATEGORY_CODE
    return not (is_numbered_list or words & _CATEGORY_WORDS)


def _quartile_cuts(numbers: Floats) -> tuple[float, ...]:
    """Return round numbers near the quartiles, so that no band's name quotes a person's value."""
    quartiles = np.quantile(numbers, [0.25, 0.5, 0.75], method="higher")
    second_lowest = numbers[numbers > numbers.min()].min()
    starts = np.unique(np.maximum(quartiles, second_lowest))
    # A band includes its lower end, so the signs are mirrored. `0 -` avoids a negative zero.
    return tuple(0 - limit_between(-start, -numbers[numbers < start].max()) for start in starts)


def _band_names(name: str, cuts: Sequence[float]) -> tuple[str, ...]:
    inner = (f"{name} {cell(low)} to under {cell(high)}" for low, high in pairwise(cuts))
    return f"{name} under {cell(cuts[0])}", *inner, f"{name} {cell(cuts[-1])} or over"


def _intersection(parts: Sequence[Attribute]) -> Attribute:
    part_groups = np.column_stack([part.groups for part in parts])
    is_known = (part_groups >= 0).all(axis=1)
    crossings, positions = np.unique(part_groups[is_known], axis=0, return_inverse=True)
    groups = np.full(len(part_groups), -1)
    groups[is_known] = positions
    names = tuple(part.name for part in parts)
    values = tuple(
        " × ".join(part.values[group] for part, group in zip(parts, crossing, strict=True))
        for crossing in crossings
    )
    return Attribute(" × ".join(names), values, groups, int((~is_known).sum()), names)
