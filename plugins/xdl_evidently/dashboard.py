"""Turns cards and charts into Evidently's panels, and saves them beside those that users added."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from uuid import UUID

from xdl_dashboards.board.banner import Banner
from xdl_dashboards.board.cards import Card
from xdl_dashboards.board.panels import Panel, Series
from xdl_dashboards.inventory.content import Verdict
from xdl_evidently.ids import panel_id
from xdl_evidently.layout import METRIC_PREFIX, Dashboard, DashboardPanel, Json
from xdl_evidently.readings import Reading
from xdl_evidently.workspaces import Workspace

_PLOT_PARAMS: dict[str, Json] = {
    "counter": {"plot_type": "counter", "aggregation": "last"},
    "line": {"plot_type": "line"},
    "bar": {"plot_type": "bar", "is_stacked": True},
    "point": {"plot_type": "bar", "is_stacked": False},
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


def text_panel(card: Card) -> DashboardPanel:
    """Return a card's panel. Evidently shows its text literally."""
    return DashboardPanel(
        id=panel_id(f"text:{card.key}"),
        title=card.title,
        subtitle=card.text,
        size=card.size,
        plot_params={"plot_type": "text", _CARD: True},
    )


def plot(panel: Panel, *, has_lines: bool = True) -> DashboardPanel:
    """Return a chart's panel. A line of one point is invisible, so it starts as a bar."""
    # Evidently adds these if they are missing, and the panel would then seem to have changed.
    unused: Json = {"tags": [], "metadata": {}, "view_params": {}}
    values = [
        {"metric": METRIC_PREFIX + one.metric, "metric_labels": one.where, "legend": one.legend}
        | unused
        for one in panel.series
    ]
    return DashboardPanel(
        id=panel_id(panel.title),
        title=panel.title,
        subtitle=panel.description,
        size=panel.size,
        values=values,
        plot_params=_PLOT_PARAMS["point" if panel.kind == "line" and not has_lines else panel.kind],
    )


def banner_panels(banner: Banner, now: datetime) -> list[DashboardPanel]:
    """Return the panels that open a model's dashboard. The first carries the banner itself."""
    panels = [text_panel(card) for card in banner.cards(now)]
    panels[0].plot_params[_BANNER] = banner.canonical_json()
    return panels


def read_banner(panels: Sequence[DashboardPanel], name: str) -> Banner | None:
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


def aged(panels: Sequence[DashboardPanel], now: datetime) -> list[DashboardPanel]:
    """Return a model's panels, with its banner as it reads `now`."""
    banner = read_banner(panels, "")
    fresh = {p.id: p for p in banner_panels(banner, now)} if banner and banner.due_at else {}
    return [fresh.get(panel.id, panel) for panel in panels]


def lay_out(ours: Sequence[DashboardPanel], shown: Sequence[DashboardPanel]) -> Dashboard:
    """Return a dashboard of our panels, and then those of `shown` that users added."""
    panels = list({panel.id: panel for panel in (*ours, *filter(_is_users, shown))}.values())
    tab = {"id": panel_id("tab"), "title": "Audits", "panels": [panel.id for panel in panels]}
    return Dashboard(tabs=[tab], panels=panels)


def save(workspace: Workspace, project: UUID, ours: Sequence[DashboardPanel]) -> bool:
    """Put our panels in a project's dashboard. Return whether that changed it."""
    shown = workspace.panels(project)
    layout = lay_out(ours, shown)
    if is_changed := layout.panels != shown:
        workspace.save_dashboard(project, layout)
    return is_changed


def _is_users(panel: DashboardPanel) -> bool:
    # The first release marked no cards. In "All models", its key was the title up to a colon.
    names = (panel.title[: colon.start()] for colon in re.finditer(": ", panel.title))
    keys = panel.title, *(f"text:{key}" for key in ("verdict", "changes", *names))
    return _CARD not in panel.plot_params and panel.id not in map(panel_id, keys)


def panels_without_data(readings: Sequence[Reading], panels: Sequence[Panel]) -> list[Panel]:
    """Return the panels that an audit has nothing for. A threshold alone is nothing."""
    return [
        panel
        for panel in panels
        if not any(_matches(series, one) for series in _plotted(panel) for one in readings)
    ]


def _plotted(panel: Panel) -> Sequence[Series]:
    return [series for series in panel.series if series.metric != "CheckThreshold"] or panel.series


def _matches(series: Series, reading: Reading) -> bool:
    if reading.metric != series.metric or reading.value == {}:
        return False
    if isinstance(reading.value, Mapping) and series.where.get("label") not in (
        None,
        *reading.value,
    ):
        return False
    # A key that is not one of the metric's fields only filters its values.
    return all(str(reading.fields.get(key, text)) == text for key, text in series.where.items())
