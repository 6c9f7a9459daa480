"""python -m benchmarks.confounding [--only adult rcdv images recalibration] [--seeds 100 ...]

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

from benchmarks.confounding.runs import Run, recalibration, run
from benchmarks.confounding.studies import BIASED, STUDIES
from xdl_monitor import AuditResult

_PARTS = [*STUDIES, "recalibration"]


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=_PARTS)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(100, 120))
    parser.add_argument("--processes", type=int)
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"  # a process a core is quicker than threads
    with ProcessPoolExecutor(arguments.processes, get_context("spawn")) as pool:
        for part in arguments.only:
            print(f"\n{part}\n")
            if part in STUDIES:
                _show_study(list(pool.map(partial(run, part), arguments.seeds)))
            else:
                _show_error_rates(list(pool.map(recalibration, arguments.seeds)))


def _show_study(runs: Sequence[Run]) -> None:
    print("| Model | Family | Flagged | Inconclusive | Passed | Directional | Paper's metric |")
    for model in runs[0].audits:
        for family in sorted({own.family for own in runs}):
            audits = [own.audits[model] for own in runs if own.family == family]
            statuses = Counter(audit.checks[0].status for audit in audits)
            counts = (statuses[status] for status in ("flagged", "inconclusive", "passed"))
            spreads = (_spread(_values(audits, name)) for name in ("directional", "paper_metric"))
            print("|", " | ".join(map(str, [model, family, *counts, *spreads])), "|")
    stepped = [_values((own.audits[step] for step in own.steps), "directional") for own in runs]
    whole = [own for own in stepped if len(own) == len(runs[0].steps)]
    ranks = [spearmanr(range(len(own)), own).statistic for own in whole]
    print(f"\nRank correlation within each of {len(ranks)} runs:", _spread(ranks))
    every = [audit for own in runs for audit in own.audits.values()]
    for name in ("exemplars_found", "queries_a_search", "reconstruction_agreement"):
        print(f"{name}:", _spread(_values(every, name)))
    seconds = np.array(
        [[a.cost["confounding"].seconds for a in (own.first, own.audits[BIASED])] for own in runs]
    )
    print("First audit's seconds:", _spread(seconds[:, 0]))
    print("Second audit's share of that:", _spread(seconds[:, 1] / seconds[:, 0]), flush=True)


def _show_error_rates(audits: Sequence[AuditResult]) -> None:
    values = defaultdict(list)
    for measure in (measure for audit in audits for measure in audit.checks[0].measures):
        values[measure.name, measure.qualifier or ""].append(measure.value or 0)
    for (name, cell), own in values.items():
        print(f"| {name} | {cell} | {_spread(own)} |")


def _values(audits: Iterable[AuditResult], name: str) -> list[float]:
    return [m.value or 0 for audit in audits for m in audit.checks[0].measures if m.name == name]


def _spread(values: Iterable[float]) -> str:
    if not (own := list(values)):
        return "none"
    return f"{np.mean(own):.3f} ({min(own):.3f} to {max(own):.3f})"


if __name__ == "__main__":
    main()
