"""Turns cards and charts into Evidently's panels, and saves them beside those that users added."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any
from uuid import UUID

import evidently.metrics
from evidently.core.report import Snapshot
from evidently.sdk import panels as sdk
from evidently.sdk.models import DashboardModel, DashboardPanelPlot, DashboardTabModel, PanelMetric

from xdl_dashboards.board.banner import Banner
from xdl_dashboards.board.cards import Card
from xdl_dashboards.board.panels import Panel, Series
from xdl_dashboards.inventory.content import Verdict
from xdl_evidently.ids import panel_id
from xdl_evidently.metrics import AuditMetric
from xdl_evidently.workspaces import Workspace

METRICS = (
    *(metric.__name__ for metric in AuditMetric.__subclasses__()),
    *evidently.metrics.__all__,
)
_PANEL_BUILDERS = {
    "counter": sdk.counter_panel,
    "line": sdk.line_plot_panel,
    "bar": partial(sdk.bar_plot_panel, stacked=True),
}
# Keys of a panel's `plot_params`, which Evidently stores and ignores.
_CARD, _BANNER = "xdl_card", "xdl_banner"
_FIRST_VERDICTS: dict[str, Verdict] = {
    "Not in order": "not_in_order",
    "critical finding": "not_in_order",
    "Needs attention": "needs_attention",
    "warning": "needs_attention",
    "No audit yet": "never_audited",
    "In order, with reservations": "reservations",
    "In order": "in_order",
}


def text_panel(card: Card) -> DashboardPanelPlot:
    """Return a card's panel. Evidently shows its text literally."""
    panel = sdk.text_panel(card.title, card.text, card.size)
    marked = panel.plot_params | {_CARD: True}
    return panel.copy(update={"id": panel_id(f"text:{card.key}"), "plot_params": marked})


def plot(panel: Panel, *, has_lines: bool = True) -> DashboardPanelPlot:
    """Return a chart's panel. A line of one point is invisible, so it starts as a bar."""
    metrics = [
        PanelMetric(metric=series.metric, metric_labels=series.where, legend=series.legend)
        for series in panel.series
    ]
    is_a_point = panel.kind == "line" and not has_lines
    build = sdk.bar_plot_panel if is_a_point else _PANEL_BUILDERS[panel.kind]
    chart = build(panel.title, metrics, panel.description, panel.size)
    return chart.copy(update={"id": panel_id(panel.title)})


def banner_panels(banner: Banner, now: datetime) -> list[DashboardPanelPlot]:
    """Return the panels that open a model's dashboard. The first carries the banner itself."""
    panels = [text_panel(card) for card in banner.cards(now)]
    panels[0].plot_params[_BANNER] = banner.canonical_json()
    return panels


def read_banner(panels: Sequence[DashboardPanelPlot], name: str) -> Banner | None:
    """Return a dashboard's banner, or None if it is not a model's."""
    panel = next((panel for panel in panels if panel.id == panel_id("text:verdict")), None)
    if panel is None:
        return None
    with suppress(KeyError, ValueError):
        return Banner.model_validate_json(panel.plot_params[_BANNER])
    # The first release kept only the words.
    known = (verdict for words, verdict in _FIRST_VERDICTS.items() if words in panel.title)
    verdict: Verdict = next(known, "not_assessed")
    return Banner(name=name, verdict=verdict, title=panel.title, reasons=panel.subtitle or "")


def aged(panels: Sequence[DashboardPanelPlot], now: datetime) -> list[DashboardPanelPlot]:
    """Return a model's panels, with its banner as it reads `now`."""
    banner = read_banner(panels, "")
    fresh = {p.id: p for p in banner_panels(banner, now)} if banner and banner.due_at else {}
    return [fresh.get(panel.id, panel) for panel in panels]


def lay_out(
    ours: Sequence[DashboardPanelPlot], shown: Sequence[DashboardPanelPlot]
) -> DashboardModel:
    """Return a dashboard of our panels, and then those of `shown` that users added."""
    panels = list({panel.id: panel for panel in (*ours, *filter(_is_users, shown))}.values())
    tab = DashboardTabModel(id=panel_id("tab"), title="Audits", panels=[p.id for p in panels])
    return DashboardModel(tabs=[tab], panels=panels)


def save(workspace: Workspace, project: UUID, ours: Sequence[DashboardPanelPlot]) -> bool:
    """Put our panels in a project's dashboard. Return whether that changed it."""
    shown = workspace.panels(project)
    layout = lay_out(ours, shown)
    if is_changed := layout.panels != shown:
        workspace.save_dashboard(project, layout)
    return bool(is_changed)


def _is_users(panel: DashboardPanelPlot) -> bool:
    # The first release marked no cards. In "All models", its key was the title up to a colon.
    names = (panel.title[: colon.start()] for colon in re.finditer(": ", panel.title))
    keys = panel.title, *(f"text:{key}" for key in ("verdict", "changes", *names))
    return _CARD not in panel.plot_params and panel.id not in map(panel_id, keys)


def panels_without_data(snapshot: Snapshot, panels: Sequence[Panel]) -> list[Panel]:
    """Return the panels that a snapshot has nothing for. A threshold alone is nothing."""
    metrics = snapshot.dict()["metrics"] if panels else []
    return [
        panel
        for panel in panels
        if not any(_matches(series, metric) for series in _plotted(panel) for metric in metrics)
    ]


def _plotted(panel: Panel) -> Sequence[Series]:
    return [series for series in panel.series if series.metric != "CheckThreshold"] or panel.series


def _matches(series: Series, metric: Mapping[str, Any]) -> bool:
    config, value = metric["config"], metric["value"]
    if not str(config["type"]).endswith(f":{series.metric}") or value == {}:
        return False
    is_ours = series.metric not in evidently.metrics.__all__
    if is_ours and isinstance(value, dict) and series.where.get("label") not in (None, *value):
        return False
    # A key that is not one of the metric's fields only filters its values.
    return all(str(config.get(key, wanted)) == wanted for key, wanted in series.where.items())
