"""Writes to an Evidently workspace, in a folder or at a service. What is there already stays.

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

from xdl_evidently.layout import Dashboard, DashboardPanel, Json, Project
from xdl_monitor.locations import AnyPath, draft_beside, write_atomically
from xdl_monitor.private import make_private_folder

_TIMEOUT_SECONDS = 60


class Workspace(Protocol):
    """The place that projects, dashboards and snapshots are written to."""

    def projects(self) -> list[Project]: ...

    def save_project(self, project: Project) -> None: ...

    def count_snapshots(self, project: UUID) -> int: ...

    def panels(self, project: UUID) -> list[DashboardPanel]: ...

    def save_dashboard(self, project: UUID, dashboard: Dashboard) -> None: ...

    def save_snapshot(self, project: UUID, audit_id: str, snapshot: Json) -> None: ...

    def delete_snapshot(self, project: UUID, audit_id: str) -> None: ...


class FolderWorkspace:
    """A workspace in a local or remote folder, in the layout that Evidently's UI reads."""

    def __init__(self, path: AnyPath) -> None:
        self._path = path

    def projects(self) -> list[Project]:
        projects = []
        for path in self._path.glob("*/metadata.json"):
            with suppress(OSError, ValueError):  # another model's next audit rewrites it
                projects.append(Project.model_validate_json(path.read_text("utf-8")))
        return projects

    def save_project(self, project: Project) -> None:
        folder = self._path / str(project.id)
        if isinstance(folder, Path):
            make_private_folder(folder / "snapshots")
        _write_for_ui(folder / "metadata.json", project.model_dump_json())

    def count_snapshots(self, project: UUID) -> int:
        return sum(1 for _ in (self._path / str(project) / "snapshots").glob("*.json"))

    def panels(self, project: UUID) -> list[DashboardPanel]:
        try:
            text = (self._path / str(project) / "dashboard.json").read_text("utf-8")
            return list(Dashboard.model_validate_json(text).panels)
        except (FileNotFoundError, ValueError):  # a damaged dashboard is simply rewritten
            return []

    def save_dashboard(self, project: UUID, dashboard: Dashboard) -> None:
        write_atomically(self._path / str(project) / "dashboard.json", dashboard.model_dump_json())

    def save_snapshot(self, project: UUID, audit_id: str, snapshot: Json) -> None:
        _write_for_ui(self._snapshot_path(project, audit_id), json.dumps(snapshot))

    def delete_snapshot(self, project: UUID, audit_id: str) -> None:
        self._snapshot_path(project, audit_id).unlink(missing_ok=True)

    def _snapshot_path(self, project: UUID, audit_id: str) -> AnyPath:
        return self._path / str(project) / "snapshots" / f"{uuid5(project, audit_id)}.json"


class ServiceWorkspace:
    """A workspace behind Evidently's HTTP API. It sends `EVIDENTLY_SECRET` if that is set."""

    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")
        self._snapshots: dict[UUID, list[Json]] = {}

    def projects(self) -> list[Project]:
        return [Project.model_validate(known) for known in self._call("GET", "projects")]

    def save_project(self, project: Project) -> None:
        known = next((p for p in self._call("GET", "projects") if p["id"] == str(project.id)), None)
        shown = project.model_dump(mode="json", include={"description", "created_at"})
        if known is None:
            self._call("POST", "v2/projects", project.model_dump_json())
        elif known | shown != known:
            self._call("POST", f"projects/{project.id}/info", json.dumps(known | shown))

    def count_snapshots(self, project: UUID) -> int:
        return len(self._call("GET", f"projects/{project}/snapshots"))

    def panels(self, project: UUID) -> list[DashboardPanel]:
        return list(Dashboard.model_validate(self._call("GET", f"v2/dashboards/{project}")).panels)

    def save_dashboard(self, project: UUID, dashboard: Dashboard) -> None:
        self._call("POST", f"v2/dashboards/{project}", dashboard.model_dump_json())

    def save_snapshot(self, project: UUID, audit_id: str, snapshot: Json) -> None:
        """Add a snapshot, and delete outdated ones, since the service cannot update one."""
        known = self._snapshots_of(project, audit_id)
        outdated = [entry["id"] for entry in known if entry["metadata"] != snapshot["metadata"]]
        if len(outdated) == len(known):
            self._call("POST", f"v2/snapshots/{project}", json.dumps(snapshot))
        for snapshot_id in outdated:
            self._call("DELETE", f"projects/{project}/{snapshot_id}")

    def delete_snapshot(self, project: UUID, audit_id: str) -> None:
        for known in self._snapshots_of(project, audit_id):
            self._call("DELETE", f"projects/{project}/{known['id']}")

    def _snapshots_of(self, project: UUID, audit_id: str) -> list[Json]:
        if project not in self._snapshots:
            self._snapshots[project] = self._call("GET", f"projects/{project}/snapshots")
        return [
            entry
            for entry in self._snapshots[project]
            if entry["metadata"].get("audit") == audit_id
        ]

    def _call(self, method: str, path: str, body: str | None = None) -> Any:
        headers = {"Content-Type": "application/json"}
        if secret := os.environ.get("EVIDENTLY_SECRET"):
            headers["evidently-secret"] = secret
        try:
            response = requests.request(
                method,
                f"{self._url}/api/{path}",
                data=body and body.encode(),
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


def _write_for_ui(path: AnyPath, text: str) -> None:
    """Write a file that has changed, atomically and in a way that a running UI notices.

    The UI sees a file that is linked or touched, but not one that is renamed into place.
    """
    with suppress(FileNotFoundError):
        if path.read_bytes() == text.encode():
            return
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
