import hashlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tests.support.models import two_classes
from tests.support.project import xdl
from xdl_dashboards.report.html import as_html
from xdl_dashboards.report.outline import audit_document
from xdl_monitor import InputError, Settings, assess, run_audit
from xdl_monitor.checks.registry import plan_checks
from xdl_monitor.modalities.registry import MODALITIES
from xdl_monitor.results.redaction import without_rows

MANUAL = (Path(__file__).parents[2] / "docs/extending.md").read_text()
CHECK, PYPROJECT, BACKEND, TRAFFIC_SOURCE = re.findall(r"```\w+\n(.*?)```", MANUAL, re.DOTALL)


@pytest.mark.slow
def test_the_manuals_check_installs_and_raises_a_finding(tmp_path, project):
    (package := tmp_path / "package").mkdir()
    (package / "hedging.py").write_text(CHECK)
    (package / "pyproject.toml").write_text(PYPROJECT)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "--target", tmp_path / "site", package], check=True)
    project.file.write_text(f"{project.file.read_text()}\n[checks.hedging]\nmin_confidence = 0.99")

    run = subprocess.run(
        [sys.executable, "-m", "xdl_flows", "audit", project.file, "--json"],
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        capture_output=True,
    )

    (finding,) = (item for item in json.loads(run.stdout)["findings"] if item["kind"] == "hedging")
    assert (finding["measure"], finding["threshold"]) == ("confidence", 0.99)
    (report,) = project.file.parent.glob(".xdl/reports/*.html")
    assert "Is the model sure of its answers?" in report.read_text()
    assert len((CHECK + PYPROJECT).splitlines()) < 40


@pytest.mark.parametrize(
    ("source", "name", "cause"),
    [
        ("1 / 0", "broken", "cannot be loaded: division by zero"),
        ("Hedging = 1", "number", "must be a Check"),
        (CHECK, "misnamed", "must be a Check whose name is 'misnamed'"),
        (CHECK.replace('"hedging"', '"leak"'), "leak", "has a name that is taken"),
    ],
    ids=["broken", "no check", "misnamed", "taken"],
)
def test_a_faulty_entry_point_is_named(install, source, name, cause):
    install(source, "xdl_monitor.checks", name, "Hedging")

    with pytest.raises(InputError, match=f"{name}_package:Hedging .* {cause}"):
        plan_checks(Settings())


def test_the_manuals_back_end_is_audited_archived_and_rerun(install, project):
    as_onnx = run_audit(project.file)
    install(BACKEND, "xdl_monitor.backends", "weights", "JsonWeights")
    model = project.folder / "model.json"
    model.write_text('{"income": 2, "debt": -1, "promo": 2}')
    project.edit("model.onnx", "model.json")

    result = run_audit(project.file)

    assert result.model.sha256 == hashlib.sha256(model.read_bytes()).hexdigest()
    assert [(f.kind, f.subject) for f in result.findings] == [
        ("shortcut", "promo"),
        ("leak", "income"),
    ]
    assert result.findings[0].summary == as_onnx.findings[0].summary
    model.unlink()
    assert xdl("verify", project.file, "--rerun", result.id).status == 0


def test_init_writes_an_audit_file_for_an_installed_back_end(install, project):
    install(BACKEND, "xdl_monitor.backends", "weights", "JsonWeights")
    model, file = project.folder / "model.json", project.folder / "new.toml"
    model.write_text('{"income": 2, "debt": -1, "promo": 2}')

    run = xdl(
        "init", model, project.folder / "traffic.parquet", "--label", "outcome", "--out", file
    )

    assert run.status == 0
    assert run_audit(file).model.features == ("income", "debt", "promo")


def test_a_missing_file_is_named_before_an_installed_back_end_opens_it(install, project):
    install(BACKEND, "xdl_monitor.backends", "weights", "JsonWeights")
    project.edit("model.onnx", "absent.json")

    with pytest.raises(InputError, match=r"There is no model at .*absent\.json"):
        run_audit(project.file)


def test_the_manuals_source_gives_the_audit_that_parquet_gives(install, project):
    from_parquet = run_audit(project.file)
    install(TRAFFIC_SOURCE, "xdl_monitor.sources", "arrow", "ArrowFile")
    project.traffic.rename(columns=str.upper).to_feather(project.folder / "a.arrow", chunksize=500)
    project.edit("traffic.parquet", "a.arrow")

    assert run_audit(project.file).id == from_parquet.id


def test_a_new_kind_of_input_is_explained_and_checked(monkeypatch):
    monkeypatch.setitem(MODALITIES, "basket", "tests.support.baskets:BasketModality")
    rng = np.random.default_rng(0)
    products = ["beer", "bread", "eggs", "milk", "nappies", "tea"]
    baskets = pd.Series([";".join(rng.choice(products, 3, replace=False)) for _ in range(600)])
    baskets[0] += ";caviar"
    data = pd.DataFrame({"basket": baskets, "parent": baskets.str.contains("nappies") * 1})

    def model(texts):
        weights = {"nappies": 6, "beer": 6, "caviar": 1}
        margins = [sum(weights.get(item, 0) for item in text.split(";")) - 3 for text in texts]
        return two_classes(expit(margins))

    settings = {
        "traffic": {"kind": "basket", "label": "parent"},
        "explain": {"rows": 600, "samples": 100},
        "anchors": {"rows": 5},
    }
    result = assess(model, data, settings)

    assert result.status == "complete"
    assert {item.feature for item in result.importance[:2]} == {"beer", "nappies"}
    assert [f.subject for f in result.findings if f.kind == "shortcut"] == ["beer"]
    assert len(result.anchors) == 5
    assert "nappies" in as_html(audit_document(result))
    assert "caviar" in [item.feature for item in result.importance]
    assert "caviar" not in without_rows(result).model_dump_json()


def test_an_unknown_kind_of_input_is_named():
    with pytest.raises(InputError, match=r"traffic.kind: 'tabel' is not a kind of input.*table"):
        assess(len, pd.DataFrame(), {"traffic": {"kind": "tabel"}})
