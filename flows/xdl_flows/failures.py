"""Refuses an audit that cannot start, and tells of one that failed.

Each recipient is imported only if the audit has it, so that a refusal comes at once. Telling never
raises, since that would hide the audit's own error.
"""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from xdl_monitor.audit.request import Request
from xdl_monitor.config import Channel, Settings, channels_of, load_settings
from xdl_monitor.config.loading import load_alerting
from xdl_monitor.errors import InputError, public_text


def load_or_report(audit_file: str, request: Request) -> Settings:
    """Load an audit file. If it is invalid, try to alert its channels before raising."""
    try:
        return load_settings(audit_file)
    except InputError as error:
        if request.is_live:
            report_faulty_file(audit_file, public_text(error))
        raise


def screen_or_report(settings: Settings, request: Request) -> None:
    """Refuse a model that is plainly unusable, and tell those whom its audit would have told."""
    from xdl_monitor.models.backends.screening import screen_model

    try:
        with suppress(OSError):  # it may pass, and a flow tries again
            screen_model(settings)
    except Exception as error:
        report_error(settings, request, error, channels_of(settings), seconds=0)
        raise


def report_faulty_file(audit_file: str, reason: str) -> None:
    """Tell a file's channels and metrics that it cannot be audited, if those can be read."""
    with suppress(InputError):
        alerting = load_alerting(audit_file)
        report_failure(alerting, None, reason, channels_of(alerting))


def report_failure(
    settings: Settings, until: datetime | None, reason: str, channels: Sequence[Channel]
) -> None:
    """Tell the channels and the metrics that an audit failed. `reason` must quote no traffic."""
    _alert(settings, until, reason, channels)
    _export(settings, until)


def report_error(
    settings: Settings,
    request: Request,
    error: Exception,
    channels: Sequence[Channel],
    seconds: float,
) -> None:
    """Tell the channels, the store and the metrics of the error that ended an audit."""
    from xdl_monitor.store import StoreError

    # No alert is needed if a person asked about the past with bad input, as they see the error.
    # A schedule reports its own failures.
    is_mistake = isinstance(error, InputError) and not isinstance(error, StoreError)
    if not request.is_unattended and (request.is_live or not is_mistake):
        _alert(settings, request.until, public_text(error), channels)
    if request.is_live:  # after the alert, which may have created the store
        _note_failed_attempt(settings)
    _export(settings, request.until, seconds)


def _alert(
    settings: Settings, until: datetime | None, reason: str, channels: Sequence[Channel]
) -> None:
    if channels:
        from xdl_flows.delivery.failure_alert import alert_failure

        alert_failure(settings, until, reason, channels)


def _export(settings: Settings, until: datetime | None, seconds: float | None = None) -> None:
    if settings.metrics.folder or settings.metrics.pushgateway_url:
        from xdl_flows.metrics import Run, export_metrics

        export_metrics(settings, Run(until, seconds))


def _note_failed_attempt(settings: Settings) -> None:
    """Leave word for `xdl status`, unless that would create a store or the store is at fault."""
    from xdl_monitor import store

    with suppress(InputError):
        if store.store_exists(settings):
            with store.store_reader() as store_of:
                if store_of(settings):
                    with store.open_store(settings) as opened:
                        opened.note_failed_attempt()
