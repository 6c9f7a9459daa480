"""Leaks in a range of values, in one category, and in having a value at all."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tests.support.checks import flagged, run_check
from tests.support.leaks import check_fitted, found
from tests.support.models import logistic, measure_of
from xdl_monitor.checks.leak import Leak


@pytest.fixture(scope="module")
def loans():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"risk": rng.normal(size=4000)})
    data["y"] = rng.random(4000) < expit(2 * data.risk - 1)
    # Money is recovered from 60% of the loans that fail, and from no other.
    return data.assign(recovered=data.y * (rng.random(4000) < 0.6) * rng.uniform(1, 2, 4000))


def test_a_value_that_only_one_class_has_is_a_warning_and_a_strong_feature_a_question(loans):
    outcome = run_check(Leak, logistic(risk=2, recovered=9), loans, label="y")

    assert found(outcome) == [("warning", "recovered"), ("info", "risk")]
    assert "blank or zero in 100% of the others" in outcome.flags[0].summary
    share = measure_of(outcome, "certain_share", "recovered").value
    assert share == pytest.approx(0.6, abs=0.06)
    assert measure_of(outcome, "certain_share", "risk").verdict == "passed"


@pytest.mark.parametrize("rows", [300, 500])
def test_a_stray_row_in_a_small_sample_does_not_clear_a_leak(rows):
    # Every other approved loan is sold to one of two buyers, and so are two refused loans.
    index = np.arange(rows)
    loans = pd.DataFrame({"y": index % 4 > 0, "risk": np.random.default_rng(0).normal(size=rows)})
    loans["buyer"] = loans.y * (index // 4 % 2) * (1 + (index // 8 % 5 > 0))
    loans.loc[[0, 4], "buyer"] = [1, 2]
    loans["other"] = loans.risk[::-1].to_numpy()

    outcome = run_check(Leak, logistic(buyer=3, risk=1, other=1), loans, label="y")

    assert measure_of(outcome, "certain_share", "buyer").verdict != "passed"
    assert outcome.status != "passed"


@pytest.mark.parametrize(("limit", "verdict"), [(0.4, "flagged"), (0.8, "passed")])
def test_max_certain_share_decides_how_much_of_a_class_may_be_certain(loans, limit, verdict):
    options = {"max_certain_share": limit}

    outcome = run_check(Leak, logistic(risk=2, recovered=9), loans, options, label="y")

    assert measure_of(outcome, "certain_share", "recovered").verdict == verdict


def test_a_leak_that_the_model_ignores_is_no_finding(loans):
    assert "recovered" not in flagged(run_check(Leak, logistic(risk=2), loans, label="y"))


def test_a_rare_outcome_does_not_make_everything_look_certain():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"risk": rng.normal(size=50_000), "code": rng.integers(100, size=50_000)})
    data["y"] = rng.random(50_000) < expit(0.7 * data.risk - 4.8)

    outcome = run_check(Leak, logistic(risk=1, code=0.02), data, label="y")

    assert outcome.status == "passed"


@pytest.mark.parametrize("blank", [0.0, np.nan])
def test_a_labelled_reference_shows_a_leak_that_is_blank_in_the_traffic(loans, blank):
    def model(frame):
        return logistic(risk=2, recovered=9)(frame.fillna(0))

    reference = loans.assign(recovered=loans.recovered.replace(0, blank))
    traffic = loans.assign(recovered=blank, y=None)

    outcome = run_check(Leak, model, traffic, label="y", reference=reference)

    assert found(outcome) == [("warning", "recovered"), ("info", "risk")]


def test_a_question_about_one_feature_does_not_draw_in_the_next_best():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(2000, 3)), columns=["a", "b", "c"])
    data["y"] = rng.random(2000) < expit(0.6 * (data.a + data.b + data.c))

    outcome = check_fitted(data.assign(sold=data.y & (rng.random(2000) < 0.5)))

    assert found(outcome) == [("info", "sold")]


@pytest.mark.parametrize(
    ("share", "questioned", "subjects"),
    [
        (0.96, [], ["recalled"]),
        (0.86, [], []),
        (0.86, ["recalled"], ["recalled"]),
        (0.6, ["recalled"], []),
    ],
)
def test_a_small_category_in_which_nearly_all_reoffend_is_asked_about(share, questioned, subjects):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"age": rng.normal(size=3000), "recalled": np.arange(3000) % 15 == 0})
    by_age = rng.random(3000) < expit(0.4 * data.age - 0.7)
    data["y"] = np.where(data.recalled, np.arange(3000) < share * 3000, by_age)

    outcome = run_check(Leak, logistic(age=0.4, recalled=4), data, label="y", questioned=questioned)

    assert flagged(outcome) == subjects
    for flag in outcome.flags:
        assert (flag.severity, flag.measure.value) == ("info", pytest.approx(share))
