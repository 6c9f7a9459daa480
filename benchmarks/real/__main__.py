"""python -m benchmarks.real [--only STUDY...] [--tables NAME...] [--families FAMILY...]

Runs the cases that the file of results lacks, and prints the tables. The checks were tuned on
seeds under 100.
"""

import argparse
import hashlib
import os
import sys
from concurrent.futures import ProcessPoolExecutor, as_completed
from multiprocessing import get_context
from pathlib import Path

import xdl_monitor
from benchmarks.real import records
from benchmarks.real.calendars import CALENDARS
from benchmarks.real.cases import STUDIES, Case
from benchmarks.real.models import CACHE, FAMILIES
from benchmarks.real.replays import replay
from benchmarks.real.report import print_report
from benchmarks.real.tables import TABLES
from benchmarks.real.windows import audit_window


def main() -> None:
    arguments = _parse_arguments()
    cases = _chosen_cases(arguments)
    done = {audit.case for audit in records.read(arguments.results)}
    print(f"Results are kept in {arguments.results}", file=sys.stderr)
    if not arguments.no_run:
        _run_all([case for case in cases if case not in done], arguments.results, arguments.workers)
    audits = [audit for audit in records.read(arguments.results) if audit.case in cases]
    print_report(sorted(audits, key=lambda audit: cases.index(audit.case)))


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(usage=__doc__)
    tables = ["tuning", "unseen", *TABLES, *CALENDARS]
    parser.add_argument("--only", nargs="+", choices=STUDIES, default=STUDIES)
    parser.add_argument("--tables", nargs="+", choices=tables, default=tables)
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=FAMILIES)
    parser.add_argument("--seeds", nargs="+", type=int, default=[100])
    parser.add_argument("--workers", type=int, default=2, help="processes, of one thread each")
    parser.add_argument(
        "--results",
        type=Path,
        default=CACHE / f"results-{_engine_digest()}.jsonl",
        help="by default, a file for this version of the engine's source",
    )
    parser.add_argument("--no-run", action="store_true", help="only print the results so far")
    return parser.parse_args()


def _engine_digest() -> str:
    files = sorted(Path(xdl_monitor.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


def _chosen_cases(arguments: argparse.Namespace) -> list[Case]:
    return [
        case
        for study, plan in STUDIES.items()
        if study in arguments.only
        for seed in arguments.seeds
        for case in plan(seed)
        if case.family in arguments.families
        and {case.table, "unseen" if case.is_unseen else "tuning"} & set(arguments.tables)
    ]


def _run_all(cases: list[Case], results: Path, workers: int) -> None:
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    pool = ProcessPoolExecutor(workers, mp_context=get_context("spawn"))
    try:
        jobs = [pool.submit(replay if case.is_replay else audit_window, case) for case in cases]
        for count, job in enumerate(as_completed(jobs), 1):
            audits = job.result()
            records.append(results, audits)
            print(f"{count} of {len(cases)}:", *audits[0].case, file=sys.stderr)
    finally:
        pool.shutdown(cancel_futures=True)


if __name__ == "__main__":
    main()
