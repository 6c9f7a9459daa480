"""Draws charts, highlighted texts and pictures with Plotly, as Evidently can show no other kind.

`xdl_dashboards.charts.specs` decides what each chart shows.
"""

import html
import re
import textwrap
from collections.abc import Sequence

import plotly.graph_objects as go
from plotly.subplots import make_subplots

from xdl_dashboards.charts.specs import VERDICT_STYLES, Bar, IntervalChart, LineChart, OutcomeChart
from xdl_dashboards.charts.style import BLUE, GREY
from xdl_monitor.results import Passage, PictureEvidence, TextEvidence

_LINE_LENGTH = 58
_HIDDEN_SCALE = {
    "showticklabels": False,
    "showgrid": False,
    "zeroline": False,
    "title_font_size": 11,
}
_ROW_LAYOUT = {"yaxis": {"autorange": "reversed", "type": "category"}, "margin": {"t": 20}}
_BARE_LAYOUT = {"plot_bgcolor": "rgba(0,0,0,0)", "margin": {"l": 10, "r": 10, "t": 10, "b": 10}}


def draw_bars(bars: Sequence[Bar]) -> go.Figure:
    trace = go.Bar(
        x=[bar.value for bar in bars],
        y=[escape(bar.label) for bar in bars],
        orientation="h",
        marker_color=[bar.colour for bar in bars],
    )
    return go.Figure(trace, _ROW_LAYOUT)


def draw_intervals(chart: IntervalChart) -> go.Figure:
    thresholds = go.Scatter(
        x=[row.threshold for row in chart.rows],
        y=[escape(row.label) for row in chart.rows],
        mode="markers",
        marker={"symbol": "line-ns-open", "color": GREY, "size": 22, "line_width": 2},
        name="threshold",
    )
    figure = go.Figure(thresholds, _ROW_LAYOUT)
    for verdict, (colour, shape) in VERDICT_STYLES.items():
        rows = [row for row in chart.rows if row.verdict == verdict]
        whiskers = {
            "array": [0 if row.high is None else row.high - row.value for row in rows],
            "arrayminus": [0 if row.low is None else row.value - row.low for row in rows],
        }
        figure.add_scatter(
            x=[row.value for row in rows],
            y=[escape(row.label) for row in rows],
            error_x=whiskers,
            mode="markers",
            marker={"color": colour, "symbol": shape, "size": 10},
            name=verdict,
        )
    return figure.update_xaxes(title_text=chart.x_label)


def draw_lines(chart: LineChart) -> go.Figure:
    figure = go.Figure(layout={"legend": {"orientation": "h", "y": 1, "yanchor": "bottom"}})
    for line in chart.lines:
        style = {"color": line.colour, "dash": line.dash}
        figure.add_scatter(x=chart.x, y=line.y, mode="lines", line=style, name=escape(line.label))
    figure.update_xaxes(title_text=escape(chart.x_label))
    return figure.update_yaxes(title_text=escape(chart.y_label))


def draw_outcomes(chart: OutcomeChart) -> go.Figure:
    titles = ["<br>".join(map(escape, textwrap.wrap(p.title, 16))) for p in chart.panels]
    figure = make_subplots(
        cols=len(titles),
        shared_xaxes="all",
        shared_yaxes=True,
        subplot_titles=titles,
        x_title=escape(chart.x_label),
    )
    for column, panel in enumerate(chart.panels, 1):
        for dots in panel.dots:
            ends = list(zip(dots.low, dots.x, dots.high, strict=False))
            whiskers = {
                "array": [(high or 0) - (x or 0) for _, x, high in ends],
                "arrayminus": [(x or 0) - (low or 0) for low, x, _ in ends],
            }
            trace = go.Scatter(
                x=dots.x,
                y=[escape(value) for value in chart.values],
                error_x=whiskers if ends else None,
                mode="lines+markers",
                marker={"color": dots.colour, "symbol": dots.shape, "size": 10},
                line={"color": dots.colour, "dash": dots.dash, "width": 1.5},
                name=dots.label,
                legendgroup=dots.label,
                showlegend=column == 1,
            )
            figure.add_trace(trace, row=1, col=column)
    figure.update_layout(legend={"orientation": "h", "y": -0.3}, margin={"t": 70, "l": 10, "r": 10})
    figure.update_xaxes(tickformat="~%" if chart.is_share else ",~f", nticks=4, tickangle=0)
    return figure.update_annotations(font_size=13).update_yaxes(_ROW_LAYOUT["yaxis"])


def draw_media(block: TextEvidence | PictureEvidence) -> go.Figure:
    """Draw highlighted texts or pictures, as a figure without axes."""
    figure = _texts(block) if isinstance(block, TextEvidence) else _pictures(block)
    return (
        figure.update_layout(_BARE_LAYOUT).update_xaxes(_HIDDEN_SCALE).update_yaxes(visible=False)
    )


def _pictures(block: PictureEvidence) -> go.Figure:
    count = max(1, len(block.pictures))
    figure = make_subplots(cols=count, horizontal_spacing=0.02)
    for column, picture in enumerate(block.pictures, 1):
        image = go.Image(source=f"data:image/jpeg;base64,{picture.jpeg}", hoverinfo="skip")
        caption = textwrap.wrap(picture.caption, _LINE_LENGTH // count)
        figure.add_trace(image, row=1, col=column)
        figure.update_xaxes(title_text="<br>".join(map(escape, caption)), row=1, col=column)
    return figure


def _texts(block: TextEvidence) -> go.Figure:
    text = "<br><br>".join(
        _passage_markup(passage, block.is_heat_map) for passage in block.passages
    )
    corner = {"x": 0, "y": 1, "xref": "paper", "yref": "paper", "xanchor": "left", "yanchor": "top"}
    return go.Figure().add_annotation(text=text, align="left", showarrow=False, **corner)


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
