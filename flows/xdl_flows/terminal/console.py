"""Prints messages and progress. Users' text is never read as markup or as escape codes."""

import shlex
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.text import Text

from xdl_dashboards.wording import topics
from xdl_monitor.locations import AnyPath
from xdl_monitor.results.wording import printable

if TYPE_CHECKING:
    from xdl_monitor.audit.steps import Progress

STYLES = {
    "critical": "bold red",
    "warning": "bold yellow",
    "resolved": "green",
    "failed": "bold red",
    "unsure": "yellow",
    "passed": "green",
    "skipped": "dim",
}
_ACTIVITIES = {
    "prefect": "Starting the Prefect flow",
    "sample": "Sampling the traffic",
    "explain": "Explaining predictions",
    "anchors": "Searching for rules",
    "summaries": "Summarising the model",
    "impact": "Working out what the findings cost",
    "rows": "Going through the window's rows",
    "record": "Recording the result",
    "deliver": "Delivering reports, alerts and snapshots",
    "servers": "Starting the servers",
    "workers": "Waiting for a Dask worker",
}


def say(message: str = "", style: str = "", *, stderr: bool = False) -> None:
    """Print a line without wrapping it, so that paths and commands can be copied."""
    Console(stderr=stderr).print(plain(message, style), soft_wrap=True)


def tell(message: str, style: str = "", *, stderr: bool = False) -> None:
    """Print prose. A terminal gets it wrapped between words, and a log gets one line."""
    console = Console(stderr=stderr)
    lines = [printable(message)]
    if console.is_terminal:
        lines = textwrap.wrap(
            lines[0], console.width, break_long_words=False, break_on_hyphens=False
        )
    for line in lines:
        console.print(Text(line, style), soft_wrap=True)


def command(*arguments: object) -> str:
    """Return an `xdl` command that can be pasted into a shell."""
    return shlex.join(["xdl", *map(str, arguments)])


@contextmanager
def progress(prefix: str = "", *, log_steps: bool = True) -> Iterator["Progress"]:
    """Yield a callback that shows each step on standard error.

    A terminal gets a spinner. A log gets a line for each step, if `log_steps`.
    """
    from xdl_monitor.audit.steps import silent  # brings pandas, which a listing does not need

    console = Console(stderr=True)

    def activity(step: str) -> str:
        return prefix + _ACTIVITIES.get(step, f"Looking for {topics.looked_for(step)}")

    if not console.is_terminal:
        yield (lambda step: say(activity(step), stderr=True)) if log_steps else silent
        return
    with console.status("") as status:
        yield lambda step: status.update(plain(activity(step)))


def short_path(path: AnyPath) -> AnyPath:
    """Return a path relative to the working directory, if it is inside that."""
    if not isinstance(path, Path):
        return path
    path = path.resolve()
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def plain(text: str, style: str = "") -> Text:
    """Return text that Rich will not read as markup, nor a terminal as escape codes."""
    return Text(printable(text), style)
