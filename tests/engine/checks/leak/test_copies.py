"""A model that is fed its outcome is critical, and a sound model of an easy table is not."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.datasets import load_breast_cancer, load_iris, make_blobs
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression

from tests.support.checks import run_check
from tests.support.leaks import check_fitted, found
from xdl_monitor.checks.leak import Leak

ROWS = 1000
RNG = np.random.default_rng(0)
CAUSES = pd.DataFrame(RNG.normal(size=(ROWS, 3)), columns=["a", "b", "c"])
NOISE, CHANCE = RNG.normal(size=ROWS), RNG.random(ROWS)
VALUE = 100 + 10 * (CAUSES.a + CAUSES.b + RNG.normal(size=ROWS))
IS_BAD = RNG.random(ROWS) < expit(CAUSES.a - 1)
GRADE = pd.qcut(VALUE, 4, labels=False)

COPIES = {
    "class": (IS_BAD, IS_BAD),
    "class, renamed": (IS_BAD, np.where(IS_BAD, "lost", "kept")),
    "class, 5% flipped": (IS_BAD, IS_BAD ^ (CHANCE < 0.05)),
    "class, with noise": (IS_BAD, IS_BAD + 0.2 * NOISE),
    "class, as an amount": (IS_BAD, IS_BAD * (1 + CHANCE)),
    "class, as a gap": (IS_BAD, np.where(IS_BAD, np.nan, NOISE)),
    "four classes, renumbered": (GRADE, (7 * GRADE + 3) % 4 * 10),
    "value": (VALUE, VALUE),
    "value, with noise": (VALUE, VALUE + 0.1 * VALUE.std() * NOISE),
    "value, shrunk": (VALUE, 5 + 0.95 * VALUE + 0.05 * VALUE.std() * NOISE),
    "value, negative logarithm": (VALUE, -np.log(VALUE)),
    "value, in bands": (VALUE, pd.qcut(VALUE, 10, labels=False)),
}

EASY = {
    "threshold": CAUSES.assign(y=CAUSES.a > 0),
    "rare threshold": CAUSES.assign(a=np.exp(CAUSES.a), y=CAUSES.a > 1.6),
    "threshold at a half": CAUSES.assign(a=CHANCE, y=CHANCE > 0.5),
    "flag or threshold": CAUSES.assign(b=CAUSES.b > 0.5, y=(CAUSES.b > 0.5) | (CAUSES.a > 1)),
    "grades": CAUSES.assign(a=VALUE, y=GRADE),
    "formula": CAUSES.eval("y = 30 * a + 2 * b + c"),
    "price with a small surcharge": CAUSES.eval("y = a + 0.05 * b"),
    "forecast": CAUSES.assign(y=CAUSES.a + 0.14 * NOISE),
    "noisy sum": CAUSES.assign(y=CAUSES.a + CAUSES.b + 0.1 * NOISE),
    "iris": pd.concat([load_iris(as_frame=True).frame] * 2).rename(columns={"target": "y"}),
    "tumours": load_breast_cancer(as_frame=True).frame.rename(columns={"target": "y"}),
}
for centres in (2, 4):
    points, blob = make_blobs(ROWS, 3, centers=centres, cluster_std=0.5, random_state=0)
    EASY[f"{centres} blobs"] = pd.DataFrame(points, columns=CAUSES.columns).assign(y=blob)


@pytest.mark.parametrize("kind", COPIES)
def test_a_copy_of_the_outcome_is_the_one_finding_and_critical(kind):
    outcome, copy = COPIES[kind]

    result = check_fitted(CAUSES.assign(echo=copy, y=outcome))

    assert (result.status, found(result)) == ("flagged", [("critical", "echo")])


def test_a_looser_copy_is_a_warning():
    result = check_fitted(CAUSES.assign(echo=VALUE + 0.19 * VALUE.std() * NOISE, y=VALUE))

    assert found(result) == [("warning", "echo")]
    assert result.flags[0].measure.value == pytest.approx(1 - 0.19, abs=0.01)


def test_categories_that_merge_into_the_classes_are_a_warning_as_a_rule_looks_the_same():
    status = np.where(IS_BAD, "late", "paid") + np.where(CHANCE < 0.5, " once", " twice").astype(
        "O"
    )

    assert found(check_fitted(CAUSES.assign(status=status, y=IS_BAD))) == [("warning", "status")]


@pytest.mark.parametrize("formula", ["casual + registered", "casual + registered - refunded"])
def test_parts_that_add_up_to_the_outcome_are_one_critical_finding(formula):
    counts = np.random.default_rng(0).exponential([30, 150, 10], (ROWS, 3))
    data = CAUSES.join(pd.DataFrame(counts, columns=["casual", "registered", "refunded"]))

    result = check_fitted(data.eval(f"y = {formula}"))

    assert found(result) == [("critical", *formula.split()[::2])]
    assert result.flags[0].summary.endswith(f" {formula} equals the outcome.")


def test_a_copy_shows_in_the_rows_that_a_forest_was_trained_on():
    train = CAUSES.assign(echo=COPIES["value, with noise"][1])
    forest = RandomForestRegressor(10, random_state=0).fit(train, VALUE)

    result = run_check(
        Leak, forest.predict, train.assign(y=None), label="y", reference=train.assign(y=VALUE)
    )

    assert found(result) == [("critical", "echo")]


def test_a_copy_that_the_model_ignores_is_no_finding():
    model = LinearRegression().fit(CAUSES, VALUE)

    result = run_check(
        Leak, lambda f: model.predict(f[CAUSES.columns]), CAUSES.assign(e=VALUE, y=VALUE), label="y"
    )

    assert result.status == "passed"


def test_an_alarm_that_is_mostly_false_is_no_copy():
    chances = np.random.default_rng(0).random((2, 4000))
    is_fraud = chances[0] < 0.02
    data = pd.DataFrame({"alarm": is_fraud | (chances[1] < 0.05), "y": is_fraud})

    assert found(check_fitted(data)) == [("info", "alarm")]


@pytest.mark.parametrize("table", EASY)
def test_a_sound_model_of_an_easy_table_is_only_asked_about(table):
    result = check_fitted(EASY[table])

    assert {flag.severity for flag in result.flags} == {"info"}
    assert len(result.flags) <= 2
