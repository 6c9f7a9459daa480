"""Each person has many near-identical rows, which must count as one."""

import numpy as np
import pandas as pd
import pytest

from tests.support.checks import run_check
from tests.support.models import linear_model, logistic, measure_of
from xdl_monitor.checks.confounding import Confounding

FEATURES = ["merit", "proxy", *(f"trait{number}" for number in range(8))]


def visits(people, each, signal):
    rng = np.random.default_rng(0)
    traits, is_man = rng.normal(size=(people, len(FEATURES))), np.arange(people) % 2
    traits[:, 1] += signal * (is_man - 0.5)
    person = np.repeat(np.arange(people), each)
    rows = pd.DataFrame(
        traits[person] + rng.normal(0, 0.01, traits[person].shape), columns=FEATURES
    )
    return rows.assign(person=person, sex=np.where(is_man[person], "man", "woman"))


@pytest.fixture
def audit(tmp_path):
    path = str(linear_model(tmp_path / "same.onnx", np.eye(len(FEATURES)), then="Identity"))

    def run(model, data):
        options, policy = (
            {"encoder": path, "decoder": path, "exemplars": 400},
            {"protected": ["sex"]},
        )
        settings = {"features": FEATURES, "policy": policy, "traffic": {"group": "person"}}
        return run_check(Confounding, model, data, options, **settings)

    return run


def test_the_oracle_gets_no_credit_for_recognising_a_person(audit):
    outcome = audit(logistic(merit=2), visits(300, 5, signal=0))

    accuracy = measure_of(outcome, "readability", "sex")
    low, high = accuracy.interval
    # A share of 300 people is known to within 1.96 * 0.5 / √300, and cross-fitting adds √2.
    assert low < 0.5 < high
    assert accuracy.value - low == pytest.approx(0.08, abs=0.01)
    assert not outcome.flags


def test_repeating_rows_changes_neither_the_measure_nor_its_certainty(audit):
    model = logistic(merit=2, proxy=1)

    once, repeated = (
        measure_of(audit(model, visits(400, each, signal=2)), "directional", "sex")
        for each in (1, 8)
    )

    assert repeated.value == pytest.approx(once.value, abs=0.05)
    assert np.ptp(repeated.interval) == pytest.approx(np.ptp(once.interval), rel=0.3)


def test_many_rows_of_few_people_are_too_few(audit):
    few = audit(logistic(merit=2), visits(150, 20, signal=2))
    data = visits(300, 10, signal=2)
    rare = audit(logistic(merit=2), data.assign(merit=data.merit - 1.4))

    assert "two groups of 100 independent rows" in few.reason
    assert "nearly every row the same decision" in rare.reason
