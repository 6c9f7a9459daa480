"""Estimates the decisions that a fault in texts or images changes, with a few hundred queries."""

from typing import Any

import numpy as np

from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.inputs.media.faults import Edit, Fault
from xdl_monitor.checks.inputs.media.window import Rows
from xdl_monitor.checks.shared.verdicts import MIN_ROWS
from xdl_monitor.data.sample import Column, Floats, Ints
from xdl_monitor.models.model import take
from xdl_monitor.results import Impact
from xdl_monitor.stats.intervals import share_interval

MAX_FAULTS_WEIGHED = 3

_MAX_QUERIES = 400
_ENOUGH_COPIES = 100
# If nearly all rows are faulty, the others may be too, or are no fair sample.
_MOSTLY = 0.8


def weigh(context: Context, rows: Rows, fault: Fault) -> Impact | None:
    """Return the share of all decisions that the fault changes, or None if nothing can tell."""
    if fault.is_excused:
        return None
    if fault.is_harmless:
        return Impact(decisions=0)
    traffic, faulty = context.traffic, np.flatnonzero(fault.excess.rows)
    allowed = context.space.query_limit // (MAX_FAULTS_WEIGHED * len(context.space.inputs))
    queries = min(_MAX_QUERIES, max(MIN_ROWS, allowed))
    if fault.symptom == "swapped_texts":
        return _impact(*_changed_by_swap(traffic, queries), fault, context.alpha)
    sound = _sound_rows(context, rows, fault)
    if sound and fault.is_blank:
        cohort, kept = sound
        blanks = traffic.space.answers[np.resize(faulty, len(kept))]
        changed = traffic.space.model.task.differ(cohort.space.answers[kept], blanks)
        return _impact(changed.astype(float), cohort.clusters[kept], fault, context.alpha)
    if sound and fault.imitate and (copies := _edited(*sound, rows.column, fault.imitate, queries)):
        # If the copies are unlike the faulty rows, more befell those than the fault that was named.
        if not rows.resemble(fault.excess.rows, list(copies.values())):
            return None
        return _impact(*_changed(sound[0], rows.column, copies), fault, context.alpha)
    if fault.undo and (repairs := _edited(traffic, faulty, rows.column, fault.undo, queries)):
        return _impact(*_changed(traffic, rows.column, repairs), fault, context.alpha)
    return None


def _sound_rows(context: Context, rows: Rows, fault: Fault) -> tuple[Cohort, Ints] | None:
    traffic, reference = context.traffic, context.reference
    others = np.flatnonzero(~fault.excess.rows)
    own = (traffic, others) if len(others) >= MIN_ROWS and fault.excess.share < _MOSTLY else None
    if not reference:
        return own
    # The reference may be training texts, which a model knows from a few of their words.
    if own and fault.imitate and traffic.space.text(0):
        copies = _edited(*own, rows.column, fault.imitate, _ENOUGH_COPIES)
        if len(copies) == _ENOUGH_COPIES:
            return own
    return reference, np.arange(len(reference.sample))


def _edited(cohort: Cohort, rows: Ints, name: str, edit: Edit, most: int) -> dict[int, Any]:
    """Return the first rows that the edit alters, as edited, or none if it alters hardly any."""
    column, edited = cohort.space.inputs[name], {}
    for row in rows.tolist():
        cell = column.values[column.codes[row]]
        if np.any((after := edit(cell)) != cell):
            edited[row] = after
        if len(edited) == most:
            break
    return edited if len(edited) >= min(MIN_ROWS, len(rows) / 2) else {}


def _changed(cohort: Cohort, name: str, edited: dict[int, Any]) -> tuple[Floats, Ints]:
    """Return whether each edit changes its row's decision, and the rows' clusters."""
    space, rows = cohort.space, np.array(list(edited))
    cells = np.array(list(edited.values()), space.inputs[name].values.dtype)
    scores = space.model.score({**take(space.inputs, rows), name: Column.of(cells)})
    changed = space.model.task.differ(space.answers[rows], space.model.task.decide(scores))
    return changed.astype(float), cohort.clusters[rows]


def _changed_by_swap(cohort: Cohort, most: int) -> tuple[Floats, Ints]:
    space, rows = cohort.space, np.arange(min(most, len(cohort.sample)))
    pair = take(space.inputs, rows)
    scores = space.model.score(dict(zip(pair, reversed([*pair.values()]), strict=True)))
    changed = space.model.task.differ(space.answers[rows], space.model.task.decide(scores))
    return changed.astype(float), cohort.clusters[rows]


def _impact(changed: Floats, clusters: Ints, fault: Fault, alpha: float) -> Impact:
    share, (low, high) = fault.share_altered, share_interval(changed, clusters, alpha)
    return Impact(decisions=share * changed.mean(), decisions_interval=(share * low, share * high))
