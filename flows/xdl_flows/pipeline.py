"""One audit to its end, wherever its steps run: record it, deliver it, and report its failure."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from xdl_flows.deliver import deliver, send_alert
from xdl_monitor.audit import Request, audit_window
from xdl_monitor.config import Channel, Settings
from xdl_monitor.errors import DeliveryError, InputError, described
from xdl_monitor.results import AuditResult
from xdl_monitor.steps import Executor
from xdl_monitor.store import open_store
from xdl_monitor.store.troubles import trouble
from xdl_monitor.traffic.windows import window_ending


@dataclass(frozen=True)
class Delivered:
    """A window's recorded `results`, one for each version of the model, and what is undelivered."""

    results: tuple[AuditResult, ...]
    problem: str | None = None

    @property
    def result(self) -> AuditResult:
        """That of the newest version in service."""
        return self.results[-1]

    @property
    def is_whole(self) -> bool:
        return not any(result.failures for result in self.results)


def run_to_end(
    settings: Settings, request: Request, executor: Executor, channels: Sequence[Channel]
) -> Delivered:
    try:
        results = audit_window(settings, request, executor, channels)
    except Exception as error:
        # Whoever gave bad input by hand sees the error, and a schedule reports its own failures.
        if not request.is_unattended and not isinstance(error, InputError):
            report_failure(settings, request.until, described(error), channels)
        raise
    problems = []
    try:
        executor.run("deliver", partial(deliver, settings, channels))
    except DeliveryError as error:
        problems.append(str(error))
    is_complete = all(result.status == "complete" for result in results)
    if settings.alerts.heartbeat_url and is_complete and not request.is_quiet:
        problems += _beat(settings.alerts.heartbeat_url)
    return Delivered(tuple(results), " ".join(problems) or None)


def report_failure(
    settings: Settings, until: datetime | None, reason: str, channels: Sequence[Channel]
) -> None:
    """It raises nothing, as the failure that it reports matters more than any of its own."""
    if not channels:
        return
    window = window_ending(until, settings)
    alert = trouble(settings.name, "failed", window, reason, datetime.now(UTC))
    try:
        with open_store(settings) as store:
            store.report(alert, channels)
    except Exception:  # without the store, nothing can be queued, nor known to be a repeat
        for channel in (channel for channel in channels if not channel.is_for_critical):
            with suppress(Exception):
                send_alert(alert, channel, settings)
        return
    with suppress(Exception):
        deliver(settings, channels)


def _beat(url: str) -> list[str]:
    from xdl_alerts import SendingError, beat

    try:
        beat(url)
    except (SendingError, InputError) as error:
        return [f"alerts.heartbeat_url was not called: {str(error).rstrip('.')}."]
    return []
