"""Each project in examples/ is prepared and audited, and shows what the README says of it."""

import re
import tomllib
from pathlib import Path

import nbformat
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from nbclient import NotebookClient

from tests.support.examples import prepare_example
from tests.support.models import draws_meeting
from tests.support.pipelines import text_classifier
from tests.support.project import xdl
from xdl_monitor import AuditResult

pytestmark = pytest.mark.slow


def reduced_and_as_shipped(settings):
    """Run a test with these settings, which save work, and in the soak tests without them."""
    return pytest.mark.parametrize(
        "settings",
        [
            pytest.param(settings, id="reduced"),
            pytest.param("", id="shipped", marks=pytest.mark.soak),
        ],
    )


@reduced_and_as_shipped(
    "[explain]\nrows = 50\n[anchors]\nrows = 40\n"
    "[checks.confounding]\ngenerators = 3\nexemplars = 100"
)
def test_the_adult_example_and_its_anchors_on_independent_draws(public_data, tmp_path, settings):
    file = prepare_example(
        "adult", tmp_path, public_data / "adult/adult.parquet", settings=settings
    )

    result = AuditResult.model_validate(xdl("audit", file, "--json").json)

    assert (result.status, result.rows.sampled) == ("complete", 5000)
    assert len(result.anchors) >= (40 if settings else 500)
    assert result.rule_book.coverage > 0.6
    assert ("forbidden", "race") in {(f.kind, f.subject) for f in result.findings}
    assert len(list(tmp_path.glob(".xdl/evidently/*/snapshots/*.json"))) == 2
    traffic = pd.read_parquet(tmp_path / "traffic.parquet")[list(result.model.features)]
    traffic = traffic.astype(dict.fromkeys(traffic.select_dtypes("number"), "float32"))
    runtime = onnxruntime.InferenceSession(
        tmp_path / "model.onnx", providers=["CPUExecutionProvider"]
    )
    rng = np.random.default_rng(0)
    certified = {anchor.conditions: anchor for anchor in result.anchors if anchor.is_certified}
    assert certified
    for anchor in certified.values():
        draws = draws_meeting(traffic, anchor.conditions, 10_000, rng)
        labels = runtime.run(None, {name: draws[[name]].to_numpy() for name in draws})[0]
        assert np.mean(labels == anchor.prediction) >= 0.95


@reduced_and_as_shipped("[explain]\nrows = 50\n[anchors]\nrows = 10")
def test_the_mortgages_example_finds_the_leak(tmp_path, settings):
    file = prepare_example("mortgages", tmp_path, settings=settings)

    findings = xdl("audit", file, "--json").json["findings"]

    assert [finding["subject"] for finding in findings if finding["kind"] == "leak"] == ["typur"]


@reduced_and_as_shipped("[explain]\nrows = 10\n[anchors]\nrows = 1")
def test_the_wolves_example_sees_the_snow(tmp_path, page, settings):
    file = prepare_example("wolves", tmp_path, settings=settings)

    result = xdl("audit", file, "--json").json

    assert {f["subject"] for f in result["findings"]} & {"colour white", "colour green"}
    page.goto(next(tmp_path.glob(".xdl/reports/*.html")).as_uri())
    assert page.locator("#findings img").first.evaluate("image => image.naturalWidth") == 96
    assert [url for url in page.requests_seen if not url.startswith(("file:", "data:"))] == []
    written = xdl(
        "init", tmp_path / "model.onnx", tmp_path / "images", "--out", tmp_path / "new.toml"
    )
    assert (written.status, "needs a change" in written.out) == (0, False)


@pytest.fixture
def newsgroups(public_data):
    return public_data / "newsgroups_religion/newsgroups_religion.parquet"


@reduced_and_as_shipped("[explain]\nrows = 50\n[anchors]\nrows = 2")
def test_the_newsgroups_model_reads_headers(newsgroups, tmp_path, settings):
    file = prepare_example("newsgroups", tmp_path, newsgroups, settings=settings)

    result = xdl("audit", file, "--json").json

    features = (item["feature"] for item in result["importance"])
    words = [name for name in features if not name.startswith("words like ")]
    assert {"nntp", "posting", "host"} <= set(words[:20])
    assert "forbidden" in {finding["kind"] for finding in result["findings"]}


@pytest.mark.soak
def test_a_newsgroups_model_that_was_trained_without_headers_does_not(newsgroups, tmp_path):
    file = prepare_example("newsgroups", tmp_path, newsgroups)
    train = pd.read_parquet(newsgroups).query("split == 'train'")
    header_lines = r"\A(?:.+\n)+"
    bodies = [re.sub(header_lines, "", text) for text in train.text]
    text_classifier(bodies, train.label, tmp_path / "model.onnx", c=10)

    findings = xdl("audit", file, "--json").json["findings"]

    assert "forbidden" not in {finding["kind"] for finding in findings}


@reduced_and_as_shipped(
    "[explain]\nrows = 30\n[anchors]\nrows = 5\n[checks]\nonly = ['leak', 'proxy', 'disparity']"
)
def test_the_notebook_finds_the_leak_and_then_the_unequal_treatment(
    tmp_path, monkeypatch, settings
):
    for variable in ("IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(variable, str(tmp_path / "jupyter"))
    folder = tmp_path / "work"
    folder.mkdir()
    notebook = nbformat.read(
        Path(__file__).parents[2] / "examples/notebook/audit.ipynb", as_version=4
    )
    assert not any(cell.get("outputs") for cell in notebook.cells)
    if settings:
        with_less_work = f"""import functools, xdl_monitor
xdl_monitor.assess = functools.partial(xdl_monitor.assess, settings={tomllib.loads(settings)})"""
        notebook.cells.insert(0, nbformat.v4.new_code_cell(with_less_work))

    NotebookClient(notebook, resources={"metadata": {"path": folder}}).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert {output.output_type for output in outputs} == {"execute_result"}  # nothing is printed
    shown = [output.data for output in outputs if "AuditResult" in output.data["text/plain"]]
    before, after = (data["text/plain"] for data in shown)
    assert "(leak): Is purchaser_type known" in before
    assert "purchaser_type" not in after
    assert "race" in after
    assert all("<svg" in data["text/html"] for data in shown)
    assert [path.name for path in folder.iterdir()] == ["audit.html"]
