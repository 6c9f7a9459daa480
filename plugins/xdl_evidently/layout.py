"""The JSON of Evidently's projects, dashboards and widgets, made without importing Evidently.

Evidently does not promise these formats, which is why `pyproject.toml` caps its version. The tests
read all that we write with Evidently's own models, and show it in its own UI.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from pydantic import BaseModel

Json = dict[str, Any]
METRIC_PREFIX = "evidently:metric_v2:"

_FULL_WIDTH = 2


class Project(BaseModel):
    """A project. Evidently's home page lists the one with the latest `created_at` first."""

    id: UUID
    name: str
    description: str | None = None
    created_at: datetime | None = None
    version: str = "2"


class DashboardPanel(BaseModel, extra="allow"):
    """A card or a chart. `values` has a chart's series."""

    id: UUID
    title: str
    subtitle: str | None = None
    size: str | None = None
    values: list[Json] = []
    plot_params: Json = {}


class Dashboard(BaseModel):
    """A project's panels, and the tabs that hold them."""

    tabs: list[Json]
    panels: list[DashboardPanel]


def widget(kind: str, title: str, **content: Any) -> Json:
    """Return a part of a snapshot's page. Evidently gives it an id when it reads it."""
    return {"type": kind, "title": title, "size": _FULL_WIDTH, **content}


def counter(counts: dict[str, str], **params: bool) -> Json:
    """Return large values side by side, each over its label."""
    counters = [{"value": value, "label": label} for label, value in counts.items()]
    return widget("counter", "", params={"counters": counters, **params})


def markdown(title: str, text: str) -> Json:
    return widget("text", title, params={"text": text})


def table(title: str, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> Json:
    return widget("table", title, params={"header": columns, "data": rows})


def graph(title: str, figure: Json) -> Json:
    return widget("big_graph", title, params=figure)


def tabs(title: str, named: Sequence[tuple[str, list[Json]]]) -> Json:
    """Return tabs, each of a name and its widgets."""
    shown = [
        {
            "id": str(number),
            "title": name,
            "widget": parts[0] if len(parts) == 1 else widget("group", "", widgets=parts),
        }
        for number, (name, parts) in enumerate(named)
    ]
    return widget("tabs", title, tabs=shown)
