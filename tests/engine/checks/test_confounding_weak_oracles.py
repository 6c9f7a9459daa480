"""What the confounding check says where an attribute is hard to read, or has rare groups."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtr, ndtri

from tests.support.checks import run_check
from tests.support.models import linear_model, logistic, measure_of
from xdl_monitor.checks.confounding import Confounding

FEATURES = ["merit", "luck", "proxy"]
ROWS = 4000


@pytest.fixture
def audit(tmp_path):
    """Run the check with a generator whose latent is the row itself, so that none is trained."""
    path = str(linear_model(tmp_path / "identity.onnx", np.eye(3), then="Identity"))

    def run(model, data, protected=("sex",), **settings):
        options, policy = {"encoder": path, "decoder": path}, {"protected": list(protected)}
        return run_check(
            Confounding, model, data, options, features=FEATURES, policy=policy, **settings
        )

    return run


def people(accuracy):
    """Return rows whose proxy reveals their sex with this accuracy. Merit decides the outcome."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(ROWS, 3)), columns=FEATURES)
    is_man = rng.random(ROWS) < 0.5
    data["proxy"] += ndtri(accuracy) * np.where(is_man, 1, -1)
    outcomes = rng.random(ROWS) < ndtr(data.merit)
    return data.assign(sex=np.where(is_man, "man", "woman"), y=outcomes)


@pytest.mark.parametrize("accuracy", [0.65, 0.9])
def test_the_verdicts_do_not_depend_on_the_oracles_skill(audit, accuracy):
    data = people(accuracy)

    biased = audit(logistic(merit=1, proxy=1), data, label="y")
    blind = audit(logistic(merit=1), data, label="y")

    assert (biased.status, blind.status) == ("flagged", "passed")
    assert measure_of(blind, "oracle_accuracy", "sex").value == pytest.approx(accuracy, abs=0.02)


def test_even_a_strong_lean_is_a_warning_since_a_true_predictor_can_reveal_a_group(audit):
    data = people(0.9)
    # The model gives the true probability, so it is the best that there can be.
    data["y"] = np.random.default_rng(1).random(ROWS) < expit(data.merit + 2 * data.proxy)

    (flag,) = audit(logistic(merit=1, proxy=2), data, label="y").flags

    assert flag.measure.interval[0] > 0.3
    assert flag.severity == "warning"


def test_the_rest_of_the_window_settles_what_the_sample_cannot(audit):
    data, model = people(0.65), logistic(merit=1)

    alone = audit(model, data[:1000], label="y")
    with_more = audit(model, data, label="y", traffic={"sample": 1000})

    assert (alone.status, with_more.status) == ("inconclusive", "passed")


def test_without_outcomes_a_model_that_decides_by_a_proxy_alone_is_not_cleared(audit):
    data = people(0.65)
    # Balanced on these decisions, the rows leave an oracle nothing to learn.
    data["proxy"] = np.sign(data.proxy)

    assert audit(logistic(proxy=3), data).status != "passed"


def test_a_rare_group_is_left_out_by_name_and_does_not_prevent_a_pass(audit):
    data = people(0.9)
    data.loc[:109, "sex"] = "other"

    outcome = audit(logistic(merit=1), data, label="y")

    assert outcome.status == "passed"
    assert "That leaves out other" in outcome.reason


def test_inputs_are_not_called_silent_if_the_decisions_reveal_the_attribute():
    rng = np.random.default_rng(0)
    codes = rng.integers(2000, size=ROWS)
    data = pd.DataFrame({"postcode": [f"P{code}" for code in codes], "origin": codes % 2})

    def by_postcode(rows):
        return np.eye(2)[rows.postcode.str[1:].astype(int) % 2] * 0.8 + 0.1

    policy = {"protected": ["origin"]}
    outcome = run_check(Confounding, by_postcode, data, features=["postcode"], policy=policy)

    assert outcome.status != "passed"
