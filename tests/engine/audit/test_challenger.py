"""Comparing two models of different forms, which the one audit file does not both describe."""

import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from tests.support.models import linear_model
from xdl_monitor import InputError, compare
from xdl_monitor.audit.comparison.challenger import adapt
from xdl_monitor.audit.loading import InputLoader
from xdl_monitor.config import as_settings

RNG = np.random.default_rng(0)
ROWS = pd.DataFrame({"x": RNG.normal(size=400).round(3), "plan": RNG.choice(["a", "b"], 400)})
IS_BAD = RNG.random(400) < expit(3 * ROWS.x + 2 * (ROWS.plan == "a") - 1)
NAMES = np.where(IS_BAD, "bad", "good")
CODED = ROWS.assign(plan=(ROWS.plan == "a").astype(int))
CODES = {"categories": {"plan": ["b", "a"]}}


@pytest.fixture(autouse=True)
def _log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ROWS.assign(name=NAMES, is_bad=IS_BAD.astype(int)).to_csv("log.csv", index=False)


def booster(rows=CODED, outcomes=IS_BAD):
    model = lightgbm.LGBMClassifier(n_estimators=10, verbose=-1).fit(rows, outcomes.astype(int))
    model.booster_.save_model("m.txt")
    return model


def pipeline(last=None):
    encode = make_column_transformer((OneHotEncoder(), ["plan"]), remainder="passthrough")
    model = make_pipeline(encode, last or LogisticRegression()).fit(ROWS, NAMES)
    joblib.dump(model, "m.pkl")
    return model


def audit_file(path, label, traffic=(), **model):
    traffic = {"source": "log.csv", "label": label, **dict(traffic)}
    return as_settings({"model": {"path": path, "trust_code": True, **model}, "traffic": traffic})


def challenger(settings, other):
    """Return the other model's space, and the log's row for each of its rows."""
    adapted = adapt(settings, InputLoader.open(settings).load().traffic, other, None, None)
    cohort = InputLoader.open(adapted.settings).load().traffic
    return cohort.space, list(map(int, cohort.sample.ids))


def test_a_booster_gets_the_names_and_the_cut_off_in_its_own_order():
    pipeline()
    other = booster(pd.get_dummies(ROWS))

    space, rows = challenger(audit_file("m.pkl", "name", threshold=0.3), "m.txt")

    assert space.model.output_spec.classes == ("good", "bad")
    assert space.model.task.threshold == pytest.approx(0.7)
    np.testing.assert_allclose(space.scores, other.predict_proba(pd.get_dummies(ROWS))[rows])


def test_a_pipeline_keeps_its_cut_off_and_its_words():
    booster()
    other = pipeline(FixedThresholdClassifier(LogisticRegression(), threshold=0.8))
    settings = audit_file("m.txt", "is_bad", CODES, threshold=0.3, missing=-999)

    space, rows = challenger(settings, "m.pkl")

    assert space.model.output_spec.classes == ("1", "0")
    assert list(space.answers == 0) == list(other.predict(ROWS)[rows] == "bad")


def test_settings_for_the_current_output_are_not_passed_on():
    targets = np.column_stack([IS_BAD, ROWS.x > 1]).astype(int)
    joblib.dump(MultiOutputClassifier(LogisticRegression()).fit(CODED, targets), "two.pkl")
    other = booster(ROWS.astype({"plan": "category"}))
    settings = audit_file("two.pkl", "is_bad", CODES, output_name="0", output="probabilities")

    space, rows = challenger(settings, "m.txt")

    expected = other.predict_proba(ROWS.astype({"plan": "category"}))
    np.testing.assert_allclose(space.scores, expected[rows])


def test_probabilities_are_not_read_as_the_current_model_s_logits():
    linear_model("logits.onnx", [[0, 3]], then="Identity")
    linear_model("sigmoid.onnx", [[3]], then="Sigmoid")
    settings = audit_file("logits.onnx", "is_bad", {"features": ["x"]}, output="logits")

    space, rows = challenger(settings, "sigmoid.onnx")

    np.testing.assert_allclose(space.scores[:, 1], expit(3 * ROWS.x[rows]), atol=1e-6)


def test_the_comparison_says_how_it_read_the_classes_or_that_it_cannot():
    pipeline()
    booster(ROWS[["x"]])
    settings = audit_file("m.pkl", "name")

    assert "were read as 'good'" in compare(settings, "m.txt").warnings[0]

    booster(ROWS[["x"]] * 0)
    with pytest.raises(InputError, match="do not show which is which"):
        challenger(settings, "m.txt")
