"""Estimates the decisions that a fault in texts or images changes, with a few hundred queries."""

import numpy as np

from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.inputs.media.faults import Edit, Fault
from xdl_monitor.checks.shared.verdicts import MIN_ROWS
from xdl_monitor.data.sample import Column, Floats, Ints
from xdl_monitor.models.model import take
from xdl_monitor.results import Impact
from xdl_monitor.stats.intervals import share_interval

MAX_FAULTS_WEIGHED = 3

_MAX_QUERIES = 400
# If nearly all rows are faulty, the others may be too, or are no fair sample.
_MOSTLY = 0.8


def weigh(context: Context, column: str, fault: Fault) -> Impact | None:
    """Return the share of all decisions that the fault changes, or None if nothing can tell."""
    if fault.is_harmless:
        return Impact(decisions=0)
    traffic, faulty = context.traffic, np.flatnonzero(fault.excess.rows)
    allowed = context.space.query_limit // (MAX_FAULTS_WEIGHED * len(context.space.inputs))
    queries, sound = min(_MAX_QUERIES, max(MIN_ROWS, allowed)), _sound_rows(context, fault)
    trials = []
    if sound and fault.is_blank:
        cohort, rows = sound
        blanks = traffic.space.answers[np.resize(faulty, len(rows))]
        changed = traffic.space.model.task.differ(cohort.space.answers[rows], blanks)
        return _impact(changed.astype(float), cohort.clusters[rows], fault, context.alpha)
    if sound and fault.imitate:
        trials.append((*sound, fault.imitate))
    if fault.undo:
        trials.append((traffic, faulty, fault.undo))
    for cohort, rows, edit in trials:
        if edited := _edited(cohort, rows, column, edit, queries):
            return _impact(*edited, fault, context.alpha)
    return None


def _sound_rows(context: Context, fault: Fault) -> tuple[Cohort, Ints] | None:
    if context.reference:
        return context.reference, np.arange(len(context.reference.sample))
    rows = np.flatnonzero(~fault.excess.rows)
    return (
        (context.traffic, rows) if len(rows) >= MIN_ROWS and fault.excess.share < _MOSTLY else None
    )


def _edited(
    cohort: Cohort, rows: Ints, name: str, edit: Edit, queries: int
) -> tuple[Floats, Ints] | None:
    """Mark the first rows that the edit alters with whether it changes their decisions.

    Also return their clusters. The result is None if the edit alters hardly any row.
    """
    space, column = cohort.space, cohort.space.inputs[name]
    edited = {}
    for row in rows.tolist():
        cell = column.values[column.codes[row]]
        if np.any((after := edit(cell)) != cell):
            edited[row] = after
        if len(edited) == queries:
            break
    if len(edited) < min(MIN_ROWS, len(rows) / 2):
        return None
    altered, cells = np.array(list(edited)), np.array(list(edited.values()), column.values.dtype)
    scores = space.model.score({**take(space.inputs, altered), name: Column.of(cells)})
    changed = space.model.task.differ(space.answers[altered], space.model.task.decide(scores))
    return changed.astype(float), cohort.clusters[altered]


def _impact(changed: Floats, clusters: Ints, fault: Fault, alpha: float) -> Impact:
    share, (low, high) = fault.share_altered, share_interval(changed, clusters, alpha)
    return Impact(decisions=share * changed.mean(), decisions_interval=(share * low, share * high))
