"""Builds "All models" from the banners of the models' own dashboards, and marks the stale ones."""

from datetime import datetime, timedelta
from uuid import UUID

from xdl_dashboards.board.banner import Banner, fleet_cards, worst_first
from xdl_dashboards.board.panels import FLEET_PANELS, read_panels
from xdl_evidently import dashboard
from xdl_evidently.ids import FLEET_ID
from xdl_evidently.layout import DashboardPanel, Project
from xdl_evidently.readings import METRICS
from xdl_evidently.workspaces import FolderWorkspace, Workspace
from xdl_monitor.locations import locate

_MAX_CHARTED = 12
_MAX_WRITES = 5
# Evidently's home page lists the newest project first, so ours are dated back from here by how well
# their models do. It cannot compare a date that has a time zone with its own.
_TOP_OF_HOME = datetime(2001, 1, 1)  # noqa: DTZ001


def update(workspace: Workspace, now: datetime) -> None:
    """Bring "All models" up to date, and the dashboards of models that have gone stale."""
    about = "Every model that xdl-monitor audits in this workspace, the worst first."
    fleet = Project(id=FLEET_ID, name="All models", description=about, created_at=_TOP_OF_HOME)
    workspace.save_project(fleet)
    # Models publish at the same time, and a service has no lock. So whoever writes looks again,
    # and the last to write sees every model's banner.
    for _ in range(_MAX_WRITES):
        banners = banners_of(workspace)
        if not dashboard.save(workspace, FLEET_ID, _panels(banners, now)):
            break
    for project, banner in banners.items():
        if banner.is_stale(now):
            dashboard.save(workspace, project, dashboard.aged(workspace.panels(project), now))
            workspace.save_project(home_entry(project, banner, now))


def home_entry(project: UUID, banner: Banner, now: datetime) -> Project:
    """Return a model's project, as Evidently's home page shows it and places it."""
    about = "\n".join([banner.heading(now), *banner.problems[:1], f"{banner.deadline(now)}."])
    date = _TOP_OF_HOME - timedelta(seconds=1 + banner.place(now))
    return Project(id=project, name=banner.name, description=about, created_at=date)


def dashboard_now(folder: str, project: UUID, now: datetime) -> str | None:
    """Return a project's dashboard as JSON, as it reads `now`, or None if it has none.

    It writes nothing, and needs no store, so a server can call it for each request.
    """
    workspace = FolderWorkspace(locate(folder))
    if not (shown := workspace.panels(project)):
        return None
    ours = (
        _panels(banners_of(workspace), now) if project == FLEET_ID else dashboard.aged(shown, now)
    )
    return dashboard.lay_out(ours, shown).model_dump_json()


def banners_of(workspace: Workspace) -> dict[UUID, Banner]:
    """Return each model's banner, by the id of its project."""
    return {
        project.id: banner
        for project in workspace.projects()
        if project.id.version == FLEET_ID.version  # Evidently's own ids are of another version
        and (banner := dashboard.read_banner(workspace.panels(project.id), project.name))
    }


def _panels(banners: dict[UUID, Banner], now: datetime) -> list[DashboardPanel]:
    ordered = worst_first(banners.values(), now)
    # Evidently gives each snapshot its own place on the time axis, so two models in one chart
    # would break each other's lines.
    charted = [banner.name for banner in ordered if banner.verdict != "never_audited"]
    templates = read_panels(FLEET_PANELS, METRICS)
    charts = (panel.about(name) for name in charted[:_MAX_CHARTED] for panel in templates)
    return [*map(dashboard.text_panel, fleet_cards(ordered, now)), *map(dashboard.plot, charts)]
