"""Decides what each chart shows, without any plotting library.

Reports need SVG, since they run no script, and Evidently shows only Plotly figures. So
`charts.svg` and `xdl_evidently.figures` both draw these specs, and decide nothing but the layout.
Labels are users' text, which each of them must escape.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Literal

from xdl_dashboards.charts.style import BLUE, GREEN, GREY, VERMILION
from xdl_dashboards.wording import measure_text
from xdl_monitor.results import (
    CheckResult,
    Importance,
    Measure,
    OutcomeEvidence,
    OutcomePeriod,
    SeriesEvidence,
)

Shape = Literal["circle", "diamond", "square"]
Dash = Literal["solid", "dash", "dashdot", "dot"]

MAX_INTERVALS = 20

# Shapes and dashes differ too, so that nothing depends on colour alone.
VERDICT_STYLES: dict[str, tuple[str, Shape]] = {
    "passed": (BLUE, "circle"),
    "flagged": (VERMILION, "diamond"),
    "inconclusive": (GREY, "square"),
}
_LINE_STYLES: tuple[tuple[str, Dash], ...] = (
    (BLUE, "solid"),
    (VERMILION, "dash"),
    (GREEN, "dashdot"),
    (GREY, "dot"),
)


@dataclass(frozen=True)
class Bar:
    """One horizontal bar, with the caption that goes at its end."""

    label: str
    value: float
    colour: str
    caption: str


@dataclass(frozen=True)
class IntervalRow:
    """One estimate and its interval. An unbounded end is None."""

    label: str
    value: float
    low: float | None
    high: float | None
    threshold: float
    verdict: str


@dataclass(frozen=True)
class IntervalChart:
    """One measure for several subjects, each against its threshold."""

    x_label: str
    rows: Sequence[IntervalRow]


@dataclass(frozen=True)
class Line:
    """One curve. `low` and `high` bound its confidence band, and are empty if it has none."""

    label: str
    y: Sequence[float]
    low: Sequence[float]
    high: Sequence[float]
    colour: str
    dash: Dash


@dataclass(frozen=True)
class LineChart:
    """Curves that share their x values."""

    x_label: str
    y_label: str
    x: Sequence[float]
    lines: Sequence[Line]


@dataclass(frozen=True)
class Dots:
    """A dot for each row of a panel, joined by a line. A row without one has None."""

    label: str
    x: Sequence[float | None]
    colour: str
    shape: Shape
    dash: Dash
    low: Sequence[float | None] = ()
    high: Sequence[float | None] = ()


@dataclass(frozen=True)
class Panel:
    title: str
    dots: Sequence[Dots]


@dataclass(frozen=True)
class OutcomeChart:
    """A panel for each period, on one scale, with a row for each of a feature's `values`."""

    x_label: str
    is_share: bool
    values: Sequence[str]
    panels: Sequence[Panel]


def importance_bars(importance: Sequence[Importance], flagged: Collection[str] = ()) -> list[Bar]:
    """Return a bar for each feature, highlighting the `flagged` ones."""
    bars = []
    for item in importance:
        colour, note = (VERMILION, "  (has a finding)") if item.feature in flagged else (BLUE, "")
        bars.append(Bar(item.feature, item.importance, colour, f"{item.importance:.2f}{note}"))
    return bars


def measures_with_verdicts(check: CheckResult) -> dict[str, list[Measure]]:
    """Group by name the measures that have a verdict, with the flagged ones first."""
    by_name: dict[str, list[Measure]] = {}
    for measure in sorted(check.measures, key=lambda measure: measure.verdict != "flagged"):
        if measure.verdict:
            by_name.setdefault(measure.name, []).append(measure)
    return by_name


def interval_chart(measures: Sequence[Measure]) -> IntervalChart | None:
    """Chart the first `MAX_INTERVALS` of a group from `measures_with_verdicts`.

    Returns None if one of them lacks an interval or a threshold.
    """
    rows = []
    for measure in measures[:MAX_INTERVALS]:
        if measure.interval is None or measure.threshold is None or measure.verdict is None:
            return None
        label, (low, high) = measure_text.subject(measure), measure.interval
        rows.append(
            IntervalRow(label, measure.value or 0, low, high, measure.threshold, measure.verdict)
        )
    return IntervalChart(measure_text.measure_name(measures[0].name), rows)


def line_chart(evidence: SeriesEvidence) -> LineChart:
    """Chart a check's curves, giving each a colour and a dash pattern."""
    lines = [
        Line(line.name, line.y, line.low, line.high, colour, dash)
        for line, (colour, dash) in zip(evidence.lines, cycle(_LINE_STYLES), strict=False)
    ]
    return LineChart(evidence.x_label, evidence.y_label, evidence.x, lines)


def outcome_chart(evidence: OutcomeEvidence) -> OutcomeChart:
    """Chart what the model expects against what happened, by one feature's value."""
    has_outcomes = evidence.against == "outcomes"
    actual = "Really happened" if has_outcomes else "The other features suggest"

    def panel(period: OutcomePeriod) -> Panel:
        cells = [(p.predicted, p.actual, *p.interval) if p else (None,) * 4 for p in period.points]
        expected, means, low, high = zip(*cells, strict=True)
        dots = (
            Dots("The model expects", expected, VERMILION, "diamond", "dash"),
            Dots(f"{actual} (95% interval)", means, BLUE, "circle", "solid", low, high),
        )
        return Panel(period.name, dots)

    opening = "Share with the outcome" if evidence.is_share else "Average"
    panels = [panel(period) for period in evidence.periods]
    return OutcomeChart(f"{opening} {evidence.outcome}", evidence.is_share, evidence.values, panels)
