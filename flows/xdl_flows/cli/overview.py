"""The commands that say how one model or many are doing."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from xdl_flows.cli.many import WorstExit, is_many
from xdl_flows.cli.options import AsJson, AuditFiles, Exit, load_audited_settings, print_json
from xdl_monitor.errors import InputError, expand_id

if TYPE_CHECKING:
    from xdl_flows.fleet import Member
    from xdl_monitor.results import TrackedFinding
    from xdl_monitor.store import Store

commands = typer.Typer()

# A first audit that fails on bad input creates no store, so it leaves no word.
_NEVER_AUDITED = "No audit has finished: {}. If one was tried, `xdl audit` shows why it failed."
_ALL_FAILED = "Every audit has failed: {}. `xdl audit` shows why."


@commands.command()
def status(files: AuditFiles, as_json: AsJson = False) -> None:
    """Say how each model is doing, worst first."""
    from xdl_dashboards.inventory.content import worst_first
    from xdl_flows.fleet import load_members, take_inventory
    from xdl_flows.terminal.inventory import show_inventory

    lines = worst_first(take_inventory(load_members(files)))
    show = print_json if as_json else show_inventory
    show(lines)
    if any(line.verdict == "broken" for line in lines):
        raise typer.Exit(Exit.BAD_INPUT)


@commands.command()
def findings(
    arguments: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE... [ID]",
            help="Audit files or folders of them, then perhaps a finding's id or the start of it.",
        ),
    ],
    everything: Annotated[
        bool, typer.Option("--all", help="Also those that are over, or are effects of another.")
    ] = False,
    rows: Annotated[
        str | None,
        typer.Option(metavar="OUT.csv", help="Write the ids of the rows that the finding affects."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List what is wrong now, or show one finding in full."""
    files, finding_id = _split_id(arguments)
    if rows is not None and finding_id is None:
        raise InputError("--rows needs a finding's id: xdl findings FILE ID --rows OUT.csv")
    if is_many(files):
        _findings_of_many(files, finding_id, rows, everything, as_json)
    elif finding_id is None:
        _list_findings(files[0], everything, as_json)
    else:
        _show_finding(files[0], finding_id, rows, as_json)


def _split_id(arguments: list[str]) -> tuple[list[str], str | None]:
    """Take the last argument for a finding's id, unless it names a file or folder."""
    *files, last = arguments
    if not files:
        return arguments, None
    is_id_of_one = re.fullmatch("[0-9a-f]*", last) and not is_many(files)
    is_location = "/" in last or last.endswith(".toml") or Path(last).exists()
    return (files, last) if is_id_of_one or not is_location else (arguments, None)


def _show_finding(file: str, finding_id: str, rows: str | None, as_json: bool) -> None:
    from xdl_flows.terminal import listings
    from xdl_monitor.store import open_store

    if rows is not None:
        from xdl_flows.cli.affected import report_rows

        report_rows(file, finding_id, rows, as_json)
        return
    with open_store(load_audited_settings(file)) as store:
        finding = store.findings.get(finding_id)
    if as_json:
        print_json(finding)
    else:
        listings.show_finding(finding, file)


def _list_findings(file: str, everything: bool, as_json: bool) -> None:
    from xdl_flows.terminal import console, listings
    from xdl_monitor.config import load_settings
    from xdl_monitor.store import store_reader, stored_findings

    known = stored_findings(settings := load_settings(file))
    shown = _to_list(known, everything)
    if as_json:
        print_json(shown)
    elif shown:
        listings.show_findings(shown)
        console.say()
        console.say(f"To see one in full: {console.command('findings', file, shown[0].id)}")
    else:
        with store_reader() as store_of:
            why = _why_unaudited(store_of(settings))
        if why:  # "No finding is open" would read as a pass
            console.say(why.format(settings.name), "yellow")
            console.say(f"Run: {console.command('audit', file)}")
        else:
            resolved = " --all lists the resolved ones." if known else ""
            console.say(f"No finding is open.{resolved}")


def _findings_of_many(
    locations: Sequence[str],
    finding_id: str | None,
    rows: str | None,
    everything: bool,
    as_json: bool,
) -> None:
    from xdl_flows.fleet import load_members
    from xdl_monitor.store import store_reader

    worst = WorstExit()
    audited: list[tuple[Member, list[TrackedFinding]]] = []
    unaudited: dict[str, list[Member]] = {_NEVER_AUDITED: [], _ALL_FAILED: []}
    with store_reader() as store_of:
        for member in load_members(locations):
            with worst.of(member.file):
                store = store_of(member.usable_settings())
                if why := _why_unaudited(store):
                    unaudited[why].append(member)
                elif store:
                    audited.append((member, store.findings.all()))
    if finding_id is not None:
        files = {finding.id: member.file for member, known in audited for finding in known}
        finding_id = expand_id(finding_id, files, "finding", "xdl findings")
        _show_finding(files[finding_id], finding_id, rows, as_json)
    else:
        shown = [(member, _to_list(known, everything)) for member, known in audited]
        _list_by_model(shown, unaudited, as_json)
    worst.exit()


def _why_unaudited(store: "Store | None") -> str | None:
    """Return the sentence for a model without any stored audit, with a gap for its name."""
    last = store.last_audits() if store else None
    if last and last.newest:
        return None
    return _ALL_FAILED if last and last.failing_since else _NEVER_AUDITED


def _list_by_model(
    shown: Sequence[tuple["Member", Sequence["TrackedFinding"]]],
    unaudited: Mapping[str, Sequence["Member"]],
    as_json: bool,
) -> None:
    from xdl_flows.terminal import console, listings

    def name(member: "Member") -> str:
        return member.usable_settings().name

    if as_json:
        documents = [
            {"name": name(member), "file": member.file, **finding.model_dump(mode="json")}
            for member, listed in shown
            for finding in listed
        ]
        print(json.dumps(documents))
    else:
        for member, listed in shown:
            if listed:
                console.say(f"{name(member)} ({member.file})", "bold")
                listings.show_findings(listed)
                console.say()
        if clear := [name(member) for member, listed in shown if not listed]:
            console.say(f"No finding is open: {', '.join(clear)}.")
    for why, members in unaudited.items():
        if members:
            console.say(why.format(", ".join(map(name, members))), "yellow", stderr=as_json)


def _to_list(known: Sequence["TrackedFinding"], everything: bool) -> list["TrackedFinding"]:
    return [f for f in known if everything or (f.state != "resolved" and f.cause is None)]
