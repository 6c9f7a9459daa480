"""Runs sliceline in its own environment: `python peer.py FOLDER` reads each window in it.

sliceline tests only equality, so numbers are binned. It gets the two set-ups that did best in
trials. Each row's error is its squared error, as for the check.
"""

import json
import signal
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sliceline.slicefinder import Slicefinder

# The number of bins, and the weight of a slice's error against its size.
_SET_UPS = [(5, 0.95), (10, 0.95)]
_SLICES = 5
_MAX_SECONDS = 8


def _codes(rows: pd.DataFrame, bins: int) -> np.ndarray:
    def code(column: pd.Series) -> np.ndarray:
        if column.dtype == float and column.nunique() > bins:
            column = pd.cut(column, [-np.inf, *np.unique(_limits(column, bins)), np.inf])
        return np.asarray(pd.factorize(column)[0])

    return np.column_stack([code(rows[name]) for name in rows])


def _limits(column: pd.Series, bins: int) -> pd.Series:
    return column.quantile(np.arange(1, bins) / bins)


def _give_up(*_: object) -> None:
    raise TimeoutError


def _run(rows: pd.DataFrame, bins: int, alpha: float) -> dict[str, float]:
    errors, planted = rows["_error"].to_numpy(), rows["_planted"].to_numpy()
    codes = _codes(rows.drop(columns=["_error", "_planted"]), bins)
    started = time.process_time()
    finder = Slicefinder(alpha=alpha, k=_SLICES, max_l=3, min_sup=len(rows) // 40, verbose=False)
    signal.setitimer(signal.ITIMER_PROF, _MAX_SECONDS)
    try:
        finder.fit(codes, errors)
    except TimeoutError:
        return {"slices": 0, "overlap": 0.0, "seconds": _MAX_SECONDS, "timed_out": True}
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    seconds = time.process_time() - started
    if not len(finder.top_slices_):
        return {"slices": 0, "overlap": 0.0, "seconds": seconds}
    slices = finder.transform(codes).T.astype(bool)[:_SLICES]
    # It may take several slices to cover a range, so their unions count too.
    offered = [*slices, *np.logical_or.accumulate(slices)]
    best = max((one & planted).sum() / max(1, (one | planted).sum()) for one in offered)
    return {"slices": len(slices), "overlap": float(best), "seconds": seconds}


if __name__ == "__main__":
    signal.signal(signal.SIGPROF, _give_up)
    for path in sorted(Path(sys.argv[1]).glob("*.parquet")):
        window = pd.read_parquet(path)
        for bins, alpha in _SET_UPS:
            result = {"set_up": f"{bins} bins, alpha {alpha}", "is_planted": window._planted.any()}
            result |= {"table": path.name.split("-")[0], "timed_out": False}
            print(json.dumps(result | _run(window, bins, alpha), default=bool), flush=True)
