"""Dominant features are put to a person, and the policy holds the answer."""

import re
import tomllib

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtr

from tests.support.checks import run_check
from tests.support.leaks import check_fitted, fitted, found
from tests.support.models import assess_media, assess_with, counting, linear_model, logistic
from tests.support.pipelines import ADULT_FEATURES, split_adult, table_classifier
from xdl_monitor import InputError
from xdl_monitor.audit.comparison import compare
from xdl_monitor.checks.leak import Leak
from xdl_monitor.store import why_cleared

ROWS = 1500


def calls(seed=0, gap=1.3):
    """Calls that end in a sale last `gap` standard deviations longer."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(ROWS, 3)), columns=["age", "income", "duration"])
    data["y"] = rng.random(ROWS) < expit(0.4 * (data.age + data.income) - 1)
    return data.assign(duration=data.duration + gap * data.y)


def stones(seed=0):
    """The price follows a size, which three columns measure equally well."""
    rng = np.random.default_rng(seed)
    size, cut = rng.normal(size=(2, ROWS))
    measured = size[:, None] + rng.normal(0, 0.05, (ROWS, 3))
    data = pd.DataFrame(measured, columns=["carat", "width", "depth"])
    return data.assign(cut=cut, y=np.exp(0.3 * (size + 0.2 * cut)))


def test_a_dominant_feature_is_a_question_that_withholds_the_pass():
    outcome = check_fitted(calls())

    (flag,) = outcome.flags
    assert (outcome.status, flag.severity) == ("inconclusive", "info")
    assert flag.summary.startswith("Is duration known when the model decides?")
    assert flag.measure.value == pytest.approx(ndtr(1.3 / 2**0.5), abs=0.03)


@pytest.mark.parametrize(("days", "questions"), [(7, []), (60, [("info", "humidity")])])
def test_a_few_days_of_weather_are_too_few_to_ask_about(days, questions):
    rng = np.random.default_rng(0)
    day = np.arange(ROWS) % days
    data = pd.DataFrame({"humidity": np.linspace(-2, 2, days)[day], "age": rng.normal(size=ROWS)})
    data["y"] = rng.random(ROWS) < expit(1.5 * data.humidity)
    dated = data.assign(at=pd.Timestamp("2026-01-01") + pd.to_timedelta(day, unit="D"))

    outcome = run_check(
        Leak,
        fitted(data),
        dated,
        features=["humidity", "age"],
        label="y",
        traffic={"time": "at", "window": "60d"},
    )

    assert (outcome.status, found(outcome)) == ("inconclusive", questions)


def test_a_feature_that_is_one_among_several_is_not_asked_about():
    assert check_fitted(calls(gap=0.4)).status == "passed"


@pytest.mark.parametrize("seed", range(4))
def test_columns_that_go_together_are_one_question_with_a_steady_subject(seed):
    assert found(check_fitted(stones(seed))) == [("info", "carat", "width", "depth")]


def test_an_open_question_keeps_its_subject():
    outcome = check_fitted(stones(), questioned=["depth"])

    assert found(outcome) == [("info", "depth", "carat", "width")]


def test_a_leak_that_is_spread_over_a_few_features_is_one_question():
    data = calls(gap=0)
    traces = np.random.default_rng(1).normal(size=(ROWS, 4)) + data.y.to_numpy()[:, None]

    outcome = check_fitted(data.join(pd.DataFrame(traces, columns=list("pqrs"))))

    ((severity, *names),) = found(outcome)
    assert (severity, sorted(names)) == ("info", list("pqrs"))


@pytest.mark.parametrize(("limit", "asked"), [(0.9, []), (0.4, [("info", "a")])])
def test_max_rank_fit_decides_how_large_a_share_is_asked_about(limit, asked):
    # `a` has half of the outcome's variance.
    a, rest = np.random.default_rng(0).normal(size=(2, ROWS))

    assert (
        found(check_fitted(pd.DataFrame({"a": a, "y": a + rest}), {"max_rank_fit": limit})) == asked
    )


def test_a_labelled_reference_is_enough_to_ask():
    outcome = run_check(
        Leak, fitted(calls()), calls(1).assign(y=None), label="y", reference=calls()
    )

    assert found(outcome) == [("info", "duration")]


@pytest.mark.parametrize("table", [calls, stones])
def test_the_advised_answer_ends_the_finding_and_lets_the_check_pass(table):
    def audit(data, policy):
        return assess_with(
            fitted(table()), data, label="y", policy=policy, checks={"only": ["leak"]}
        )

    (question,) = audit(table(), {}).findings
    answer = tomllib.loads(re.search(r"known_in_time = \[.*?\]", question.advice)[0])

    result = audit(table(seed=1), answer)

    assert (result.checks[0].status, result.findings) == ("passed", ())
    assert why_cleared(question, result)


def test_an_answer_about_one_feature_does_not_cover_a_later_leak():
    data = calls()

    outcome = check_fitted(data.assign(sold=data.y), policy={"known_in_time": ["duration"]})

    assert found(outcome) == [("critical", "sold")]


@pytest.mark.parametrize(("weight", "severity"), [(1, "critical"), (0.05, "warning")])
def test_relying_on_a_feature_known_later_is_a_leak_without_outcomes(weight, severity):
    data = calls(gap=0).drop(columns="y")
    policy = {"known_later": ["DUR*"], "known_in_time": ["*"]}

    outcome = run_check(Leak, logistic(age=1, duration=weight), data, policy=policy)

    assert found(outcome) == [(severity, "duration")]
    # Two normal scores with this correlation differ in sign with this chance.
    swayed = np.arccos(1 / (1 + weight**2)) / np.pi
    assert outcome.flags[0].impact.decisions == pytest.approx(swayed, rel=0.25)


def test_a_feature_known_later_is_no_longer_a_question():
    outcome = check_fitted(calls(), policy={"known_later": ["duration"]})

    assert found(outcome) == [("critical", "duration")]


def test_a_feature_known_later_that_is_blank_in_the_traffic_is_judged_on_the_reference():
    data, policy = calls().drop(columns="y"), {"known_later": ["duration"], "known_in_time": ["*"]}
    model, traffic = logistic(age=1, duration=1), data.assign(duration=0.0)

    assert run_check(Leak, model, traffic, policy=policy).status == "inconclusive"
    outcome = run_check(Leak, model, traffic, policy=policy, reference=data)
    assert found(outcome) == [("critical", "duration")]


@pytest.mark.parametrize(("in_time", "status"), [([], "inconclusive"), (["*"], "passed")])
def test_without_outcomes_only_a_policy_on_every_feature_can_pass(in_time, status):
    policy = {"known_later": ["duration"], "known_in_time": in_time}

    outcome = run_check(Leak, logistic(age=1), calls().drop(columns="y"), policy=policy)

    assert outcome.status == status


@pytest.mark.parametrize("key", ["known_later", "known_in_time"])
@pytest.mark.parametrize(("slip", "name"), [("duraton", "duration"), ("icnome", "income")])
def test_a_misspelt_name_is_an_error(key, slip, name):
    with pytest.raises(InputError, match=f"policy.{key}: '{slip}' .* Did you mean '{name}'"):
        check_fitted(calls(), policy={key: [slip]})


@pytest.mark.parametrize("dropped", ["duration", "last_income_estimate", "payment_12"])
def test_the_policy_outlives_the_retraining_that_it_asks_for(dropped):
    data = calls(gap=0).set_axis(["payment_11", "income_estimate", "age", "y"], axis=1)

    outcome = check_fitted(data, policy={"known_later": [dropped]})

    assert outcome.status == "passed"
    assert f"no input '{dropped}'" in outcome.reason


def test_texts_have_no_columns_to_declare():
    with pytest.raises(InputError, match=r"policy\.known_later does not apply"):
        assess_media("text", counting(good=1), ["good", "bad"], policy={"known_later": ["good"]})


def test_a_model_too_sure_to_show_its_reliance_is_still_asked_about():
    def model(frame):
        return logistic(duration=1)(frame - 99)

    assert found(run_check(Leak, model, calls(), label="y")) == [("info", "duration")]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(("table", "subject"), [(calls, "duration"), (stones, "carat")])
def test_odd_columns_do_not_disturb_the_question(table, subject):
    plain, index = table(), np.arange(ROWS)
    odd = plain.assign(
        empty=np.nan,
        constant=1.0,
        endless=np.where(index % 9, index, np.inf),
        reference=[f"r{row}" for row in index],
        y=plain.y.where(index % 4 > 0),
    )
    model = fitted(plain)

    outcome = run_check(Leak, lambda frame: model(frame[plain.columns[:-1]]), odd, label="y")

    assert [names[:2] for names in found(outcome)] == [("info", subject)]


@pytest.mark.parametrize(("later", "preferred"), [([], "current"), (["duration"], "other")])
def test_a_question_counts_in_a_comparison_only_once_it_is_answered(later, preferred, tmp_path):
    calls().to_parquet(tmp_path / "calls.parquet")
    current, other = (
        linear_model(tmp_path / f"{weight}.onnx", [[0, 0.4], [0, 0.4], [0, weight]])
        for weight in (1.3, 0)
    )
    settings = {
        "name": "calls",
        "model": {"path": str(current)},
        "traffic": {"source": str(tmp_path / "calls.parquet"), "label": "y"},
        "policy": {"known_later": later},
    }
    settings["traffic"]["features"] = ["age", "income", "duration"]

    comparison = compare(settings, other)

    assert (comparison.preferred, list(comparison.untrustworthy)) == (preferred, later)


@pytest.mark.slow
def test_adult_has_no_leak(public_data, tmp_path):
    train, traffic = split_adult(public_data, np.random.default_rng(0))
    model = table_classifier("trees", train, ADULT_FEATURES, tmp_path / "model.onnx")

    assert (
        run_check(Leak, model, traffic, features=ADULT_FEATURES, label="label").status == "passed"
    )
