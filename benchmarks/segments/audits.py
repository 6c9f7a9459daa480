"""Audits sound and planted windows, and calendar weeks, with only the segments check."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.real import calendars, tables
from benchmarks.real.models import Model, trained
from benchmarks.segments.planting import changed, draw_segment
from xdl_monitor import AuditResult, Settings, assess, run_audit
from xdl_monitor.data.conditions import overlap, rows_meeting
from xdl_monitor.data.sample import Column, Mask

_WINDOW_ROWS = 5000
_WINDOWS = 20
_EXPLAINED = 20


class Trial(NamedTuple):
    """One audit. `overlap` is the best of any finding with the planted rows, and `warned` too."""

    study: str
    table: str
    family: str
    reference: str
    warnings: int
    notes: int
    seconds: float
    overlap: float = 0.0
    warned: float = 0.0


def table_trials(table: str, family: str, seed: int, peer_folder: Path | None) -> Iterator[Trial]:
    """Audit a sound window, and one with a segment of each number of columns."""
    split = tables.split(table, seed)
    model, sound = trained(family, split.train, seed), split.traffic[:_WINDOW_ROWS]
    references = {"held-out": split.reference, "none": None, "training": split.train}
    rng = np.random.default_rng([seed, *f"{table} {family}".encode()])
    for columns in range(4):
        window, inside = sound, np.zeros(len(sound), bool)
        if columns:
            inside = draw_segment(sound, columns, rng)
            window = changed(sound, inside, model.scores(sound), int(rng.integers(2)))
        if peer_folder:
            _write_for_peer(model, window, inside, peer_folder / f"{table}-{family}-{columns}")
        for name, reference in list(references.items())[: 2 if columns else 3]:
            settings = _settings(seed, has_rules=not columns and reference is None)
            result = assess(model.path, window, settings, reference=reference)
            trial = _trial("planted" if columns else "sound", table, family, name, result)
            yield _with_overlaps(trial, result, window, inside)


def calendar_trials(table: str, family: str, seed: int, *, has_reference: bool) -> Iterator[Trial]:
    """Audit consecutive windows of a sound model through a store, so that each has a history."""
    split = calendars.whole_period(table, seed)
    length = pd.Timedelta(days=calendars.CALENDARS[table].window_days)
    first = split.traffic.time.min().normalize() + length
    with tempfile.TemporaryDirectory() as name:
        folder, settings = Path(name), _settings(seed, has_rules=False)
        settings |= {"name": table, "store": {"url": f"sqlite:///{name}/xdl.db", "archive": False}}
        settings["model"]["path"] = trained(family, split.train, seed).path
        settings["traffic"] |= {"time": "time", "window": f"{length.days}d"}
        for section in ("traffic", "reference")[: 1 + has_reference]:
            getattr(split, section).to_parquet(path := folder / f"{section}.parquet", index=False)
            settings.setdefault(section, {})["source"] = path
        for end in pd.date_range(first, periods=_WINDOWS, freq=length):
            result = run_audit(Settings.model_validate(settings), until=end.date())
            if result.checks[0].status != "skipped":  # a window with too few rows proves nothing
                reference = "held-out" if has_reference else "none"
                yield _trial("calendar", table, family, reference, result)


def _settings(seed: int, *, has_rules: bool) -> dict[str, Any]:
    return {
        "seed": seed,
        "model": {"threads": 1, "device": "cpu"},
        "traffic": {"label": "label"},
        "checks": {"only": ["segments"]},
        "explain": {"rows": _EXPLAINED * has_rules},
        "anchors": {} if has_rules else {"rows": 0},
        "summaries": {"prototypes": 0},
    }


def _trial(study: str, table: str, family: str, reference: str, result: AuditResult) -> Trial:
    if result.failures:
        raise RuntimeError(f"{table}, {family}: {result.failures}")
    warnings = sum(finding.is_at_least("warning") for finding in result.findings)
    notes, seconds = len(result.findings) - warnings, result.cost["segments"].seconds
    return Trial(study, table, family, reference, warnings, notes, seconds)


def _with_overlaps(trial: Trial, result: AuditResult, window: pd.DataFrame, inside: Mask) -> Trial:
    for finding in result.findings:
        columns = {
            name: Column.of(window[name].to_numpy(float if window[name].dtype == float else object))
            for name in (condition.feature for condition in finding.conditions)
        }
        shared = overlap(rows_meeting(finding.conditions, columns), inside)
        warned = shared if finding.is_at_least("warning") else 0
        trial = trial._replace(overlap=max(trial.overlap, shared), warned=max(trial.warned, warned))
    return trial


def _write_for_peer(model: Model, window: pd.DataFrame, inside: Mask, path: Path) -> None:
    labels = window.label.to_numpy()[:, None]
    truth = labels == np.array(model.classes) if model.classes else labels
    errors = np.square(model.scores(window) - truth).sum(axis=1).astype(float)
    window[model.features].assign(_error=errors, _planted=inside).to_parquet(f"{path}.parquet")
