"""The arguments, exit statuses and helpers that the commands share."""

import getpass
import json
import shlex
from collections.abc import Sequence
from enum import IntEnum
from typing import TYPE_CHECKING, Annotated

import typer

from xdl_monitor.errors import InputError

if TYPE_CHECKING:
    from xdl_monitor.config import Settings
    from xdl_monitor.results import Record


class Exit(IntEnum):
    """The exit statuses of `xdl`, other than 0 for success."""

    FINDING = 1
    BAD_INPUT = 2
    FAILED = 3


AuditFile = Annotated[str, typer.Argument(metavar="FILE", help="The audit file: a path or a URL.")]
AuditFiles = Annotated[
    list[str], typer.Argument(metavar="FILE...", help="Audit files, or folders of them.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
Until = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="The end of the period. Default: after the newest row."),
]
AsFlow = Annotated[
    bool | None,
    typer.Option(
        "--prefect/--no-prefect",
        help="Run as a Prefect flow. Default: if a Prefect API is configured.",
    ),
]
By = Annotated[str | None, typer.Option(metavar="NAME", help="Who decides. Default: your login.")]
Why = Annotated[str | None, typer.Option("--why", "--reason", metavar="TEXT", help="The reason.")]
Port = Annotated[
    int, typer.Option(min=0, max=65535, help="The dashboard's port. 0 takes any that is free.")
]


def load_audited_settings(file: str) -> "Settings":
    """Load an audit file's settings. Raise `InputError` if its store has no audits yet."""
    from xdl_monitor.config import load_settings
    from xdl_monitor.store import stored_audits

    settings = load_settings(file)
    if not stored_audits(settings):
        raise InputError(no_audits(file))
    return settings


def no_audits(file: str) -> str:
    return f"There are no audits yet. Run: xdl audit {shlex.quote(file)}"


def current_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        raise InputError("Say who decides, with --by.") from None


def print_json(document: "Record | Sequence[Record]") -> None:
    if isinstance(document, Sequence):
        print(json.dumps([record.model_dump(mode="json") for record in document]))
    else:
        print(json.dumps(document.model_dump(mode="json")))
