"""python -m benchmarks.detection [--seeds 100 101 102 103]

Thresholds were chosen on seeds under 100.
"""

import argparse
import operator
import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from multiprocessing import get_context

from benchmarks.detection import cases
from benchmarks.detection.trial import TableCase, print_hits, run
from benchmarks.scenarios import FAMILIES

CLASSIFICATION_TABLES = ("adult", "rcdv", "lending_club_numeric")
TABLES: dict[TableCase, tuple[str, ...]] = {
    cases.rare_outcomes: CLASSIFICATION_TABLES,
    cases.comparisons: CLASSIFICATION_TABLES,
    cases.leaks: ("adult", "rcdv", "lending_club", "bike_sharing", "loanapp"),
}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--seeds", type=int, nargs="+", default=[100, 101, 102, 103])
    parser.add_argument("--only", nargs="+", choices=[case.__name__ for case in TABLES])
    arguments = parser.parse_args()
    jobs = [
        partial(run, case, *trial)
        for case, tables in TABLES.items()
        if case.__name__ in (arguments.only or [case.__name__])
        for trial in product(tables, FAMILIES, arguments.seeds)
    ]
    os.environ["OMP_NUM_THREADS"] = "1"  # one process per core is quicker than threads
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        print_hits(pool.map(operator.call, jobs))


if __name__ == "__main__":
    main()
