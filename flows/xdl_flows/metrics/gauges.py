"""Works out the values of a model's gauges, from its store and from the run that has just ended."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from xdl_monitor.audit.request import Request
from xdl_monitor.config import Settings
from xdl_monitor.config.ticks import last_tick
from xdl_monitor.results import SEVERITIES, Alert
from xdl_monitor.store import Store

HELP = {
    "xdl_last_success_timestamp_seconds": "When an audit of current traffic last succeeded.",
    "xdl_last_completion_timestamp_seconds": "When an audit of current traffic last ended.",
    "xdl_audit_failed": "1 if that audit failed, wholly or in a step.",
    "xdl_audit_duration_seconds": "How long that audit took.",
    "xdl_traffic_stopped": "1 if the log had been silent for unusually long.",
    "xdl_newest_row_timestamp_seconds": "The time of the newest row that was audited.",
    "xdl_rows": "The rows of the newest window.",
    "xdl_open_findings": "The findings that are neither resolved nor accepted, without effects.",
}

Series = list[tuple[dict[str, str], float]]
Gauges = dict[str, Series]
"""The labels and the value of each series, by the metric's name."""

_ROW_COUNTS = ("in_window", "sampled", "rejected")


@dataclass(frozen=True)
class Run:
    """How one run of an audit ended. `troubles` is None if it raised an error."""

    until: datetime | None
    seconds: float | None = None
    troubles: Sequence[Alert] | None = None


def run_gauges(run: Run, settings: Settings) -> Gauges:
    """Return the gauges that a run sets. An audit of the past sets none."""
    now = datetime.now(UTC)
    if not _is_current(run, settings, now):
        return {}
    events = {"failed"} if run.troubles is None else {alert.event for alert in run.troubles}
    values = {
        "xdl_last_completion_timestamp_seconds": now.timestamp(),
        "xdl_audit_failed": float("failed" in events),
    }
    if run.seconds is not None:
        values["xdl_audit_duration_seconds"] = run.seconds
    if run.troubles is not None:
        values["xdl_traffic_stopped"] = float("no_traffic" in events)
    if "failed" not in events:
        values["xdl_last_success_timestamp_seconds"] = now.timestamp()
    return {name: [({}, value)] for name, value in values.items()}


def store_gauges(store: Store) -> Gauges:
    """Return the gauges that tell of the newest window, whichever window was audited last."""
    counts = Counter(finding.severity for finding in store.findings.all() if finding.is_open)
    gauges: Gauges = {"xdl_open_findings": [({"severity": s}, counts[s]) for s in SEVERITIES]}
    history = [audit for audit in store.history() if not audit.is_misdated]
    if not history:
        return gauges
    same_window = [audit for audit in history if audit.window == history[0].window]
    by_version = {audit.rows_version: audit.id for audit in reversed(same_window)}
    ids = [by_version[key] for key in by_version if key] if history[0].rows_version else []
    rows = [result.rows for result in store.records(ids or [history[0].id])]
    gauges["xdl_rows"] = [
        ({"kind": kind}, sum(getattr(part, kind) for part in rows)) for kind in _ROW_COUNTS
    ]
    if audited := next((audit for audit in history if audit.rows_sampled), None):
        (result,) = store.records([audited.id])
        if newest := result.rows.newest or result.window.until:
            moment = min(newest, audited.recorded_at)  # a stray row may be dated in the future
            gauges["xdl_newest_row_timestamp_seconds"] = [({}, moment.timestamp())]
    return gauges


def _is_current(run: Run, settings: Settings, now: datetime) -> bool:
    """Return whether a run was of the schedule's latest window or, without one, of a recent one."""
    if run.until is None or settings.schedule.cron is None:
        return Request(run.until).is_live
    started = now - timedelta(seconds=run.seconds or 0)
    latest = last_tick(settings.schedule.cron, settings.schedule.timezone, started)
    return run.until.replace(tzinfo=run.until.tzinfo or UTC) >= latest
