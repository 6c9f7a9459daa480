"""The Evidently preset, users' panels, and the commands that publish and serve."""

import shutil

import pandas as pd
import pytest
import requests
from evidently import Report
from evidently.metrics import RowCount
from playwright.sync_api import expect

from tests.support.boards import panels
from tests.support.project import xdl
from tests.support.results import found, night_of
from tests.support.services import XDL, eventually, responds, server, stock_evidently
from xdl_dashboards.board.panels import read_panels
from xdl_evidently import AuditPreset, publish
from xdl_evidently.publisher import FLEET_ID, project_id
from xdl_evidently.readings import METRICS
from xdl_flows.scheduling.servers import free_port
from xdl_monitor import InputError

PANEL = """
[[panel]]
kind = "line"
title = "Mine"
series = [{ metric = "FeatureImportance", where = { label = "promo" } }]
"""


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


def test_a_check_that_flagged_only_notes_fails_no_test():
    result = night_of(0, found("inputs", "income"), found("drift", "income", "info"))

    snapshot = Report([AuditPreset(result)]).run(pd.DataFrame({"x": [1]}))

    statuses = {test.id: test.status.value for test in snapshot.tests_results}
    assert statuses == {"check_inputs": "FAIL", "check_drift": "WARNING"}


def test_the_preset_audits_a_model_on_the_reports_own_data(project):
    settings = {
        "model": {"classes": ["no", "yes"]},
        "traffic": {"features": ["income", "debt", "promo"], "label": "outcome"},
        "explain": {"rows": 20, "samples": 2000},
    }
    report = Report([AuditPreset(project.folder / "model.onnx", settings), RowCount()])

    snapshot = report.run(project.traffic)

    failed = [test for test in snapshot.tests_results if test.status.value == "FAIL"]
    # Outcomes also contradict the model in the segment that has the promotion.
    assert [test.id for test in failed] == ["check_shortcut", "check_segments"]
    assert "promo" in failed[0].description


def test_two_presets_in_one_report_are_refused_as_their_metrics_would_collide(awkward_result):
    with pytest.raises(InputError, match="one AuditPreset"):
        Report([AuditPreset(awkward_result)] * 2).run(pd.DataFrame({"x": [1]}))


def test_a_users_own_panels_replace_ours_and_a_decision_shows_at_once(project):
    project.edit("enabled = false", 'panels = "panels.toml"')
    (project.folder / "panels.toml").write_text(PANEL)
    project.audit()
    place = project.folder / ".xdl/evidently", project_id("loans")
    assert "NOT IN ORDER" in next(iter(panels(*place)))
    assert list(panels(*place))[-1] == "Mine"
    assert "Findings open after each audit" not in panels(*place)

    xdl("accept", project.file, project.findings()[0]["id"], "--why", "It is harmless.")

    verdict, reasons = next(iter(panels(*place).items()))
    assert ("NOT IN ORDER" in verdict, "Accepted as a risk" in reasons) == (False, True)


@pytest.mark.parametrize(
    ("text", "told"),
    [
        (PANEL.replace("Importance", "Importanse"), "panel 1: .*Did you mean 'FeatureImportance'"),
        (PANEL.replace("kind", "kinds"), "(?s)panel 1: .*kinds is not a setting"),
        (PANEL * 2, "panel 2: an earlier panel has the title"),
        ("", "panel: Field required"),
        ("[[panel", "not valid TOML"),
    ],
)
def test_a_faulty_panel_is_named(tmp_path, text, told):
    (tmp_path / "panels.toml").write_text(text)

    with pytest.raises(InputError, match=told):
        read_panels(tmp_path / "panels.toml", METRICS)


@pytest.mark.slow
def test_the_dashboard_command_catches_up_with_the_store_and_serves_it(project, page):
    from xdl_monitor import run_audit

    project.edit("enabled = false", "")
    assert xdl("dashboard", project.file).status == 2
    run_audit(project.file)
    port = free_port(0)
    command = [*XDL, "dashboard", project.file, "--port", port]

    with server(command, f"http://127.0.0.1:{port}/api/projects"):
        page.goto(f"http://127.0.0.1:{port}/projects/{project_id('loans')}")
        expect(page.get_by_text("Do outcomes follow promo?")).to_be_visible()
        expect(page.get_by_text("NOT IN ORDER, and STALE")).to_be_visible()
        assert "--port" in xdl("dashboard", project.file, "--port", port).err


@pytest.mark.slow
def test_a_service_that_was_down_gets_each_snapshot_once_and_can_be_rebuilt(project, tmp_path):
    port = free_port(0)
    project.edit("enabled = false", f'workspace = "http://127.0.0.1:{port}"')
    snapshots = f"http://127.0.0.1:{port}/api/projects/{project_id('loans')}/snapshots"

    def shown():
        return sorted(snapshot["metadata"]["audit"] for snapshot in requests.get(snapshots).json())

    def snapshot_ids():
        return {snapshot["id"] for snapshot in requests.get(snapshots).json()}

    unreachable = project.audit("--until", "2026-03-08")
    assert (unreachable.status, "could not be reached" in unreachable.err) == (0, True)
    with stock_evidently(tmp_path / "service", port):
        project.audit()
        project.audit()
        audits = sorted(audit["id"] for audit in project.history())
        assert shown() == audits
        before = snapshot_ids()
        # A snapshot holds no rows, so an erasure leaves it as it is.
        assert xdl("erase", project.file).status == 0
        assert xdl("publish", project.file).status == 0
        assert snapshot_ids() == before
        # A decision changes the open findings, so the latest snapshot is replaced.
        finding = project.findings()[0]
        assert xdl("accept", project.file, finding["id"], "--why", "Known.").status == 0
        assert shown() == audits
        assert len(before - snapshot_ids()) == 1
        requests.delete(f"http://127.0.0.1:{port}/api/v2/projects/{project_id('loans')}")
        assert (
            xdl("publish", project.file).out
            == "The dashboard shows 2 audits, and no alert is waiting.\n"
        )
        assert shown() == audits


def test_a_running_ui_notices_a_new_project_in_its_folder(awkward_result, tmp_path):
    with stock_evidently(tmp_path, free_port(0)) as address:
        publish(awkward_result, tmp_path)

        snapshots = f"{address}/api/projects/{project_id(awkward_result.name)}/snapshots"
        assert len(eventually(lambda: responds(snapshots) and requests.get(snapshots).json())) == 1


def test_publish_rebuilds_a_deleted_workspace(project):
    project.edit("enabled = false", "")
    project.audit()
    snapshots = {*project.folder.glob(".xdl/evidently/*/snapshots/*")}
    assert {path.parts[-3] for path in snapshots} == {str(project_id("loans")), str(FLEET_ID)}
    shutil.rmtree(project.folder / ".xdl/evidently")

    assert xdl("publish", project.file).status == 0

    assert {*project.folder.glob(".xdl/evidently/*/snapshots/*")} == snapshots
