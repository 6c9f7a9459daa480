"""Finds the user's Prefect API, or else starts a temporary one."""

import atexit
import os
import tomllib
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from threading import Thread
from typing import NamedTuple

from xdl_flows.scheduling.servers import child_server, free_port, new_password


class TemporaryApi(NamedTuple):
    url: str
    password: str


@cache
def temporary_api() -> Future[TemporaryApi]:
    """Start a password-protected Prefect server in the background, unless it is started already.

    It runs until this process exits. Prefect's built-in temporary server would be open to anyone.
    """
    started: Future[TemporaryApi] = Future()
    password, stack = new_password(), ExitStack()
    environment = {"PREFECT_SERVER_API_AUTH_STRING": password}
    server = child_server("temporary-prefect", free_port(0), "", environment)
    atexit.register(stack.close)

    def start() -> None:
        try:
            started.set_result(TemporaryApi(f"{stack.enter_context(server)}/api", password))
        except Exception as error:
            started.set_exception(error)

    # Unlike a pool's thread, a daemon does not make Ctrl-C wait for the server.
    Thread(target=start, daemon=True).start()
    return started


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
