"""A pickled pipeline and a raw CSV, through each command."""

import pickle
from pathlib import Path

import cloudpickle
import joblib
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from tests.support.estimators import CUSTOMERS, LATE, WritesAFile
from tests.support.project import xdl

QUICK = """
[explain]
rows = 10
samples = 300
[anchors]
rows = 0
[checks]
only = ["shortcut"]
[dashboard]
enabled = false
"""


@pytest.fixture
def pipeline(tmp_path, monkeypatch):
    """Save a model that relies on `branch`, and a log in which that says nothing of the outcome."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    log = pd.DataFrame(
        {
            "request_id": range(1500),
            "income": rng.normal(size=1500).round(3),
            "branch": rng.choice(["007", "120"], 1500),
        }
    )
    log["late"] = (rng.random(1500) < expit(2 * log.income)).astype(int)
    log.to_csv("log.csv", index=False)
    training = log.assign(branch=np.where(log.late ^ (rng.random(1500) < 0.1), "007", "120"))
    own_code = FunctionTransformer(pd.DataFrame)
    encoder = make_pipeline(own_code, OneHotEncoder(handle_unknown="ignore"))
    columns = make_column_transformer((encoder, ["branch"]), ("passthrough", ["income"]))
    model = make_pipeline(columns, LogisticRegression()).fit(training, training.late)
    Path("model.joblib").write_bytes(pickle.dumps((WritesAFile(tmp_path / "ran"), model)))
    return model, log


def init(folder):
    run = xdl("init", "model.joblib", "log.csv", "--label", "late", "--trust-code")
    assert run.status == 0, run
    file = folder / "audit.toml"
    file.write_text(file.read_text().partition("[explain]")[0] + QUICK)
    return file


def test_each_command_works_with_trust_and_runs_nothing_without(tmp_path, pipeline):
    model, log = pipeline
    file = init(tmp_path)

    result = xdl("audit", file, "--json").json

    assert [(f["kind"], f["subject"]) for f in result["findings"]] == [("shortcut", "branch")]
    row = log.index[log.branch == "120"][0]  # alone, it would be read as a number
    explained = xdl("explain", file, "--row", row, "--json").json
    assert explained["score"] == pytest.approx(model.predict_proba(log)[row].max(), abs=1e-6)
    saved = (tmp_path / "model.joblib").rename(tmp_path / "moved.joblib")
    assert xdl("verify", file, "--rerun", result["id"], "--json").json["rerun"]["outcome"] == "same"

    saved.rename(tmp_path / "model.joblib")
    (mark := tmp_path / "ran").unlink()
    file.write_text(file.read_text().replace("trust_code = true", ""))
    for command in (
        ["init", "model.joblib", "log.csv", "--out", "other.toml"],
        ["audit", file],
        ["explain", file, "--row", "1"],
        ["compare", file, "model.joblib"],
        ["verify", file, "--rerun", result["id"]],
    ):
        run = xdl(*command)
        assert run.status, command
        assert "trust_code" in run.out + run.err, command
    assert not mark.exists()


def test_a_challenger_needs_trust_too(project):
    mark, challenger = project.folder / "ran", project.folder / "other.pkl"
    challenger.write_bytes(pickle.dumps(WritesAFile(mark)))
    project.edit("[explain]", "sample = 200\n[explain]")

    assert "trust_code" in xdl("compare", project.file, challenger).err
    assert not mark.exists()


def test_init_gives_own_code_the_columns_that_it_names(tmp_path, monkeypatch):
    class AddMonth(TransformerMixin, BaseEstimator):
        def fit(self, frame, outcomes=None):
            return self

        def transform(self, frame):
            return frame.assign(month=frame["joined"].dt.month).drop(columns="joined")

    monkeypatch.chdir(tmp_path)
    log = CUSTOMERS[["id", "joined", "member", "late"]].rename(columns={"member": "sex"})
    model = make_pipeline(AddMonth(), LogisticRegression()).fit(log[["joined", "sex"]], LATE)
    Path("model.joblib").write_bytes(cloudpickle.dumps(model))
    log.to_csv("log.csv", index=False)

    assert 'features = ["joined", "sex"]' in init(tmp_path).read_text()


def test_init_finds_that_a_pipeline_takes_texts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(CUSTOMERS.note, LATE)
    joblib.dump(model, "model.joblib")
    CUSTOMERS[["id", "note", "late"]].to_csv("log.csv", index=False)

    text = init(tmp_path).read_text()

    assert 'kind = "text"' in text
    assert 'features = ["note"]' in text
