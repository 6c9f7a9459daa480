"""The JSON of Evidently's projects, dashboards and widgets, made without importing Evidently.

Evidently does not promise these formats, which is why `pyproject.toml` caps its version. The tests
read all that we write with Evidently's own models, and show it in its own UI.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Any
from uuid import NAMESPACE_URL, UUID, uuid5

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
    """Return tabs, each of a name and its widgets. Three short names fit on a phone."""
    shown = [{"id": name, "title": name, "widget": _as_one(parts)} for name, parts in named]
    return widget("tabs", title, tabs=shown)


def folding_table(
    title: str, columns: Sequence[Json], rows: Sequence[tuple[Json, list[Json]]], page: int
) -> Json:
    """Return a table of `page` rows at a time. Each has its cells, and widgets that it opens to."""
    data, folded = [], []
    for number, (cells, parts) in enumerate(rows):
        key = {"id": str(uuid5(NAMESPACE_URL, f"{title}:{number}"))}
        data.append(cells | {"details": {"parts": [key | {"title": "", "type": "widget"}]}})
        folded.append(_as_one(parts) | key)
    params = {"rowsPerPage": min(len(rows), page), "columns": columns, "data": data}
    return widget("big_table", title, params=params, additionalGraphs=folded)


def _as_one(parts: list[Json]) -> Json:
    return parts[0] if len(parts) == 1 else widget("group", "", widgets=parts)
