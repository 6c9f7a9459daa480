"""Starts one audit, directly or as a Prefect flow."""

import logging
import os
from typing import Any

from xdl_flows.pipeline import AuditOutcome, run_to_end
from xdl_flows.prefect_api import prefect_is_configured, temporary_api
from xdl_flows.progress import Callbacks, OnRecorded, current_callbacks
from xdl_monitor.audit.request import Request
from xdl_monitor.audit.steps import InProcess, Progress
from xdl_monitor.config import channels_of, load_settings
from xdl_monitor.errors import InputError
from xdl_monitor.locations import locate


def run(
    audit_file: str,
    request: Request,
    progress: Progress,
    as_flow: bool | None,
    on_recorded: OnRecorded | None = None,
) -> AuditOutcome:
    """Run one audit, as a Prefect flow if `as_flow`.

    If `as_flow` is None, Prefect is used when it has an API configured or the audit has Dask
    workers.
    """
    settings = load_settings(audit_file)
    if as_flow is False and settings.workers.scheduler:
        raise InputError("workers.scheduler needs Prefect. Leave out --no-prefect.")
    if as_flow is None:
        as_flow = bool(settings.workers.scheduler) or prefect_is_configured()
    if not as_flow:
        return run_to_end(
            settings, request, InProcess(progress), channels_of(settings), on_recorded
        )
    progress("prefect")
    # The server keeps the run's log. On the console it would repeat our messages, with tracebacks.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    logging.getLogger("EventsWorker").setLevel(logging.CRITICAL)
    # Our own notices, such as of a slow export, would be silenced with them.
    logging.getLogger("xdl_monitor.models").addHandler(logging.lastResort or logging.NullHandler())
    from prefect.settings import (
        PREFECT_API_AUTH_STRING,
        PREFECT_API_URL,
        get_current_settings,
        temporary_settings,
    )

    from xdl_flows.flow import audit_flow
    from xdl_flows.redaction import restore_errors

    api: dict[Any, str] = {}
    if not get_current_settings().api.url:
        url, password = temporary_api().result()
        api = {PREFECT_API_URL: url, PREFECT_API_AUTH_STRING: password}
    token = current_callbacks.set(Callbacks(progress, on_recorded))
    try:
        file = str(locate(audit_file).resolve())
        with temporary_settings(api), restore_errors():
            return audit_flow(file, request.until, request.is_unattended, request.is_quiet)
    finally:
        current_callbacks.reset(token)
