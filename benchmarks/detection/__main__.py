"""python -m benchmarks.detection [--seeds 100 101 102 103]

Thresholds were chosen on seeds under 100.
"""

import argparse
import os
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context

from benchmarks.detection import cases
from benchmarks.detection.trial import Case, run
from benchmarks.scenarios import FAMILIES

CLASSIFIED = ("adult", "rcdv", "lending_club_numeric")
TABLES: dict[Case, tuple[str, ...]] = {
    cases.markers: (*CLASSIFIED, "bike_sharing"),
    cases.weak_marker: (*CLASSIFIED, "bike_sharing"),
    cases.rare_outcomes: CLASSIFIED,
    cases.comparisons: CLASSIFIED,
    cases.leaks: ("adult", "rcdv", "lending_club", "bike_sharing", "loanapp"),
    cases.proxies: ("adult",),
}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--seeds", type=int, nargs="+", default=[100, 101, 102, 103])
    parser.add_argument("--only", nargs="+", choices=[case.__name__ for case in TABLES])
    arguments = parser.parse_args()
    jobs = [
        (case, *trial)
        for case, tables in TABLES.items()
        if case.__name__ in (arguments.only or [case.__name__])
        for trial in product(tables, FAMILIES, arguments.seeds)
    ]
    os.environ["OMP_NUM_THREADS"] = "1"  # a process a core is quicker than threads
    hits: defaultdict[str, defaultdict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for results in pool.map(run, *zip(*jobs, strict=True)):
            for row, table, hit in results:
                hits[row][table].append(hit)
    print("| Case | Share | Audits | By table |\n|---|---|---|---|")
    for row, tables in hits.items():
        every = [hit for own in tables.values() for hit in own]
        by_table = ", ".join(f"{table} {sum(own)}/{len(own)}" for table, own in tables.items())
        print(f"| {row} | {sum(every) / len(every):.1%} | {len(every)} | {by_table} |")


if __name__ == "__main__":
    main()
