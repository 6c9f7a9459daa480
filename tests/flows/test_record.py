"""`xdl verify`, `xdl erase` and redaction."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from functools import partial
from uuid import uuid4

import pandas as pd
import pytest

from tests.support.project import xdl
from tests.support.stores import open_read, sql
from xdl_monitor import load_settings

CANARY = "canary-"


def record_audit(project, *options):
    return project.audit("--json", *options).json["id"]


def rerun(project, audit):
    run = xdl("verify", project.file, "--rerun", audit, "--json")
    assert run.status == (0 if run.json["rerun"]["outcome"] == "same" else 1)
    return run.json["rerun"]["outcome"], " ".join(run.json["rerun"]["differences"])


def test_verify_passes_with_a_reports_head_and_fails_after_an_edit(project):
    assert xdl("verify", project.file).status == 2
    audit = record_audit(project)
    xdl("report", project.file, "--out", project.folder / "report.html")
    head = xdl("verify", project.file, "--json").json["head"]
    assert head in (project.folder / "report.html").read_text()
    assert xdl("verify", project.file, "--head", head).status == 0
    assert xdl("verify", project.file, "--head", "0" * 12).status == 1
    assert xdl("verify", project.file, "--head", "nonsense").status == 2

    sql(load_settings(project.file), "UPDATE findings SET severity = 'info'")

    run = xdl("verify", project.file)
    assert (run.status, f"audit {audit} was edited" in run.out) == (1, True)
    assert "altered" in xdl("report", project.file, "--out", project.folder / "report.html").out


def test_a_rerun_uses_the_archived_model_and_the_recorded_settings_and_rows(project):
    project.edit("[traffic]", "[traffic]\nsample = 800")
    project.save(project.traffic[:2016])
    audit = record_audit(project, "--until", "2026-03-08")
    project.mend_model()
    project.edit("samples = 2000", "samples = 500")
    project.save(project.traffic[::-1])

    assert rerun(project, audit) == ("same", "")
    assert len(project.history()) == 1


def test_a_damaged_archive_is_passed_over_by_a_rerun_and_repaired_by_an_audit(project):
    audit = record_audit(project)
    (copy,) = project.folder.glob(".xdl/models/*/model.onnx")
    copy.write_bytes(copy.read_bytes()[:40])
    assert rerun(project, audit) == ("same", "")

    record_audit(project)

    assert copy.read_bytes() == (project.folder / "model.onnx").read_bytes()


def test_a_rerun_tells_which_input_changed(project):
    audit = record_audit(project)

    project.save(project.traffic.assign(debt=project.traffic.debt + 1))
    assert rerun(project, audit) == (
        "inputs_changed",
        "The sampled rows, or their outcomes, are not the ones that were audited.",
    )
    project.save(project.traffic.drop(index=range(3000, 3100)))
    assert "no longer in the log" in rerun(project, audit)[1]
    project.save(project.traffic)
    project.mend_model()
    shutil.rmtree(project.folder / ".xdl/models")
    assert "not the audited one" in rerun(project, audit)[1]


def test_a_rerun_tells_when_the_same_inputs_give_another_result(project, monkeypatch):
    audit = record_audit(project)
    monkeypatch.setattr("xdl_monitor.audit.assessment.global_importance", lambda *_: ())

    outcome, differences = rerun(project, audit)

    assert (outcome, "importance had 3 entries" in differences) == ("result_differs", True)


def test_an_audit_of_a_future_window_leaves_the_dashboard_when_a_real_one_comes(project):
    def snapshot_dates():
        files = (project.folder / ".xdl/evidently").glob("*/snapshots/*.json")
        return [json.loads(file.read_text())["timestamp"][:10] for file in files]

    project.edit("enabled = false", "")
    stray = project.traffic[:1].assign(received_at=pd.Timestamp("2126-03-01", tz="UTC"))
    project.save(pd.concat([stray, project.traffic[1:]]))
    project.audit("--until", "2126-03-02")
    assert len(snapshot_dates()) == 2

    project.audit("--until", "2026-03-08")

    assert snapshot_dates() == ["2026-03-08"] * 2
    assert [finding["subject"] for finding in project.findings()] == ["promo", "income"]
    assert "future window" in xdl("history", project.file).out


@pytest.fixture
def marked(project):
    """A project with a dashboard, each of whose rows has an id that can be searched for."""
    project.save(project.traffic.assign(request_id=CANARY + project.traffic.request_id))
    project.edit("enabled = false", "")
    return project


def files_with_rows(project):
    files = (path for path in (project.folder / ".xdl").rglob("*") if path.is_file())
    return {path.suffix for path in files if CANARY.encode() in path.read_bytes()}


def test_redaction_keeps_rows_out_of_every_file_and_the_findings_in(marked):
    marked.add("[store]\nredact = true")

    audit = record_audit(marked)
    for suffix in ("html", "json"):
        xdl("report", marked.file, "--out", marked.folder / f".xdl/report.{suffix}")

    assert files_with_rows(marked) == set()
    assert [finding["subject"] for finding in marked.findings()] == ["promo", "income"]
    assert rerun(marked, audit) == ("same", "")


@pytest.mark.parametrize("state", [".xdl", "mine"])
def test_all_that_is_written_is_private_whatever_the_umask(marked, state, request):
    request.addfinalizer(partial(os.umask, os.umask(0)))
    (mine := marked.folder / "mine").mkdir(0o755)
    marked.edit("[dashboard]", f'[dashboard]\nworkspace = "{state}/evidently"')
    marked.add(f'[store]\nurl = "sqlite:///{state}/xdl.db"\narchive = "{state}/a/b"')
    marked.add(f'[report]\nfolder = "{state}"')
    before = set(marked.folder.rglob("*"))

    record_audit(marked)
    xdl("report", marked.file, "--out", marked.folder / "q1/report.json")

    with open_read(load_settings(marked.file), "audits"):
        made = set(marked.folder.rglob("*")) - before
        modes = {(path.is_dir(), path.stat().st_mode & 0o777) for path in made}
    assert {path.suffix for path in made} >= {".db", ".db-wal", ".html", ".json", ".onnx"}
    assert modes == {(True, 0o700), (False, 0o600)}
    assert mine.stat().st_mode & 0o777 == 0o755


def test_erasing_fails_while_a_reader_keeps_the_rows_and_a_repeat_finishes(marked, monkeypatch):
    monkeypatch.setattr("xdl_monitor.store.database.MAX_COMPACTION_WAIT_SECONDS", 0.1)
    marked.edit("[dashboard]", "[dashboard]\nenabled = false")
    record_audit(marked)

    with closing(sqlite3.connect(marked.folder / ".xdl/xdl.db")) as reader:
        reader.execute("BEGIN").execute("SELECT * FROM audits").fetchall()
        run = xdl("erase", marked.file)
        assert (run.status, "erase again" in run.err) == (2, True)
        reader.rollback()
        assert xdl("erase", marked.file).status == 0
        assert files_with_rows(marked) == set()


@pytest.mark.slow
def test_erasing_removes_rows_from_every_file_and_keeps_the_chain(marked):
    record_audit(marked, "--until", "2026-03-08")
    record_audit(marked)
    head = xdl("verify", marked.file, "--json").json["head"]
    assert files_with_rows(marked) >= {".db", ".html"}

    assert "1 audit." in xdl("erase", marked.file, "--until", "2026-03-08").out
    assert files_with_rows(marked) >= {".db", ".html"}
    snapshots = next(marked.folder.glob(".xdl/evidently/*/snapshots"))
    (marked.folder / f".xdl/reports/.{uuid4().hex}.tmp").write_text(CANARY)
    (snapshots / f".{uuid4()}.7.draft").write_text(CANARY)
    assert xdl("erase", marked.file, "--by", "dpo", "--why", "Retention.").status == 0

    assert files_with_rows(marked) == set()
    assert xdl("verify", marked.file, "--head", head).status == 0
    xdl("report", marked.file, "--out", marked.folder / "report.html")
    assert "Retention." in (marked.folder / "report.html").read_text()
