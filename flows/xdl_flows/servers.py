"""The Evidently UI or a Prefect server on loopback, in this process or one that ends with it."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, Literal

from xdl_monitor.errors import InputError

HOST = "127.0.0.1"
_START_SECONDS = 600
_STOP_SECONDS = 20
_READY_PATHS = {"dashboard": "/api/version", "prefect": "/api/health"}

Kind = Literal["dashboard", "prefect"]


def free_port(wanted: int) -> int:
    """That port or, for 0, any."""
    try:
        with socket.create_server((HOST, wanted)) as listener:
            return int(listener.getsockname()[1])
    except (OSError, OverflowError):
        raise InputError(f"Port {wanted} is not free. Choose another with --port.") from None


def run_server(kind: Kind, port: int, workspace: str = "") -> None:
    """Until interrupted."""
    import uvicorn

    app = _dashboard(port, workspace) if kind == "dashboard" else _prefect()
    uvicorn.run(app, host=HOST, port=port, log_level="warning", timeout_graceful_shutdown=5)


@contextmanager
def child_server(
    kind: Kind, port: int, workspace: str = "", environment: Mapping[str, str] | None = None
) -> Iterator[str]:
    """Gives the server's address once it answers, and starts it again if it dies.

    It has a session of its own, so that it outlasts Ctrl-C until our last request has been made. It
    stops when its standard input closes, as that does even if this process is killed.
    """
    command = [sys.executable, "-m", __name__, kind, str(port), workspace]
    variables = {**os.environ, **(environment or {})}
    start = partial(
        subprocess.Popen, command, stdin=subprocess.PIPE, env=variables, start_new_session=True
    )
    child, is_over = start(), threading.Event()

    def revive() -> None:
        nonlocal child
        while not is_over.wait(1):
            child = child if child.poll() is None else start()

    keeper = threading.Thread(target=revive, daemon=True)
    try:
        address = f"http://{HOST}:{port}"
        _await(child, address + _READY_PATHS[kind], kind)
        keeper.start()
        yield address
    finally:
        is_over.set()
        if keeper.is_alive():
            keeper.join()
        try:
            child.communicate(timeout=_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            child.kill()
            child.wait()


def _await(child: subprocess.Popen[Any], url: str, kind: Kind) -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + _START_SECONDS
    while child.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), direct.open(url, timeout=5):
            return
        time.sleep(0.2)
    raise RuntimeError(f"The {kind} server did not start.")


def _dashboard(port: int, workspace: str) -> Any:
    from evidently.ui.service.app import create_app, get_config

    os.environ.setdefault("GIT_COMMIT", "")  # or Evidently runs git, which prints an error
    return create_app(get_config(host=HOST, port=port, workspace=workspace))


def _prefect() -> Any:
    from prefect.server.api.server import create_app

    return create_app()


def _stop_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    run_server(
        "dashboard" if sys.argv[1] == "dashboard" else "prefect", int(sys.argv[2]), sys.argv[3]
    )
