"""Turns an audit into Evidently snapshots: a full one, and a small one for "All models"."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, get_args

import numpy as np
import pandas as pd
from evidently import DataDefinition, Dataset, Report
from evidently.core.report import Snapshot
from evidently.presets import DataDriftPreset

from xdl_dashboards.board.cards import heading
from xdl_dashboards.status import ModelStatus
from xdl_dashboards.wording import formatting
from xdl_evidently.figures import escape
from xdl_evidently.metrics import FleetFigure, StatusCount
from xdl_evidently.preset import audit_metrics
from xdl_monitor.results import SEVERITIES, AuditResult, Distribution, digest

# Evidently must be given data, though our metrics read none of it.
_NO_DATA = pd.DataFrame({"rows": [0]})
_THEME = {"layout": {"xaxis": {"automargin": True}, "yaxis": {"automargin": True}}}


def model_snapshot(result: AuditResult, status: ModelStatus, date: datetime) -> Snapshot:
    """Return the audit's metrics, and Evidently's drift table if there is a baseline for it."""
    # Evidently colours series in this order: teal for notes, blue, and magenta for critical ones.
    kinds = "open", "passed", *SEVERITIES
    counters = [StatusCount(count=kind).with_audit(result, status) for kind in kinds]
    metrics = [*audit_metrics(result, status), *counters]
    before = {column.name: column for column in result.distributions_before}
    pairs = [
        (column, before[column.name])
        for column in result.distributions
        if column.name in before and _is_numeric(column) == _is_numeric(before[column.name])
    ]
    if not pairs:
        return Report(metrics).run(_NO_DATA, **_run_options(result, status, date))
    current, reference = map(_dataset, zip(*pairs, strict=True))
    # By default, Evidently reads a few numbers as categories, and the mean of pooled rare ones
    # would then be a new category in every window.
    report = Report([*metrics, DataDriftPreset(num_method="wasserstein", include_tests=False)])
    # Evidently's chi-squared test divides by zero for a category that the baseline lacks.
    with np.errstate(divide="ignore"):
        return report.run(current, reference, **_run_options(result, status, date))


def fleet_snapshot(result: AuditResult, status: ModelStatus, date: datetime) -> Snapshot:
    figures = get_args(FleetFigure.__annotations__["figure"])
    metrics = [FleetFigure(figure=name).with_audit(result, status) for name in figures]
    return Report([*metrics]).run(_NO_DATA, **_run_options(result, status, date))


def serialize(snapshot: Snapshot) -> dict[str, Any]:
    """Return a snapshot as data to store, made as small as it can be.

    The UI loads every snapshot when it starts, so the second copy of each widget is dropped.
    """
    content: dict[str, Any] = snapshot.to_snapshot_model().dict()
    for result in content["metric_results"].values():
        result["widget"] = []
    first, *others = content["widgets"]
    # Evidently's drift counters say "Drift is NOT detected" in large type, whatever was found.
    others = [widget for widget in others if widget["type"] != "counter"]
    widgets = [_clean_widget(widget, widget["type"] == "big_table") for widget in (first, *others)]
    return content | {"widgets": widgets}


def _clean_widget(part: Any, is_drift: bool, key: str = "") -> Any:
    """Replace Plotly's bulky theme, and escape the text in Evidently's own drift table."""
    if key == "template":
        return _THEME
    if isinstance(part, dict):
        return {name: _clean_widget(child, is_drift, name) for name, child in part.items()}
    if isinstance(part, list):
        return [_clean_widget(child, is_drift, key) for child in part]
    return escape(part) if is_drift and key in ("x", "text") and isinstance(part, str) else part


def _run_options(result: AuditResult, status: ModelStatus, date: datetime) -> dict[str, Any]:
    """Return a snapshot's timestamp, tags and metadata.

    The `content` digest changes whenever the snapshot must be rewritten, as after a decision.
    """
    kinds = [block.kind for block in result.blocks()]
    shown = kinds, [*map(heading, status.findings)], status.verdict, status.changes, str(date)
    metadata = {
        "model": result.name,
        "model_version": result.model.version,
        "audit": result.id,
        "revision": str(result.revision),
        "content": digest([result.withheld, *shown])[:8],
    }
    return {
        "timestamp": date,
        "tags": sorted({finding.kind for finding in formatting.faults(result.findings)}),
        "metadata": {key: value for key, value in metadata.items() if value},
    }


def _dataset(distributions: Sequence[Distribution]) -> Dataset:
    """Rebuild columns from their value counts. The rows are not those of the sample."""
    columns = {
        column.name: pd.Series(np.repeat(column.values, column.counts)) for column in distributions
    }
    numeric = [column.name for column in distributions if _is_numeric(column)]
    categorical = [name for name in columns if name not in numeric]
    definition = DataDefinition(numerical_columns=numeric, categorical_columns=categorical)
    return Dataset.from_pandas(pd.DataFrame(columns), definition)


def _is_numeric(distribution: Distribution) -> bool:
    return not isinstance(distribution.values[0], str)
