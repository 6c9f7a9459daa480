"""Evidently's default drift test, on a window's features."""

import warnings

import joblib
import pandas as pd

from benchmarks.real.models import CACHE
from benchmarks.real.records import Drift
from benchmarks.real.tables import features_of


def drift(window: pd.DataFrame, reference: pd.DataFrame) -> Drift | None:
    """Run `DataDriftPreset`. Return None for a window with an empty column, which it refuses."""
    features = features_of(window)
    if window[features].isna().all().any():
        return None
    # The verdict depends on no model, so the families share it.
    test = joblib.Memory(CACHE / "evidently", verbose=0).cache(_failed_tests)
    in_dataset, columns = test(window[features], reference[features])
    return Drift(in_dataset=in_dataset, columns=columns)


def _failed_tests(window: pd.DataFrame, reference: pd.DataFrame) -> tuple[bool, list[str]]:
    # Imported after xdl_monitor, which turns off Evidently's telemetry.
    from evidently import Report
    from evidently.presets import DataDriftPreset

    with warnings.catch_warnings(action="ignore"):
        snapshot = Report([DataDriftPreset()], include_tests=True).run(window, reference)
    failed = [
        test["metric_config"]["params"].get("column")
        for test in snapshot.dict()["tests"]
        if test["status"].value == "FAIL"
    ]
    # The one test without a column is that of the share of columns that drifted.
    return None in failed, [column for column in failed if column is not None]
