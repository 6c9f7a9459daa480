import numpy as np
import pandas as pd
import pytest

from tests.support.checks import flagged, run_check
from tests.support.models import logistic, measure_of
from tests.support.pipelines import ADULT_FEATURES, split_adult, table_classifier
from xdl_monitor.checks.proxy import Proxy


def find_proxies(options=None):
    """`weak` has an R² of 0.2 with sex, and `strong` and `unused` have one of 0.69."""
    rng = np.random.default_rng(0)
    is_man = rng.random(5000) < 0.5
    data = pd.DataFrame(rng.normal(size=(5000, 4)), columns=["weak", "strong", "unused", "merit"])
    data += np.outer(is_man - 0.5, [1, 3, 3, 0])
    data["sex"] = np.where(is_man, "m", "f")

    model = logistic(weak=3, strong=0.5, merit=1)
    return run_check(Proxy, model, data, options, policy={"protected": ["sex"]})


def test_max_carry_decides_which_features_are_proxies():
    assert flagged(find_proxies({"max_carry": 0.4, "max_gap": 5})) == ["strong"]


def test_proxies_are_ranked_by_their_share_of_the_gap():
    outcome = find_proxies()

    assert [(flag.measure.subject, flag.measure.qualifier) for flag in outcome.flags] == [
        ("weak", "sex"),
        ("strong", "sex"),
    ]
    assert outcome.flags[0].measure.value == pytest.approx(0.2, abs=0.03)
    # The gap in log-odds is 3 × 1 through one, and 0.5 × 3 through the other.
    assert measure_of(outcome, "gap_share", "weak").value == pytest.approx(2 / 3, abs=0.04)
    assert measure_of(outcome, "carry", "merit").verdict == "passed"


def test_a_numeric_attribute_has_proxies_too():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"age": rng.uniform(20, 70, 2000), "merit": rng.normal(size=2000)})
    data["tenure"] = (data.age - 45) / 15 + rng.normal(0, 0.3, 2000)

    outcome = run_check(
        Proxy,
        logistic(tenure=1, merit=1),
        data,
        features=["tenure", "merit"],
        policy={"protected": ["age"]},
    )

    assert [(flag.measure.subject, flag.measure.qualifier) for flag in outcome.flags] == [
        ("tenure", "age")
    ]


@pytest.mark.slow
def test_relationship_is_the_strongest_proxy_in_adult(public_data, tmp_path):
    train, traffic = split_adult(public_data, np.random.default_rng(0))
    model = table_classifier("trees", train, ADULT_FEATURES, tmp_path / "model.onnx")

    proxy = run_check(Proxy, model, traffic, features=ADULT_FEATURES, policy={"protected": ["sex"]})

    by_carry = [flag.measure for flag in proxy.flags if flag.measure.name == "carry"]
    assert max(by_carry, key=lambda carry: carry.value).subject == "relationship"


@pytest.mark.parametrize("code", [str, int])
def test_a_proxy_for_one_small_group_among_many(code):
    rng = np.random.default_rng(0)
    group = rng.choice(8, 5000, p=[0.3, 0.2, 0.04, 0.16, 0.1, 0.1, 0.05, 0.05])
    data = pd.DataFrame(
        {"merit": rng.normal(size=5000), "area": group == 2, "sex": map(code, group)}
    )

    outcome = run_check(Proxy, logistic(merit=1, area=-3), data, policy={"protected": ["sex"]})

    assert [(flag.measure.subject, flag.measure.value) for flag in outcome.flags] == [
        ("area", pytest.approx(1, abs=0.01))
    ]
