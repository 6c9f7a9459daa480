"""The Evidently preset, and the dashboards in a real browser."""

import json
import shutil
from datetime import UTC, datetime

import pandas as pd
import pytest
import requests
from evidently import Report
from evidently.metrics import RowCount
from playwright.sync_api import expect

from tests.support.project import AWKWARD, HOSTILE, xdl
from tests.support.results import found, night, night_of
from tests.support.services import XDL, eventually, responds, server, stock_evidently
from xdl_dashboards import formatting
from xdl_dashboards.panels import FLEET_PANELS, MODEL_PANELS, read_panels
from xdl_evidently import AuditPreset, publish
from xdl_evidently.dashboard import METRICS
from xdl_evidently.publisher import FLEET_ID, project_id
from xdl_flows.scheduling.servers import free_port
from xdl_monitor import InputError

PANEL = """
[[panel]]
kind = "line"
title = "Mine"
series = [{ metric = "FeatureImportance", where = { label = "promo" } }]
"""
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


def expect_data_in_every_panel(page, panels):
    for panel in panels:
        card = page.locator(".MuiPaper-root", has=page.get_by_text(panel.title, exact=True)).last
        if panel.kind == "counter":
            expect(card).to_contain_text(panel.series[0].legend)
            expect(card).not_to_contain_text("no value")
        else:
            expect(card.locator(MARKS).first).to_be_attached()


@pytest.mark.slow
@pytest.mark.parametrize(
    "is_remote", [False, pytest.param(True, marks=pytest.mark.soak)], ids=["folder", "service"]
)
def test_a_stock_evidently_ui_has_data_in_every_panel(awkward_result, page, tmp_path, is_remote):
    shifted = [
        distribution.model_copy(update={"counts": distribution.counts[::-1]})
        for distribution in awkward_result.distributions
    ]
    result = awkward_result.model_copy(update={"distributions_before": tuple(shifted)})
    other_model = night(8, "passed").model_copy(update={"name": HOSTILE[0]})

    def publish_all(workspace):
        for day in (1, 8, 8):
            audit = result.model_copy(update={"id": str(day)})
            publish(audit, workspace, recorded_at=datetime(2026, 3, day, tzinfo=UTC))
        publish(other_model, workspace)

    if not is_remote:
        publish_all(tmp_path)
    with stock_evidently(tmp_path, free_port(0)) as address:
        if is_remote:
            publish_all(address)
        home = f"{address}/projects/{project_id(result.name)}"
        page.goto(home)
        panels = read_panels(MODEL_PANELS, METRICS)
        of_other_models = "Average error", "Attention"
        expect_data_in_every_panel(page, (p for p in panels if p.title not in of_other_models))
        for title in of_other_models:
            expect(page.get_by_text(title, exact=True)).to_have_count(0)
        expect(page.get_by_text(AWKWARD[0], exact=True).first).to_be_visible()
        expect(page.get_by_text(f"At fault: {AWKWARD[0]} (")).to_be_visible()

        snapshots = requests.get(home.replace("/projects", "/api/projects") + "/snapshots").json()
        assert len(snapshots) == 2
        page.goto(f"{home}/reports/{snapshots[0]['id']}")
        expect(page.get_by_text(result.findings[0].summary)).to_be_visible()
        for name in AWKWARD[:2]:
            expect(page.locator(".ytick", has_text=name).first).to_be_visible()
            drift = (
                page.get_by_role("row").filter(has_text="Wasserstein").get_by_text(name, exact=True)
            )
            expect(drift).to_be_visible()

        page.goto(f"{address}/projects/{FLEET_ID}")
        expect_data_in_every_panel(page, read_panels(FLEET_PANELS, METRICS))
        expect(page.get_by_text(f"{HOSTILE[0]}: No findings")).to_be_visible()
        expect(page.get_by_text(f"{result.name}: {formatting.headline(result)}")).to_be_visible()

    assert page.errors == []


def shown_panels(project):
    path = project.folder / f".xdl/evidently/{project_id('loans')}/dashboard.json"
    return [panel["title"] for panel in json.loads(path.read_text())["panels"]]


def test_a_users_own_panels_replace_ours_and_a_decision_shows_at_once(project):
    project.edit("enabled = false", 'panels = "panels.toml"')
    (project.folder / "panels.toml").write_text(PANEL)
    project.audit()
    assert shown_panels(project) == ["Not in order", "What changed", "Mine"]

    xdl("accept", project.file, project.findings()[0]["id"], "--why", "It is harmless.")

    assert shown_panels(project)[0] == "In order, with reservations"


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
        expect(page.get_by_text("promo", exact=True).first).to_be_visible()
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
        assert snapshot_ids() == before
        # A decision changes the open findings, so the latest snapshot is replaced.
        finding = project.findings()[0]
        assert xdl("accept", project.file, finding["id"], "--why", "Known.").status == 0
        assert shown() == audits
        assert len(before - snapshot_ids()) == 1
        requests.delete(f"http://127.0.0.1:{port}/api/v2/projects/{project_id('loans')}")
        assert xdl("publish", project.file).out == "Published 2 audits.\n"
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
