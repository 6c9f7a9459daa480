"""Runs the benchmark: `python -m benchmarks.nightly [--data NAME ...] [--seeds FIRST COUNT]`."""

import argparse
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed

from benchmarks.nightly.cases import Cost, Hit, costs, hits
from benchmarks.nightly.studies import Study
from benchmarks.printing import Row, print_table

_HELD_OUT = ["reviews_dvd", "newsgroups_religion", "cifar10"]
_TUNED_ON = ["rt_polarity", "reviews_books", "fashion_mnist"]


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--data", nargs="+", choices=_HELD_OUT + _TUNED_ON, default=_HELD_OUT)
    parser.add_argument("--seeds", nargs=2, type=int, default=(300, 4), metavar=("FIRST", "COUNT"))
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    first, count = arguments.seeds
    studies = list(product(arguments.data, range(first, first + count)))
    runs = Parallel(arguments.jobs)(delayed(_run)(*study) for study in studies)
    all_hits, all_costs = (
        pd.DataFrame(
            {"data": data, **record._asdict()}
            for (data, _), run in zip(studies, runs, strict=True)
            for record in run[part]
        )
        for part in range(2)
    )
    print_table("Audits", _hit_rows(all_hits, arguments.data))
    print_table("Costs against retraining, in points of loss_change", _cost_rows(all_costs))


def _run(data: str, seed: int) -> tuple[list[Hit], list[Cost]]:
    with tempfile.TemporaryDirectory() as folder:
        study = Study(data, seed, Path(folder))
        return list(hits(study)), list(costs(study))


def _hit_rows(table: pd.DataFrame, names: list[str]) -> Iterator[Row]:
    for (case, baseline), audits in table.groupby(["case", "baseline"]):
        by_data = {name: _out_of(audits.is_hit[audits.data == name]) for name in names}
        yield {"Case": case, "Baseline": baseline, **by_data, "All": _out_of(audits.is_hit)}


def _cost_rows(table: pd.DataFrame) -> Iterator[Row]:
    for (case, data), trials in table.groupby(["case", "data"]) if len(table) else ():
        misses = 100 * (trials.predicted - trials.real).abs()
        yield {
            "Case": case,
            "Data": data,
            "Median real change": 100 * float(trials.real.median()),
            "Median miss": float(misses.median()),
            "Largest": float(misses.max()),
            "Within 3 points": _out_of(misses <= 3),
            "In the interval": _out_of(trials.is_in_interval),
        }


def _out_of(is_hit: pd.Series) -> str:
    return f"{is_hit.sum()} of {len(is_hit)}" if len(is_hit) else "–"


if __name__ == "__main__":
    main()
