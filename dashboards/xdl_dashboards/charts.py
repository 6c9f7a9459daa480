"""The report's charts, as SVG."""

import io
import warnings
from collections.abc import Sequence
from itertools import cycle

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from xdl_dashboards import phrases
from xdl_monitor.results import Importance, Measure, SeriesEvidence
from xdl_monitor.results.wording import printable

# From Okabe and Ito's palette, which colour-blind readers can tell apart. Shapes differ too.
BLUE, VERMILION, GREY, INK = "#0072b2", "#d55e00", "#8a93a0", "#1d2530"
_MARKS = {"passed": (BLUE, "o"), "flagged": (VERMILION, "D"), "inconclusive": (GREY, "s")}
_LINES = ((BLUE, "-"), (VERMILION, "--"), ("#009e73", "-."), (INK, ":"))
_LONGEST_LABEL = 32
_ROW_INCHES = 0.28


def importance_chart(importance: Sequence[Importance], flagged: set[str]) -> Markup:
    axes = _axes([item.feature for item in importance])
    bars = axes.barh(
        range(len(importance)),
        [item.importance for item in importance],
        color=[VERMILION if item.feature in flagged else BLUE for item in importance],
        height=0.62,
    )
    labels = [
        f"{item.importance:.2f}" + ("  flagged" if item.feature in flagged else "")
        for item in importance
    ]
    axes.bar_label(bars, labels, padding=4, color=INK)
    axes.set_xlim(0, 1.2 * max(item.importance for item in importance) or 1)
    axes.xaxis.set_visible(False)
    axes.spines["bottom"].set_visible(False)
    return _svg(axes, _ROW_INCHES * len(importance) + 0.1)


def interval_chart(measures: Sequence[Measure]) -> Markup:
    """Measures of one name, each with its interval, against their threshold."""
    axes = _axes([phrases.subject(measure) for measure in measures])
    thresholds = [measure.threshold or 0 for measure in measures]
    values = [measure.value or 0 for measure in measures]
    ends = [end for measure in measures for end in measure.interval or () if end is not None]
    least, most = min(0, *thresholds, *values), max(*thresholds, *values)
    # One very wide interval runs off the chart, so that it does not squash the others.
    span = most - least or 1
    left = max(min([least, *ends]), least - span) - 0.04 * span
    right = min(max([most, *ends]), most + span) + 0.04 * span
    for row, (measure, value) in enumerate(zip(measures, values, strict=True)):
        colour, marker = _MARKS[measure.verdict or "inconclusive"]
        low, high = measure.interval or (value, value)
        line = (left if low is None else low, right if high is None else high)
        axes.plot(line, (row, row), color=colour, linewidth=2)
        axes.plot(value, row, marker, color=colour)
        beside = axes.get_yaxis_transform()
        axes.text(1.02, row, measure.verdict or "", transform=beside, va="center", color=INK)
    rows = np.arange(len(measures))
    axes.vlines(thresholds, rows - 0.5, rows + 0.5, color=INK, linewidth=1)
    above = axes.get_xaxis_transform()
    label = f"threshold {phrases.figure(thresholds[0]) if len(set(thresholds)) == 1 else ''}"
    axes.text(thresholds[0], 1.02, label, transform=above, ha="center", va="bottom", color=INK)
    axes.set_xlim(left, right)
    axes.set_xlabel(phrases.measure_name(measures[0].name), color=INK)
    return _svg(axes, _ROW_INCHES * len(measures) + 0.8)


def series_chart(block: SeriesEvidence) -> Markup:
    axes = Figure(layout="constrained").subplots()
    drawn = []
    for line, (colour, style) in zip(block.lines, cycle(_LINES), strict=False):
        drawn += axes.plot(block.x, line.y, style, color=colour)
        if line.low:
            axes.fill_between(block.x, line.low, line.high, color=colour, alpha=0.12, linewidth=0)
    names = [printable(line.name) for line in block.lines]
    legend = axes.legend(drawn, names, frameon=False, loc="lower left", bbox_to_anchor=(0, 1))
    for text in legend.get_texts():
        text.set_parse_math(False)
    axes.set_xlabel(block.x_label, color=INK)
    axes.set_ylabel(block.y_label, color=INK)
    axes.spines[["top", "right"]].set_visible(False)
    return _svg(axes, 2.8 + 0.2 * len(names), width=6.4)


def _axes(labels: Sequence[str]) -> Axes:
    axes = Figure(layout="constrained").subplots()
    shown = [
        label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 1] + "…"
        for label in map(printable, labels)
    ]
    axes.set_yticks(range(len(labels)), shown, parse_math=False)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.tick_params(colors=INK)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(GREY)
    return axes


def _svg(axes: Axes, height: float, width: float = 8.6) -> Markup:
    figure = axes.get_figure(root=True)
    assert figure is not None
    figure.set_size_inches(width, height)
    text = io.StringIO()
    # Text stays text, so the browser finds a font for any script, whatever Matplotlib lacks.
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "xdl"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph")
        blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text, format="svg", transparent=True, metadata=blank)
    svg = text.getvalue()
    return Markup(svg[svg.index("<svg") :])
