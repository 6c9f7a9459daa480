"""Runs one audit from start to end: records it, delivers it, and reports any failure."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial

from xdl_flows.delivery import lost_store
from xdl_flows.delivery.outbox import deliver, queue_alerts
from xdl_flows.failures import report_error
from xdl_flows.metrics import Run, export_metrics
from xdl_flows.progress import OnRecorded
from xdl_monitor.audit.request import Request
from xdl_monitor.audit.run import audit_window
from xdl_monitor.audit.steps import Executor
from xdl_monitor.config import Channel, Settings, channels_of
from xdl_monitor.errors import DeliveryError, InputError
from xdl_monitor.results import Alert, AuditResult, Window
from xdl_monitor.store import stored_audits
from xdl_monitor.store.operational_alerts import alerts_for_window, operational_alert
from xdl_monitor.store.timeline import is_future


@dataclass(frozen=True)
class AuditOutcome:
    """What one run of an audit recorded, and what went wrong with it.

    Attributes
    ----------
    results
        The recorded results of the window, one for each version of the model.
    problem
        What could not be delivered, if anything. It quotes no traffic.
    detail
        More about the problem. It may quote traffic, so it is only for the local terminal.
    troubles
        Operational alerts: reasons why the model may not be monitored. They quote no traffic.
    """

    results: tuple[AuditResult, ...]
    problem: str | None = None
    detail: str = ""
    troubles: tuple[Alert, ...] = ()

    @property
    def result(self) -> AuditResult:
        """The result for the newest version in service."""
        return self.results[-1]

    @property
    def is_whole(self) -> bool:
        """Whether every step of the audit finished."""
        return not any(result.failures for result in self.results)


def run_to_end(
    settings: Settings,
    request: Request,
    executor: Executor,
    channels: Sequence[Channel],
    on_recorded: OnRecorded | None = None,
) -> AuditOutcome:
    """Audit and deliver one window, export its metrics, and call the heartbeat if all is well."""
    started = time.monotonic()
    try:
        outcome = _audit_and_deliver(settings, request, executor, channels, on_recorded)
    except Exception as error:
        report_error(settings, request, error, channels, time.monotonic() - started)
        raise
    run = Run(request.until, time.monotonic() - started, outcome.troubles)
    if problem := export_metrics(settings, run):
        outcome = replace(outcome, problem=" ".join(filter(None, [outcome.problem, problem])))
    url = settings.alerts.heartbeat_url
    if url and not (outcome.troubles or outcome.problem or request.is_quiet):
        return replace(outcome, problem=_call_heartbeat(url))
    return outcome


def _audit_and_deliver(
    settings: Settings,
    request: Request,
    executor: Executor,
    channels: Sequence[Channel],
    on_recorded: OnRecorded | None,
) -> AuditOutcome:
    is_watched = bool(channels or settings.alerts.heartbeat_url)
    store_alerts = []
    if is_watched and lost_store.is_emptied(settings):
        store_alerts.append(
            operational_alert(
                settings.name, "store_lost", Window(), lost_store.EMPTIED, datetime.now(UTC)
            )
        )
        queue_alerts(store_alerts, settings, channels)
    results = tuple(audit_window(settings, request, executor, channels))
    window_alerts = alerts_for_window(results, datetime.now(UTC))
    if request.until is None:
        window_alerts += _misdated_alerts(results[-1], settings)
        # Queue these here, since the store raises no alerts if a later window has been audited.
        # An old log that is audited by hand, with no alerts set up, needs none.
        if request.is_unattended or channels_of(settings):
            queue_alerts(window_alerts, settings, channels)
    outcome = AuditOutcome(results, troubles=(*store_alerts, *window_alerts))
    if on_recorded:
        on_recorded(results)
    try:
        executor.run("deliver", partial(deliver, settings, channels))
    except DeliveryError as error:
        outcome = replace(outcome, problem=error.message, detail=error.detail)
    if channels:
        lost_store.clear_outage(settings)
    return outcome


def _misdated_alerts(result: AuditResult, settings: Settings) -> list[Alert]:
    """Return a `no_traffic` alert if the log's rows are dated in the future.

    Once a correctly dated window has been audited, a future one updates no finding. Without this
    alert, monitoring would stop silently.
    """
    now = datetime.now(UTC)
    if not is_future(result.window.since, now):
        return []
    if all(audit.is_misdated for audit in stored_audits(settings)):
        return []
    reason = "The log's rows are dated in the future, so they do not count as new traffic."
    return [operational_alert(result.name, "no_traffic", result.window, reason, now)]


def _call_heartbeat(url: str) -> str | None:
    """Call the heartbeat URL. Return a message if that fails."""
    from xdl_alerts import SendingError, beat

    try:
        beat(url)
    except (SendingError, InputError) as error:
        return f"alerts.heartbeat_url was not called: {error.message.rstrip('.')}."
    return None
