"""Does a job through `xdl_monitor.assess`, with the checks turned off."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from onnxruntime import InferenceSession

import xdl_monitor
from benchmarks.speed.jobs import Job, JobResult, serve
from benchmarks.speed.quality import as_limit
from xdl_monitor.results import Explanation


def assess_job(job: Job) -> xdl_monitor.AuditResult:
    data, count = np.load(job.data, allow_pickle=True), len(job.rows)
    traffic: dict[str, Any] = {"kind": job.kind, "sample": len(data)}
    if job.kind == "table":
        frame = pd.DataFrame(data).add_prefix("x")
        names = {
            f"x{column}": {code: str(code) for code in range(size)}
            for column, size in job.categories
        }
        traffic |= {"features": list(frame), "categories": names}
    elif job.kind == "text":
        frame = pd.DataFrame({"text": data})
    else:
        folder = Path(job.data).with_suffix("")
        frame = pd.DataFrame({"path": [str(folder / f"{row}.png") for row in range(len(data))]})
    settings = {
        "seed": job.seed,
        "model": {"threads": job.threads, "device": "cpu"} | job.settings,
        "traffic": traffic,
        "explain": {"rows": count, "stop_early": job.stops_early}
        | ({"samples": job.samples} if job.samples else {}),
        "anchors": {"rows": count if job.task == "anchors" else 0, "rule_book": 0},
        "summaries": {"prototypes": 0},
        "checks": {"only": []},
        "budget": {} if job.kind == "table" else {"queries": 10**9},
    }
    result = xdl_monitor.assess(job.model, frame, settings)
    if result.failures:
        raise RuntimeError(result.failures)
    return result


def work(job: Job) -> JobResult:
    with runtime_timer() as seconds:
        result = assess_job(job)
    by_row: dict[str, Any] = {
        explanation.row: _top_five(explanation) for explanation in result.explanations
    }
    for anchor in result.anchors:
        by_row[anchor.row] = list(map(as_limit, anchor.conditions)) if anchor.is_certified else None
    weights = [weight for pick in result.picked_explanations() for weight in pick.weights]
    picked = {weight.feature: weight.concept or weight.feature for weight in weights}
    queries = sum(cost.queries for cost in result.cost.values())
    return JobResult(by_row, queries, picked, sum(seconds))


@contextmanager
def runtime_timer() -> Iterator[list[float]]:
    """Yield a list that gets the seconds of each run of ONNX Runtime."""
    seconds, run = [], InferenceSession.run_with_iobinding

    def timed(*arguments: Any) -> None:
        started = perf_counter()
        run(*arguments)
        seconds.append(perf_counter() - started)

    with patch.object(InferenceSession, "run_with_iobinding", timed):
        yield seconds


def _top_five(explanation: Explanation) -> list[str]:
    return [weight.condition for weight in explanation.weights[:5]]


if __name__ == "__main__":
    serve(work)
