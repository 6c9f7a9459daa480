"""The `xdl` command. Each command imports what it needs, so that `--help` answers at once."""

import io
import json
import os
import sys
from enum import IntEnum, StrEnum
from pathlib import Path
from typing import Annotated

import typer

from xdl_monitor.errors import InputError, first_line


class Exit(IntEnum):
    FINDING = 1
    BAD_INPUT = 2
    FAILED = 3


class FailOn(StrEnum):
    WARNING = "warning"
    CRITICAL = "critical"


app = typer.Typer(
    help="Is your production model right for the right reasons?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

AuditFile = Annotated[Path, typer.Argument(metavar="FILE", help="The audit file.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
Until = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="The window's end. Default: after the newest row."),
]


@app.command()
def demo(
    out: Annotated[Path, typer.Option(help="The folder to build it in.")] = Path("xdl-demo"),
) -> None:
    """Build a simulated lender's project, and audit its eight weeks."""
    from xdl_flows.demo import run_demo

    run_demo(out)


@app.command()
def init(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="The ONNX file.")],
    traffic: Annotated[
        str, typer.Argument(metavar="TRAFFIC", help="A file, folder, quoted glob or database URL.")
    ],
    label: Annotated[str | None, typer.Option(help="The column of true outcomes.")] = None,
    out: Annotated[Path, typer.Option(help="The audit file to write.")] = Path("audit.toml"),
    table: Annotated[str | None, typer.Option(help="The table, if TRAFFIC is a URL.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
) -> None:
    """Write a commented audit file from the model's signature and the traffic."""
    from xdl_flows.init import write_audit_file

    if out.exists() and not force:
        raise InputError(f"{out} exists. Choose another --out, or replace it with --force.")
    write_audit_file(model, traffic, out, label=label, table=table)


@app.command()
def audit(
    file: AuditFile,
    as_json: AsJson = False,
    until: Until = None,
    fail_on: Annotated[
        FailOn | None, typer.Option(help="Exit with 1 on a finding this severe, or more.")
    ] = None,
    prefect: Annotated[
        bool | None,
        typer.Option(help="Run as a Prefect flow. Default: if a Prefect API is configured."),
    ] = None,
) -> None:
    """Run one audit, record it, publish it and write its report."""
    from xdl_flows import runner, terminal
    from xdl_flows.deliver import report_path
    from xdl_monitor.config import load_settings
    from xdl_monitor.traffic.windows import parse_time

    settings = load_settings(file)
    end = parse_time(until)
    as_flow = runner.prefect_is_configured() if prefect is None else prefect
    with terminal.progress() as progress:
        delivered = (runner.run_as_flow if as_flow else runner.run_directly)(file, end, progress)
    result = delivered.result
    if as_json:
        print(json.dumps(result.model_dump(mode="json")))
    else:
        terminal.show_verdict(result)
    if (report := report_path(result, settings)).exists():
        terminal.say(f"Report: {terminal.short_path(report)}", stderr=as_json)
    if delivered.problem:
        terminal.say(delivered.problem, "yellow", stderr=True)
    if result.status == "incomplete":
        raise typer.Exit(Exit.FAILED)
    if fail_on and any(finding.is_at_least(fail_on.value) for finding in result.findings):
        raise typer.Exit(Exit.FINDING)


@app.command()
def explain(
    file: AuditFile,
    row: Annotated[str, typer.Option(metavar="ID", help="The row's id, or else its position.")],
    as_json: AsJson = False,
    until: Until = None,
) -> None:
    """Explain one prediction: its reasons, its rule, and what would change it."""
    from xdl_flows import answers
    from xdl_monitor.config import load_settings
    from xdl_monitor.one_row import explain_row
    from xdl_monitor.traffic.windows import parse_time

    account = explain_row(load_settings(file), row, parse_time(until))
    if as_json:
        print(json.dumps(account.model_dump(mode="json")))
    else:
        answers.show_account(account)


@app.command()
def compare(
    file: AuditFile,
    other_model: Annotated[Path, typer.Argument(metavar="OTHER_MODEL", help="An ONNX file.")],
    features: Annotated[
        str | None, typer.Option(metavar="A,B", help="Its columns, if they are not the same.")
    ] = None,
    as_json: AsJson = False,
    until: Until = None,
) -> None:
    """Tell which of two models relies less on untrustworthy features."""
    from xdl_flows import answers, terminal
    from xdl_monitor import comparison
    from xdl_monitor.config import load_settings
    from xdl_monitor.traffic.windows import parse_time

    settings, columns = load_settings(file), tuple(features.split(",")) if features else None
    with terminal.progress() as progress:
        compared = comparison.compare(settings, other_model, parse_time(until), progress, columns)
    if as_json:
        print(json.dumps(compared.model_dump(mode="json")))
    else:
        answers.show_comparison(compared)


@app.command()
def history(file: AuditFile, as_json: AsJson = False) -> None:
    """List the stored audits, newest first."""
    from xdl_flows import terminal
    from xdl_monitor.config import load_settings
    from xdl_monitor.store import stored_audits

    audits = stored_audits(load_settings(file))
    if as_json:
        print(json.dumps([summary.model_dump(mode="json") for summary in audits]))
    elif audits:
        terminal.show_history(audits)
    else:
        terminal.say(f"There are no audits yet. Run: xdl audit {file}")


@app.command()
def dashboard(
    file: AuditFile,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
) -> None:
    """Serve the Evidently dashboard on this machine."""
    from xdl_flows.deliver import deliver
    from xdl_monitor.config import load_settings
    from xdl_monitor.store import stored_audits

    settings = load_settings(file)
    if not settings.dashboard.enabled:
        raise InputError(f"{file} turns the dashboard off. Remove dashboard.enabled.")
    if not stored_audits(settings):
        raise InputError(f"There are no audits to show yet. Run: xdl audit {file}")
    deliver(settings)
    from xdl_flows.dashboard import serve_dashboard

    serve_dashboard(settings, port)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the locale cannot spell
    try:
        app(prog_name="xdl")
    except InputError as error:
        _stop(str(error), Exit.BAD_INPUT)
    except Exception as error:
        if os.environ.get("XDL_DEBUG"):
            raise
        _stop(f"{type(error).__name__}: {first_line(error)}\nXDL_DEBUG=1 shows where.", Exit.FAILED)


def _stop(message: str, status: Exit) -> None:
    from xdl_monitor.results.wording import printable

    print("Error:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    sys.exit(status)
