"""Serves the Evidently UI on loopback."""

import os
import socket

import uvicorn
from evidently.ui.service.app import create_app, get_config

from xdl_evidently.publisher import project_id
from xdl_flows import terminal
from xdl_monitor.config import Settings
from xdl_monitor.errors import InputError

_HOST = "127.0.0.1"


def serve_dashboard(settings: Settings, port: int) -> None:
    """Until interrupted."""
    try:
        listener = socket.create_server((_HOST, port))
    except OSError:
        raise InputError(f"Port {port} is not free. Choose another with --port.") from None
    os.environ.setdefault("GIT_COMMIT", "")  # or Evidently runs git, which prints an error
    with listener:
        workspace = str(settings.resolve(settings.dashboard.workspace))
        app = create_app(get_config(host=_HOST, port=port, workspace=workspace))
        address = f"http://{_HOST}:{listener.getsockname()[1]}/projects/{project_id(settings.name)}"
        terminal.say(f"The dashboard is at {address}")
        terminal.say("Press Ctrl-C to stop it.", "dim")
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
