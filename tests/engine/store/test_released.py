"""Stores that releases wrote, compared with what those releases printed. See `released/save.py`."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import psycopg
import pytest

from tests.support.project import xdl
from tests.support.stores import sql
from xdl_monitor import load_settings
from xdl_monitor.store import open_store

RELEASES = sorted(dump.parent for dump in Path(__file__).parent.glob("released/*/sqlite.sql"))
NAMES = ("loans", "cards")
only_schema_1 = pytest.mark.parametrize("printed", RELEASES[:1], ids=["schema-1"], indirect=True)


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def printed(request, store_url, tmp_path, monkeypatch):
    """What the release printed for each audit name. Its project is in the working directory."""
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    kind = store_url.partition(":")[0]
    dump = Path(f"{kind}.sql").read_text("utf-8")
    if kind == "sqlite":
        Path(".xdl").mkdir()
        with closing(sqlite3.connect(".xdl/xdl.db")) as connection:
            connection.executescript(dump)
    else:
        with psycopg.connect(store_url) as connection:
            connection.execute(dump)
    for name in NAMES:
        append(f"{name}.toml", f'[store]\nurl = "{store_url}"')
    return json.loads(Path(f"{kind}.json").read_text("utf-8"))


def append(file, text):
    Path(file).write_text(f"{Path(file).read_text()}\n{text}\n")


def without_new_fields(now, then):
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: without_new_fields(now[key], then[key]) for key in now if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(without_new_fields, now, then))
    return now


def test_it_opens_whole_and_verifies_with_the_recorded_head(printed):
    for name, then in printed.items():
        file, head = f"{name}.toml", then["verify"]["head"]
        with open_store(load_settings(file)) as store:
            results = [store.get(audit["id"]).model_dump(mode="json") for audit in then["history"]]
        now = {
            "history": xdl("history", file, "--json").json,
            "findings": xdl("findings", file, "--all", "--json").json,
            "verify": xdl("verify", file, "--head", head, "--json").json,
            "results": results,
        }

        assert without_new_fields(now, then) == then
        assert now["verify"]["problems"] == []
    states = {finding["state"] for finding in printed["loans"]["findings"]}
    assert states == {"open", "acknowledged", "accepted", "resolved"}


def test_an_edit_of_its_blobs_is_still_found(printed):
    sql(load_settings("loans.toml"), "UPDATE blobs SET content = content || ' '")

    for name in NAMES:
        assert "blob" in xdl("verify", f"{name}.toml", "--json").json["problems"][0]


@only_schema_1  # later ones know which name holds a blob, so none is brought back
def test_its_erasure_holds_although_another_name_has_the_same_blobs(printed):
    settings = load_settings("loans.toml")
    *_, shared, _, erased = printed["loans"]["results"]
    (cards,) = printed["cards"]["results"]
    assert shared["explanations"] == cards["explanations"] != []
    # As if an audit of another name had brought back what was erased.
    sql(settings, f"INSERT INTO blobs VALUES ('{erased['withheld']}', 'brought back')")

    with open_store(settings) as store:
        assert store.get(erased["id"]).explanations == ()
    assert sql(settings, "SELECT * FROM blobs WHERE content = 'brought back'") == []
    assert "'cards' hold the same rows" in xdl("erase", "loans.toml").out

    with open_store(settings) as loans, open_store(load_settings("cards.toml")) as other:
        assert loans.get(shared["id"]).explanations == ()
        assert len(other.get(cards["id"]).explanations) == len(cards["explanations"])
    for name in NAMES:
        assert xdl("verify", f"{name}.toml", "--head", printed[name]["verify"]["head"]).status == 0


def test_a_report_is_written_from_it(printed):
    then = printed["loans"]

    for suffix in ("json", "html", "pdf"):
        assert xdl("report", "loans.toml", "--out", f"report.{suffix}").status == 0

    report = json.loads(Path("report.json").read_text("utf-8"))
    causes = {f["id"]: f["state"] for f in then["findings"] if not f.get("cause")}
    assert {f["id"]: f["state"] for f in report["findings"]} == causes
    assert report["verdict"]["status"] == "not_in_order"
    assert [erasure["by"] for erasure in report["erasures"]] == ["privacy"]
    html = Path("report.html").read_text("utf-8")
    assert then["verify"]["head"] in html


@only_schema_1
def test_its_report_says_which_figures_were_not_recorded_then(printed):
    assert xdl("report", "loans.toml", "--out", "report.html").status == 0

    assert "PSI and results by group were not recorded." in Path("report.html").read_text("utf-8")


def test_a_new_audit_keeps_its_decisions_and_sends_only_what_was_waiting(printed, webhook):
    then, troubles = printed["loans"], "SELECT name FROM troubles"
    of_cards = sql(load_settings("loans.toml"), f"{troubles} WHERE name = 'cards'")
    append("loans.toml", f'[alerts]\nurls = ["{webhook.url}"]')

    assert xdl("audit", "loans.toml", "--until", "2026-03-21T23:00").status == 0
    assert xdl("audit", "loans.toml", "--until", "2026-03-22T01:00").status == 0

    assert len(xdl("history", "loans.toml", "--json").json) == len(then["history"]) + 2
    now = {f["id"]: f["state"] for f in xdl("findings", "loans.toml", "--all", "--json").json}
    assert now.items() >= {f["id"]: f["state"] for f in then["findings"]}.items()
    assert webhook.news() == [("no_traffic", None)]
    assert sql(load_settings("loans.toml"), troubles) == of_cards
    for name in NAMES:
        assert xdl("verify", f"{name}.toml", "--head", printed[name]["verify"]["head"]).status == 0


def test_its_acceptances_lapse_when_the_figure_or_the_cut_off_changes(printed):
    def accepted():
        findings = xdl("findings", "loans.toml", "--json").json
        return {f["subject"]: f["history"][-1] for f in findings if f["acceptance"]}

    (second,) = (
        audit for audit in printed["loans"]["results"] if "03-15" in audit["window"]["until"]
    )
    (ratio,) = (f["estimate"] for f in second["findings"] if f["kind"] == "disparity")
    assert accepted()["sex"]["seen"]["estimate"] == ratio

    file = Path("loans.toml")
    file.write_text(file.read_text().replace("only =", 'disparity.favourable = "yes", only ='))
    traffic = pd.read_csv("traffic.csv", parse_dates=["time"])
    later = traffic.assign(id=traffic.id + len(traffic), time=traffic.time + pd.Timedelta(weeks=3))
    traffic = pd.concat([traffic, later])
    traffic.assign(income=traffic.income - 2 * (traffic.sex == "f")).to_csv("traffic.csv")
    for until in ("2026-03-22", "2026-03-29"):  # a wider gap may need a second window
        xdl("audit", "loans.toml", "--until", until)
    assert list(accepted()) == ["promo"]

    file.write_text(file.read_text().replace("classes =", "threshold = 0.6, classes ="))
    xdl("audit", "loans.toml", "--until", "2026-03-29")
    assert accepted() == {}


def test_a_rerun_blames_the_inputs_only_if_they_changed(printed):
    *_, latest, _, of_the_old_model = printed["loans"]["history"]

    def rerun(audit):
        return xdl("verify", "loans.toml", "--rerun", audit["id"], "--json").json["rerun"]

    assert rerun(latest)["outcome"] in ("same", "result_differs"), rerun(latest)
    assert "not the audited one" in rerun(of_the_old_model)["differences"][0]
    Path("traffic.csv").write_text(Path("traffic.csv").read_text().replace(",-1,", ",1,"))
    assert rerun(latest)["outcome"] == "inputs_changed"
