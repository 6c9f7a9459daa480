"""Marked texts and pictures as Plotly figures, the one widget in which Evidently can show them."""

import html
import re

import plotly.graph_objects as go
from evidently.legacy.model.widget import BaseWidgetInfo
from evidently.legacy.renderers.html_widgets import WidgetSize, plotly_figure
from plotly.subplots import make_subplots

from xdl_monitor.results import Evidence, Passage, PictureEvidence, TextEvidence

_LINE_LENGTH = 75
_BARE = {"plot_bgcolor": "rgba(0,0,0,0)", "margin": {"l": 10, "r": 10, "t": 40, "b": 10}}


def widgets_of(title: str, block: Evidence) -> list[BaseWidgetInfo]:
    if not isinstance(block, TextEvidence | PictureEvidence):
        return []
    figure = _texts(block) if isinstance(block, TextEvidence) else _pictures(block)
    figure.update_layout(_BARE).update_xaxes(visible=False).update_yaxes(visible=False)
    return [plotly_figure(title=title, figure=figure, size=WidgetSize.HALF)]


def _pictures(block: PictureEvidence) -> go.Figure:
    captions = (
        "<br>".join(map(_literal, picture.caption.split(", "))) for picture in block.pictures
    )
    figure = make_subplots(cols=max(1, len(block.pictures)), subplot_titles=list(captions))
    for column, picture in enumerate(block.pictures, 1):
        image = go.Image(source=f"data:image/jpeg;base64,{picture.jpeg}", hoverinfo="skip")
        figure.add_trace(image, row=1, col=column)
    return figure.update_annotations(font_size=11, yanchor="top")


def _texts(block: TextEvidence) -> go.Figure:
    text = "<br><br>".join(map(_wrapped, block.passages))
    corner = {"x": 0, "y": 1, "xref": "paper", "yref": "paper", "xanchor": "left", "yanchor": "top"}
    return go.Figure().add_annotation(text=text, align="left", showarrow=False, **corner)


def _wrapped(passage: Passage) -> str:
    """Plotly does not break lines. Words for the answer are blue, and those against are orange."""
    parts, length = [], 0
    for stretch in passage.stretches:
        for piece in re.findall(r"\s|\S{1,25}", stretch.text):
            if length + len(piece) > _LINE_LENGTH:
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
