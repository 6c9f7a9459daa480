"""Writes into an Evidently workspace: a folder, or a service. Writing twice adds nothing.

Evidently's own client would give each snapshot a new id, read every snapshot in a folder before it
wrote one, and leave half a file if it were killed, which stops the whole UI from starting.
"""

import json
import os
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any, Protocol
from uuid import UUID, uuid5

import requests
from evidently.core.serialization import SnapshotModel
from evidently.legacy.utils import NumpyEncoder
from evidently.sdk.models import DashboardModel, ProjectModel

from xdl_monitor.locations import AnyPath, write_whole

_TIMEOUT_SECONDS = 60


class Workspace(Protocol):
    def save_project(self, project: ProjectModel, dashboard: DashboardModel) -> None: ...

    def save_snapshot(self, project: UUID, audit_id: str, snapshot: SnapshotModel) -> None: ...


class Folder:
    def __init__(self, path: AnyPath) -> None:
        self._path = path

    def save_project(self, project: ProjectModel, dashboard: DashboardModel) -> None:
        folder = self._path / str(project.id)
        write_whole(folder / "dashboard.json", _json(dashboard))
        if isinstance(folder, Path):
            (folder / "snapshots").mkdir(exist_ok=True)
        _write_visibly(folder / "metadata.json", _json(project))

    def save_snapshot(self, project: UUID, audit_id: str, snapshot: SnapshotModel) -> None:
        name = f"{uuid5(project, audit_id)}.json"
        _write_visibly(self._path / str(project) / "snapshots" / name, _json(snapshot))


class Service:
    """Like Evidently's own client, it sends `EVIDENTLY_SECRET` if that is set."""

    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")
        self._shown: set[str] = set()

    def save_project(self, project: ProjectModel, dashboard: DashboardModel) -> None:
        if all(known["id"] != str(project.id) for known in self._call("projects")):
            self._call("v2/projects", project)
        self._call(f"v2/dashboards/{project.id}", dashboard)
        snapshots = self._call(f"projects/{project.id}/snapshots")
        self._shown = {snapshot["metadata"].get("audit") for snapshot in snapshots}

    def save_snapshot(self, project: UUID, audit_id: str, snapshot: SnapshotModel) -> None:
        if audit_id not in self._shown:
            self._call(f"v2/snapshots/{project}", snapshot)
            self._shown.add(audit_id)

    def _call(self, path: str, body: object = None) -> Any:
        headers = {"Content-Type": "application/json"}
        if secret := os.environ.get("EVIDENTLY_SECRET"):
            headers["evidently-secret"] = secret
        method, data = ("GET", None) if body is None else ("POST", _json(body))
        try:
            answer = requests.request(
                method,
                f"{self._url}/api/{path}",
                data=data,
                headers=headers,
                timeout=_TIMEOUT_SECONDS,
            )
        except (requests.RequestException, ValueError):  # their messages quote the URL
            raise ConnectionError("the Evidently service could not be reached") from None
        if answer.status_code >= HTTPStatus.BAD_REQUEST:
            raise ConnectionError(
                f"the Evidently service answered with status {answer.status_code}"
            )
        return answer.json() if answer.content else None


def _json(model: Any) -> str:
    return json.dumps(model.dict(), cls=NumpyEncoder)


def _write_visibly(path: AnyPath, text: str) -> None:
    """A running UI notices a file that is linked or touched, but not one that is renamed."""
    if not isinstance(path, Path):
        write_whole(path, text)
        return
    draft = path.with_name(f".{path.stem}.{os.getpid()}.draft")
    write_whole(draft, text)
    with suppress(OSError):  # it exists, or the file system has no links
        path.hardlink_to(draft)
    draft.replace(path)
    draft.unlink(missing_ok=True)  # renaming a link onto its twin does nothing
    path.touch()
