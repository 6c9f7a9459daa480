"""Marked texts and pictures as Plotly figures, the one widget in which Evidently can show them."""

import html
import re
import textwrap

import plotly.graph_objects as go
from evidently.legacy.model.widget import BaseWidgetInfo
from evidently.legacy.renderers.html_widgets import WidgetSize, plotly_figure
from plotly.subplots import make_subplots

from xdl_monitor.results import Evidence, Passage, PictureEvidence, TextEvidence

_LINE_LENGTH = 58
_NO_SCALE = {"showticklabels": False, "showgrid": False, "zeroline": False, "title_font_size": 11}
_BARE = {"plot_bgcolor": "rgba(0,0,0,0)", "margin": {"l": 10, "r": 10, "t": 10, "b": 10}}


def widgets_of(title: str, block: Evidence) -> list[BaseWidgetInfo]:
    if not isinstance(block, TextEvidence | PictureEvidence):
        return []
    figure = _texts(block) if isinstance(block, TextEvidence) else _pictures(block)
    figure.update_layout(_BARE).update_xaxes(_NO_SCALE).update_yaxes(visible=False)
    return [plotly_figure(title=title, figure=figure, size=WidgetSize.HALF)]


def _pictures(block: PictureEvidence) -> go.Figure:
    count = max(1, len(block.pictures))
    figure = make_subplots(cols=count, horizontal_spacing=0.02)
    for column, picture in enumerate(block.pictures, 1):
        image = go.Image(source=f"data:image/jpeg;base64,{picture.jpeg}", hoverinfo="skip")
        lines = textwrap.wrap(picture.caption, _LINE_LENGTH // count)
        figure.add_trace(image, row=1, col=column)
        figure.update_xaxes(title_text="<br>".join(map(_literal, lines)), row=1, col=column)
    return figure


def _texts(block: TextEvidence) -> go.Figure:
    text = "<br><br>".join(map(_wrapped, block.passages))
    corner = {"x": 0, "y": 1, "xref": "paper", "yref": "paper", "xanchor": "left", "yanchor": "top"}
    return go.Figure().add_annotation(text=text, align="left", showarrow=False, **corner)


def _wrapped(passage: Passage) -> str:
    """Plotly does not break lines. Words for the answer are blue, and those against are orange."""
    parts, length = [], 0
    for stretch in passage.stretches:
        for piece in re.findall(r"\s|\S{1,25}", stretch.text):
            if length + len(piece) > _LINE_LENGTH or (piece == "\n" and length > 1):
                parts.append("<br>")
                length = 0
            length += len(piece)
            shown = " " if piece.isspace() else _literal(piece)
            if stretch.weight is not None:
                look = "color:#0072b2" if stretch.weight > 0 else "color:#c25400;font-style:italic"
                shown = f'<span style="font-weight:bold;{look}">{shown}</span>'
            parts.append(shown)
    return "".join(parts)


def _literal(text: str) -> str:
    """Plotly reads tags, and takes what is between dollar signs for a formula."""
    return html.escape(text, quote=False).replace("$", "&#36;")
