"""The whole system on one machine: a Prefect server, each audit's schedule, and the dashboards."""

import asyncio
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import cast
from uuid import UUID

from prefect import get_client
from prefect.runner import Runner
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

from xdl_alerts import check_channel
from xdl_dashboards import phrases
from xdl_evidently.publisher import FLEET_ID, project_id
from xdl_flows import terminal
from xdl_flows.catch_up import begin_schedule, cron_of
from xdl_flows.deliver import open_dashboard, workspace_of
from xdl_flows.deployments import deployment_of
from xdl_flows.servers import child_server, free_port
from xdl_monitor.config import VERSION_FIELD, Settings, channels_of
from xdl_monitor.config.ticks import ticks_after
from xdl_monitor.errors import InputError
from xdl_monitor.locations import is_web
from xdl_monitor.store import open_store

_PREFECT_PORT = 4200


def serve(fleet: dict[str, Settings], port: int, jobs: int) -> None:
    """Until interrupted."""
    for settings in fleet.values():
        for channel in channels_of(settings):
            check_channel(channel)
        path = str(settings.model.path)
        if VERSION_FIELD not in path and not settings.resolve(path).exists():
            raise InputError(f"There is no model at {settings.resolve(path)}. Check model.path.")
    shown = [settings for settings in fleet.values() if settings.dashboard.enabled]
    folders = dict.fromkeys(w for w in map(workspace_of, shown) if not is_web(w))
    ports = {folder: free_port(port and port + at) for at, folder in enumerate(folders)}
    behind = [file for file in fleet if begin_schedule(fleet[file], datetime.now(UTC))]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        with terminal.progress() as progress:
            progress("servers")
            stack.enter_context(_prefect_api(next(iter(fleet.values()))))
            for settings in shown:
                if workspace_of(settings) in folders:
                    with open_store(settings) as store:
                        open_dashboard(settings, store)
            for folder in folders:
                names = [settings.name for settings in shown if workspace_of(settings) == folder]
                address = stack.enter_context(child_server("dashboard", ports[folder], folder))
                page = f"/projects/{project_id(names[0]) if len(names) == 1 else FLEET_ID}"
                terminal.say(f"The dashboard of {', '.join(names)} is at {address}{page}")
        runner = _scheduled(fleet, behind, jobs)
        terminal.say("Press Ctrl-C to stop.", "dim")
        asyncio.run(runner.start())
    terminal.say("Stopped. The next start makes up the windows that are missed until then.")


@contextmanager
def _prefect_api(settings: Settings) -> Iterator[None]:
    """The configured one, or else a server of our own, which keeps its state beside the audit's."""
    if get_current_settings().api.url:
        with get_client(sync_client=True) as client:
            if client.api_healthcheck():
                raise InputError(
                    "Cannot reach the Prefect API. Start it, or unset PREFECT_API_URL."
                )
        yield
        return
    try:
        port = free_port(_PREFECT_PORT)
    except InputError:
        port = free_port(0)
    folder = settings.folder if isinstance(settings.folder, Path) else Path.cwd()
    home = folder / ".xdl/prefect"
    home.mkdir(parents=True, exist_ok=True)
    environment = {
        "PREFECT_HOME": str(home),
        "PREFECT_UI_API_URL": "/api",
        "PREFECT_LOGGING_SERVER_LEVEL": "ERROR",
    }
    with (
        child_server("prefect", port, environment=environment) as address,
        temporary_settings({PREFECT_API_URL: f"{address}/api"}),
    ):
        terminal.say(f"Prefect is at {address}")
        yield


def _scheduled(fleet: dict[str, Settings], behind: list[str], jobs: int) -> Runner:
    runner = Runner(name="xdl-serve", limit=jobs, query_seconds=5)
    with get_client(sync_client=True) as client:
        for file, settings in fleet.items():
            deployment = cast(UUID, runner.add_deployment(deployment_of(file, settings)))
            if file in behind:
                parameters = {"only_missed": True}
                client.create_flow_run_from_deployment(deployment, parameters=parameters)
            upcoming = phrases.moment(next(ticks_after(*cron_of(settings), datetime.now(UTC))))
            owed = " It is making up missed windows first." if file in behind else ""
            terminal.say(f"{settings.name} is next audited at {upcoming}.{owed}")
    return runner
