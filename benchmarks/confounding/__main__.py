"""python -m benchmarks.confounding [--only adult rcdv recalibration] [--seeds 100 ...]

Constants were chosen on seeds under 100. Even seeds train boosted trees, and odd ones a network.
"""

import argparse
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
from scipy.stats import spearmanr

from benchmarks.confounding.runs import Run, recalibration, run_study
from benchmarks.confounding.studies import BIASED, STUDIES
from xdl_monitor import AuditResult

_PARTS = [*STUDIES, "recalibration"]


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=_PARTS)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(100, 120))
    parser.add_argument("--processes", type=int)
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"  # one process per core is quicker than threads
    with ProcessPoolExecutor(arguments.processes, get_context("spawn")) as pool:
        for part in arguments.only:
            print(f"\n{part}\n")
            if part in STUDIES:
                _show_study(list(pool.map(partial(run_study, part), arguments.seeds)))
            else:
                _show_error_rates(list(pool.map(recalibration, arguments.seeds)))


def _show_study(runs: Sequence[Run]) -> None:
    print("| Model | Family | Flagged | Inconclusive | Passed | Directional | Paper's metric |")
    for model in runs[0].audits:
        for family in sorted({run.family for run in runs}):
            audits = [run.audits[model] for run in runs if run.family == family]
            statuses = Counter(audit.checks[0].status for audit in audits)
            counts = (statuses[status] for status in ("flagged", "inconclusive", "passed"))
            spreads = (_spread(_values(audits, name)) for name in ("directional", "paper_metric"))
            print("|", " | ".join(map(str, [model, family, *counts, *spreads])), "|")
    by_step = [_values((run.audits[step] for step in run.steps), "directional") for run in runs]
    complete = [values for values in by_step if len(values) == len(runs[0].steps)]
    ranks = [spearmanr(range(len(values)), values).statistic for values in complete]
    print(f"\nRank correlation within each of {len(ranks)} runs:", _spread(ranks))
    all_audits = [audit for run in runs for audit in run.audits.values()]
    for name in ("exemplars_found", "queries_a_search", "attribute_agreement"):
        print(f"{name}:", _spread(_values(all_audits, name)))
    seconds = np.array(
        [[a.cost["confounding"].seconds for a in (run.first, run.audits[BIASED])] for run in runs]
    )
    print("First audit's seconds:", _spread(seconds[:, 0]))
    print("Second audit's share of that:", _spread(seconds[:, 1] / seconds[:, 0]), flush=True)


def _show_error_rates(audits: Sequence[AuditResult]) -> None:
    values = defaultdict(list)
    for measure in (measure for audit in audits for measure in audit.checks[0].measures):
        values[measure.name, measure.qualifier or ""].append(measure.value or 0)
    for (name, cell), rates in values.items():
        print(f"| {name} | {cell} | {_spread(rates)} |")


def _values(audits: Iterable[AuditResult], name: str) -> list[float]:
    return [m.value or 0 for audit in audits for m in audit.checks[0].measures if m.name == name]


def _spread(values: Iterable[float]) -> str:
    if not (numbers := list(values)):
        return "none"
    return f"{np.mean(numbers):.3f} ({min(numbers):.3f} to {max(numbers):.3f})"


if __name__ == "__main__":
    main()
