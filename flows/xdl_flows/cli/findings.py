"""The commands that show what is stored, and that record a person's decisions."""

import sys
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from xdl_flows.cli.options import (
    AsJson,
    AuditFile,
    By,
    Port,
    Why,
    current_user,
    load_audited_settings,
    no_audits,
    print_json,
)
from xdl_monitor.errors import DeliveryError, InputError

if TYPE_CHECKING:
    from xdl_monitor.store import Store

commands = typer.Typer()

_DEFAULT_ACCEPTANCE = timedelta(days=90)

FindingId = Annotated[str, typer.Argument(metavar="ID", help="A finding's id, or the start of it.")]


@commands.command()
def history(file: AuditFile, as_json: AsJson = False) -> None:
    """List past audits and what each found, newest first."""
    from xdl_flows.terminal import console, listings
    from xdl_monitor.config import load_settings
    from xdl_monitor.store import stored_audits

    audits = stored_audits(load_settings(file))
    if as_json:
        print_json(audits)
    elif audits:
        listings.show_history(audits)
    else:
        console.say(no_audits(file))


@commands.command()
def ack(file: AuditFile, finding_id: FindingId, by: By = None, why: Why = None) -> None:
    """Record that someone is dealing with a finding."""
    from xdl_flows.terminal import console
    from xdl_monitor.store import open_store

    with open_store(load_audited_settings(file)) as store:
        finding = store.findings.acknowledge(finding_id, by or current_user(), why)
    console.tell(f"Acknowledged: {finding.title}", "bold")
    console.tell("It stays open until an audit finds it gone, and alerts again if it worsens.")


@commands.command()
def accept(
    file: AuditFile,
    finding_id: FindingId,
    by: By = None,
    why: Why = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="When it lapses. Default: in 90 days.")
    ] = None,
) -> None:
    """Accept a finding's risk, for a time.

    It then sends no alert and fails no gate, unless it worsens or the model changes.
    """
    from xdl_flows.delivery.outbox import deliver
    from xdl_flows.metrics import export_metrics
    from xdl_flows.terminal import console
    from xdl_monitor.config.times import parse_time
    from xdl_monitor.results import Acceptance
    from xdl_monitor.store import open_store

    end = parse_time(until) or datetime.now(UTC).replace(microsecond=0) + _DEFAULT_ACCEPTANCE
    with open_store(settings := load_audited_settings(file)) as store:
        finding = store.findings.get(finding_id)
        if not why and sys.stdin.isatty():
            why = typer.prompt("Why is this risk acceptable?")
        acceptance = Acceptance(
            by=by or current_user(), why=why or "No reason was given.", until=end
        )
        finding = store.findings.accept(finding.id, acceptance)
        _queue_latest(store, settings.views)
    console.tell(f"Accepted until {end:%Y-%m-%d}: {finding.title}", "bold")
    console.tell("Until then it does not alert, unless it worsens or the model changes.")
    if problem := export_metrics(settings):
        console.say(problem, "yellow", stderr=True)
    try:
        deliver(settings)
    except DeliveryError as error:  # the decision stands
        console.say(str(error), "yellow", stderr=True)


@commands.command()
def dashboard(file: AuditFile, port: Port = 8000) -> None:
    """Serve the Evidently dashboard on this machine."""
    from xdl_evidently.publisher import project_id
    from xdl_flows.delivery.outbox import deliver
    from xdl_flows.delivery.views import workspace_of
    from xdl_flows.scheduling import servers
    from xdl_flows.terminal import console
    from xdl_monitor.locations import is_web
    from xdl_monitor.store import open_store

    settings = load_audited_settings(file)
    if not settings.dashboard.enabled:
        raise InputError(f"{file} turns the dashboard off. Remove dashboard.enabled.")
    if is_web(workspace := workspace_of(settings)):
        raise InputError("dashboard.workspace is an Evidently service. Open it in a browser.")
    port = servers.free_port(port)
    with open_store(settings) as store:  # an acceptance may have lapsed, or the layout be older
        _queue_latest(store, ["dashboard"])
    deliver(settings)
    app = servers.dashboard_app(port, workspace)  # first, so that the address works once shown
    page = f"http://{servers.HOST}:{port}/projects/{project_id(settings.name)}"
    console.say(f"The dashboard is at {page}")
    console.say("Press Ctrl-C to stop it.", "dim")
    servers.run_server(app, port)


@commands.command()
def publish(file: AuditFile) -> None:
    """Rebuild the dashboard, and send waiting alerts."""
    from xdl_flows.delivery.outbox import deliver
    from xdl_flows.metrics import export_metrics
    from xdl_flows.terminal import console
    from xdl_monitor.config import channels_of
    from xdl_monitor.results.wording import count
    from xdl_monitor.store import open_store

    settings = load_audited_settings(file)
    with open_store(settings) as store:
        history = store.history() if settings.dashboard.enabled else []
        audits = [audit.id for audit in history if audit.rows_sampled]
        store.outbox.queue(audits, ["dashboard"])
    if problem := export_metrics(settings):
        console.say(problem, "yellow", stderr=True)
    with console.progress() as progress:
        progress("deliver")
        deliver(settings, channels_of(settings))
    published = f"The dashboard shows {count(len(audits), 'audit')}, and no alert is waiting."
    console.say(published if settings.dashboard.enabled else "Nothing is left to deliver.")


def _queue_latest(store: "Store", views: Sequence[str]) -> None:
    """Have these views written again for the latest audit that had traffic."""
    store.outbox.queue([audit.id for audit in store.history() if audit.rows_sampled][:1], views)
