"""Where an audit's steps run, and the record of what each cost and whether it failed."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import perf_counter
from traceback import format_tb
from typing import Protocol, TypeVar

from xdl_monitor.models.model import Model
from xdl_monitor.results import Cost, Failure

T = TypeVar("T")
Progress = Callable[[str], None]
"""A function that is called with each step's name as it starts."""

_log = logging.getLogger(__name__)


def silent(step: str) -> None:
    """Show no progress."""


class Executor(Protocol):
    """Where steps run: in this process, as Prefect tasks, or on workers."""

    def run(self, step: str, work: Callable[[], T]) -> T:
        """Run work that reads or writes. It may be retried."""

    def submit(self, step: str, work: Callable[[], T]) -> Callable[[], T]:
        """Start work that pickles and has no side effects. Return a function that awaits it."""


@dataclass(frozen=True)
class InProcess:
    """Runs each step at once, in this process."""

    progress: Progress = silent

    def run(self, step: str, work: Callable[[], T]) -> T:
        self.progress(step)
        return work()

    def submit(self, step: str, work: Callable[[], T]) -> Callable[[], T]:
        done = self.run(step, work)
        return lambda: done


@dataclass(frozen=True)
class WithoutWorkers:
    """Runs every step through another executor, but in this process and one at a time."""

    executor: Executor

    def run(self, step: str, work: Callable[[], T]) -> T:
        return self.executor.run(step, work)

    def submit(self, step: str, work: Callable[[], T]) -> Callable[[], T]:
        done = self.run(step, work)
        return lambda: done


@dataclass
class StepLog:
    """By step: its cost, its failure if any, and how many queries the model could not answer."""

    cost: dict[str, Cost] = field(default_factory=dict)
    failures: dict[str, Failure] = field(default_factory=dict)
    unanswered: dict[str, int] = field(default_factory=dict)

    @contextmanager
    def step(self, name: str, model: Model) -> Iterator[None]:
        """Measure a step. An error in it is recorded and not raised, so that the others go on."""
        started, seconds, queries = perf_counter(), model.seconds, model.queries
        remembered, unanswered, model.failed_calls = model.remembered, model.unanswered, 0
        try:
            yield
        except Exception as error:  # recorded in the result, which is then incomplete
            # Only the traceback is logged, since the error's message may quote a cell.
            _log.debug("The step %s failed:\n%s", name, "".join(format_tb(error.__traceback__)))
            self.failures[name] = Failure.of(name, error)
        if model.unanswered > unanswered:
            self.unanswered[name] = model.unanswered - unanswered
        self.cost[name] = Cost(
            seconds=perf_counter() - started,
            model_seconds=model.seconds - seconds,
            queries=model.queries - queries,
            remembered=model.remembered - remembered,
        )

    @property
    def warnings(self) -> tuple[str, ...]:
        counts = [
            f"{count:,} of {self.cost[step].queries:,} in {step}"
            for step, count in self.unanswered.items()
        ]
        warning = (
            "The model failed, or answered NaN or infinity, on perturbed rows: "
            f"{'; '.join(counts)}. Sampled rows' scores stood in for them, so the effect of a "
            "feature that cannot change by itself may be understated."
        )
        return (warning,) if counts else ()

    def __or__(self, other: "StepLog") -> "StepLog":
        return StepLog(
            self.cost | other.cost,
            self.failures | other.failures,
            self.unanswered | other.unanswered,
        )
