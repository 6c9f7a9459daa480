"""Snapshots are what Evidently would make, and are rewritten only when they change."""

import json
import sys

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest
import requests
from evidently import DataDefinition, Dataset, Report
from evidently.core.report import Snapshot
from evidently.presets import DataDriftPreset
from evidently.sdk.models import DashboardModel, ProjectModel

from tests.support.boards import TODAY, Model
from tests.support.project import xdl
from tests.support.results import changed, found, night, night_of
from tests.support.services import run_command, stock_evidently
from xdl_dashboards.charts.specs import Bar
from xdl_evidently import AuditPreset, figures, publish, widgets
from xdl_evidently.ids import FLEET_ID, project_id
from xdl_flows.scheduling.servers import free_port
from xdl_monitor.results import Distribution, Passage, TextEvidence
from xdl_monitor.results.evidence import Stretch
from xdl_monitor.results.redaction import without_rows

PROMO = found("shortcut", "promo", measure="support", summary="Promo broke.")


def published(result, workspace):
    publish(result, workspace)
    (file,) = workspace.glob(f"{project_id(result.name)}/snapshots/*.json")
    return json.loads(file.read_text())


def series(snapshot):
    """Return each metric's value by its name and fields, as Evidently reads them."""
    return {
        str([(key, v) for key, v in m["config"].items() if key != "tests"]): m["value"]
        for m in snapshot.dict()["metrics"]
    }


def with_columns(before, now):
    tallies = [
        (Distribution(name="x", values=tuple(counts), counts=tuple(counts.values())),)
        for counts in (before, now)
    ]
    return changed(night(7, "passed"), distributions_before=tallies[0], distributions=tallies[1])


def graphs_in(part):
    if isinstance(part, dict) and part.get("type") == "big_graph":
        yield part["params"]
    elif isinstance(part, dict | list):
        for child in part.values() if isinstance(part, dict) else part:
            yield from graphs_in(child)


def test_evidently_and_plotly_read_all_that_is_published(awkward_result, tmp_path):
    result = changed(awkward_result, distributions_before=awkward_result.distributions)

    snapshot = published(result, tmp_path)

    read = Snapshot.load_dict(snapshot)
    made = Report([AuditPreset(without_rows(result))]).run(pd.DataFrame({"x": [1]}))
    assert series(read).items() >= series(made).items()
    assert [(t.id, t.description, t.status) for t in read.tests_results] == [
        (t.id, t.description, t.status) for t in made.tests_results
    ]
    assert len([go.Figure(graph) for graph in graphs_in(snapshot)]) > len(result.distributions)
    for project in (project_id(result.name), FLEET_ID):
        assert ProjectModel.parse_file(tmp_path / str(project) / "metadata.json").id == project
        dashboard = (tmp_path / str(project) / "dashboard.json").read_text()
        assert json.loads(DashboardModel.parse_raw(dashboard).json()) == json.loads(dashboard)


def test_a_finding_on_texts_points_to_its_examples_and_explains_its_table(tmp_path):
    rows = TextEvidence(title="Rows", passages=(Passage(stretches=(Stretch(text="secret"),)),))
    traits = (Distribution(name="text length in words", values=(3.0, 9.0), counts=(5, 5)),)
    result = night_of(7, found("inputs", "text", about="input"))
    checks = tuple(check.model_copy(update={"evidence": (rows,)}) for check in result.checks)
    result = changed(result, checks=checks, distributions=traits, distributions_before=traits)

    page = json.dumps(published(result, tmp_path))

    assert "Real rows are shown only in the audit" in page
    assert "secret" not in page
    assert "Eight in ten rows lie within each range" in page


def test_a_long_name_takes_two_lines_of_a_chart():
    bars = [Bar(name, 1, "grey", "") for name in ("words like sugar, <b> and banana", "a b")]

    (trace,) = figures.draw_bars(bars)["data"]

    assert trace["y"] == ["words like sugar,<br>&lt;b&gt; and banana", "a b"]


