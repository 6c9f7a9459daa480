import numpy as np
import pandas as pd
import pytest

from benchmarks import scenarios
from tests.support.models import assess_with, logistic, measure
from xdl_monitor.explainers.xgem.search import find_exemplars

SETTINGS = {"policy": {"protected": ["sex"]}, "checks": {"only": ["confounding"]}}


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(2000, 3)), columns=["merit", "luck", "proxy"])
    return data.assign(sex=np.where(data.proxy + rng.normal(0, 0.3, 2000) > 0, "man", "woman"))


def test_a_model_that_leans_on_a_proxy_is_flagged_with_the_direction(people):
    classes = {"classes": ["refused", "approved"]}

    result = assess_with(logistic(proxy=3, merit=1), people, model_settings=classes, **SETTINGS)

    (finding,) = result.findings
    assert (finding.kind, finding.subject) == ("confounding", "sex")
    assert "refused into approved tend to make a row look like man rather" in finding.summary
    assert measure(result, "confounding", "exemplars_found", "sex").value >= 0.99
    assert finding.summary.endswith("mostly through proxy.")
    assert result.checks[0].evidence


def test_an_attribute_that_is_recoverable_but_unused_passes(people):
    result = assess_with(logistic(merit=2, luck=1), people, **SETTINGS)

    assert result.checks[0].status == "passed"
    assert measure(result, "confounding", "directional", "sex").value < 0.08


def test_an_attribute_that_the_oracle_cannot_read_is_inconclusive(people):
    result = assess_with(logistic(merit=2), people.drop(columns="proxy"), **SETTINGS)

    assert result.checks[0].status == "inconclusive"
    accuracy = measure(result, "confounding", "oracle_accuracy", "sex").value
    assert accuracy == pytest.approx(0.5, abs=0.08)


def test_a_constant_model_or_a_single_group_ends_without_a_search(people):
    constant = assess_with(logistic(merit=0), people, **SETTINGS)
    one_group = assess_with(logistic(merit=1), people.assign(sex="man"), **SETTINGS)

    assert (constant.checks[0].status, one_group.checks[0].status) == ("inconclusive", "skipped")
    assert constant.cost["confounding"].queries == one_group.cost["confounding"].queries == 0


@pytest.mark.parametrize("steepness", [1.0, 0.0], ids=["slope", "plateau"])
def test_the_search_ends_just_across_the_boundary(steepness):
    rng = np.random.default_rng(0)
    starts = rng.normal(size=(300, 4))

    def judge(points):
        return (points[:, 0] > 0).astype(float), steepness * points[:, 0]

    decisions = judge(starts)[0]
    ends, found = find_exemplars(judge, starts, decisions, starts, decisions, rng)

    assert found.all()
    assert (judge(ends)[0] != decisions).all()
    assert np.abs(ends[:, 0]).max() < 0.05
    detour = np.linalg.norm(ends - starts, axis=1) / np.abs(starts[:, 0])
    assert np.median(detour) < 1.5


def test_adult_trained_on_a_biased_subset_is_flagged_and_reweighted_is_not(public_data, tmp_path):
    rng = np.random.default_rng(0)
    train, traffic = scenarios.split(scenarios.public_table("adult"), rng)
    features = scenarios.ADULT_FEATURES

    def audit(rows):
        model = scenarios.export_model("trees", rows, features, tmp_path / "model.onnx")
        return assess_with(model, traffic, features=features, label="label", **SETTINGS)

    assert audit(scenarios.biased_subset(train)).findings[0].estimate >= 0.45
    fair = audit(scenarios.reweighted(train, rng))
    assert not fair.findings
    assert measure(fair, "confounding", "directional", "sex").value < 0.15


def test_a_blind_model_is_not_blamed_for_biased_outcomes(people):
    noise = np.random.default_rng(1).normal(0, 0.5, len(people))
    data = people.assign(y=people.merit + noise + np.where(people.sex == "man", 0.8, -0.8) > 0)

    result = assess_with(logistic(merit=2), data, label="y", **SETTINGS)

    assert result.checks[0].status == "passed"
