"""Searches the columns for faults, and joins those that have one cause."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from xdl_monitor.checks.inputs.blanks import find_filled, find_missing
from xdl_monitor.checks.inputs.categories import find_renamed, find_retyped, find_unfamiliar
from xdl_monitor.checks.inputs.compared import Compared
from xdl_monitor.checks.inputs.faults import Doubt, Fault
from xdl_monitor.checks.inputs.mix_ups import find_misjoins, find_swaps
from xdl_monitor.checks.inputs.population import is_change_of_population, may_be_one_segment
from xdl_monitor.checks.inputs.ties import Ties
from xdl_monitor.checks.inputs.units import find_converted, find_rounded, find_strays
from xdl_monitor.errors import listing

_SEARCHES = find_converted, find_rounded, find_renamed, find_filled, find_strays, find_unfamiliar
_SAME_ROWS = 0.8
_HINT_ALPHA = 0.05


def diagnose(
    columns: Mapping[str, Compared], ties: Ties, max_missing_shift: float
) -> tuple[list[Fault], list[str]]:
    """Return the faults, and the columns whose symptom is put down to a change of population.

    Each column is in at most one fault.
    """
    faults = list(find_swaps(list(columns.values())))
    symptoms = {
        name: found
        for name, column in not_in(faults, columns).items()
        if (found := _symptoms(column, max_missing_shift))
    }
    # Columns that fail together must not vouch for each other.
    plain = [f for f in chain(*symptoms.values()) if f.is_blank or f.doubt is Doubt.NONE]
    witnesses, excused = not_in([*faults, *plain], columns), []
    for name, found in symptoms.items():
        column, others = columns[name], not_in(found, witnesses)
        fault = next((f for f in found if not is_change_of_population(f, column, others)), None)
        if fault is None:
            excused.append(name)
        elif may_be_one_segment(fault, column):
            what = f"{fault.what} Either it is stuck, or the traffic is now of only this kind."
            faults.append(replace(fault, what=what, is_blank=False, is_proven=False))
        else:
            faults.append(fault)
    if sound := not_in(faults, columns):
        faults += find_misjoins(sound, ties)
    return _joined(faults), excused


def still_suspect(
    names: Sequence[str], columns: Mapping[str, Compared], ties: Ties, max_missing_shift: float
) -> list[str]:
    """Return those of the named columns that show even a hint of a symptom.

    A finding stays open for them, so that it does not flap.
    """
    if not names:
        return []
    lenient = {name: replace(columns[name], alpha=_HINT_ALPHA) for name in names}
    faults, excused = diagnose({**columns, **lenient}, ties, max_missing_shift)
    return [name for name in names if name in excused or name not in not_in(faults, columns)]


def _symptoms(column: Compared, max_missing_shift: float) -> list[Fault]:
    """Return the symptoms that a column shows, the most telling first."""
    if retyped := find_retyped(column):
        return [retyped]
    found = find_missing(column, max_missing_shift), *(search(column) for search in _SEARCHES)
    return [symptom for symptom in found if symptom]


def not_in(faults: Iterable[Fault], columns: Mapping[str, Compared]) -> dict[str, Compared]:
    """Return the columns that none of these faults is about."""
    faulty = {name for fault in faults for name in fault.repaired}
    return {name: column for name, column in columns.items() if name not in faulty}


def _joined(faults: Iterable[Fault]) -> list[Fault]:
    """Make one fault of columns that are blank in the same rows, as when their source fails."""
    groups: list[list[Fault]] = []
    for fault in faults:
        if group := next((group for group in groups if _fail_together(group[0], fault)), None):
            group.append(fault)
        else:
            groups.append([fault])
    return [_as_one(*group) for group in groups]


def _fail_together(first: Fault, second: Fault) -> bool:
    """Return whether nearly all the faulty rows of each are among the other's rows."""
    shared = (first.rows & second.rows).sum()
    return all(
        fault.is_blank and shared >= _SAME_ROWS * fault.certainty * fault.rows.sum()
        for fault in (first, second)
    )


def _as_one(first: Fault, *others: Fault) -> Fault:
    if not others:
        return first
    names = listing(fault.subject for fault in others)
    return replace(
        first,
        what=f"{first.what} The same rows have no value, or a default, in {names}.",
        advice="Check the source that these columns have in common.",
        repaired={name: cells for f in (first, *others) for name, cells in f.repaired.items()},
    )
