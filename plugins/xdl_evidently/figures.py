"""Draws charts, highlighted texts and pictures as Plotly's JSON, the only kind Evidently shows.

`xdl_dashboards.charts.specs` decides what each chart shows. Plotly's Python objects are not used,
as they take most of a snapshot's time to validate. The tests do that.
"""

import html
import re
import textwrap
from collections.abc import Sequence

from xdl_dashboards.charts.specs import VERDICT_STYLES, Bar, IntervalChart, LineChart, OutcomeChart
from xdl_dashboards.charts.style import BLUE, GREY
from xdl_evidently.layout import Json
from xdl_monitor.data.sample import Floats
from xdl_monitor.results import Passage, PictureEvidence, TextEvidence

_LINE_LENGTH, _LABEL_LENGTH = 58, 24
_THEME = {"layout": {"xaxis": {"automargin": True}, "yaxis": {"automargin": True}}}
_NO_SCALE = {"showticklabels": False, "showgrid": False, "zeroline": False}
_HIDDEN = {"visible": False}
_ROWS = {"autorange": "reversed", "type": "category"}
_NARROW_MARGINS = {"t": 20, "r": 10}
_LEGEND_ABOVE = {"orientation": "h", "y": 1, "yanchor": "bottom"}
_BARE_LAYOUT = {"plot_bgcolor": "rgba(0,0,0,0)", "margin": {"l": 10, "r": 10, "t": 10, "b": 10}}


def draw_bars(bars: Sequence[Bar]) -> Json:
    trace = {
        "type": "bar",
        "x": [bar.value for bar in bars],
        "y": [_row_label(bar.label) for bar in bars],
        "orientation": "h",
        "marker": {"color": [bar.colour for bar in bars]},
    }
    return _figure([trace], yaxis=_ROWS, margin=_NARROW_MARGINS)


def draw_shares(values: Sequence[float] | Sequence[str], before: Floats, now: Floats) -> Json:
    """Draw a column's shares of rows at the baseline, and now."""
    x = [escape(value) if isinstance(value, str) else value for value in values]
    traces = [
        {"type": "bar", "x": x, "y": y.round(4).tolist(), "name": name, "marker": {"color": colour}}
        for name, y, colour in (("baseline", before, GREY), ("now", now, BLUE))
    ]
    scale = {"type": "category" if isinstance(x[0], str) else "linear"}
    shares = _titled("Share of rows") | {"tickformat": "~%"}
    return _figure(traces, xaxis=scale, yaxis=shares, legend=_LEGEND_ABOVE)


def draw_intervals(chart: IntervalChart) -> Json:
    traces: list[Json] = [
        {
            "x": [row.threshold for row in chart.rows],
            "y": [_row_label(row.label) for row in chart.rows],
            "mode": "markers",
            "marker": {"symbol": "line-ns-open", "color": GREY, "size": 22, "line": {"width": 2}},
            "name": "threshold",
        }
    ]
    for verdict, (colour, shape) in VERDICT_STYLES.items():
        rows = [row for row in chart.rows if row.verdict == verdict]
        whiskers = {
            "array": [0 if row.high is None else row.high - row.value for row in rows],
            "arrayminus": [0 if row.low is None else row.value - row.low for row in rows],
        }
        traces.append(
            {
                "x": [row.value for row in rows],
                "y": [_row_label(row.label) for row in rows],
                "error_x": whiskers,
                "mode": "markers",
                "marker": {"color": colour, "symbol": shape, "size": 10},
                "name": verdict,
            }
        )
    scale = _titled(chart.x_label) | {"zeroline": False}  # it would look like the threshold
    return _figure(traces, xaxis=scale, yaxis=_ROWS, margin=_NARROW_MARGINS)


def draw_lines(chart: LineChart) -> Json:
    traces = [
        {
            "x": chart.x,
            "y": line.y,
            "mode": "lines",
            "line": {"color": line.colour, "dash": line.dash},
            "name": escape(line.label),
        }
        for line in chart.lines
    ]
    axes = {"xaxis": _titled(chart.x_label), "yaxis": _titled(chart.y_label)}
    return _figure(traces, legend=_LEGEND_ABOVE, **axes)


def draw_outcomes(chart: OutcomeChart) -> Json:
    """Draw the chart's panels side by side, on the same scales."""
    # Plotly may draw only a third of `nticks`, and turns those that would overlap.
    scale = {"tickformat": "~%" if chart.is_share else ",~f", "nticks": 6}
    label = _wrapped(chart.x_label, 32)
    notes = [_note(label, x=0.5, y=0, yanchor="top", yshift=-42, font={"size": 13})]
    traces, axes = [], {}
    spans = _columns(len(chart.panels), 0.2 / len(chart.panels))
    for panel, (axis, span) in zip(chart.panels, spans.items(), strict=True):
        axes[f"xaxis{axis}"] = scale | {"domain": span} | ({"matches": "x"} if axis else {})
        title = _wrapped(panel.title, 16)
        notes.append(_note(title, x=sum(span) / 2, y=1, yanchor="bottom", font={"size": 13}))
        for dots in panel.dots:
            ends = list(zip(dots.low, dots.x, dots.high, strict=False))
            whiskers = {
                "visible": bool(ends),
                "array": [(high or 0) - (x or 0) for _, x, high in ends],
                "arrayminus": [(x or 0) - (low or 0) for low, x, _ in ends],
            }
            traces.append(
                {
                    "x": dots.x,
                    "y": [escape(value) for value in chart.values],
                    "xaxis": f"x{axis}",
                    "error_x": whiskers,
                    "mode": "lines+markers",
                    "marker": {"color": dots.colour, "symbol": dots.shape, "size": 10},
                    "line": {"color": dots.colour, "dash": dots.dash, "width": 1.5},
                    "name": dots.label,
                    "legendgroup": dots.label,
                    "showlegend": not axis,
                }
            )
    legend, margin = {"orientation": "h", "y": -0.3}, {"t": 70, "l": 10, "r": 10}
    return _figure(traces, yaxis=_ROWS, annotations=notes, legend=legend, margin=margin, **axes)


