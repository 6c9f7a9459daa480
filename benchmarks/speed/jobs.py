"""Runs a job for one tool in a separate process, and times it.

The peers' environment imports this module too, so it needs only the standard library.
"""

import json
import os
import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from time import perf_counter
from typing import Any

PEERS_PYTHON = ".venv-peers/bin/python"
_LONG_SECONDS = 5

Limit = tuple[int, float, float]
"""A column, whose value must be above the first number and at most the second."""


@dataclass(frozen=True)
class Job:
    """What a tool is to explain, and how.

    `data` is a .npy file of rows, texts or images, and `rows` are those to explain. xdl-monitor
    explains as many, but takes them in the order of its own sample.
    """

    task: str
    kind: str
    model: str
    data: str
    rows: list[int]
    tool: str = "xdl-monitor"
    categories: list[tuple[int, int]] = field(default_factory=list)
    samples: int | None = None
    stops_early: bool = True
    batch: int = 100
    threads: int = 1
    seed: int = 0
    settings: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class JobResult:
    """What a job gave, and what it cost.

    `by_row` has each row's top five features, or its rule's limits, or None if it has no anchor.
    `picked` maps each feature in the picks to its concept if it has one, and otherwise to itself.
    """

    by_row: dict[str, Any]
    queries: int
    picked: dict[str, str] = field(default_factory=dict)
    runtime_seconds: float = 0
    seconds: float = 0
    megabytes: float = 0

    @property
    def queries_per_row(self) -> int:
        return round(self.queries / len(self.by_row))

    @property
    def milliseconds_per_row(self) -> float:
        return 1000 * self.seconds / len(self.by_row)


def run(job: Job) -> JobResult:
    is_ours = job.tool == "xdl-monitor"
    python = sys.executable if is_ours else PEERS_PYTHON
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(job.threads))
    command = [python, "-m", f"benchmarks.speed.{'ours' if is_ours else 'peers'}"]
    answer = subprocess.check_output(
        command,
        input=json.dumps(asdict(job)),
        env=os.environ | threads | {"TQDM_DISABLE": "1"},
        text=True,
    )
    return JobResult(**json.loads(answer.splitlines()[-1]))


def serve(work: Callable[[Job], JobResult]) -> None:
    """Read a job from standard input, time it, and print the outcome.

    The time includes loading the model, but not the imports, which a warm-up does. A short job is
    done up to three times, and the quickest counts.
    """
    job = Job(**json.load(sys.stdin))
    work(replace(job, rows=job.rows[:1], samples=job.samples and min(job.samples, 500)))
    outcomes: list[JobResult] = []
    while len(outcomes) < 3 and sum(attempt.seconds for attempt in outcomes) < _LONG_SECONDS:
        started = perf_counter()
        outcomes.append(replace(work(job), seconds=perf_counter() - started))
    outcome = min(outcomes, key=lambda attempt: attempt.seconds)
    # `getrusage` would count the parent's memory too.
    kilobytes = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    print(json.dumps(asdict(replace(outcome, megabytes=int(kilobytes) / 1000))))
