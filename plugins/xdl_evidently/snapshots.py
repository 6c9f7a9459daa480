"""An audit as Evidently snapshots: one for its model's project, and a small one for the fleet's."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, get_args

import numpy as np
import pandas as pd
from evidently import DataDefinition, Dataset, Report
from evidently.core.report import Snapshot
from evidently.presets import DataDriftPreset

from xdl_evidently.figures import literal
from xdl_evidently.metrics import FleetFigure, StatusCount
from xdl_evidently.preset import metrics_of
from xdl_monitor.results import AuditResult, Distribution, Finding, digest

# Evidently must be given data, though our metrics read none of it.
_NO_DATA = pd.DataFrame({"rows": [0]})
_THEME = {"layout": {"xaxis": {"automargin": True}, "yaxis": {"automargin": True}}}


def model_snapshot(result: AuditResult, still_open: Sequence[Finding], at: datetime) -> Snapshot:
    counters = [StatusCount(count=own).of(result, still_open) for own in ("open", "passed")]
    metrics = [*metrics_of(result, still_open), *counters]
    before = {own.name: own for own in result.distributions_before}
    pairs = [(own, before[own.name]) for own in result.distributions if own.name in before]
    pairs = [(now, then) for now, then in pairs if _is_numeric(now) == _is_numeric(then)]
    if not pairs:
        return Report(metrics).run(_NO_DATA, **_labels(result, still_open, at))
    current, reference = map(_dataset, zip(*pairs, strict=True))
    report = Report([*metrics, DataDriftPreset(include_tests=False)])
    return report.run(current, reference, **_labels(result, still_open, at))


def fleet_snapshot(result: AuditResult, still_open: Sequence[Finding], at: datetime) -> Snapshot:
    figures = get_args(FleetFigure.__annotations__["figure"])
    metrics = [FleetFigure(figure=own).of(result, still_open) for own in figures]
    return Report([*metrics]).run(_NO_DATA, **_labels(result, still_open, at))


def as_stored(snapshot: Snapshot) -> dict[str, Any]:
    """Without the second copy of each widget, as the UI loads every snapshot when it starts."""
    content: dict[str, Any] = snapshot.to_snapshot_model().dict()
    for result in content["metric_results"].values():
        result["widget"] = []
    widgets = content["widgets"]
    return content | {"widgets": [_tidied(own, own["type"] == "big_table") for own in widgets]}


def _tidied(part: Any, is_drift: bool, key: str = "") -> Any:
    """Shrinks Plotly's theme, and escapes what Evidently's own drift table hands to Plotly."""
    if key == "template":
        return _THEME
    if isinstance(part, dict):
        return {k: _tidied(own, is_drift, k) for k, own in part.items()}
    if isinstance(part, list):
        return [_tidied(own, is_drift, key) for own in part]
    return literal(part) if is_drift and key in ("x", "text") and isinstance(part, str) else part


def _labels(result: AuditResult, still_open: Sequence[Finding], at: datetime) -> dict[str, Any]:
    """`content` changes when the snapshot must be written anew, as after an erasure."""
    shown = [block.kind for block in result.blocks()], [finding.id for finding in still_open]
    metadata = {
        "model": result.name,
        "model_version": result.model.version,
        "audit": result.id,
        "revision": str(result.revision),
        "content": digest([result.withheld, *shown])[:8],
    }
    return {
        "timestamp": at,
        "tags": sorted({finding.kind for finding in result.findings}),
        "metadata": {key: value for key, value in metadata.items() if value},
    }


def _dataset(distributions: Sequence[Distribution]) -> Dataset:
    """Columns with the sample's distributions. Their rows are not the sample's rows."""
    columns = {own.name: pd.Series(np.repeat(own.values, own.counts)) for own in distributions}
    numeric = [own.name for own in distributions if _is_numeric(own)]
    others = [name for name in columns if name not in numeric]
    definition = DataDefinition(numerical_columns=numeric, categorical_columns=others)
    return Dataset.from_pandas(pd.DataFrame(columns), definition)


def _is_numeric(distribution: Distribution) -> bool:
    return not isinstance(distribution.values[0], str)
