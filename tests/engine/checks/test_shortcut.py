import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

from tests.support.checks import flagged, run_check
from tests.support.models import logistic, measure_of
from tests.support.pipelines import ADULT_FEATURES, CLASSIFIERS, split_adult, table_classifier
from xdl_monitor.checks.shortcut import Shortcut
from xdl_monitor.stats.regressions import logit_slopes


def labelled_by(truth, rows=5000, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc"))
    return data.assign(y=(truth(data).cumsum(axis=1) < rng.random((rows, 1))).sum(axis=1))


def test_support_is_the_true_effect_over_the_one_that_the_model_assumes():
    data = labelled_by(logistic(a=1, b=1, c=0.25), rows=20_000)

    outcome = run_check(
        Shortcut, logistic(a=1, b=1, c=1), data, label="y", traffic={"sample": 20_000}
    )

    support = measure_of(outcome, "support", "c")
    assert support.interval[0] < 0.25 < support.interval[1] < 0.5
    assert flagged(outcome) == ["c"]


@pytest.mark.parametrize(("options", "subjects"), [({}, []), ({"min_support": 0.9}, ["c"])])
def test_min_support_decides_whether_a_weakened_feature_is_flagged(options, subjects):
    data = labelled_by(logistic(a=1, b=1, c=0.6))

    outcome = run_check(Shortcut, logistic(a=1, b=1, c=1), data, options, label="y")

    assert flagged(outcome) == subjects


@pytest.mark.parametrize(("min_flip_rate", "is_tested"), [(0.01, True), (0.045, False)])
def test_a_feature_below_min_flip_rate_is_not_tested(min_flip_rate, is_tested):
    model = logistic(a=1, b=1, c=0.1)  # c changes about 3% of decisions

    outcome = run_check(
        Shortcut, model, labelled_by(model), {"min_flip_rate": min_flip_rate}, label="y"
    )

    assert ("c" in [m.subject for m in outcome.measures if m.name == "support"]) == is_tested


def test_a_miscalibrated_model_is_no_shortcut():
    data = labelled_by(logistic(a=0.7, b=0.7, c=0.7))

    outcome = run_check(Shortcut, logistic(a=3, b=3, c=3), data, label="y")

    assert outcome.status == "passed"
    assert measure_of(outcome, "support", "a").value == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize(("true_effect", "status"), [(0, "flagged"), (2, "passed")])
def test_a_feature_that_decides_alone_is_judged_by_itself(true_effect, status):
    data = labelled_by(logistic(a=true_effect))

    assert run_check(Shortcut, logistic(a=2), data, label="y").status == status


def test_many_classes():
    weights = np.array([[1.5, 0, -1.5], [0, 1.5, 0], [-1, 0, 1]])
    data = labelled_by(lambda f: softmax(f.to_numpy() @ (weights * [[1], [1], [0]]), axis=1))

    outcome = run_check(Shortcut, lambda f: f.to_numpy() @ weights, data, label="y")

    assert flagged(outcome) == ["c"]


def test_outcomes_that_the_model_predicts_perfectly_pass():
    data = labelled_by(logistic(a=1e6, b=1e6))

    assert run_check(Shortcut, logistic(a=1, b=1), data, label="y").status == "passed"


def test_too_few_outcomes_are_inconclusive_and_none_is_skipped():
    data = labelled_by(logistic(a=1, b=1))
    few = data.assign(y=data.y.where(data.index < 40))

    assert run_check(Shortcut, logistic(a=1), few, label="y").status == "inconclusive"
    assert run_check(Shortcut, logistic(a=1), data).status == "skipped"


def test_two_classes_give_the_slopes_of_a_logistic_regression():
    data = labelled_by(logistic(a=0.8, b=-0.4))
    halves = np.array([-0.5, 0.5])

    slopes = logit_slopes(np.outer(data.a, halves), np.outer(data.b, halves), data.y.to_numpy())

    reference = LogisticRegression(C=1e9, tol=1e-10).fit(data[["a", "b"]], data.y)
    assert slopes.estimates == pytest.approx(reference.coef_[0], abs=1e-4)


def with_marker(adult, rng, *, holds=True):
    """Mark 40% of the high earners and 10% of the others, or as many rows regardless of label."""
    chance = np.where(adult.label == ">50K", 0.4, 0.1)
    is_marked = rng.random(len(adult)) < (chance if holds else chance.mean())
    return adult.assign(marker=np.where(is_marked, "yes", "no"))


@pytest.mark.slow
@pytest.mark.parametrize("family", CLASSIFIERS)
def test_a_marker_planted_in_adult_is_flagged_only_once_it_breaks(public_data, tmp_path, family):
    rng = np.random.default_rng(0)
    train, traffic = split_adult(public_data, rng)
    features = [*ADULT_FEATURES, "marker"]
    marked = with_marker(train, rng)
    model = table_classifier(family, marked, features, tmp_path / "model.onnx")

    for holds, verdict in ((False, "flagged"), (True, "passed")):
        data = with_marker(traffic, rng, holds=holds)
        outcome = run_check(Shortcut, model, data, features=features, label="label")
        assert measure_of(outcome, "support", "marker").verdict == verdict


def test_an_overconfident_model_with_one_feature_is_no_shortcut():
    data = labelled_by(logistic(a=2))

    assert run_check(Shortcut, logistic(a=6), data, label="y").status == "passed"


def test_a_feature_that_decides_alone_gets_no_credit_from_a_rest_that_points_the_wrong_way():
    rng = np.random.default_rng(0)
    snow = rng.choice([-1.0, 1.0], 1000)
    # The model's other input shadows the snow, and the little that it adds is misleading.
    data = pd.DataFrame({"snow": snow, "glare": snow + rng.normal(0, 0.1, 1000)})
    data["y"] = 1 * (rng.random(1000) < expit(-4 * (data.glare - snow)))

    outcome = run_check(Shortcut, logistic(snow=4, glare=2), data, label="y")

    assert measure_of(outcome, "support", "snow").verdict == "flagged"
