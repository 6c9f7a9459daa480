import shutil
import sys
from datetime import UTC, datetime

import pandas as pd
import pytest
import requests
from evidently import Report
from playwright.sync_api import expect

from tests.support.project import AWKWARD, xdl
from tests.support.services import answers, eventually, server, stock_evidently
from xdl_dashboards.panels import PANELS
from xdl_evidently import AuditPreset, publish
from xdl_evidently.publisher import project_id
from xdl_flows.servers import free_port

MARKS = "svg [class*='Element-root'], svg [class*='Chart-mark'], svg [class*='Chart-element']"


@pytest.mark.parametrize(
    ("status", "expected"),
    [("passed", "SUCCESS"), ("flagged", "FAIL"), ("inconclusive", "WARNING"), ("failed", "ERROR")],
)
def test_the_preset_tests_each_check_in_a_users_own_report(awkward_result, status, expected):
    check = awkward_result.checks[0].model_copy(update={"status": status})
    result = awkward_result.model_copy(update={"checks": (check,)})

    snapshot = Report([AuditPreset(result)]).run(pd.DataFrame({"x": [1]}))

    assert [test.status.value for test in snapshot.tests_results] == [expected]
    importance = {item.feature: item.importance for item in result.importance}
    assert importance in [metric["value"] for metric in snapshot.dict()["metrics"]]


def test_a_stock_evidently_ui_shows_every_panel_and_the_snapshot(awkward_result, page, tmp_path):
    checks = (
        awkward_result.checks[0].model_copy(update={"status": "passed"}),
        *awkward_result.checks[1:],
    )
    for day in (1, 8, 8):
        result = awkward_result.model_copy(update={"id": str(day), "checks": checks})
        publish(result, tmp_path, recorded_at=datetime(2026, 3, day, tzinfo=UTC))
    snapshots = list(tmp_path.glob("*/snapshots/*.json"))
    assert len(snapshots) == 2

    with stock_evidently(tmp_path, free_port(0)) as address:
        home = f"{address}/projects/{project_id(awkward_result.name)}"
        page.goto(home)
        for panel in PANELS:
            card = page.locator(
                ".MuiPaper-root", has=page.get_by_text(panel.title, exact=True)
            ).last
            if panel.kind == "counter":
                expect(card).to_contain_text(panel.legend, timeout=30_000)
                expect(card).not_to_contain_text("no value")
            else:
                expect(card.locator(MARKS).first).to_be_attached(timeout=30_000)
        expect(page.get_by_text(AWKWARD[0], exact=True).first).to_be_visible()
        page.goto(f"{home}/reports/{snapshots[0].stem}")
        expect(page.get_by_text(awkward_result.findings[0].summary)).to_be_visible(timeout=30_000)
        expect(page.locator(".ytick", has_text=AWKWARD[0])).to_be_visible(timeout=30_000)

    assert page.errors == []


def test_the_dashboard_command_catches_up_with_the_store_and_serves_it(project, page):
    from xdl_monitor import run_audit

    project.edit("enabled = false", "")
    assert xdl("dashboard", project.file).status == 2
    run_audit(project.file)
    port = free_port(0)
    command = [sys.executable, "-m", "xdl_flows", "dashboard", project.file, "--port", port]

    with server(command, f"http://127.0.0.1:{port}/api/projects"):
        page.goto(f"http://127.0.0.1:{port}/projects/{project_id('loans')}")
        expect(page.get_by_text("promo", exact=True).first).to_be_visible(timeout=30_000)
        assert "--port" in xdl("dashboard", project.file, "--port", port).err


def test_a_service_that_was_down_gets_each_snapshot_once_and_can_be_rebuilt(project, tmp_path):
    port = free_port(0)
    project.edit("enabled = false", f'workspace = "http://127.0.0.1:{port}"')
    snapshots = f"http://127.0.0.1:{port}/api/projects/{project_id('loans')}/snapshots"

    def shown():
        return sorted(snapshot["metadata"]["audit"] for snapshot in requests.get(snapshots).json())

    unreachable = project.audit("--until", "2026-03-08")
    assert (unreachable.status, "could not be reached" in unreachable.err) == (0, True)
    with stock_evidently(tmp_path / "service", port):
        project.audit()
        project.audit()
        audits = sorted(audit["id"] for audit in project.history())
        assert shown() == audits
        requests.delete(f"http://127.0.0.1:{port}/api/v2/projects/{project_id('loans')}")
        assert xdl("publish", project.file).out == "Published 2 audits.\n"
        assert shown() == audits


def test_a_running_ui_notices_a_new_project_in_its_folder(awkward_result, tmp_path):
    with stock_evidently(tmp_path, free_port(0)) as address:
        publish(awkward_result, tmp_path)

        snapshots = f"{address}/api/projects/{project_id(awkward_result.name)}/snapshots"
        assert (
            len(eventually(lambda: answers(snapshots) and requests.get(snapshots).json(), 30)) == 1
        )


def test_publish_rebuilds_a_deleted_workspace(project):
    project.edit("enabled = false", "")
    project.audit()
    (snapshot,) = project.folder.glob(".xdl/evidently/*/snapshots/*")
    shutil.rmtree(project.folder / ".xdl/evidently")

    assert xdl("publish", project.file).status == 0

    assert list(project.folder.glob(".xdl/evidently/*/snapshots/*")) == [snapshot]
