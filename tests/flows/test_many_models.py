"""`status`, `audit`, `findings` and `report` on many files."""

import json
import re
import shutil
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest
from pypdf import PdfReader
from sqlalchemy import Pool, event

from tests.support.fleet import POLICY, add_model, set_up
from tests.support.project import xdl
from xdl_dashboards.inventory.lines import read_line
from xdl_monitor.config import load_settings
from xdl_monitor.store import open_store, store_reader

DISTANT = f"0 3 1 {(datetime.now(UTC) + timedelta(days=40)).month} *"


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """A folder with a model in each state, and the run that audited it."""
    folder = set_up(tmp_path_factory.mktemp("fleet"))
    add_model(folder, "broken", more="sede = 1")
    add_model(folder, "faulty", "model")
    add_model(folder, "sound")
    run = xdl("audit", folder, "--json", "--fail-on", "warning")
    week_ago = datetime.now(UTC) - timedelta(days=8)
    xdl("audit", add_model(folder, "stale"), "--until", week_ago.isoformat())
    add_model(folder, "new")
    return folder, run


def test_a_broken_file_stops_no_audit_and_the_exit_status_is_the_worst(fleet):
    folder, run = fleet

    assert [result["name"] for result in run.json] == ["faulty", "sound"]
    assert run.status == 2
    assert "broken.toml: sede is not a setting" in run.err
    pair = [folder / "models/faulty.toml", folder / "models/sound.toml"]
    gated = xdl("audit", *pair, "--fail-on", "warning")
    assert gated.status == 1
    assert "2 models: 1 not in order" in gated.out


def test_status_lists_the_worst_first(fleet):
    folder, _ = fleet

    run = xdl("status", folder, "--json")

    assert [(line["name"], line["verdict"], line["freshness"]) for line in run.json] == [
        (str(folder / "models/broken.toml"), "broken", "unknown"),
        ("faulty", "not_in_order", "fresh"),
        ("stale", "overdue", "overdue"),
        ("new", "never_audited", "unknown"),
        ("sound", "not_assessed", "fresh"),
    ]
    assert [finding["subject"] for finding in run.json[1]["open_findings"]] == ["promo"]
    assert run.status == 2
    *table, command = xdl("status", folder).out.splitlines()
    assert max(map(len, table)) <= 80
    assert command.endswith(f"faulty.toml {run.json[1]['open_findings'][0]['id']}")


@pytest.mark.parametrize(
    ("cron", "freshness"), [("@hourly", "overdue"), (DISTANT, "fresh"), (None, "fresh")]
)
def test_freshness_goes_by_the_schedule_or_else_the_window(fleet, tmp_path, cron, freshness):
    file = tmp_path / "audit.toml"
    schedule = f'schedule.cron = "{cron}"' if cron else ""
    file.write_text(f'extends = "{fleet[0]}/models/sound.toml"\nname = "sound"\n{schedule}')
    settings, later = load_settings(file), datetime.now(UTC) + timedelta(hours=5)

    with store_reader() as store_of:
        line = read_line(str(file), settings, store_of(settings), later)

    assert line.freshness == freshness


def test_a_failed_audit_does_not_look_healthy(tmp_path):
    file = add_model(set_up(tmp_path), "sound")
    xdl("audit", file)
    (tmp_path / "sound.onnx").rename(tmp_path / "kept.onnx")

    assert xdl("audit", file).status == 2
    assert xdl("status", file, "--json").json[0]["verdict"] == "failed"

    (tmp_path / "kept.onnx").rename(tmp_path / "sound.onnx")
    xdl("audit", file)
    assert xdl("status", file, "--json").json[0]["verdict"] == "not_assessed"


def test_status_names_a_missing_model_before_any_audit(tmp_path):
    add_model(set_up(tmp_path), "lost", "absent")
    add_model(tmp_path, "versioned", "{version}", 'traffic.version = "version"')

    lost, versioned = xdl("status", tmp_path, "--json").json

    assert (lost["verdict"], versioned["verdict"]) == ("failed", "never_audited")
    assert "no model at ../absent.onnx" in lost["reasons"][0]


