"""Models with hand-made audits that publish to one Evidently workspace, and their dashboards."""

import json
from datetime import UTC, datetime, timedelta

from tests.support.results import NEW_YEAR, changed
from xdl_flows.delivery.outbox import deliver
from xdl_monitor import load_settings
from xdl_monitor.results import Acceptance
from xdl_monitor.store import open_store

TODAY = (datetime.now(UTC) - NEW_YEAR).days
"""The day for `night` whose window has just ended."""


def date(day):
    return f"{NEW_YEAR + timedelta(days=day):%Y-%m-%d}"


class Model:
    """An audit file of weekly windows, with a store of its own."""

    def __init__(self, folder, name, workspace):
        self.name, file = name, folder / "audit.toml"
        folder.mkdir()
        file.write_text(
            f"name = {json.dumps(name)}\n"
            '[model]\npath = "model.onnx"\n'
            '[traffic]\nsource = "log.csv"\ntime = "at"\nwindow = "7d"\n'
            f"[dashboard]\nworkspace = {json.dumps(str(workspace))}\n"
        )
        self.settings = load_settings(file)

    def publish(self, *results):
        with open_store(self.settings) as store:
            for result in results:
                store.add([changed(result, name=self.name)], ["dashboard"])
        deliver(self.settings)
        return self

    def accept(self, finding_id, why):
        until = datetime.now(UTC) + timedelta(days=30)
        with open_store(self.settings) as store:
            store.findings.accept(finding_id, Acceptance(by="risk", why=why, until=until))
            store.outbox.queue([store.history()[0].id], ["dashboard"])
        deliver(self.settings)


def panels(workspace, project):
    """Return the text of each panel in a folder's dashboard, by its title."""
    dashboard = json.loads((workspace / str(project) / "dashboard.json").read_text())
    return {panel["title"]: panel["subtitle"] for panel in dashboard["panels"]}
