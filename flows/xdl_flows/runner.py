"""Starts one audit, directly or as a Prefect flow."""

import atexit
import logging
import os
import tomllib
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any

from xdl_flows.pipeline import AuditOutcome, run_to_end
from xdl_flows.progress import Callbacks, OnRecorded, current_callbacks
from xdl_flows.scheduling.servers import child_server, free_port, new_password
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
    from prefect.settings import get_current_settings, temporary_settings

    from xdl_flows.flow import audit_flow
    from xdl_flows.redaction import restore_errors

    api = {} if get_current_settings().api.url else _temporary_api()
    token = current_callbacks.set(Callbacks(progress, on_recorded))
    try:
        file = str(locate(audit_file).resolve())
        with temporary_settings(api), restore_errors():
            return audit_flow(file, request.until, request.is_unattended, request.is_quiet)
    finally:
        current_callbacks.reset(token)


@cache
def _temporary_api() -> dict[Any, str]:
    """Start a password-protected Prefect server, and return the settings that reach it.

    It runs until this process exits. Prefect's built-in temporary server would be open to anyone.
    """
    from prefect.settings import PREFECT_API_AUTH_STRING, PREFECT_API_URL

    password, stack = new_password(), ExitStack()
    environment = {"PREFECT_SERVER_API_AUTH_STRING": password}
    address = stack.enter_context(child_server("temporary-prefect", free_port(0), "", environment))
    atexit.register(stack.close)
    return {PREFECT_API_URL: f"{address}/api", PREFECT_API_AUTH_STRING: password}


def prefect_is_configured() -> bool:
    """Return whether Prefect's environment, profile or project files name an API."""
    if "PREFECT_API_URL" in os.environ:
        return bool(os.environ["PREFECT_API_URL"])
    home = Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser()
    profiles = Path(os.environ.get("PREFECT_PROFILES_PATH", home / "profiles.toml"))
    files = profiles, Path("prefect.toml"), Path("pyproject.toml"), Path(".env")
    # Importing Prefect takes seconds, so ask it only if a file might configure its API.
    if not any(map(_may_name_an_api, files)):
        return False
    from prefect.settings import get_current_settings

    return bool(get_current_settings().api.url)


def _may_name_an_api(path: Path) -> bool:
    with suppress(OSError, ValueError):
        text = path.read_bytes()
        if path.name == "pyproject.toml":  # which may only list Prefect as a dependency
            return "prefect" in tomllib.loads(text.decode()).get("tool", {})
        return b"api" in text.lower() and b"prefect" in text.lower() + bytes(path)
    return False