@pytest.mark.parametrize("slip", ["seed = ", '[explain\nname = "other"', "[report]\n[report]"])
def test_a_file_that_is_not_toml_still_alerts(tmp_path, webhook, slip):
    more = f'{slip}\n[alerts]\nurls = [\n  "{webhook.url}",\n]'
    file = add_model(set_up(tmp_path), "slipped", more=more)

    run = xdl("audit", tmp_path)

    (alert,) = (message["alert"] for message in webhook.messages())
    assert (alert["name"], alert["event"]) == ("slipped", "failed")
    assert f"Error: {file} is not valid TOML" in run.err


def test_status_creates_nothing(tmp_path):
    add_model(set_up(tmp_path), "sound")
    add_model(tmp_path, "unused", more='store.url = "sqlite:///empty.db"')
    (empty := tmp_path / "models/empty.db").touch()
    before = set(tmp_path.rglob("*"))

    run = xdl("status", tmp_path)

    assert (run.status, "2 never audited" in run.out) == (0, True)
    assert (set(tmp_path.rglob("*")), empty.stat().st_size) == (before, 0)


def test_two_files_with_one_name_in_one_store_are_refused(tmp_path):
    text = add_model(set_up(tmp_path), "a").read_text()
    (tmp_path / "models/copy.toml").write_text(text)
    (tmp_path / "models/apart.toml").write_text(f'{text}store.url = "sqlite:///own.db"')

    run = xdl("audit", tmp_path, "--json")

    assert (run.status, len(run.json)) == (2, 1)
    assert "copy.toml are named 'a' in one store" in run.err
    assert not (tmp_path / "all.db").exists()


def test_findings_of_many_say_whose_they_are(fleet, monkeypatch):
    folder, _ = fleet
    faulty = folder / "models/faulty.toml"

    run = xdl("findings", folder, "--json")

    ((name, finding_id),) = [(finding["name"], finding["id"]) for finding in run.json]
    assert (name, run.status) == ("faulty", 2)
    assert "No audit has finished: new." in run.err
    assert xdl("findings", faulty, folder / "models/sound.toml", "--json").json == run.json
    assert xdl("findings", folder, finding_id[:5], "--json").json["id"] == finding_id
    monkeypatch.chdir(folder)
    (folder / finding_id[:5]).mkdir()
    assert xdl("findings", faulty, finding_id[:5], "--json").json["id"] == finding_id


def test_a_report_of_many_opens_with_an_inventory(fleet, tmp_path):
    folder, _ = fleet

    runs = [
        xdl("report", folder, "--out", tmp_path / f"all.{kind}") for kind in ("json", "html", "pdf")
    ]

    assert [run.status for run in runs] == [2, 2, 2]
    content = json.loads((tmp_path / "all.json").read_text())
    assert content["inventory"] == xdl("status", folder, "--json").json
    assert [report["name"] for report in content["reports"]] == ["faulty", "stale", "sound"]
    html = (tmp_path / "all.html").read_text()
    ids = re.findall(r'<(?:section|div class="part") id="([^"]+)"', html)
    assert len(ids) == len(set(ids))
    assert set(re.findall(r'<a href="#([^"]+)"', html)) <= set(ids)
    first_page = PdfReader(tmp_path / "all.pdf").pages[0].extract_text()
    for text in (html.partition('class="part"')[0], first_page):
        for words in ("Risk", "shortcut: promo", "never audited", "overdue", "sede is not"):
            assert words in " ".join(text.split())


def test_the_inventory_of_a_past_period_is_as_it_stood(fleet, tmp_path):
    until = datetime.now(UTC) - timedelta(days=2)

    xdl("report", fleet[0], "--until", until.isoformat(), "--out", tmp_path / "past.json")

    lines = {
        line["name"]: line for line in json.loads((tmp_path / "past.json").read_text())["inventory"]
    }
    assert (lines["faulty"]["verdict"], lines["faulty"]["open_findings"]) == ("not_assessed", [])
    assert "only 1 of the" in lines["stale"]["reasons"][0]


