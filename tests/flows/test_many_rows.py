"""`xdl explain` with many rows."""

import csv

import pytest

from tests.support.project import xdl
from xdl_flows.reasons_files import read_ids
from xdl_monitor.config import load_settings


def test_a_row_gets_the_same_answer_alone_or_among_many(project):
    project.edit('label = "outcome"', "sample = 300")

    alone = xdl("explain", project.file, "r7", "--json").json
    many = xdl("explain", project.file, "r4000", "r7", "--row", "r3000", "r7", "--json").json

    assert [row["row"] for row in many] == ["r4000", "r7", "r3000"]
    assert many[1] == {name: alone[name] for name in many[1]}
    total = alone["base"] + sum(item["contribution"] for item in alone["contributions"])
    assert total == pytest.approx(alone["score"], abs=1e-9)
    assert alone["compared_with"] == "the average of 300 rows from the window"


def test_more_rows_may_be_asked_for_than_the_sample_holds(project):
    project.edit('label = "outcome"', "sample = 50")
    ids = project.folder / "ids.txt"
    ids.write_text("\r\n".join(project.traffic.request_id[:60]), "utf-16")

    shown = xdl("explain", project.file, "--ids", ids).out

    assert shown.count("\nRow r") == shown.count("\n1. ") == 60


def test_ids_stay_text_from_one_csv_to_the_other_and_unknown_ones_are_named(project):
    project.traffic.loc[:1, "request_id"] = ["=1+1", "007"]
    project.save(project.traffic)
    ids, out = project.folder / "ids.csv", project.folder / "reasons.csv"
    ids.write_text("note;id\na;'=1+1\nb;gone\nc;'007\n")

    run = xdl("explain", project.file, "--ids", ids, "--csv", out)

    assert (run.status, "no row whose request_id is 'gone'" in run.err) == (2, True)
    rows = list(csv.DictReader(out.read_text().splitlines()))
    assert [row["id"] for row in rows] == ["'=1+1", "'007"]
    assert all(f"chance of outcome = {row['prediction']}." in row["reason_1"] for row in rows)


@pytest.mark.parametrize(
    "content",
    [
        "Request ID,note\n007,x\na|b,y\n",
        "# Exported today\nrequest_id,note\n007,x\n   \na|b,y\n",
        "sep=;\nnote; ID\nx;007\ny;a|b\n",
        "id\n007\na|b\n",
        "007\na|b\n",
    ],
)
def test_ids_are_found_under_a_title_or_a_respelt_heading(project, content):
    ids = project.folder / "ids.csv"
    ids.write_text(content)

    assert read_ids(str(ids), load_settings(project.file)) == ["007", "a|b"]


@pytest.mark.parametrize(
    ("content", "more", "message"),
    [
        ("id\n", [], "holds no ids"),
        ("a,b\nr1,r2\n", [], "no column named 'request_id'"),
        ("r1\n", ["--csv", "ids.csv"], "Write elsewhere"),
        ("r1\n", ["--ids", "absent.txt"], "Cannot read absent.txt"),
        ("x\ny\n", [], "is any of 'x' and 'y'"),
    ],
)
def test_a_file_of_ids_that_cannot_be_used_is_refused(project, monkeypatch, content, more, message):
    monkeypatch.chdir(project.folder)
    (project.folder / "ids.csv").write_text(content)

    run = xdl("explain", project.file, "--ids", "ids.csv", *more)

    assert (run.status, message in run.err) == (2, True), run.err
