"""Compares our Shapley values with the `shap` package's, on real tables.

pip install shap==0.51.0
python -m benchmarks.shapley [--only agreement speed finer]
"""

import logging
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from benchmarks.printing import Row, print_parts
from benchmarks.real.tables import TABLES
from benchmarks.shapley import peer
from benchmarks.shapley.cases import Case, Run
from xdl_monitor.audit.shapley_budget import TABLE_QUERIES
from xdl_monitor.explainers.shapley.values import TOLERANCE

_TABLES = ("wa_churn", "credit_data", "adult", "diamonds", "TV16", "nassCDS")
_FAMILIES = ("linear", "boosted", "mlp")
_WINDOW, _ROWS = 2000, 3
_SMALL_WINDOW, _SMALL_FEATURES = 500, 6
_TRUTH_QUERIES = 200_000
# Rows of background, and pairs of orders. Each costs about the same, and the best one counts.
_SHAP_SETTINGS = ((125, 32), (500, 8), (2000, 2))
_FINER_SHAP_SETTINGS = ((500, 32), (2000, 8))
# Queries and tolerances, from coarse to the default.
_OUR_SETTINGS = ((800, TOLERANCE), *((TABLE_QUERIES, times * TOLERANCE) for times in (6, 3, 1)))


def agreement() -> Iterator[Row]:
    """Give the largest difference from `shap`'s exact values, on models of few features."""
    for table, family in product(_TABLES, _FAMILIES):
        case = Case.of(table, family, _SMALL_WINDOW, _ROWS, _SMALL_FEATURES)
        truth = peer.exact(case).values
        too_few_to_enumerate = 2**_SMALL_FEATURES * len(np.unique(case.codes, axis=0)) - 1
        runs = {"Default": case.ours(TABLE_QUERIES), "Sampled": case.ours(too_few_to_enumerate)}
        yield _name(table, family) | {
            name: float(np.abs(run.values - truth).max() / case.unit) for name, run in runs.items()
        }


def speed() -> Iterator[Row]:
    """Give the time that we take to reach `shap`'s error, for the setting where it does best."""
    return _races(_FAMILIES, _SHAP_SETTINGS)


def finer_speed() -> Iterator[Row]:
    """Give `shap` four times the queries. Linear models are where we gain the least."""
    return _races(["linear"], _FINER_SHAP_SETTINGS)


def _races(families: Sequence[str], settings: Sequence[tuple[int, int]]) -> Iterator[Row]:
    warm_up = Case.of(_TABLES[0], _FAMILIES[0], 100, 1)
    peer.permutation(warm_up, 10, 1)  # compiles shap's numba functions
    peer.kernel(warm_up, 10, 2)
    for table, family in product(_TABLES, families):
        yield _name(table, family) | _race(Case.of(table, family, _WINDOW, _ROWS), settings)


def _race(case: Case, settings: Sequence[tuple[int, int]]) -> Row:
    # No exact values can be had here. `agreement` shows that our sampling converges to them.
    truth = case.ours(_TRUTH_QUERIES, tolerance=0, seed=1).values

    def error(run: Run) -> float:
        return float(np.sqrt(np.mean((run.values - truth) ** 2)) / case.unit)

    ours = [case.ours(queries, tolerance) for queries, tolerance in _OUR_SETTINGS]
    errors, default = [error(run) for run in ours], ours[-1]
    theirs = {
        f"{explain.__name__}, {background} rows": explain(case, background, pairs)
        for explain, (background, pairs) in product((peer.permutation, peer.kernel), settings)
    }
    our_seconds = {name: _seconds_for(error(run), errors, ours) for name, run in theirs.items()}
    best = min(theirs, key=lambda name: theirs[name].seconds / our_seconds[name])
    return {
        "Features": case.codes.shape[1],
        "shap's best": best,
        "Its RMS error": error(theirs[best]),
        "Its ms": 1000 * theirs[best].seconds,
        "Our ms at that error": 1000 * our_seconds[best],
        "Times as fast": theirs[best].seconds / our_seconds[best],
        "Default ms": 1000 * default.seconds,
        "Default's largest error": float(np.abs(default.values - truth).max() / case.unit),
    }


def _seconds_for(target: float, errors: Sequence[float], runs: Sequence[Run]) -> float:
    """Interpolate our time at an error. Past our finest run, time grows as its square falls."""
    # A finer run may err more by chance, and its error then counts for the coarser ones too.
    worst = np.maximum.accumulate(np.maximum(errors[::-1], 1e-12))
    seconds = [run.seconds for run in reversed(runs)]
    if target < worst[0]:
        return float(seconds[0] * (worst[0] / max(target, 1e-12)) ** 2)
    return float(np.exp(np.interp(np.log(target), np.log(worst), np.log(seconds))))


def _name(table: str, family: str) -> Row:
    return {"Table": table + " (unseen)" * TABLES[table].is_unseen, "Model": family}


if __name__ == "__main__":
    logging.getLogger("shap").setLevel(logging.ERROR)  # it warns of large backgrounds
    print_parts({"agreement": agreement, "speed": speed, "finer": finer_speed})
