"""Runs sliceline in its own environment: `python peer.py FOLDER` reads each window in it.

sliceline tests only equality, so numbers are binned. It gets several set-ups, and the benchmark
reports the best. Each row's error is its squared error, as for the check.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sliceline.slicefinder import Slicefinder

# The number of bins, and the weight of a slice's error against its size.
_SET_UPS = [(3, 0.95), (5, 0.95), (10, 0.95)]
_SLICES = 5


def _codes(rows: pd.DataFrame, bins: int) -> np.ndarray:
    def code(column: pd.Series) -> np.ndarray:
        if column.dtype == float and column.nunique() > bins:
            column = pd.cut(column, [-np.inf, *np.unique(_limits(column, bins)), np.inf])
        return np.asarray(pd.factorize(column)[0])

    return np.column_stack([code(rows[name]) for name in rows])


def _limits(column: pd.Series, bins: int) -> pd.Series:
    return column.quantile(np.arange(1, bins) / bins)


def _run(rows: pd.DataFrame, bins: int, alpha: float) -> dict[str, float]:
    errors, planted = rows["_error"].to_numpy(), rows["_planted"].to_numpy()
    codes = _codes(rows.drop(columns=["_error", "_planted"]), bins)
    started = time.process_time()
    finder = Slicefinder(alpha=alpha, k=_SLICES, max_l=3, min_sup=len(rows) // 40, verbose=False)
    finder.fit(codes, errors)
    seconds = time.process_time() - started
    if not len(finder.top_slices_):
        return {"slices": 0, "overlap": 0.0, "seconds": seconds}
    slices = finder.transform(codes).T.astype(bool)[:_SLICES]
    # It may take several slices to cover a range, so their unions count too.
    offered = [*slices, *np.logical_or.accumulate(slices)]
    best = max((one & planted).sum() / max(1, (one | planted).sum()) for one in offered)
    return {"slices": len(slices), "overlap": float(best), "seconds": seconds}


if __name__ == "__main__":
    for path in sorted(Path(sys.argv[1]).glob("*.parquet")):
        window = pd.read_parquet(path)
        for bins, alpha in _SET_UPS:
            result = {"set_up": f"{bins} bins, alpha {alpha}", "is_planted": window._planted.any()}
            print(json.dumps(result | _run(window, bins, alpha), default=bool), flush=True)
