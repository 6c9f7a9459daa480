"""The commands that report on the record, verify it, and erase raw rows from it."""

import re
from datetime import UTC, datetime
from typing import Annotated

import typer

from xdl_flows.cli.many import is_many
from xdl_flows.cli.options import (
    AsJson,
    AuditFile,
    AuditFiles,
    By,
    Exit,
    Why,
    current_user,
    no_audits,
    print_json,
)
from xdl_monitor.errors import InputError, listing

commands = typer.Typer()


@commands.command()
def report(
    files: AuditFiles,
    out: Annotated[str, typer.Option(metavar="PATH", help="A .pdf, .html or .json file.")],
    audit: Annotated[str | None, typer.Option(metavar="ID", help="Only this audit.")] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Windows that end after this.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="Windows that end by this.")
    ] = None,
) -> None:
    """Write a report for a reviewer to sign.

    It covers a period or one audit, and by default all that is stored.
    """
    from xdl_flows.cli import reporting
    from xdl_monitor.config.times import parse_time

    if audit and (since or until):
        raise InputError("Give either --audit, or --since and --until.")
    start, end = parse_time(since), parse_time(until)
    if start and end and start >= end:
        raise InputError("--since must be before --until.")
    if not is_many(files):
        reporting.report_on_one(files[0], out, audit, start, end)
    elif audit:
        raise InputError("--audit takes one audit file.")
    else:
        reporting.report_on_many(files, out, start, end)


@commands.command()
def verify(
    file: AuditFile,
    head: Annotated[
        str | None, typer.Option(metavar="HASH", help="The head that an earlier report printed.")
    ] = None,
    rerun_id: Annotated[
        str | None, typer.Option("--rerun", metavar="ID", help="Also repeat this audit.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check that no stored audit or decision was altered."""
    from xdl_flows.terminal import console, listings
    from xdl_monitor.config import load_settings
    from xdl_monitor.results import Verification
    from xdl_monitor.store import open_store, store_exists

    if head is not None and not re.fullmatch("[0-9a-f]{12,64}", head := head.strip().lower()):
        raise InputError("--head takes the hash in a report's footer, or its first 12 characters.")
    settings = load_settings(file)
    if not head and not store_exists(settings):
        raise InputError(no_audits(file))
    with open_store(settings) as store:
        integrity, repeat = store.integrity(head), None
        if not integrity.records and not integrity.problems:
            raise InputError(no_audits(file))
        if rerun_id is not None and not integrity.problems:
            from xdl_monitor.audit.rerun import rerun
            from xdl_monitor.audit.steps import InProcess

            with console.progress() as progress:
                repeat = rerun(settings, store, store.expand_id(rerun_id), InProcess(progress))
    verification = Verification(**dict(integrity), rerun=repeat)
    show = print_json if as_json else listings.show_verification
    show(verification)
    if not verification.has_passed:
        raise typer.Exit(Exit.FINDING)


@commands.command()
def erase(
    file: AuditFile,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="Only of windows that ended by then.")
    ] = None,
    by: By = None,
    why: Why = None,
) -> None:
    """Erase stored rows, texts and images, for good.

    They go from the store, the reports and the dashboard.
    """
    from xdl_flows.delivery.erasure import erase_everywhere
    from xdl_flows.terminal import console
    from xdl_monitor.config import load_settings
    from xdl_monitor.config.times import parse_time
    from xdl_monitor.results import Erasure
    from xdl_monitor.results.wording import count

    settings = load_settings(file)
    erasure = Erasure(
        at=datetime.now(UTC), by=by or current_user(), why=why, until=parse_time(until)
    )
    with console.progress() as progress:
        progress("deliver")
        erased = erase_everywhere(settings, erasure)
    if erased is None:
        raise InputError(no_audits(file))
    console.say(f"Erased the raw rows of {count(len(erased.audits), 'audit')}.")
    if erased.other_holders:
        names = listing(erased.other_holders)
        console.say(f"The audits of {names} hold the same rows. Erase those too.", "yellow")
    console.say("Reports that `xdl report` wrote, and backups, are not touched.", "dim")
    if until:
        console.say("An oracle or a generator that a later audit reused is kept.", "dim")
    if not settings.dashboard.enabled:
        console.say("Any snapshots are not touched, since dashboard.enabled is false.", "yellow")
    if not settings.store.redact:
        console.say("To keep them out of later audits, set store.redact = true.", "dim")