def draw_media(block: TextEvidence | PictureEvidence) -> Json:
    """Draw highlighted texts or pictures, as a figure without axes."""
    return _texts(block) if isinstance(block, TextEvidence) else _pictures(block)


def _pictures(block: PictureEvidence) -> Json:
    axes: Json = {"xaxis": _HIDDEN, "yaxis": _HIDDEN}
    traces, spans = [], _columns(len(block.pictures), 0.02)
    for picture, (axis, span) in zip(block.pictures, spans.items(), strict=True):
        image = {"type": "image", "source": f"data:image/jpeg;base64,{picture.jpeg}"}
        traces.append(image | {"hoverinfo": "skip", "xaxis": f"x{axis}", "yaxis": f"y{axis}"})
        title = {
            "text": _wrapped(picture.caption, _LINE_LENGTH // len(spans)),
            "font": {"size": 11},
        }
        axes[f"xaxis{axis}"] = _NO_SCALE | {"domain": span, "anchor": f"y{axis}", "title": title}
        axes[f"yaxis{axis}"] = _HIDDEN | {"anchor": f"x{axis}"}
    return _figure(traces, **axes, **_BARE_LAYOUT)


def _texts(block: TextEvidence) -> Json:
    text = "<br><br>".join(
        _passage_markup(passage, block.is_heat_map) for passage in block.passages
    )
    note = _note(text, x=0, y=1, xanchor="left", yanchor="top", align="left")
    return _figure([], annotations=[note], xaxis=_HIDDEN, yaxis=_HIDDEN, **_BARE_LAYOUT)


def _figure(traces: Sequence[Json], **layout: object) -> Json:
    return {"data": traces, "layout": {"template": _THEME, **layout}}


def _columns(count: int, gap: float) -> dict[str, tuple[float, float]]:
    """Return the spans of plots side by side, by what Plotly adds to the names of their axes."""
    step = (1 + gap) / max(count, 1)
    spans = ((number * step, min((number + 1) * step - gap, 1)) for number in range(count))
    return {str(number) if number > 1 else "": span for number, span in enumerate(spans, 1)}


def _note(markup: str, **place: object) -> Json:
    on_paper = {"xref": "paper", "yref": "paper", "xanchor": "center", "showarrow": False}
    return {"text": markup, **on_paper, **place}


def _titled(title: str) -> Json:
    return {"title": {"text": escape(title)}}


def _wrapped(text: str, width: int) -> str:
    return "<br>".join(map(escape, textwrap.wrap(text, width)))


def _row_label(label: str) -> str:
    """Break a long name in two near its middle, since a phone would cut off its start."""
    spaces = [match.start() for match in re.finditer(" ", label)]
    if len(label) <= _LABEL_LENGTH or not spaces:
        return escape(label)
    at = min(spaces, key=lambda space: abs(2 * space - len(label)))
    return f"{escape(label[:at])}<br>{escape(label[at + 1 :])}"


def _passage_markup(passage: Passage, is_heat_map: bool) -> str:
    """Return a passage as Plotly markup, with line breaks, since Plotly does not wrap text."""
    parts, length = [f"<i>{escape(passage.caption)}</i><br>"] if passage.caption else [], 0
    for stretch in passage.stretches:
        for token in re.findall(r"\s|\S{1,25}", stretch.text):
            if length + len(token) > _LINE_LENGTH or (token == "\n" and length > 1):
                parts.append("<br>")
                length = 0
            length += len(token)
            markup = " " if token.isspace() else escape(token)
            if stretch.weight is not None:
                markup = f'<span style="{_word_style(stretch.weight, is_heat_map)}">{markup}</span>'
            parts.append(markup)
    return "".join(parts)


def _word_style(weight: float, is_heat_map: bool) -> str:
    """Return a word's CSS. Plotly cannot shade a background, so weight shows in the font."""
    if is_heat_map:
        strong = f";font-weight:bold;color:{BLUE}" if weight >= 0.5 else ""
        return f"font-size:{85 + 40 * weight:.0f}%{strong}"
    side = f"color:{BLUE}" if weight > 0 else "color:#c25400;font-style:italic"
    return f"font-weight:bold;{side}"


def escape(text: str) -> str:
    """Escape text for Plotly, which reads HTML tags, and formulas between dollar signs."""
    return html.escape(text, quote=False).replace("$", "&#36;")
