"""The process of `xdl serve` that starts each audit when it is due.

The audits are its children, so they are in its process group and end with it.
"""

import asyncio
import sys
from datetime import UTC, datetime
from typing import cast
from uuid import UUID

from xdl_flows.garbage_collection import tune_garbage_collector
from xdl_flows.scheduling.child_processes import end_with_parent
from xdl_monitor.errors import describe_error


def run_schedules(files: list[str], jobs: int) -> None:
    """Start each audit when it is due, at most `jobs` at once, until SIGTERM."""
    # These take seconds to import, so they wait until `end_with_parent` is in force.
    from prefect import get_client
    from prefect.runner import Runner

    from xdl_dashboards.wording import formatting
    from xdl_flows.scheduling.catch_up import begin_schedule, cron_of
    from xdl_flows.scheduling.deployments import deployment_of
    from xdl_flows.terminal import console
    from xdl_monitor.config import load_settings
    from xdl_monitor.config.ticks import ticks_after

    runner = Runner(name="xdl-serve", limit=jobs, query_seconds=5)
    with get_client(sync_client=True) as client:
        for file in files:
            settings = load_settings(file)
            deployment = cast(UUID, runner.add_deployment(deployment_of(file, settings)))
            now = datetime.now(UTC)
            if is_behind := begin_schedule(settings, now):
                parameters = {"only_missed": True}
                client.create_flow_run_from_deployment(deployment, parameters=parameters)
            upcoming = formatting.timestamp(next(ticks_after(*cron_of(settings), now)))
            owed = " It is making up missed windows first." if is_behind else ""
            console.say(f"{settings.name} is next audited at {upcoming}.{owed}")
    console.say("Press Ctrl-C to stop.", "dim")
    asyncio.run(runner.start())


if __name__ == "__main__":
    end_with_parent()
    tune_garbage_collector()
    try:
        run_schedules(sys.argv[2:], jobs=int(sys.argv[1]))
    except Exception as error:
        sys.exit(describe_error(error))
