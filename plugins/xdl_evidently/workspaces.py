"""Writes to an Evidently workspace, in a folder or at a service. Writing twice adds nothing.

Evidently's own client is not used. It gives each snapshot a new id, reads every snapshot in a
folder before writing one, and leaves half a file if it is killed, which stops the UI from starting.
"""

import json
import os
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any, Protocol
from uuid import UUID, uuid5

import requests
from evidently.sdk.models import DashboardModel, DashboardPanelPlot, ProjectModel

from xdl_evidently.evidently_internals import NumpyEncoder
from xdl_monitor.locations import AnyPath, draft_beside, write_atomically
from xdl_monitor.private import make_private_folder

_TIMEOUT_SECONDS = 60


class Workspace(Protocol):
    """The place that projects, dashboards and snapshots are written to."""

    def projects(self) -> list[ProjectModel]: ...

    def save_project(self, project: ProjectModel) -> None: ...

    def count_snapshots(self, project: UUID) -> int: ...

    def panels(self, project: UUID) -> list[DashboardPanelPlot]: ...

    def save_dashboard(self, project: UUID, dashboard: DashboardModel) -> None: ...

    def save_snapshot(self, project: UUID, audit_id: str, snapshot: dict[str, Any]) -> None: ...

    def delete_snapshot(self, project: UUID, audit_id: str) -> None: ...


class FolderWorkspace:
    """A workspace in a local or remote folder, in the layout that Evidently's UI reads."""

    def __init__(self, path: AnyPath) -> None:
        self._path = path

    def projects(self) -> list[ProjectModel]:
        projects = []
        for path in self._path.glob("*/metadata.json"):
            with suppress(OSError, ValueError):  # another model's next audit rewrites it
                projects.append(ProjectModel.parse_raw(path.read_text("utf-8")))
        return projects

    def save_project(self, project: ProjectModel) -> None:
        folder = self._path / str(project.id)
        if isinstance(folder, Path):
            make_private_folder(folder / "snapshots")
        _write_for_ui(folder / "metadata.json", to_json(project))

    def count_snapshots(self, project: UUID) -> int:
        return sum(1 for _ in (self._path / str(project) / "snapshots").glob("*.json"))

    def panels(self, project: UUID) -> list[DashboardPanelPlot]:
        try:
            text = (self._path / str(project) / "dashboard.json").read_text("utf-8")
            return list(DashboardModel.parse_raw(text).panels)
        except (FileNotFoundError, ValueError):  # a damaged dashboard is simply rewritten
            return []

    def save_dashboard(self, project: UUID, dashboard: DashboardModel) -> None:
        write_atomically(self._path / str(project) / "dashboard.json", to_json(dashboard))

    def save_snapshot(self, project: UUID, audit_id: str, snapshot: dict[str, Any]) -> None:
        _write_for_ui(self._snapshot_path(project, audit_id), to_json(snapshot))

    def delete_snapshot(self, project: UUID, audit_id: str) -> None:
        self._snapshot_path(project, audit_id).unlink(missing_ok=True)

    def _snapshot_path(self, project: UUID, audit_id: str) -> AnyPath:
        return self._path / str(project) / "snapshots" / f"{uuid5(project, audit_id)}.json"


class ServiceWorkspace:
    """A workspace behind Evidently's HTTP API. It sends `EVIDENTLY_SECRET` if that is set."""

    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")
        self._snapshots: dict[UUID, list[dict[str, Any]]] = {}

    def projects(self) -> list[ProjectModel]:
        return [ProjectModel.parse_obj(known) for known in self._call("GET", "projects")]

    def save_project(self, project: ProjectModel) -> None:
        known = next((p for p in self._call("GET", "projects") if p["id"] == str(project.id)), None)
        if known is None:
            self._call("POST", "v2/projects", project)
        elif known["description"] != project.description:
            described = known | {"description": project.description}
            self._call("POST", f"projects/{project.id}/info", described)
        self._snapshots[project.id] = self._call("GET", f"projects/{project.id}/snapshots")

    def count_snapshots(self, project: UUID) -> int:
        return len(self._call("GET", f"projects/{project}/snapshots"))

    def panels(self, project: UUID) -> list[DashboardPanelPlot]:
        return list(DashboardModel.parse_obj(self._call("GET", f"v2/dashboards/{project}")).panels)

    def save_dashboard(self, project: UUID, dashboard: DashboardModel) -> None:
        self._call("POST", f"v2/dashboards/{project}", dashboard)

    def save_snapshot(self, project: UUID, audit_id: str, snapshot: dict[str, Any]) -> None:
        """Add a snapshot, and delete outdated ones, since the service cannot update one."""
        known = self._snapshots_of(project, audit_id)
        outdated = [entry["id"] for entry in known if entry["metadata"] != snapshot["metadata"]]
        if len(outdated) == len(known):
            self._call("POST", f"v2/snapshots/{project}", snapshot)
        for snapshot_id in outdated:
            self._call("DELETE", f"projects/{project}/{snapshot_id}")

    def delete_snapshot(self, project: UUID, audit_id: str) -> None:
        for known in self._snapshots_of(project, audit_id):
            self._call("DELETE", f"projects/{project}/{known['id']}")

    def _snapshots_of(self, project: UUID, audit_id: str) -> list[dict[str, Any]]:
        return [
            entry
            for entry in self._snapshots[project]
            if entry["metadata"].get("audit") == audit_id
        ]

    def _call(self, method: str, path: str, body: object = None) -> Any:
        headers = {"Content-Type": "application/json"}
        if secret := os.environ.get("EVIDENTLY_SECRET"):
            headers["evidently-secret"] = secret
        try:
            response = requests.request(
                method,
                f"{self._url}/api/{path}",
                data=None if body is None else to_json(body),
                headers=headers,
                timeout=_TIMEOUT_SECONDS,
            )
        except (requests.RequestException, ValueError):  # their messages quote the URL
            raise ConnectionError("the Evidently service could not be reached") from None
        if response.status_code >= HTTPStatus.BAD_REQUEST:
            raise ConnectionError(
                f"the Evidently service answered with status {response.status_code}"
            )
        return response.json() if response.content else None


def to_json(model: Any) -> str:
    return json.dumps(model if isinstance(model, dict) else model.dict(), cls=NumpyEncoder)


def _write_for_ui(path: AnyPath, text: str) -> None:
    """Write a file atomically, in a way that a running Evidently UI notices.

    The UI sees a file that is linked or touched, but not one that is renamed into place.
    """
    if not isinstance(path, Path):
        write_atomically(path, text)
        return
    draft = draft_beside(path)
    write_atomically(draft, text)
    with suppress(OSError):  # it exists, or the file system has no links
        path.hardlink_to(draft)
    draft.replace(path)
    draft.unlink(missing_ok=True)  # renaming does nothing if both names are the same file
    path.touch()
