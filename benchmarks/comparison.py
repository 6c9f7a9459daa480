"""python -m benchmarks.comparison [--only PART...]

How often `xdl compare` fails an equal challenger and catches a worse one, and how often its
intervals hold the truth.
"""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.printing import Row, print_parts
from benchmarks.real import tables
from benchmarks.real.models import Model, trained
from xdl_monitor import compare
from xdl_monitor.audit.comparison.metrics import AUC_MARGIN, LOSS_MARGIN, Margins, Pair
from xdl_monitor.audit.loading import InputLoader
from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.performance.predictions import Predictions
from xdl_monitor.config import as_settings

_TABLES = "wa_churn", "credit_data", "adult", "hpc_data", "diamonds", "CPS1988"
_FAMILIES = "linear", "boosted", "forest"
_WINDOW_ROWS, _POPULATION_ROWS, _WINDOWS = 2000, 10_000, 20
_MARGINS = Margins(LOSS_MARGIN, AUC_MARGIN)


def whole_comparisons() -> Iterator[Row]:
    """Run `compare` with default settings, and give the gate's objections to boosted trees."""
    for name in _TABLES:
        split = tables.split(name)
        window, boosted = split.traffic[:_WINDOW_ROWS], trained("boosted", split.train)
        pairs = {
            "retrained": (boosted, _challengers("boosted", split)["retrained"]),
            "against linear": (trained("linear", split.train), boosted),
            "trained on the window": (
                boosted,
                trained("boosted", pd.concat([split.train, window])),
            ),
        }
        row: Row = {"table": name, "rows": len(window)}
        for case, (champion, challenger) in pairs.items():
            with tempfile.TemporaryDirectory() as folder:
                gate = compare(_settings(champion, window, folder), challenger.path).gate
            kinds = {_name_of(objection.kind, objection.reason) for objection in gate.objections}
            row[case] = ", ".join(sorted(kinds)) or "passed"
        yield row


def resampled_windows() -> Iterator[Row]:
    """Draw windows from the held-out rows, whose metrics as a whole are then the truth."""
    hits: defaultdict[str, list[bool]] = defaultdict(list)
    rng = np.random.default_rng(0)
    for name, family in product(_TABLES, _FAMILIES):
        split = tables.split(name)
        population = split.traffic[:_POPULATION_ROWS]
        champion = _scored(trained(family, split.train), population)
        for kind, model in _challengers(family, split).items():
            cohorts = champion, _scored(model, population)
            truths = Pair(Predictions(cohorts[0]), Predictions(cohorts[1]), 0.05).gaps(_MARGINS)
            signed = [(g, -g.difference if g.higher_is_better else g.difference) for g in truths]
            is_worse = any(gap.margin is not None and fall > gap.margin for gap, fall in signed)
            for size in (1000, 5000):
                case = f"{kind}, {'beyond' if is_worse else 'within'} a margin, {size} rows"
                for _ in range(_WINDOWS):
                    rows = rng.integers(len(population), size=size)
                    ours, theirs = (Predictions(cohort.take(rows)) for cohort in cohorts)
                    gaps = Pair(ours, theirs, 0.05).gaps(_MARGINS)
                    verdicts = {gap.verdict for gap in gaps} - {None}
                    hits[f"{case}: passes"].append(verdicts == {"passed"})
                    hits[f"{case}: called less accurate"].append("flagged" in verdicts)
                    for gap, truth in zip(gaps, truths, strict=True):
                        low, high = gap.interval
                        hits[f"{gap.name}: interval holds"].append(low <= truth.difference <= high)
    for event, outcomes in sorted(hits.items()):
        yield {"event": event, "windows": len(outcomes), "share": float(np.mean(outcomes))}


def _challengers(family: str, split: tables.Split) -> dict[str, Model]:
    """Retrain on as many rows, some of them new, and also without the two strongest features."""
    known = pd.concat([split.train, split.reference])
    rows = known.sample(len(split.train), random_state=1)
    strongest = trained(family, split.train).by_reliance(split.reference)[:2]
    return {
        "retrained": trained(family, rows, seed=1),
        "two features short": trained(family, rows.drop(columns=strongest), seed=1),
    }


def _name_of(kind: str, reason: str) -> str:
    return "seen before" if "trained on them" in reason else kind


def _settings(model: Model, rows: pd.DataFrame, folder: str) -> dict[str, Any]:
    rows.to_parquet(log := Path(folder) / "log.parquet", index=False)
    return {
        "model": {"path": str(model.path), "threads": 1, "device": "cpu"},
        "traffic": {"source": str(log), "label": "label", "sample": len(rows)},
    }


def _scored(model: Model, rows: pd.DataFrame) -> Cohort:
    with tempfile.TemporaryDirectory() as folder:
        return InputLoader.open(as_settings(_settings(model, rows, folder))).load().traffic


if __name__ == "__main__":
    print_parts({"windows": resampled_windows, "whole": whole_comparisons})
