"""python -m benchmarks.detection [--seeds 100 101 102 103]

Thresholds were chosen on seeds under 100.
"""

import argparse
import operator
import os
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from multiprocessing import get_context

from benchmarks.detection import cases, media
from benchmarks.detection.trial import TableCase, run
from benchmarks.scenarios import FAMILIES

CLASSIFICATION_TABLES = ("adult", "rcdv", "lending_club_numeric")
TABLES: dict[TableCase, tuple[str, ...]] = {
    cases.rare_outcomes: CLASSIFICATION_TABLES,
    cases.comparisons: CLASSIFICATION_TABLES,
    cases.leaks: ("adult", "rcdv", "lending_club", "bike_sharing", "loanapp"),
}
# Texts and images have one data set and one family of models per case, so they get more seeds.
_MEDIA_REPEATS_PER_SEED = 5


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--seeds", type=int, nargs="+", default=[100, 101, 102, 103])
    parser.add_argument(
        "--only", nargs="+", choices=[case.__name__ for case in (*TABLES, *media.DATA)]
    )
    arguments = parser.parse_args()
    jobs = [
        partial(run, case, *trial)
        for case, tables in TABLES.items()
        if case.__name__ in (arguments.only or [case.__name__])
        for trial in product(tables, FAMILIES, arguments.seeds)
    ]
    jobs += [
        partial(media.run, case, _MEDIA_REPEATS_PER_SEED * seed + repeat)
        for case in media.DATA
        if case.__name__ in (arguments.only or [case.__name__])
        for seed, repeat in product(arguments.seeds, range(_MEDIA_REPEATS_PER_SEED))
    ]
    os.environ["OMP_NUM_THREADS"] = "1"  # one process per core is quicker than threads
    hits: defaultdict[str, defaultdict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for results in pool.map(operator.call, jobs):
            for row, table, hit in results:
                hits[row][table].append(hit)
    print("| Case | Share | Audits | By table |\n|---|---|---|---|")
    for row, tables in hits.items():
        all_hits = [hit for table_hits in tables.values() for hit in table_hits]
        by_table = ", ".join(
            f"{table} {sum(table_hits)}/{len(table_hits)}" for table, table_hits in tables.items()
        )
        print(f"| {row} | {sum(all_hits) / len(all_hits):.1%} | {len(all_hits)} | {by_table} |")


if __name__ == "__main__":
    main()
