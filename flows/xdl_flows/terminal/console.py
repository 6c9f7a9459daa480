"""Prints messages and progress. Users' text is never read as markup or as escape codes."""

import shlex
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.text import Text

from xdl_dashboards.wording import topics
from xdl_monitor.locations import AnyPath
from xdl_monitor.results.wording import printable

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


class Steps:
    """A `Progress` on standard error.

    A terminal gets a spinner. A log gets a line for each step, if `log_steps`.
    """

    def __init__(self, prefix: str, log_steps: bool) -> None:
        self._prefix, self._log_steps = prefix, log_steps
        console = Console(stderr=True)
        self._spinner = console.status("") if console.is_terminal else None

    def __call__(self, step: str) -> None:
        activity = self._prefix + _ACTIVITIES.get(step, f"Looking for {topics.looked_for(step)}")
        if self._spinner:
            self._spinner.update(plain(activity))
            self._spinner.start()
        elif self._log_steps:
            say(activity, stderr=True)

    def clear(self) -> None:
        """Take the spinner away until the next step. It would divert standard output."""
        if self._spinner:
            self._spinner.stop()


@contextmanager
def progress(prefix: str = "", *, log_steps: bool = True) -> Iterator[Steps]:
    steps = Steps(prefix, log_steps)
    try:
        yield steps
    finally:
        steps.clear()


def short_path(path: AnyPath) -> AnyPath:
    """Return a path relative to the working directory, if it is inside that."""
    if not isinstance(path, Path):
        return path
    path = path.resolve()
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def plain(text: str, style: str = "") -> Text:
    """Return text that Rich will not read as markup, nor a terminal as escape codes."""
    return Text(printable(text), style)
