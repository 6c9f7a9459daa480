"""Estimates the decisions that a fault changes, by asking the model about the repaired rows."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import rankdata

from xdl_monitor.checks.context import Context
from xdl_monitor.checks.inputs.compared import Compared
from xdl_monitor.checks.inputs.faults import Fault
from xdl_monitor.data.sample import Column, Floats, Inputs, Ints
from xdl_monitor.models.model import take
from xdl_monitor.seeds import stream

_MIN_DONORS = 100
_MAX_PARTNERS = 4
_MAX_CATEGORIES = 8
_JITTER = 0.02
# If many sound rows hold the default too, the other rows are no fair sample.
_MOSTLY = 0.5


def decisions_changed(context: Context, fault: Fault, columns: Mapping[str, Compared]) -> Floats:
    """Return each row's chance that the model would decide otherwise without the fault."""
    space, changed = context.space, np.zeros(len(fault.rows))
    repaired = {name: Column.of(cells) for name, cells in fault.repaired.items()}
    rows = {**take({**space.inputs, **repaired}, fault.rows), **_imputed(context, fault, columns)}
    answers = space.model.task.decide(space.model.score(rows))
    changed[fault.rows] = space.model.task.differ(space.answers[fault.rows], answers)
    return fault.certainty * changed


def _imputed(context: Context, fault: Fault, columns: Mapping[str, Compared]) -> Inputs:
    """Return, for values that were lost, those of the most alike sound rows: a hot deck.

    Values drawn without regard to the rest of the row would overstate the harm. The result is empty
    if neither the window nor a reference has sound rows, or no column says which are alike.
    """
    ties = {
        partner: strength
        for name in fault.repaired
        for partner, strength in columns[name].past.partners.items()
        if partner in columns and partner not in fault.repaired
    }
    if not fault.is_lost or not ties:
        return {}
    inputs = context.space.inputs
    if (~fault.rows).sum() >= _MIN_DONORS and fault.certainty > _MOSTLY:
        donors = take(inputs, ~fault.rows)
    elif context.reference is not None:
        donors = context.reference.space.inputs
    else:
        return {}
    partners = sorted(ties, key=lambda name: -ties[name])[:_MAX_PARTNERS]
    both = [Column.concatenate([donors[name], inputs[name].take(fault.rows)]) for name in partners]
    nearest = _nearest(context, both, [ties[name] for name in partners], int(fault.rows.sum()))
    return {name: donors[name].take(nearest) for name in fault.repaired}


def _nearest(
    context: Context, columns: Sequence[Column], weights: Sequence[float], recipients: int
) -> Ints:
    """Return the nearest donor to each recipient. The recipients are the columns' last rows."""
    points = np.hstack([w * _coordinates(c) for c, w in zip(columns, weights, strict=True)])
    points += stream(context.settings.seed, "hot deck").normal(0, _JITTER, points.shape)
    return np.asarray(KDTree(points[:-recipients]).query(points[-recipients:])[1])


def _coordinates(column: Column) -> Floats:
    """Place each row by its number's rank, or by its category."""
    if column.is_numeric:
        return np.asarray(rankdata(column.codes)[:, None] / len(column))
    commonest = np.argsort(-column.counts(), kind="stable")[:_MAX_CATEGORIES]
    return np.asarray(0.5 * (column.codes[:, None] == commonest))
