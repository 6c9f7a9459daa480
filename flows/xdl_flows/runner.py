"""Runs one audit to its end, directly or as a Prefect flow."""

import logging
import os
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from xdl_flows import watching
from xdl_flows.deliver import Delivered, DeliveryError, deliver
from xdl_monitor import audit
from xdl_monitor.config import load_settings
from xdl_monitor.steps import Progress


def run_directly(audit_file: Path, until: datetime | None, progress: Progress) -> Delivered:
    settings = load_settings(audit_file)
    case = audit.sample(settings, until, progress)
    result = audit.record(audit.check(audit.explain(case, progress), progress), settings)
    try:
        deliver(settings, progress)
    except DeliveryError as error:
        return Delivered(result, str(error))
    return Delivered(result)


def run_as_flow(audit_file: Path, until: datetime | None, progress: Progress) -> Delivered:
    """On the configured Prefect server, or else on a temporary one."""
    progress("prefect")
    # A first start migrates a database, which can outlast Prefect's own 20 seconds.
    os.environ.setdefault("PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS", "120")
    # The server keeps the run's log. Here it would repeat our own messages, with tracebacks.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    logging.getLogger("EventsWorker").setLevel(logging.CRITICAL)
    from xdl_flows.flow import audit_flow

    token = watching.progress.set(progress)
    try:
        return audit_flow(str(audit_file.resolve()), until)
    finally:
        watching.progress.reset(token)


def prefect_is_configured() -> bool:
    """Whether Prefect has an API to talk to, by its environment, profile or project files."""
    if "PREFECT_API_URL" in os.environ:
        return bool(os.environ["PREFECT_API_URL"])
    home = Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser()
    profiles = Path(os.environ.get("PREFECT_PROFILES_PATH", home / "profiles.toml"))
    for path in (profiles, Path("prefect.toml"), Path("pyproject.toml"), Path(".env")):
        with suppress(OSError):
            # Importing Prefect takes seconds, so it is asked only if one of its files speaks of it.
            if b"api" in (text := path.read_bytes().lower()) and b"prefect" in text + bytes(path):
                from prefect.settings import get_current_settings

                return bool(get_current_settings().api.url)
    return False
