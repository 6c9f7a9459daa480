"""Finds columns that hold each other's values, or the values of other rows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, product

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from xdl_monitor.checks.inputs.compared import MANY_VALUES, Compared
from xdl_monitor.checks.inputs.faults import Fault
from xdl_monitor.checks.inputs.population import has_much_moved
from xdl_monitor.checks.inputs.ties import Ties
from xdl_monitor.results.wording import series
from xdl_monitor.seeds import stream

_MAX_SWAP_CANDIDATES = 20
_MIN_SWAP_DISTANCE = 0.1
_SAME_SHAPE = 0.1
# The shares of its strength at which a tie counts as lost, as kept, and as found again.
_LOST, _KEPT, _FOUND = 0.4, 0.5, 0.75
_MIN_STRENGTH, _STRONG, _VERY_STRONG = 0.12, 0.5, 0.7
# A profile keeps the ties that came out strongest, so their error counts this many times.
_SELECTION = 2
# Slight evidence is enough to doubt a partner, since that only delays a finding.
_ERRORS_TO_DOUBT = 1.64
_MIN_COMMONEST_ROWS = 30
_MOSTLY_ONE_VALUE = 0.8
_MAX_PARTNERS_NAMED = 3

Edges = Mapping[tuple[str, str], float]
"""The usual strength of the tie between each pair of columns."""


def find_swaps(columns: Sequence[Compared]) -> Iterator[Fault]:
    """Find pairs of columns, each of which is unlike its own past and like the other's."""
    moved = [c for c in columns if c.moved.p_value < c.alpha and c.today.distinct > 2]
    moved.sort(key=lambda column: -column.moved.size)
    free = {column.name for column in moved[:_MAX_SWAP_CANDIDATES]}
    for first, second in combinations([column for column in columns if column.name in free], 2):
        pair = {first.name, second.name}
        if not (pair <= free and _is_like(first, second) and _is_like(second, first)):
            continue
        # Two counts that are mostly 0 look swapped if a season raises one and lowers the other.
        others = {column.name: column for column in columns if column.name not in pair}
        if not (_share_usual_value(first, second) and has_much_moved(others)):
            free -= pair
            yield _swapped(first, second)


def find_misjoins(columns: Mapping[str, Compared], ties: Ties) -> Iterator[Fault]:
    """Find the columns that have their usual values, but no longer go with the others.

    Ties that still hold join the columns into groups. A group has come loose if its ties to the
    rest are gone. So the partner of a misjoined column is cleared by the ties that it has kept.
    A partner that is losing its other ties as well is itself the likelier cause, and accuses none.
    """
    edges, min_strength = _testable_ties(columns, ties), _MIN_STRENGTH
    if has_moved := has_much_moved(columns):
        # Ties that are weak, or rest on a minority of rows, differ between populations.
        varied = {name for name, c in columns.items() if c.today.top_share <= _MOSTLY_ONE_VALUE}
        edges = {pair: tie for pair, tie in edges.items() if varied.issuperset(pair)}
        min_strength = _STRONG
    groups = DisjointSet(columns)
    for pair, strength in edges.items():
        if ties.strength(*pair) >= _KEPT * strength and ties.is_clear(*pair):
            groups.merge(*pair)
    *candidates, largest = sorted(
        ([name for name in columns if name in group] for group in groups.subsets()), key=len
    )
    if not candidates or len(largest) == len(candidates[-1]):
        candidates.append(largest)

    def loss(group: Sequence[str]) -> float:
        others = {pair: tie for pair, tie in edges.items() if set(pair).isdisjoint(group)}
        cut = {
            pair: tie
            for pair, tie in _cut(edges, group).items()
            if not _is_fading(columns[pair[1]], others, ties)
        }
        if max(cut.values(), default=0) < min_strength:
            return 0
        column = columns[group[0]]
        return _strength_lost(column, cut, ties, _LOST, column.critical_value)

    while worst := max(map(loss, candidates), default=0):
        # Two columns that go only with each other are equally suspect.
        suspects = [group for group in candidates if math.isclose(loss(group), worst)]
        suspects = [group for group in suspects if len(group) == len(suspects[0])]
        group = max(suspects, key=lambda names: _flip_rate(columns[names[0]]))
        cut = _cut(edges, group)
        fault = _swap_behind(columns, cut, ties) or _misjoined(columns, group, cut, len(suspects))
        yield replace(fault, needs_confirming=has_moved)
        edges = {pair: tie for pair, tie in edges.items() if not fault.repaired.keys() & set(pair)}


def _share_usual_value(first: Compared, second: Compared) -> bool:
    """Return whether one value used to fill most rows of both columns."""
    shares = first.usual.shares.items()
    return any(min(share, second.usual.shares.get(value, 0)) > 0.5 for value, share in shares)


def _is_like(column: Compared, other: Compared) -> bool:
    """Return whether a column is much nearer to another's past than to its own."""

    def distance(owner: Compared) -> float:
        # A season may bring back any of a column's own ordinary windows.
        windows = owner.past.windows if owner is column else owner.past.recent[-1:]
        pasts = [owner.usual, *(windows if owner.is_seasonal else ())]
        distances = (past.distance(column.cells, column.independent_share) for past in pasts)
        return min(distance.size for distance in distances)

    if column.is_numeric != other.is_numeric or not (other.usual.shares or other.usual.quantiles):
        return False
    own = distance(column)
    return own >= _MIN_SWAP_DISTANCE and distance(other) < own / 2


