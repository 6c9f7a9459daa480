"""Messages that must say only what holds for the model at hand."""

import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline

from tests.support.models import reviews
from tests.support.project import xdl
from xdl_dashboards.wording import contributions
from xdl_monitor.audit.in_memory import load_from_memory
from xdl_monitor.results import Attribution

RNG = np.random.default_rng(0)
ROWS = pd.DataFrame(RNG.normal(size=(300, 2)), columns=["a", "b"])


class Labeller:
    feature_names_in_ = np.array(["a", "b"], object)

    def fit(self, rows, outcomes):
        return self

    def predict(self, rows):
        return np.where(rows["a"] > 0, "high", "low")


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def init(model, log, *options):
    joblib.dump(model, "m.pkl")
    log.to_csv("log.csv", index=False)
    return xdl("init", "m.pkl", "log.csv", "--trust-code", *options)


def test_a_label_is_given_no_likelihood():
    init(Labeller(), ROWS.assign(a=ROWS.a.mask(ROWS.index == 0, 1)))

    shown = xdl("explain", "audit.toml", "--row", 0).out
    assert shown.splitlines()[0] == "Row 0: the model predicts “high”."


@pytest.mark.parametrize(
    ("cut_off", "ending"),
    [(0.15, "and gives this answer from 15% upwards."), (None, "more than for any other answer.")],
)
def test_an_answer_with_a_low_chance_says_why_it_is_the_answer(cut_off, ending):
    row = Attribution(row="7", prediction="1", label="churn = Yes", score=0.2, cut_off=cut_off)

    assert contributions.title(row) == (
        f"Row 7: the model predicts churn = Yes. It puts the chance of that at 20%, {ending}"
    )


def test_the_order_of_named_features_is_not_blamed():
    model = LogisticRegression().fit(ROWS, ROWS.a > 0)

    inputs = load_from_memory(model, ROWS.assign(y=ROWS.a < 0), {"traffic": {"label": "y"}})

    assert "no better than chance" in inputs.warnings[0]
    assert "traffic.features" not in inputs.warnings[0]


def test_an_unknown_target_is_not_announced():
    model = MultiOutputRegressor(KNeighborsRegressor()).fit(ROWS, ROWS)

    run = init(model, ROWS, "--output-name", "price")

    assert "none named 'price'" in run.out
    assert "Target:" not in run.out


def test_many_columns_of_unseen_categories_make_one_warning():
    table = pd.DataFrame(RNG.choice(["x", "y"], (300, 4)), columns=list("pqrs"))
    model = lightgbm.LGBMClassifier(n_estimators=2, verbose=-1)
    model.fit(table.astype("category"), table.p == "x")
    table.loc[:29] = table.loc[:59, "r"] = "z"

    (warning,) = load_from_memory(model, table).warnings

    assert warning.startswith("4 columns hold categories")
    assert "Most are in 'r', in 20% of rows ('z')" in warning


def test_init_does_not_give_its_trial_s_size_as_the_audit_s(monkeypatch):
    monkeypatch.setattr("xdl_monitor.modalities.text.modality.affordable_queries", lambda *_: 9000)
    log = pd.DataFrame({"text": reviews(300, RNG)})
    model = make_pipeline(TfidfVectorizer(), LogisticRegression())

    run = init(model.fit(log.text, log.text.str.endswith("good")), log)

    assert run.status == 0, run
    assert "samples 200" not in run.out
