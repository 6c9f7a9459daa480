"""Who is told of a flow's progress. It cannot be a parameter, as Prefect stores those."""

from contextvars import ContextVar

from xdl_monitor.steps import Progress, silent

progress: ContextVar[Progress] = ContextVar("progress", default=silent)
