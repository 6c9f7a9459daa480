"""Evidently's drift table, worked out from an audit's value counts.

The tests and thresholds are those of `DataDriftPreset(num_method="wasserstein")`, which needs rows
and takes over a second. By default it reads a few numbers as categories, and the mean of pooled
rare ones would then be a new category in every window.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import chdtrc, rel_entr

from xdl_dashboards.charts.style import BLUE, GREY
from xdl_evidently import figures, layout
from xdl_evidently.layout import Json
from xdl_evidently.readings import Reading
from xdl_monitor.data.sample import Floats
from xdl_monitor.results import AuditResult, Distribution
from xdl_monitor.results.wording import count

_WASSERSTEIN = "Wasserstein distance (normed)"
_MAX_DISTANCE, _MIN_P_VALUE = 0.1, 0.05
_MAX_ROWS_FOR_P_VALUE = 1000
_MIN_SPREAD = 0.001
_MAX_SCORE = 1e300  # JSON has no infinity
_BINS = 20
_ROWS_A_PAGE = 10


@dataclass(frozen=True)
class ColumnDrift:
    """How far a column has moved. `before` and `now` hold the shares of rows at `values`."""

    name: str
    method: str
    score: float
    values: Sequence[Any]
    before: Floats
    now: Floats

    @property
    def threshold(self) -> float:
        return _MIN_P_VALUE if self.method.endswith("p_value") else _MAX_DISTANCE

    @property
    def is_detected(self) -> bool:
        return (self.score < self.threshold) == (self.threshold == _MIN_P_VALUE)


def column_drifts(audit: AuditResult) -> list[ColumnDrift]:
    """Compare each column that the baseline has too, and has as the same type."""
    before = {(column.name, _is_numeric(column)): column for column in audit.distributions_before}
    pairs = ((before.get((now.name, _is_numeric(now))), now) for now in audit.distributions)
    return [_compare(then, now) for then, now in pairs if then]


def drift_readings(drifts: Sequence[ColumnDrift]) -> list[Reading]:
    """Return the readings of Evidently's drift metrics, with the fields that it gives them."""
    drifted = sum(drift.is_detected for drift in drifts)
    tally = {"count": drifted, "share": drifted / len(drifts)}
    readings = [
        Reading("DriftedColumnsCount", tally, {"drift_share": 0.5, "num_method": "wasserstein"})
    ]
    for drift in drifts:
        method = "wasserstein" if drift.method == _WASSERSTEIN else drift.method
        fields: Json = {"column": drift.name, "method": method, "threshold": drift.threshold}
        readings.append(Reading("ValueDrift", drift.score, fields))
    return readings


def drift_table(drifts: Sequence[ColumnDrift]) -> Json:
    """Return a table with the drifted columns first, whose rows open to show a chart."""
    drifts = sorted(drifts, key=lambda drift: (not drift.is_detected, -drift.score))
    columns = [
        {"title": "Column", "field": "column_name"},
        {"title": "Drift", "field": "data_drift"},
        _histogram_column("Baseline", "before", GREY),
        _histogram_column("Now", "now", BLUE),
        {"title": "Test", "field": "method"},
        {"title": "Score", "field": "score"},
    ]
    drifted = sum(drift.is_detected for drift in drifts)
    title = f"Drift is detected in {drifted or 'none'} of {count(len(drifts), 'column')}"
    return layout.folding_table(title, columns, [*map(_row, drifts)], _ROWS_A_PAGE)


def _row(drift: ColumnDrift) -> tuple[Json, list[Json]]:
    cells = {
        "column_name": drift.name,
        "data_drift": "Detected" if drift.is_detected else "Not Detected",
        "before": {"x": drift.values, "y": drift.before.round(4).tolist()},
        "now": {"x": drift.values, "y": drift.now.round(4).tolist()},
        "method": drift.method,
        "score": float(f"{drift.score:.3g}"),
    }
    return cells, [layout.graph("", figures.draw_shares(drift.values, drift.before, drift.now))]


def _histogram_column(title: str, field: str, colour: str) -> Json:
    options = {"xField": "x", "yField": "y", "color": colour}
    return {"title": title, "field": field, "type": "histogram", "options": options}


def _compare(baseline: Distribution, column: Distribution) -> ColumnDrift:
    values: list[Any] = sorted({*baseline.values, *column.values})
    before, now = _shares(baseline, values), _shares(column, values)
    if _is_numeric(column):
        return _compare_numbers(column.name, np.array(values), before, now)
    method, score = _test_categories(before, now, sum(baseline.counts), sum(column.counts))
    return ColumnDrift(column.name, method, score, values, before, now)


def _compare_numbers(name: str, values: Floats, before: Floats, now: Floats) -> ColumnDrift:
    unit = max(float(abs(values).max()), 1)  # so that nothing overflows
    values = values / unit
    distance = float(abs(np.cumsum(before - now))[:-1] @ np.diff(values))
    spread = math.sqrt(before @ (values - before @ values) ** 2)
    score = min(distance / max(spread, _MIN_SPREAD / unit), _MAX_SCORE)
    edges = np.linspace(values[0], values[-1], _BINS + 1 if len(values) > 1 else 2)
    bins, centres = np.digitize(values, edges[1:-1]), (edges[:-1] + edges[1:]) / 2 * unit
    before, now = (np.bincount(bins, shares).astype(float) for shares in (before, now))
    return ColumnDrift(name, _WASSERSTEIN, score, centres.tolist(), before, now)


def _test_categories(before: Floats, now: Floats, rows_before: int, rows: int) -> tuple[str, float]:
    if rows_before > _MAX_ROWS_FOR_P_VALUE:
        divergence = rel_entr([before, now], (before + now) / 2).sum() / 2
        return "Jensen-Shannon distance", math.sqrt(max(divergence, 0))
    if len(now) > 2:
        with np.errstate(divide="ignore"):  # a category that the baseline lacks is certain drift
            statistic = rows * ((now - before) ** 2 / before).sum()
        return "chi-square p_value", float(chdtrc(len(now) - 1, statistic))
    pooled = (before[0] * rows_before + now[0] * rows) / (rows_before + rows)
    variance = pooled * (1 - pooled) * (1 / rows_before + 1 / rows)
    statistic = (before[0] - now[0]) ** 2 / variance if variance else 0
    return "Z-test p_value", float(chdtrc(1, statistic))


def _shares(column: Distribution, values: Sequence[Any]) -> Floats:
    counts, rows = dict(zip(column.values, column.counts, strict=True)), sum(column.counts)
    return np.array([counts.get(value, 0) / rows for value in values])


def _is_numeric(column: Distribution) -> bool:
    return not isinstance(column.values[0], str)
