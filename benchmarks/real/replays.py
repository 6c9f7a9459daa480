"""Replays a calendar window by window, through the store and the lifecycle of findings.

Alerts are read from the store's queue. Nothing delivers them.
"""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.real import calendars, faults
from benchmarks.real.cases import Case
from benchmarks.real.evidently_drift import drift
from benchmarks.real.models import Model, trained
from benchmarks.real.records import Audit, Found
from benchmarks.real.windows import as_logged, reference_of, settings_of
from xdl_monitor import Settings, run_audit
from xdl_monitor.config import channels_of
from xdl_monitor.results import Alert
from xdl_monitor.store import open_store

_NIGHTS = 91
# An audit with a reference takes several times as long as one without.
_LONGEST_WITH_REFERENCE = pd.Timedelta(weeks=52)
# A fault starts after the sound windows. A slow one then takes as many to reach its full size.
_SOUND_WINDOWS, _GROWING_WINDOWS, _BROKEN_WINDOWS = 10, 10, 4


def replay(case: Case) -> list[Audit]:
    divide = calendars.first_months if case.study == "first_months" else calendars.whole_period
    split = divide(case.table, case.seed)
    model, sound = trained(case.family, split.train, case.seed), split.traffic
    length = pd.Timedelta(days=calendars.CALENDARS[case.table].window_days)
    ends = _window_ends(case, sound.time, length)
    onset = ends[_SOUND_WINDOWS - 1]
    traffic, culprits = _with_fault(case, sound, model.by_reliance(split.reference), onset, length)
    reference, approved_loss = reference_of(case, split), model.loss(split.reference)
    audits = []
    with tempfile.TemporaryDirectory() as folder:
        settings = _write_inputs(case, model, traffic, reference, length, Path(folder))
        for end in ends:
            is_in_window = traffic.time.between(end - length, end, inclusive="left")
            window, unbroken = traffic[is_in_window], sound[is_in_window]
            audit = Audit(case=case, until=end.date())
            if culprits and end > onset:
                audit.culprits = list(culprits)
                audit.decisions_changed = model.decisions_changed(unbroken, window)
            usual_loss = model.loss(unbroken) if audit.culprits else approved_loss
            audit.loss_ratio = model.loss(window) / usual_loss
            if case.study == "calendars" and case.has_outcomes and reference is not None:
                audit.evidently = drift(window, reference)
            audit.run(partial(run_audit, settings, until=end.date()))
            for alert in _take_alerts(settings):
                if alert.finding and alert.event in ("opened", "worsened"):
                    audit.pages.append(Found.of(alert.finding))
                else:
                    audit.other_alerts.append(alert.event)
            audits.append(audit)
    return audits


def _window_ends(case: Case, times: pd.Series, length: pd.Timedelta) -> pd.DatetimeIndex:
    first, last = times.min().normalize() + length, times.max().ceil("D")
    if case.study == "nightly":
        return pd.date_range(first, periods=_NIGHTS)
    ends = pd.date_range(first, last, freq=length)
    if case.reference != "none":
        ends = ends[: _LONGEST_WITH_REFERENCE // length]
    if case.change == "none":
        return ends
    growing = _GROWING_WINDOWS if case.change in faults.SLOW_FAULTS else 0
    return ends[: _SOUND_WINDOWS + growing + _BROKEN_WINDOWS]


def _with_fault(
    case: Case,
    rows: pd.DataFrame,
    by_reliance: list[str],
    onset: pd.Timestamp,
    length: pd.Timedelta,
) -> faults.Planted:
    if case.change == "none":
        return faults.Planted(rows, ())
    rng, later = np.random.default_rng(case.seed), rows[rows.time >= onset]
    if case.change in faults.SLOW_FAULTS:
        progress = ((later.time - onset) / (_GROWING_WINDOWS * length)).clip(upper=1)
        later, culprits = faults.plant_slowly(case.change, later, by_reliance, progress, rng)
    else:
        later, culprits = faults.plant(case.change, later, by_reliance, rng)
    return faults.Planted(pd.concat([rows[rows.time < onset], later]), culprits)


def _write_inputs(
    case: Case,
    model: Model,
    traffic: pd.DataFrame,
    reference: pd.DataFrame | None,
    length: pd.Timedelta,
    folder: Path,
) -> Settings:
    settings: dict[str, Any] = settings_of(case) | {
        "name": case.table,
        "store": {"url": f"sqlite:///{folder / 'xdl.db'}", "archive": False},
        # Alerts are only queued if there is a channel.
        "alerts": {"urls": ["json://pager.invalid"]},
    }
    settings["model"]["path"] = model.path
    settings["traffic"] |= {"time": "time", "window": f"{length.days}d"}
    for section, rows in (("traffic", traffic), ("reference", reference)):
        if (logged := as_logged(rows, case)) is not None:
            path = folder / f"{section}.parquet"
            logged.to_parquet(path, index=False)
            settings.setdefault(section, {})["source"] = path
    return Settings.model_validate(settings)


def _take_alerts(settings: Settings) -> Iterator[Alert]:
    """Yield the queued alerts, and mark them as delivered."""
    (channel,) = channels_of(settings)
    with open_store(settings) as store:
        for alert in store.outbox.alerts_for(channel):
            store.outbox.mark_delivered(alert.id, channel.target)
            yield alert
