"""`xdl explain`: why the model gave one row, or many, its answer."""

from typing import TYPE_CHECKING, Annotated

import typer

from xdl_flows.cli.options import AsJson, AuditFile, Until, print_json
from xdl_monitor.errors import InputError

if TYPE_CHECKING:
    from datetime import datetime

    from xdl_monitor.config import Settings
    from xdl_monitor.locations import AnyPath

commands = typer.Typer()


@commands.command()
def explain(
    file: AuditFile,
    ids: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ID]...", help="The rows' ids, or else their positions."),
    ] = None,
    row: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="The same as an ID. It may start with -.")
    ] = None,
    ids_file: Annotated[
        str | None,
        typer.Option("--ids", metavar="FILE", help="A CSV file of ids, or a text with one a line."),
    ] = None,
    csv: Annotated[
        str | None, typer.Option(metavar="OUT.csv", help="Write each row's principal reasons.")
    ] = None,
    as_json: AsJson = False,
    until: Until = None,
) -> None:
    """Say why the model gave a row its answer.

    For a single row, it also says what would change that answer.
    """
    from xdl_flows.reasons_files import read_ids, write_reasons
    from xdl_flows.terminal.explanation import show_explanation
    from xdl_monitor.audit.one_row import explain_row
    from xdl_monitor.config import load_settings
    from xdl_monitor.config.times import parse_time
    from xdl_monitor.data.csv_output import csv_target

    settings, end = load_settings(file), parse_time(until)
    wanted = [*(ids or ()), *(row or ()), *(read_ids(ids_file, settings) if ids_file else ())]
    if not wanted:
        raise InputError("Name the rows to explain: xdl explain FILE ID..., or --ids FILE.")
    target = csv_target(csv, settings, filter(None, [file, ids_file])) if csv else None
    if ids_file or len(wanted) > 1:
        _explain_many(settings, wanted, end, target, as_json=as_json)
        return
    account = explain_row(settings, wanted[0], end)
    if target:
        write_reasons(target, [account])
    if as_json:
        print_json(account)
    else:
        show_explanation(account)


def _explain_many(
    settings: "Settings",
    ids: list[str],
    until: "datetime | None",
    target: "AnyPath | None",
    *,
    as_json: bool,
) -> None:
    """Explain the rows that can be found, and only then fail for any others."""
    from xdl_flows.reasons_files import write_reasons
    from xdl_flows.terminal import console
    from xdl_flows.terminal.explanation import show_reasons
    from xdl_monitor.audit.requested_rows import attribute_rows
    from xdl_monitor.results.wording import count

    with console.progress(log_steps=False) as progress:
        explained = attribute_rows(settings, ids, until, progress)
    for warning in explained.warnings:
        console.say(warning, "yellow", stderr=True)
    if target:
        write_reasons(target, explained.rows)
        written = f"Wrote the reasons for {count(len(explained.rows), 'row')} to {target}"
        console.say(written, stderr=as_json)
    if as_json:
        print_json(explained.rows)
    elif not target:
        show_reasons(explained.rows)
    if explained.left_out:
        raise InputError(explained.left_out)
