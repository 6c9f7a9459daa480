"""Audits one window of a table, in memory."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.real import faults, tables
from benchmarks.real.cases import Case
from benchmarks.real.evidently_drift import drift
from benchmarks.real.models import Model, trained
from benchmarks.real.records import Audit
from benchmarks.real.tables import Split
from benchmarks.scenarios import with_marker
from xdl_monitor import assess

_WINDOW_ROWS = 1000
_MARKER_WINDOW_ROWS = 2000


class _Scene(NamedTuple):
    """A model and a window. With a fault, `sound` is the same window without it."""

    model: Model
    split: Split
    window: pd.DataFrame
    sound: pd.DataFrame | None = None
    culprits: tuple[str, ...] = ()


def audit_window(case: Case) -> list[Audit]:
    build = {"marker": _marker, "bank": _bank}.get(case.study, _table)
    model, split, window, sound, culprits = build(case, np.random.default_rng(case.seed))
    audit = Audit(case=case, culprits=list(culprits))
    audit.loss_ratio = model.loss(window) / model.loss(split.reference if sound is None else sound)
    if sound is not None:
        audit.decisions_changed = model.decisions_changed(sound, window)
    reference = as_logged(reference_of(case, split), case)
    if reference is not None:
        audit.evidently = drift(window, reference)
    logged = as_logged(window, case)
    audit.run(partial(assess, model.path, logged, settings_of(case), reference=reference))
    return [audit]


def settings_of(case: Case) -> dict[str, Any]:
    """Return the default settings, less the explanations, which take time and find nothing."""
    return {
        "seed": case.seed,
        "model": {"threads": 1, "device": "cpu"},
        "traffic": {"label": "label" if case.has_outcomes else None},
        "explain": {"rows": 0},
        "anchors": {"rows": 0},
        "summaries": {"prototypes": 0},
    }


def reference_of(case: Case, split: Split) -> pd.DataFrame | None:
    return {"held-out": split.reference, "training": split.train, "none": None}[case.reference]


def as_logged(rows: pd.DataFrame | None, case: Case) -> pd.DataFrame | None:
    return rows if rows is None or case.has_outcomes else rows.drop(columns="label")


def _table(case: Case, rng: np.random.Generator) -> _Scene:
    split = tables.split(case.table, case.seed)
    model, window = trained(case.family, split.train, case.seed), split.traffic[:_WINDOW_ROWS]
    if case.change == "none":
        return _Scene(model, split, window)
    by_reliance = model.by_reliance(split.reference)
    if case.change == "shifted":
        twice_as_many = split.traffic[: 2 * _WINDOW_ROWS]
        return _Scene(model, split, faults.shifted(twice_as_many, by_reliance, rng))
    broken, culprits = faults.plant(case.change, window, by_reliance, rng)
    return _Scene(model, split, broken, window, culprits)


def _marker(case: Case, rng: np.random.Generator) -> _Scene:
    parts = tables.split(case.table, case.seed)
    split = Split(*(with_marker(rows, faults.MARKER_RATES, rng) for rows in parts))
    model = trained(case.family, split.train, case.seed)
    holding = split.traffic[:_MARKER_WINDOW_ROWS]
    if case.change == "holding":
        return _Scene(model, split, holding)
    broken = with_marker(holding, faults.MARKER_RATES, rng, holds=False)
    return _Scene(model, split, broken, holding, ("marker",))


def _bank(case: Case, rng: np.random.Generator) -> _Scene:
    """Give the model `duration`, or train it on the first half of the rows, which are in order."""
    rows = tables.load(case.table)
    if case.change == "duration":
        duration = tables.read(None, case.table).duration.astype(float)
        split = tables.split_rows(rows.assign(duration=duration), rng)
    else:
        split = tables.split_rows(rows[: len(rows) // 2], rng)
    window = rows[-_WINDOW_ROWS:] if case.change == "late" else split.traffic[:_WINDOW_ROWS]
    return _Scene(trained(case.family, split.train, case.seed), split, window)
