"""The commands that set up a project and question its model."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from xdl_flows.cli.many import is_many
from xdl_flows.cli.options import AsFlow, AsJson, AuditFiles, Until
from xdl_monitor.errors import InputError

commands = typer.Typer()


class FailOn(StrEnum):
    WARNING = "warning"
    CRITICAL = "critical"


@commands.command()
def demo(
    out: Annotated[Path, typer.Option(help="The folder to build it in.")] = Path("xdl-demo"),
) -> None:
    """Follow a simulated lender's fault from alert to repair."""
    from xdl_flows.demo import run_demo

    run_demo(out)


@commands.command()
def init(
    model: Annotated[
        str,
        typer.Argument(
            metavar="MODEL",
            help="A model's file or folder, models:/NAME@ALIAS, or an endpoint's URL.",
        ),
    ],
    traffic: Annotated[
        str,
        typer.Argument(
            metavar="TRAFFIC", help="Its log: a file, folder, quoted glob or database URL."
        ),
    ],
    label: Annotated[str | None, typer.Option(help="The column of true outcomes.")] = None,
    reference: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The data that the model was validated on."),
    ] = None,
    out: Annotated[Path, typer.Option(help="The audit file to write.")] = Path("audit.toml"),
    extends: Annotated[
        str | None, typer.Option(metavar="POLICY", help="A file of shared settings to start from.")
    ] = None,
    table: Annotated[str | None, typer.Option(help="The table, if TRAFFIC is a URL.")] = None,
    threshold: Annotated[
        float | None, typer.Option(help="Production's cut-off on the second class's probability.")
    ] = None,
    favourable: Annotated[
        str | None,
        typer.Option(metavar="CLASS", help="The class that people hope for, or high or low."),
    ] = None,
    output_name: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The label or value to audit, if the model has several."),
    ] = None,
    trust_code: Annotated[
        bool, typer.Option("--trust-code", help="Load a model that can run code, such as a pickle.")
    ] = False,
    header: Annotated[
        list[str] | None,
        typer.Option(
            metavar="'NAME: VALUE'", help="A header for the endpoint. It may use ${NAME}."
        ),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
) -> None:
    """Write an audit file for a model and its log."""
    from xdl_flows.init import write_audit_file

    if out.exists() and not force:
        raise InputError(f"{out} exists. Choose another --out, or replace it with --force.")
    pairs = [line.split(":", 1) for line in header or ()]
    if any(len(pair) < 2 for pair in pairs):
        raise InputError("--header takes a name and a value, as in 'Host: credit.example.com'.")
    write_audit_file(
        model,
        traffic,
        out,
        extends=extends,
        label=label,
        table=table,
        reference=reference,
        threshold=threshold,
        favourable=favourable,
        output_name=output_name,
        trust_code=trust_code,
        headers={name: value.strip() for name, value in pairs},
    )


@commands.command()
def audit(
    files: AuditFiles,
    as_json: AsJson = False,
    until: Until = None,
    fail_on: Annotated[
        FailOn | None,
        typer.Option(help="Exit with 1 on a finding this severe or more, unless it is accepted."),
    ] = None,
    require: Annotated[
        list[str] | None,
        typer.Option(metavar="CHECK,...", help="Exit with 1 unless each of these checks passed."),
    ] = None,
    as_flow: AsFlow = None,
) -> None:
    """Check a model on its latest rows, and say what is wrong.

    The result is stored, and goes to a report, the dashboard and any alert channels.
    """
    from xdl_flows.failures import load_or_report, screen_or_report
    from xdl_monitor.audit.request import Request
    from xdl_monitor.config.times import parse_time

    request = Request(parse_time(until))
    if not is_many(files):  # before the engine is imported, which takes seconds
        screen_or_report(load_or_report(files[0], request), request)
    from xdl_flows.cli import auditing, gate
    from xdl_monitor.results import Severity

    required = gate.required_checks(require or ())
    severity: Severity | None = fail_on.value if fail_on else None
    options = auditing.AuditOptions(request, as_json, as_flow, severity, required)
    if is_many(files):
        auditing.audit_many(files, options)
    else:
        auditing.audit_one(files[0], options)
