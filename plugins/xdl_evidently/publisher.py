"""Turns audits into snapshots, in a project that has our dashboard."""

import os
from datetime import UTC, datetime
from uuid import NAMESPACE_URL, UUID, uuid5

import pandas as pd
from evidently import Report
from evidently.sdk import panels
from evidently.sdk.models import (
    DashboardModel,
    DashboardPanelPlot,
    DashboardTabModel,
    PanelMetric,
    ProjectModel,
)

from xdl_dashboards.panels import PANELS, Panel
from xdl_evidently.preset import AuditPreset
from xdl_evidently.workspaces import Folder, Service, Workspace
from xdl_monitor.locations import is_web, locate
from xdl_monitor.results import AuditResult

_BUILDERS = {
    "counter": panels.counter_panel,
    "line": panels.line_plot_panel,
    "bar": panels.bar_plot_panel,
}


def publish(
    result: AuditResult, workspace: str | os.PathLike[str], *, recorded_at: datetime | None = None
) -> None:
    """Add the audit to the project of its name, in a folder or at an Evidently service's URL.

    Publishing it again adds no second snapshot. The snapshot is dated at the end of the window or,
    for a log without times, at `recorded_at`.
    """
    Publisher(str(workspace), result.name).add(result, recorded_at)


class Publisher:
    """Opening one creates the project, and brings its dashboard up to date."""

    def __init__(self, workspace: str, audit_name: str) -> None:
        self._workspace: Workspace = (
            Service(workspace) if is_web(workspace) else Folder(locate(workspace))
        )
        self._project = project_id(audit_name)
        description = "Is this model right for the right reasons? Audits by xdl-monitor."
        project = ProjectModel(id=self._project, name=audit_name, description=description)
        self._workspace.save_project(project, _dashboard())

    def add(self, result: AuditResult, recorded_at: datetime | None) -> None:
        version = {"model_version": result.model.version} if result.model.version else {}
        # Evidently must be given data, though our metrics read none of it.
        snapshot = Report([AuditPreset(result)]).run(
            pd.DataFrame({"rows": [result.rows.sampled]}),
            timestamp=result.window.until or recorded_at or datetime.now(UTC),
            tags=sorted({finding.kind for finding in result.findings}),
            metadata={"audit": result.id, "revision": str(result.revision), **version},
        )
        self._workspace.save_snapshot(self._project, result.id, snapshot.to_snapshot_model())


def project_id(audit_name: str) -> UUID:
    return uuid5(NAMESPACE_URL, f"xdl-monitor:{audit_name}")


def _dashboard() -> DashboardModel:
    plots = [_plot(panel) for panel in PANELS]
    tab = DashboardTabModel(title="Audits", panels=[plot.id for plot in plots])
    return DashboardModel(tabs=[tab], panels=plots)


def _plot(panel: Panel) -> DashboardPanelPlot:
    series = PanelMetric(metric=panel.metric, metric_labels=dict(panel.where), legend=panel.legend)
    plot: DashboardPanelPlot = _BUILDERS[panel.kind](
        title=panel.title, values=[series], description=panel.description, size=panel.size
    )
    if panel.kind == "bar":
        plot.plot_params["is_stacked"] = True
    return plot