def test_the_report_gives_the_origins_of_its_audit_and_no_secret(tmp_path):
    file = add_model(set_up(tmp_path), "sound", more="traffic.sample = 900")
    policy, out = tmp_path / "policy.toml", tmp_path / "report.json"
    first = xdl("audit", file, "--json").json
    add_model(tmp_path, "sound")
    policy.write_text(f"{POLICY}sample = 900")
    assert xdl("audit", file, "--json").json["id"] == first["id"]
    policy.write_text(f'{POLICY}[alerts]\nurls = ["slack://s3cret/x", "${{HOOK}}/s3cret"]')

    xdl("report", file, "--out", out)

    report = json.loads(out.read_text())
    shown = {
        s["key"]: (s["value"], s["origin"]) for s in report["settings"] + report["settings_today"]
    }
    assert shown["traffic.sample"] == (900, "this file")
    assert shown["explain.rows"] == (5, "../policy.toml")
    assert shown["traffic.window"] == ("7d", "default")
    assert shown["alerts.urls"] == (["slack://…", "${HOOK}…"], "../policy.toml")
    assert "s3cret" not in out.read_text()


def test_an_inherited_glob_is_read_from_the_policy_s_folder(fleet, tmp_path):
    file = tmp_path / "team/audit.toml"
    (tmp_path / "logs").mkdir()
    shutil.copy(fleet[0] / "traffic.parquet", tmp_path / "logs")
    (tmp_path / "policy.toml").write_text(POLICY.replace("traffic.parquet", "logs/*.parquet"))
    file.parent.mkdir()
    file.write_text(
        f'extends = "../policy.toml"\nname = "sound"\nmodel.path = "{fleet[0]}/sound.onnx"'
    )

    audit_id = xdl("audit", file, "--json").json["id"]

    assert audit_id == fleet[1].json[1]["id"]
    assert xdl("verify", file, "--rerun", audit_id, "--json").json["rerun"]["outcome"] == "same"


def test_models_that_share_a_store_are_read_on_one_connection(tmp_path, store_url):
    set_up(tmp_path)
    files = [add_model(tmp_path, name, more=f'store.url = "{store_url}"') for name in "abc"]
    assert {line["verdict"] for line in xdl("status", *files, "--json").json} == {"never_audited"}
    with store_reader() as store_of:
        assert store_of(load_settings(files[0])) is None
    with open_store(load_settings(files[0])) as store:
        store.note_failed_attempt()
    connections = mock.Mock()

    event.listen(Pool, "connect", connections)
    try:
        lines = xdl("status", *files, "--json").json
    finally:
        event.remove(Pool, "connect", connections)

    assert [line["verdict"] for line in lines] == ["failed", "never_audited", "never_audited"]
    assert connections.call_count == 1


def test_findings_tell_failed_audits_from_none(tmp_path):
    new = add_model(set_up(tmp_path), "new")
    failing = add_model(tmp_path, "failing", more='traffic.id = "no_such_column"')
    with open_store(load_settings(failing)):
        assert xdl("audit", failing).status == 2

    assert xdl("findings", tmp_path).out.splitlines() == [
        "No audit has finished: new. If one was tried, `xdl audit` shows why it failed.",
        "Every audit has failed: failing. `xdl audit` shows why.",
    ]
    assert xdl("findings", failing).out.startswith("Every audit has failed: failing.")
    assert xdl("findings", new).out.startswith("No audit has finished: new.")


def test_a_first_audit_that_fails_and_alerts_leaves_word(tmp_path, webhook):
    more = f'traffic.id = "no_such_column"\nalerts.urls = ["{webhook.url}"]'
    failing = add_model(set_up(tmp_path), "failing", more=more)

    assert xdl("audit", failing).status == 2

    assert xdl("findings", failing).out.startswith("Every audit has failed: failing.")
    assert f"xdl audit {failing}" in webhook.messages()[0]["message"]
