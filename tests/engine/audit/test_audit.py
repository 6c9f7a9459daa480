import json
import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tests.support.models import logistic
from tests.support.pipelines import table_classifier
from xdl_flows.demo import lender
from xdl_monitor import InputError, assess, run_audit


def leaves(value, path=""):
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {k: v for key, item in items for k, v in leaves(item, f"{path}/{key}").items()}
    return {path: value}


@pytest.mark.slow
@pytest.mark.parametrize("family", ["trees", "mlp"])
def test_the_same_seed_gives_the_same_result_again_and_at_another_batch_size(tmp_path, family):
    rng = np.random.default_rng(0)
    data = lender.applications(1, 1500, rng).rename(columns={"outcome": "label"})
    features = ["income", "debt_ratio", "lifestyle_score", "employment", "partner_referral"]
    model = table_classifier(family, data, features, tmp_path / "model.onnx")

    def audit(seed=0, only=None, **serving):
        settings = {
            "seed": seed,
            "model": serving,
            "traffic": {"label": "label"},
            "policy": {"protected": ["sex"], "forbidden": ["lifestyle_score"]},
            "explain": {"rows": 30},
            "checks": {"only": only, "confounding": {"generators": 3, "exemplars": 400}},
        }
        return leaves(assess(model, data, settings).model_dump(mode="json", exclude={"cost"}))

    first = audit()
    assert "directional" in first.values()
    assert audit() == first
    assert audit(batch_size=37, threads=1) == pytest.approx(first, abs=1e-4)
    assert audit(seed=1, only=[])["/explanations/0/row"] != first["/explanations/0/row"]


def test_assess_touches_no_file_and_no_global_random_state(project, monkeypatch):
    def state():
        return set(project.folder.rglob("*")), pickle.dumps(np.random.get_bit_generator().state)

    monkeypatch.chdir(project.folder)
    before = state()
    data = project.traffic.assign(sex=project.traffic.income > 0)
    settings = {
        "traffic": {"features": ["income", "debt", "promo"]},
        "policy": {"protected": ["sex"]},
        "explain": {"rows": 5},
        "checks": {"confounding": {"generators": 3, "exemplars": 100}},
    }

    result = assess("model.onnx", pa.Table.from_pandas(data), settings)

    assert result.cost["confounding"].queries > 0  # so networks were trained
    assert state() == before


def test_run_audit_returns_the_documented_fields(project):
    result = json.loads(run_audit(project.file).model_dump_json())

    assert (result["format"], result["status"], result["revision"]) == (1, "complete", 1)
    assert result["window"] == {"since": "2026-03-07T23:55:01Z", "until": "2026-03-14T23:55:01Z"}
    assert result["rows"] | {"in_window": 2016, "sampled": 2016, "rejected": 0} == result["rows"]
    assert result["model"]["device"] in ("cpu", "cuda")
    assert len(result["explanations"]) == 20
    assert [a["row"] for a in result["anchors"][:20]] == [e["row"] for e in result["explanations"]]
    assert list(result["cost"]) == [
        "explain", "contributions", "reliance", "anchors", "summaries",
        "replay", "inputs", "forbidden", "shortcut", "performance", "segments", "leak", "proxy",
        "drift", "disparity", "confounding", "faithfulness", "impact",
    ]  # fmt: skip
    assert [(f["kind"], f["subject"]) for f in result["findings"]] == [
        ("shortcut", "promo"),
        ("leak", "income"),
    ]


def test_a_finding_keeps_its_id_between_audits(project):
    first = run_audit(project.file, until=pd.Timestamp("2026-03-08").to_pydatetime())
    second = run_audit(project.file)

    assert first.id != second.id
    assert first.findings[0].id == second.findings[0].id


def test_a_step_that_fails_leaves_an_incomplete_result_with_the_rest():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["a", "b"])

    def fails_on_large_batches(frame):
        if len(frame) > 1000:
            raise MemoryError("no room")
        return logistic(a=1)(frame)

    result = assess(
        fails_on_large_batches,
        data,
        {"traffic": {"features": ["a", "b"]}, "policy": {"forbidden": ["a"]}},
    )

    assert result.status == "incomplete"
    assert [(f.step, f.detail) for f in result.failures] == [("explain", "no room")]
    assert [finding.subject for finding in result.findings] == ["a"]


def test_assess_refuses_what_is_no_model(project):
    with pytest.raises(InputError, match="a fitted estimator, or a function"):
        assess(object(), project.traffic)


def test_telemetry_is_off_unless_the_user_turned_it_on():
    script = (
        "import os, xdl_flows; print(*map(os.getenv, ['ORT_DISABLE_TELEMETRY', 'DO_NOT_TRACK']))"
    )
    environment = {"PATH": os.environ["PATH"], "DO_NOT_TRACK": "0"}

    assert subprocess.check_output([sys.executable, "-c", script], env=environment).split() == [
        b"1",
        b"0",
    ]
