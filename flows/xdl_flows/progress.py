"""Holds a flow's callbacks, which cannot be parameters because Prefect stores those."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import NamedTuple

from xdl_monitor.audit.steps import Progress, silent
from xdl_monitor.results import AuditResult

OnRecorded = Callable[[Sequence[AuditResult]], None]
"""A function that is given a window's results once they are stored, before they are delivered."""


class Callbacks(NamedTuple):
    progress: Progress = silent
    on_recorded: OnRecorded | None = None


current_callbacks: ContextVar[Callbacks] = ContextVar("callbacks", default=Callbacks())  # noqa: B039
