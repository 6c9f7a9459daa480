"""Publishes audits to a workspace: to the model's own project, and to "All models"."""

import os
from datetime import UTC, datetime

from xdl_dashboards.board.banner import Banner
from xdl_dashboards.board.overview import Overview
from xdl_dashboards.board.panels import MODEL_PANELS, panels_for, read_panels
from xdl_dashboards.status import ModelStatus
from xdl_evidently import dashboard, fleet
from xdl_evidently.ids import FLEET_ID, panel_id, project_id
from xdl_evidently.readings import METRICS
from xdl_evidently.snapshots import Snapshot
from xdl_evidently.workspaces import FolderWorkspace, ServiceWorkspace, Workspace
from xdl_monitor.locations import AnyPath, is_web, locate
from xdl_monitor.results import AuditResult
from xdl_monitor.results.redaction import without_rows
from xdl_monitor.store.timeline import window_date

__all__ = ["FLEET_ID", "Publisher", "project_id", "publish"]


def publish(
    result: AuditResult, workspace: str | os.PathLike[str], *, recorded_at: datetime | None = None
) -> None:
    """Add an audit to the dashboards of an Evidently workspace.

    The audit goes to the project of its name, which is created if need be, and to "All models".
    Publishing it again adds no second snapshot. Raw rows are left out.

    Parameters
    ----------
    result : AuditResult
        The audit to show.
    workspace : str or path
        A folder, or the URL of an Evidently service.
    recorded_at : datetime, optional
        The snapshot's date if the window's end is unknown or in the future. Default: now.

    Raises
    ------
    ConnectionError
        If the service cannot be reached, or refuses a request.

    Examples
    --------
    >>> result = xdl_monitor.assess("model.onnx", frame)
    >>> publish(result, "workspace")
    """
    result, recorded_at = without_rows(result), recorded_at or datetime.now(UTC)
    overview = Overview.from_result(result, recorded_at)
    publisher = Publisher(str(workspace), overview, yields_to_newer=True)
    publisher.add(result, ModelStatus.from_result(result), window_date(result.window, recorded_at))


class Publisher:
    """Writes one model's audits to a workspace.

    Creating a publisher creates both projects, and brings their dashboards up to date. With
    `yields_to_newer`, a dashboard that tells of a later window stays as it is.
    """

    def __init__(
        self,
        workspace: str,
        overview: Overview,
        panels: AnyPath | None = None,
        *,
        yields_to_newer: bool = False,
    ) -> None:
        self._workspace: Workspace = (
            ServiceWorkspace(workspace) if is_web(workspace) else FolderWorkspace(locate(workspace))
        )
        banner, now = overview.banner, datetime.now(UTC)
        self._overview, self._id = overview, project_id(banner.name)
        declared = read_panels(panels or MODEL_PANELS, METRICS)
        self._panels = list(panels_for(declared, overview.faults, overview.latest))
        newer = self._newer_banner() if yields_to_newer else None
        banner, self._is_superseded = newer or banner, newer is not None
        self._workspace.save_project(fleet.home_entry(self._id, banner, now))
        # A panel that has had data stays, even if the latest audits have none for it.
        shown = {panel.id for panel in self._workspace.panels(self._id)}
        self._empty = [panel for panel in self._panels if panel_id(panel.title) not in shown]
        self._has_lines = self._workspace.count_snapshots(self._id) > 1
        self._lay_out()
        fleet.update(self._workspace, now)

    def add(self, result: AuditResult, status: ModelStatus, date: datetime) -> None:
        """Bring an audit's snapshots up to date, given the model's status after it."""
        result = without_rows(result)  # a dashboard is shared, and may be out of erasure's reach
        own, brief = Snapshot.for_model(result, status), Snapshot.for_fleet(result, status)
        self._workspace.save_snapshot(self._id, result.id, own.to_json(date))
        self._workspace.save_snapshot(FLEET_ID, result.id, brief.to_json(date))
        empty = dashboard.panels_without_data(own.readings, self._empty)
        has_lines = self._has_lines or self._workspace.count_snapshots(self._id) > 1
        if (empty, has_lines) != (self._empty, self._has_lines):
            self._empty, self._has_lines = empty, has_lines
            self._lay_out()

    def remove(self, audit_id: str) -> None:
        for project in (self._id, FLEET_ID):
            self._workspace.delete_snapshot(project, audit_id)

    def _newer_banner(self) -> Banner | None:
        ours = self._overview.banner.due_at
        shown = fleet.banners_of(self._workspace).get(self._id)
        return shown if ours and shown and shown.due_at and shown.due_at > ours else None

    def _lay_out(self) -> None:
        if self._is_superseded:
            return
        filled = [panel for panel in self._panels if panel not in self._empty]
        panels = [
            *dashboard.banner_panels(self._overview.banner, datetime.now(UTC)),
            *map(dashboard.text_panel, self._overview.cards),
            *(dashboard.plot(panel, has_lines=self._has_lines) for panel in filled),
        ]
        dashboard.save(self._workspace, self._id, panels)
