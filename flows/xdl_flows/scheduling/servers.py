"""Runs the Evidently UI or a Prefect server on loopback, in this process or in a child."""

import os
import secrets
import socket
import sys
import threading
import time
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from typing import Literal, cast

from xdl_flows.garbage_collection import tune_garbage_collector
from xdl_flows.scheduling.child_processes import Child, end_with_parent, start_child, stop_child
from xdl_flows.scheduling.middleware import App, read_only, same_origin, with_dashboards, with_rules
from xdl_monitor.errors import InputError

HOST = "127.0.0.1"
_START_SECONDS = 600

ServerKind = Literal["dashboard", "prefect", "temporary-prefect"]
"""A temporary Prefect server has no UI and schedules nothing."""


def free_port(wanted: int) -> int:
    """Return the `wanted` port, or any free one for 0. Raise `InputError` if it is taken."""
    try:
        with socket.create_server((HOST, wanted)) as listener:
            return int(listener.getsockname()[1])
    except (OSError, OverflowError):
        raise InputError(f"Port {wanted} is not free. Choose another with --port.") from None


def new_password() -> str:
    """Return a random password, in the `user:secret` form of a Prefect auth string."""
    return f"xdl:{secrets.token_urlsafe(32)}"


def run_server(app: App, port: int) -> None:
    """Serve in this process until interrupted."""
    import uvicorn

    uvicorn.run(app, host=HOST, port=port, log_level="warning", timeout_graceful_shutdown=5)


@contextmanager
def child_server(
    kind: ServerKind, port: int, workspace: str = "", environment: Mapping[str, str] | None = None
) -> Iterator[str]:
    """Run a server in a child process, and yield its address once it answers.

    The server is restarted if it dies.
    """
    start = partial(start_child, __name__, [kind, str(port), workspace], environment or {})
    child, is_stopping = start(), threading.Event()

    def restart_if_dead() -> None:
        nonlocal child
        while not is_stopping.wait(1):
            if child.poll() is not None:
                stop_child(child)
                child = start()

    watchdog = threading.Thread(target=restart_if_dead, daemon=True)
    try:
        address = f"http://{HOST}:{port}"
        _wait_until_ready(child, address, kind)
        watchdog.start()
        yield address
    finally:
        is_stopping.set()
        if watchdog.is_alive():
            watchdog.join()
        stop_child(child)


def _wait_until_ready(child: Child, address: str, kind: ServerKind) -> None:
    url = address + ("/api/version" if kind == "dashboard" else "/api/health")
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + _START_SECONDS
    while child.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), without_proxy.open(url, timeout=5):
            return
        time.sleep(0.2)
    raise RuntimeError(f"The {kind} server did not start.")


def dashboard_app(port: int, workspace: str) -> App:
    """Build Evidently's UI, which takes some seconds to import."""
    from evidently.ui.service.app import create_app, get_config

    from xdl_evidently.fleet import dashboard_now

    os.environ.setdefault("GIT_COMMIT", "")  # or Evidently runs git, which prints an error
    app = create_app(get_config(host=HOST, port=port, workspace=workspace))
    app = with_dashboards(app, lambda project: dashboard_now(workspace, project, datetime.now(UTC)))
    return with_rules(app, same_origin, read_only)


def _prefect_app(kind: ServerKind) -> App:
    from prefect.server.api.server import create_app

    return with_rules(cast(App, create_app(ephemeral=kind == "temporary-prefect")), same_origin)


def _run_child(kind: ServerKind, port: int, workspace: str) -> None:
    end_with_parent()
    tune_garbage_collector()
    os.umask(0o077)  # for Prefect's database
    run_server(dashboard_app(port, workspace) if kind == "dashboard" else _prefect_app(kind), port)


if __name__ == "__main__":
    _run_child(cast(ServerKind, sys.argv[1]), int(sys.argv[2]), sys.argv[3])
