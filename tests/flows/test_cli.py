"""`xdl audit`: its output, its exit statuses and its errors."""

import os
import subprocess
import sys
import tomllib

import pytest

from tests.support.project import xdl
from xdl_flows.terminal.verdict import show_verdict
from xdl_monitor.checks.shortcut import Shortcut


def test_audit_prints_a_verdict_and_its_command_on_the_first_screen_and_writes_a_report(project):
    project.add('[policy]\nknown_in_time = ["*"]')  # or a first audit also asks that, at length

    run = project.audit()

    assert run.status == 0
    assert run.out.startswith("loans: 1 critical finding (1 new)")
    (finding,) = project.findings()
    first_screen = " ".join(" ".join(run.out.splitlines()[:24]).split())
    assert f"critical NEW: {finding['summary']}" in first_screen
    assert f"{finding['advice']} xdl findings {project.file} {finding['id']}" in first_screen
    assert "Sampling the traffic" in run.err
    (report,) = project.folder.glob(".xdl/reports/*.html")
    assert str(report) in run.out


def test_json_is_alone_on_standard_output_and_history_lists_the_newest_first(project):
    assert xdl("history", project.file, "--json").json == []
    command = [sys.executable, "-m", "xdl_flows", "audit", project.file, "--json"]
    latest = subprocess.run(command, capture_output=True, check=True, text=True, cwd=project.folder)
    earlier = project.audit("--json", "--until", "2026-03-08").json

    history = xdl("history", project.file, "--json").json

    assert len(latest.stdout.splitlines()) == 1
    assert [audit["status"] for audit in history] == ["complete", "complete"]
    assert history[0]["id"] in latest.stdout
    assert history[1]["id"] == earlier["id"]
    assert "critical: misplaced reliance on promo" in xdl("history", project.file).out


def test_fail_on_sets_the_exit_status(project):
    assert project.audit("--fail-on", "critical").status == 1
    project.edit("[explain]", '[checks]\nonly = ["forbidden"]\n[explain]')
    assert project.audit("--fail-on", "warning").status == 0


def test_a_check_that_fails_is_stored_and_outranks_a_finding(project, monkeypatch):
    monkeypatch.setattr(Shortcut, "run", lambda self, context: 1 / 0)
    project.edit("[explain]", '[policy]\nforbidden = ["promo"]\n[explain]')

    run = project.audit("--json", "--fail-on", "warning")

    assert run.status == 3
    statuses = {check["name"]: check["status"] for check in run.json["checks"]}
    assert (statuses["forbidden"], statuses["shortcut"]) == ("flagged", "failed")
    assert statuses["leak"] == "inconclusive"
    assert xdl("history", project.file, "--json").json[0]["status"] == "incomplete"


@pytest.mark.parametrize(
    ("old", "new", "options", "cause"),
    [
        ("rows = 20", "rows = -1", [], "explain.rows"),
        ('"debt"', '"debts"', [], "no column 'debts'. Did you mean 'debt'?"),
        (', "promo"', "", [], "gives 2 columns, but the model takes 3"),
        ("model.onnx", "traffic.parquet", [], "is not an ONNX model"),
        ("model.onnx", "absent.onnx", [], "There is no model at"),
        ("traffic.parquet", "logs/*.parquet", [], "no file matches"),
        ('["no", "yes"]', '["bad", "good"]', [], "model.classes"),
        ("[explain]", '[store]\nurl = "nonsense"\n[explain]', [], "store.url"),
        ("", "", ["--until", "2020-01-01"], "no rows in 2019-12-25 to 2020-01-01"),
        ("", "", ["--until", "yesterday"], "'yesterday' is not a time"),
    ],
)
def test_bad_input_exits_2_names_the_cause_and_stores_nothing(project, old, new, options, cause):
    project.edit(old, new)

    run = project.audit("--json", *options)

    assert (run.status, run.out) == (2, "")
    assert cause in run.err
    assert not (project.folder / ".xdl").exists()


def test_a_view_that_cannot_be_written_loses_nothing(project):
    blocker = project.folder / ".xdl/reports"
    blocker.parent.mkdir()
    blocker.touch()

    run = project.audit("--until", "2026-03-08")
    assert run.status == 0
    assert "The report was not delivered" in run.err

    blocker.unlink()
    project.audit()
    assert len(list(blocker.glob("*.html"))) == 2


def test_init_writes_a_file_that_audits_at_the_first_try(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    project.save(project.traffic.assign(outcome=(project.traffic.outcome == "yes") * 1))

    run = xdl("init", "model.onnx", "traffic.parquet", "--label", "outcome", "--out", "new/a.toml")

    assert run.status == 0
    assert "Check that it is the order" in run.out
    assert tomllib.loads((project.folder / "new/a.toml").read_text())["traffic"] == {
        "source": "../traffic.parquet",
        "features": ["income", "debt", "promo"],
        "label": "outcome",
        "id": "request_id",
        "time": "received_at",
        "window": "7d",
        "sample": 5000,
    }
    assert xdl("audit", "new/a.toml", "--json").json["findings"][0]["subject"] == "promo"


def test_the_terminal_counts_the_rows_outside_the_window(project):
    assert " ".join(project.audit().out.split()).count("2,016 more outside that window") == 1


def test_init_and_demo_overwrite_nothing(project):
    before = project.file.read_text()

    init = xdl("init", project.folder / "model.onnx", "traffic.parquet", "--out", project.file)
    demo = xdl("demo", "--out", project.folder)

    assert (init.status, demo.status) == (2, 2)
    assert project.file.read_text() == before


def test_names_stay_text_in_the_terminal(awkward_result, capsys):
    show_verdict(awkward_result)

    shown = capsys.readouterr().out
    assert "[red]$x$" in shown
    assert "\\x1b[2J" in shown
    assert "\x1b" not in shown


def test_a_name_that_the_locale_cannot_spell_does_not_stop_the_command(project):
    project.edit('"loans"', '"prêts"')
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}

    shown = subprocess.check_output(
        [sys.executable, "-m", "xdl_flows", "audit", project.file],
        env=ascii_only,
        cwd=project.folder,
    )

    assert shown.startswith(rb"pr\xeats: 1 critical")