def _testable_ties(columns: Mapping[str, Compared], ties: Ties) -> Edges:
    """Return the usual ties, except those that a season or a narrower population could loosen."""
    edges = {}
    for name, column in columns.items():
        for partner, strength in column.past.partners.items():
            if (other := columns.get(partner)) is None:
                continue
            if not (ties.is_measured(name) and ties.is_measured(partner)):
                continue
            pair = min(name, partner), max(name, partner)
            if (column.is_seasonal or other.is_seasonal) and column.past.ordinary:
                weakest = column.past.weakest_tie(partner)
                if weakest >= _VERY_STRONG and all(map(_varies, (column, other))):
                    edges[pair] = weakest
            elif _is_as_usual(column) and _is_as_usual(other):
                edges[pair] = strength
    return edges


def _is_as_usual(column: Compared) -> bool:
    """Return whether a column has its usual values, the less common ones included."""
    variety_kept = (1 - column.today.top_share) / (1 - column.usual.top_share or 1)
    if not column.is_numeric and column.today.top_share * column.today.rows < _MIN_COMMONEST_ROWS:
        return False
    is_dated = column.is_seasonal and column.cohort.days is not None
    return column.moved.is_within(_SAME_SHAPE) and variety_kept >= _KEPT and not is_dated


def _varies(column: Compared) -> bool:
    """Return whether a column holds many numbers, unlike a weekday or a month."""
    return column.is_numeric and column.today.distinct >= MANY_VALUES


def _cut(edges: Edges, group: Sequence[str]) -> Edges:
    """Return the ties between a group and the rest, each with the group's column first."""
    return {
        (pair if pair[0] in group else (pair[1], pair[0])): strength
        for pair, strength in edges.items()
        if (pair[0] in group) != (pair[1] in group)
    }


def _is_fading(column: Compared, edges: Edges, ties: Ties) -> bool:
    """Return whether a column's ties, among these, seem to have weakened."""
    return _strength_lost(column, _cut(edges, [column.name]), ties, _FOUND, _ERRORS_TO_DOUBT) > 0


def _strength_lost(column: Compared, cut: Edges, ties: Ties, left: float, errors: float) -> float:
    """Return how much of these ties' joint strength is gone.

    That is 0 if more than the share `left` remains, or the loss is within `errors` standard errors.
    """
    then, now = math.hypot(*cut.values()), math.hypot(*(ties.strength(*pair) for pair in cut))
    if now >= left * then:
        return 0
    shortfall = sum(tie * ties.shortfall(*pair, tie) for pair, tie in cut.items()) / then
    # The errors of two ties are as alike as their columns are.
    inflation = sum(
        cut[one] * cut[other] * math.prod(map(ties.likeness, one, other))
        for one, other in product(cut, repeat=2)
    )
    error = math.sqrt((1 / ties.rows + _SELECTION / column.usual.rows) * inflation) / then
    return then - now if shortfall > errors * error else 0


def _flip_rate(column: Compared) -> float:
    cohort = column.cohort
    return cohort.reliance.flip_rate(cohort.space.features.index(column.name))


def _swap_behind(columns: Mapping[str, Compared], cut: Edges, ties: Ties) -> Fault | None:
    """Find a column with like values that has taken over the lost ties of the most tied one."""
    name = max(cut, key=cut.__getitem__)[0]
    column, lost = columns[name], {pair[1]: tie for pair, tie in cut.items() if pair[0] == name}
    for other in columns.values():
        if other is column or other.name in lost or other.is_numeric != column.is_numeric:
            continue
        now = math.hypot(*(ties.strength(other.name, partner) for partner in lost))
        then = math.hypot(*(_usual_tie(other, columns[partner]) for partner in lost))
        took_over = now >= _FOUND * math.hypot(*lost.values()) and then <= _LOST * now
        # A profile keeps only a column's closest ties, so the other must also have lost its own.
        partners = [p for p in other.past.partners if p in columns and p != name]
        kept = math.hypot(*(ties.strength(other.name, partner) for partner in partners))
        is_loose = kept <= _KEPT * math.hypot(*other.past.partners.values())
        if took_over and is_loose and column.distance(other.cells).is_within(_SAME_SHAPE):
            return _swapped(column, other)
    return None


def _usual_tie(first: Compared, second: Compared) -> float:
    return max(first.past.partners.get(second.name, 0), second.past.partners.get(first.name, 0))


def _swapped(first: Compared, second: Compared) -> Fault:
    first, second = sorted((first, second), key=lambda column: column.name)
    return Fault(
        "swapped_values",
        f"Each holds what the other held in {first.past.source}.",
        "Check the order and the names of the columns wherever the model's input is put together.",
        np.asarray(first.cells != second.cells),
        {first.name: second.cells, second.name: first.cells},
    )


def _misjoined(
    columns: Mapping[str, Compared], group: Sequence[str], cut: Edges, suspects: int
) -> Fault:
    first = columns[group[0]]
    partners = dict.fromkeys(pair[1] for pair in sorted(cut, key=lambda pair: -cut[pair]))
    others = series(list(partners)[:_MAX_PARTNERS_NAMED])
    order = stream(first.seed, "repair of a join").permutation(len(first.cells))
    verb, pronoun = ("goes", "it") if len(group) == 1 else ("go", "they")
    doubt = f" The fault may instead be in {others}." if suspects > 1 else ""
    return Fault(
        "broken_ties",
        f"{series(group)} no longer {verb} with {others} as {pronoun} did in {first.past.source}.",
        f"Check the join that gives rows their {series(group)}: its key and its order.{doubt}",
        np.ones(len(order), bool),
        {name: columns[name].cells[order] for name in group},
        is_lost=True,
    )
