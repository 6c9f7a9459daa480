"""Measures xdl-monitor alone: with more rows, columns and threads, and other seeds."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.printing import Row
from benchmarks.speed import workloads
from benchmarks.speed.jobs import run
from benchmarks.speed.quality import stability


def scaling(folder: Path) -> Iterator[Row]:
    for rows, columns in (100, 20), (1000, 20), (100, 200):
        outcome = run(workloads.synthetic(folder, rows, columns))
        yield {
            "Rows": rows,
            "Columns": columns,
            "Seconds": outcome.seconds,
            "MB": outcome.megabytes,
        }


def networks(folder: Path) -> Iterator[Row]:
    for name, job in workloads.networks(folder).items():
        single, double = (run(replace(job, threads=threads)) for threads in (1, 2))
        yield {
            "Model": name,
            "Seconds, one thread": single.seconds,
            "Inside ONNX Runtime": f"{single.runtime_seconds / single.seconds:.1%}",
            "Seconds, two threads": double.seconds,
            "Gain": single.seconds / double.seconds,
        }


def stable_picks(folder: Path) -> Iterator[Row]:
    """Measure how far the picked explanations' features agree between seeds."""
    jobs = {name: workloads.table(folder, name, "mlp", "lime") for name in workloads.TABLES}
    for name, job in (jobs | workloads.small_media(folder)).items():
        picked = [run(replace(job, seed=seed)).picked for seed in range(3)]
        yield {"Work": name, **stability(picked)}
