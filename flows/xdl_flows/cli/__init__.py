"""The `xdl` command. Each command imports what it needs, so that `--help` answers at once."""

import io
import os
import sys

import typer

from xdl_flows.cli import audit, compare, explain, findings, overview, report, schedule
from xdl_flows.cli.options import Exit
from xdl_flows.garbage_collection import tune_garbage_collector
from xdl_monitor.errors import DeliveryError, InputError, describe_error

app = typer.Typer(
    help="Is your production model right for the right reasons?",
    epilog="To see it work: xdl demo\n\nTo audit your own model: xdl init MODEL LOG --label COLUMN",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for group in (audit, explain, compare, overview, findings, report, schedule):
    app.add_typer(group.commands)
app.add_typer(schedule.alerts, name="alerts")


def main() -> None:
    tune_garbage_collector()
    # Pydantic would read every installed package's metadata, in search of plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that the locale cannot encode
    try:
        app(prog_name="xdl")
    except InputError as error:
        _stop(str(error), Exit.BAD_INPUT)
    except DeliveryError as error:
        _stop(str(error), Exit.FAILED)
    except Exception as error:
        if os.environ.get("XDL_DEBUG"):
            raise
        _stop(f"{describe_error(error)}\nXDL_DEBUG=1 shows where.", Exit.FAILED)


def _stop(message: str, status: Exit) -> None:
    from xdl_monitor.results.wording import printable

    print("Error:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    sys.exit(status)
