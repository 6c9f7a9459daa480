"""The commands that run audits unattended."""

import os
from datetime import UTC, datetime
from typing import Annotated
from uuid import uuid4

import typer

from xdl_flows.cli.options import AsFlow, AuditFile, AuditFiles, Exit, Port
from xdl_monitor.errors import InputError

commands = typer.Typer()
alerts = typer.Typer(help="Try out the alert channels.", no_args_is_help=True)


@commands.command()
def serve(
    files: AuditFiles,
    port: Port = 8000,
    jobs: Annotated[int, typer.Option(min=1, help="How many audits may run at once.")] = 2,
) -> None:
    """Audit on a schedule and serve the dashboard, until stopped."""
    # Each run prints its verdict, and Prefect's server keeps the rest of its log.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "WARNING")
    from xdl_flows.cli.scheduling import serve_files

    serve_files(files, port, jobs)


@commands.command()
def deploy(
    files: AuditFiles,
    pool: Annotated[str | None, typer.Option(help="The work pool. Default: the only one.")] = None,
    image: Annotated[str | None, typer.Option(help="An image that has xdl-monitor.")] = None,
    job_variable: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="For the pool's jobs, such as env.TZ=UTC."),
    ] = None,
) -> None:
    """Schedule the audits on a Prefect work pool."""
    from xdl_flows import prefect_api

    if not prefect_api.prefect_is_configured():
        raise InputError("There is no Prefect API. Set PREFECT_API_URL, or use `xdl serve`.")
    from xdl_flows.cli.scheduling import deploy_files

    deploy_files(files, pool, image, job_variable or [])


@commands.command()
def backfill(
    file: AuditFile,
    since: Annotated[str, typer.Option(metavar="TIME", help="Windows that end after this.")],
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="The last end. Default: at the newest row.")
    ] = None,
    again: Annotated[bool, typer.Option("--again", help="Also those that are audited.")] = False,
    as_flow: AsFlow = None,
) -> None:
    """Audit past windows, oldest first."""
    from xdl_dashboards.wording import formatting
    from xdl_flows import runner
    from xdl_flows.scheduling.backfill import past_windows
    from xdl_flows.terminal import console
    from xdl_monitor.config import load_settings
    from xdl_monitor.config.times import parse_time

    start = parse_time(since)
    assert start is not None
    requests = past_windows(load_settings(file), start, parse_time(until), again=again)
    if not requests:
        console.say("Each of those windows has an audit. --again repeats them.")
    statuses = set()
    for done, request in enumerate(requests):
        try:
            with console.progress(f"{done + 1} of {len(requests)}: ", log_steps=False) as progress:
                outcome = runner.run(file, request, progress, as_flow)
        except InputError as error:  # one bad day must not cost the others
            assert request.until is not None
            console.say(f"{formatting.timestamp(request.until)}: {error}", "red", stderr=True)
            statuses.add(Exit.BAD_INPUT)
            continue
        for result in outcome.results:
            console.say(formatting.summary_line(result))
            if result.failures:
                statuses.add(Exit.FAILED)
        if outcome.problem:
            console.say(f"{outcome.problem} {outcome.detail}".strip(), "yellow", stderr=True)
    if statuses:
        raise typer.Exit(max(statuses))


@alerts.command()
def test(file: AuditFile) -> None:
    """Send a trial message to each channel."""
    from xdl_alerts import SendingError, check_channel, send
    from xdl_flows.terminal import console
    from xdl_monitor.config import channels_of, load_settings
    from xdl_monitor.results import Alert

    settings = load_settings(file)
    if not (channels := channels_of(settings)):
        raise InputError(f'{file} has no channel. Under [alerts], set urls = ["${{SLACK_URL}}"].')
    for channel in channels:
        check_channel(channel)
    now, has_failed = datetime.now(UTC), False
    trial = Alert(
        id=uuid4().hex[:12], name=settings.name, event="test", severity="info", raised_at=now
    )
    for channel in channels:
        try:
            send(trial, channel)
            console.say(f"{channel.label}: sent.", "green")
        except SendingError as error:
            console.say(f"{channel.label}: {error}.", "red", stderr=True)
            has_failed = True
    if has_failed:
        raise typer.Exit(Exit.FAILED)
