"""Runs an audit's steps: announces each, counts its cost, and lets the others go on if it fails."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import perf_counter

from xdl_monitor.errors import first_line
from xdl_monitor.results import Cost, Failure
from xdl_monitor.serving.model import Model

Progress = Callable[[str], None]
"""Told each step's name as it starts."""

_log = logging.getLogger(__name__)


def silent(step: str) -> None:
    """Progress that nobody watches."""


@dataclass
class Steps:
    model: Model
    progress: Progress
    cost: dict[str, Cost] = field(default_factory=dict)
    failures: dict[str, Failure] = field(default_factory=dict)

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        self.progress(name)
        started, seconds, queries = perf_counter(), self.model.seconds, self.model.queries
        try:
            yield
        except Exception as error:  # recorded in the result, which is then incomplete
            _log.debug("The step %s failed.", name, exc_info=True)
            reason = f"{type(error).__name__}: {first_line(error)}"
            self.failures[name] = Failure(step=name, reason=reason)
        self.cost[name] = Cost(
            seconds=perf_counter() - started,
            model_seconds=self.model.seconds - seconds,
            queries=self.model.queries - queries,
        )