@pytest.mark.parametrize(
    ("before", "now"),
    [
        ({0: 220, 1: 130, 2: 40, 3.19: 10}, {0: 220, 1: 130, 2: 40, 3.17: 10}),
        ({-5: 30, 100: 70}, {7: 50, 250: 20}),
        ({4: 30}, {4: 10, 4.5: 10}),
        ({"a": 900, "b": 300}, {"a": 500, "b": 300, "c": 40}),
        ({"a": 50, "b": 30, "c": 20}, {"a": 90, "b": 70, "c": 30}),
        ({"a": 50, "b": 30}, {"a": 90, "b": 70, "c": 30}),
        ({"a": 50, "b": 30}, {"a": 60, "b": 70}),
        ({"a": 50}, {"a": 60}),
    ],
)
def test_drift_is_what_evidently_finds_in_the_same_rows(before, now, tmp_path):
    kind = "categorical_columns" if "a" in now else "numerical_columns"
    current, reference = (
        Dataset.from_pandas(
            pd.DataFrame({"x": np.repeat([*counts], [*counts.values()])}),
            DataDefinition(**{kind: ["x"]}),
        )
        for counts in (now, before)
    )
    with np.errstate(all="ignore"):
        theirs = series(Report([DataDriftPreset(num_method="wasserstein")]).run(current, reference))

    ours = series(Snapshot.load_dict(published(with_columns(before, now), tmp_path)))

    assert len(theirs) == 2
    for metric, value in theirs.items():
        assert ours[metric] == pytest.approx(value, abs=1e-9)


@pytest.mark.parametrize(
    ("before", "now", "verdict"),
    [({-1e308: 9}, {1e308: 9}, "Detected"), ({1e18: 9}, {1e18: 9}, "Not Detected")],
)
def test_huge_numbers_have_a_drift_table(before, now, verdict, tmp_path):
    table = published(with_columns(before, now), tmp_path)["widgets"][-1]

    assert [row["data_drift"] for row in table["params"]["data"]] == [verdict]
    json.dumps(table, allow_nan=False)


def test_publishing_imports_neither_evidently_nor_plotly(tmp_path):
    loans = Model(tmp_path / "loans", "loans", tmp_path / "workspace").publish(night(7, "passed"))
    blocked = "import sys; sys.modules.update(evidently=None, plotly=None); import xdl_flows.cli"

    ran = run_command(
        [sys.executable, "-c", f"{blocked}; xdl_flows.cli.main()", "publish", loans.settings.file]
    )

    assert ran.stdout == "The dashboard shows 1 audit, and no alert is waiting.\n"


@pytest.fixture(params=["folder", pytest.param("service", marks=pytest.mark.slow)])
def workspace(request, tmp_path):
    """The folder `workspace`, or the address of a service that keeps its files there."""
    if request.param == "folder":
        yield tmp_path / "workspace"
    else:
        with stock_evidently(tmp_path / "workspace", free_port(0)) as address:
            yield address


def test_only_what_has_changed_is_rewritten(workspace, tmp_path, monkeypatch):
    folder = tmp_path / "workspace"
    loans = Model(tmp_path / "loans", "loans", workspace)
    loans.publish(*(night_of(TODAY - days, PROMO) for days in (14, 7, 0)))
    own = folder / str(project_id("loans"))

    def rewritten(act=lambda: None):
        """Return what `act` and then `xdl publish` write: the model's snapshots, or other."""
        before = {file: file.stat().st_mtime_ns for file in folder.rglob("*.json")}
        act()
        assert xdl("publish", loans.settings.file).status == 0
        assert len([*own.glob("snapshots/*.json")]) == 3
        files = (f for f in folder.rglob("*.json") if before.get(f) != f.stat().st_mtime_ns)
        return sorted(f.parent.name if f.parent.parent == own else "other" for f in files)

    def delete_one():
        file = next(own.glob("snapshots/*.json"))
        if workspace != folder:
            requests.delete(f"{workspace}/api/projects/{own.name}/{file.stem}")
        file.unlink(missing_ok=True)

    assert rewritten() == []
    assert rewritten(delete_one) == ["snapshots"]
    assert rewritten(lambda: loans.accept(PROMO.id, "Known.")).count("snapshots") == 1
    monkeypatch.setattr(widgets, "_answers", lambda audit: [("", "As a new release words it.")])
    assert rewritten() == ["snapshots"] * 3
