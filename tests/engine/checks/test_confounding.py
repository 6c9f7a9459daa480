import numpy as np
import pandas as pd
import pytest
from onnx import helper
from scipy.special import softmax

from tests.support.checks import flagged, run_check
from tests.support.models import (
    assess_with,
    linear_model,
    logistic,
    measure_of,
    save_graph,
)
from tests.support.pipelines import ADULT_FEATURES, split_adult, table_classifier
from xdl_monitor import InputError
from xdl_monitor.checks.confounding import Confounding
from xdl_monitor.explainers.xgem.search import find_exemplars

FEATURES = ["merit", "luck", "proxy"]


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(2000, 3)), columns=FEATURES)
    return data.assign(sex=np.where(data.proxy + rng.normal(0, 0.3, 2000) > 0, "man", "woman"))


@pytest.fixture
def identity(tmp_path):
    """An encoder and a decoder for which the latent is the row itself."""
    path = str(linear_model(tmp_path / "identity.onnx", np.eye(3), then="Identity"))
    return {"encoder": path, "decoder": path}


@pytest.fixture
def regulators_oracle(tmp_path):
    path = linear_model(tmp_path / "oracle.onnx", [[0, 0], [0, 0], [0, 5]])
    return {"oracles": {"sex": {"path": str(path), "classes": ["woman", "man"]}}}


def audit(model, data, options=None, policy=None, features=FEATURES, **more):
    policy = {"protected": ["sex"]} | (policy or {})
    return run_check(Confounding, model, data, options, features=features, policy=policy, **more)


def value(outcome, name, subject="sex"):
    return measure_of(outcome, name, subject).value


def by_cell(outcome, name):
    return {m.qualifier: m for m in outcome.measures if m.name == name}


def test_a_model_that_leans_on_a_proxy_is_flagged_with_the_direction(people):
    classes = {"classes": ["refused", "approved"]}

    outcome = audit(logistic(proxy=3, merit=1), people, model_settings=classes)

    (flag,) = outcome.flags
    assert flag.measure.subject == "sex"
    assert "turn “refused” into “approved” make a row more typical of “man”" in flag.summary
    assert flag.summary.endswith("It runs mostly through proxy.")
    assert value(outcome, "exemplars_found") >= 0.99
    assert value(outcome, "queries_a_search") <= 300
    cells = by_cell(outcome, "paper_metric_by_group")
    assert {"man", "approved", "refused, woman"} <= set(cells)
    assert all(m.interval[0] <= m.value <= m.interval[1] for m in cells.values())
    assert [(a.role, a.origin) for a in outcome.artefacts] == [
        ("oracle", "fitted"),
        ("generators", "fitted"),
    ]


def test_an_attribute_that_is_recoverable_but_unused_passes(people):
    outcome = audit(logistic(merit=2, luck=1), people)

    assert outcome.status == "passed"
    assert value(outcome, "directional") < 0.08
    assert "does not mean that outcomes are equal" in outcome.reason


def test_a_blind_model_is_not_blamed_for_biased_outcomes(people):
    noise = np.random.default_rng(1).normal(0, 0.5, len(people))
    data = people.assign(y=people.merit + noise + np.where(people.sex == "man", 0.8, -0.8) > 0)

    assert audit(logistic(merit=2), data, label="y").status == "passed"


@pytest.mark.parametrize(
    ("rows", "status", "reason"),
    [(2000, "passed", "say almost nothing about it"), (300, "inconclusive", "too few rows")],
)
def test_inputs_that_hide_the_attribute_pass_at_once_given_enough_rows(
    people, rows, status, reason
):
    # Every man has a twin sister.
    twins = [people[: rows // 2].assign(sex=sex) for sex in ("man", "woman")]
    data = pd.concat(twins, ignore_index=True)

    outcome = audit(logistic(merit=2), data)

    assert outcome.status == status
    assert reason in outcome.reason
    assert value(outcome, "readability") < 0.52
    assert not outcome.artefacts


@pytest.mark.parametrize(
    ("weight", "sex", "reason"),
    [
        (0, lambda rows: rows.sex, "nearly every row the same decision"),
        (1, "man", "every row has sex = man"),
        (1, lambda rows: rows.sex.where(rows.index < 400), "unknown for 80% of the rows"),
    ],
)
def test_what_cannot_be_tested_ends_without_a_fit_or_a_query(people, weight, sex, reason):
    result = assess_with(
        logistic(merit=weight),
        people.assign(sex=sex),
        policy={"protected": ["sex"]},
        checks={"only": ["confounding"]},
    )

    assert result.checks[0].status == "inconclusive"
    assert reason in result.checks[0].reason
    assert (result.cost["confounding"].queries, result.artefacts()) == (0, [])


def test_supplied_files_need_no_attribute_in_the_traffic(people, identity, regulators_oracle):
    options, traffic = identity | regulators_oracle, people[FEATURES]

    biased = audit(logistic(proxy=3), traffic, options)
    blind = audit(logistic(merit=3), traffic, options)

    # The first model's boundary is the oracle's names, so every exemplar changes group.
    assert value(biased, "paper_metric") == 1
    assert [outcome.status for outcome in (biased, blind)] == ["flagged", "passed"]
    assert "oracle is untested" in blind.reason
    assert {artefact.origin for artefact in biased.artefacts} == {"supplied"}


def test_a_supplied_oracle_is_tested_where_the_traffic_has_the_attribute(
    people, identity, regulators_oracle
):
    outcome = audit(logistic(merit=3), people, identity | regulators_oracle)

    agreement = np.mean((people.proxy > 0) == (people.sex == "man"))
    assert value(outcome, "oracle_accuracy") == pytest.approx(agreement, abs=0.002)


def test_files_that_do_not_suit_are_refused_by_name(people, identity, regulators_oracle, tmp_path):
    narrow = str(linear_model(tmp_path / "narrow.onnx", np.ones((3, 2)), then="Identity"))
    renamed = people.assign(sex=people.sex.map({"man": "A", "woman": "B"}))

    with pytest.raises(InputError, match="decoder gives 2 columns, for the model's 3"):
        audit(logistic(merit=1), people, identity | {"decoder": narrow})
    with pytest.raises(InputError, match=r"oracles\.sex: Its classes are"):
        audit(logistic(merit=1), renamed, regulators_oracle)
    with pytest.raises(InputError, match="both an encoder and a decoder"):
        audit(logistic(merit=1), people, {"decoder": narrow})


@pytest.mark.parametrize(
    ("kept", "reason"),
    [([1, 1, 0], "of what reveals a group"), ([0, 1, 1], "reached another decision for only")],
)
def test_a_poor_generator_is_inconclusive(
    people, identity, regulators_oracle, tmp_path, kept, reason
):
    forgetful = linear_model(tmp_path / "poor.onnx", np.diag(kept), then="Identity")
    options = identity | regulators_oracle | {"decoder": str(forgetful), "exemplars": 80}

    outcome = audit(logistic(merit=3), people, options)

    assert outcome.status == "inconclusive"
    assert reason in outcome.reason


def test_confidence_along_the_path_is_the_models_own_slope(people, identity, regulators_oracle):
    outcome = audit(logistic(merit=2), people, identity | regulators_oracle)

    (curves,) = (block for block in outcome.evidence if block.kind == "series")
    # A search heads a little off the gradient, so its slope is between 1.5 and the model's 2.
    for line in curves.lines:
        log_odds = np.log(np.divide(line.y, np.subtract(1, line.y)))
        assert 1.5 < np.polyfit(curves.x, log_odds, 1)[0] < 2.1
        assert line.y[len(line.y) // 2] == pytest.approx(0.5, abs=0.02)


def test_fixed_features_stay_as_they_are_in_exemplars(people, identity, regulators_oracle):
    options, model = identity | regulators_oracle, logistic(proxy=1, merit=1)

    free, fixed = (audit(model, people, options, {"fixed": names}) for names in ([], ["proxy"]))

    assert value(free, "paper_metric") > 0.2
    (shown,) = (block for block in fixed.evidence if block.holds_traffic)
    changed = {name for pair in shown.pairs for name, *_ in pair.cells}
    assert "merit" in changed
    assert "proxy" not in changed
    assert value(fixed, "directional") == 0


def test_recalibration_equalises_the_oracles_errors_between_labels():
    rng = np.random.default_rng(0)
    is_man, y = rng.random((2, 16_000)) < 0.5
    # The outcome shifts the proxy, and the oracle cannot tell which rows it has shifted.
    proxy = 3.0 * is_man + y + rng.normal(0, 1, 16_000)
    data = pd.DataFrame({"proxy": proxy, "sex": np.where(is_man, "man", "woman"), "y": y})
    options = {"recalibrate": True, "min_oracle_accuracy": 0.99}

    outcome = audit(
        lambda rows: logistic(proxy=1)(rows - 2),
        data,
        options,
        features=["proxy"],
        label="y",
        traffic={"sample": 16_000},
    )

    # Cut midway, the errors are Φ(−1) for one label and Φ(−2) for the other.
    assert value(outcome, "oracle_odds_gap") == pytest.approx(0.136, abs=0.05)
    assert value(outcome, "recalibrated_odds_gap") < 0.04
    assert outcome.status == "inconclusive"


def test_a_recalibrated_oracle_gives_the_same_verdicts(people, identity):
    options = identity | {"recalibrate": True}
    data = people.assign(y=people.luck > 0)

    outcomes = [audit(logistic(**{name: 3}), data, options, label="y") for name in FEATURES[::2]]

    assert [outcome.status for outcome in outcomes] == ["passed", "flagged"]


def test_an_attribute_that_is_an_input_is_changed_directly(people, identity):
    data = people.assign(sex=np.where(people.sex == "man", 1.0, -1.0))

    outcome = audit(logistic(merit=1, sex=0.5), data, identity, features=["merit", "luck", "sex"])

    # Half of the replacements are the other sex, which decides where |merit| < 0.5.
    expected = np.mean(np.abs(data.merit) < 0.5) / 2
    assert value(outcome, "direct_flip_rate") == pytest.approx(expected, abs=0.02)
    assert "sex is one of the model's inputs" in outcome.reason
    assert flagged(outcome) == ["sex"]


def direct_use(people, identity, weight, options=None, column="sex"):
    """Return the measure of direct use, for a model with that weight on an input of 0 and 1."""
    data = people.assign(**{column: np.where(people.sex == "man", 1.0, 0.0)})
    outcome = audit(
        logistic(merit=1, **{column: weight}),
        data,
        identity | (options or {}),
        features=["merit", "luck", column],
    )
    return measure_of(outcome, "direct_flip_rate", "sex")


def test_an_attribute_that_is_an_input_but_is_ignored_passes_the_direct_test(people, identity):
    measure = direct_use(people, identity, 0)

    assert (measure.value, measure.verdict) == (0, "passed")


def test_direct_use_is_found_through_a_dummy_column(people, identity):
    assert direct_use(people, identity, 1, column="sex_man").verdict == "flagged"


def test_max_direct_flip_rate_allows_some_direct_use(people, identity):
    # Half of the replacements are the other sex, which decides where -1 < merit < 0: 17% in all.
    assert direct_use(people, identity, 1, {"max_direct_flip_rate": 0.3}).verdict == "passed"


def test_bands_of_a_number_three_classes_and_small_groups(identity):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(4000, 3)), columns=FEATURES)
    data["age"] = (45 + 12 * data.proxy).round()
    policy = {"protected": ["age"], "bands": {"age": [40, 52, 75]}}

    def three_classes(rows, tilt):
        return softmax(np.column_stack([2 * rows.merit, 2 * rows.luck, tilt * rows.proxy]), axis=1)

    biased, blind = (
        audit(lambda rows, tilt=tilt: three_classes(rows, tilt), data, identity, policy)
        for tilt in (6, 0)
    )

    assert [outcome.status for outcome in (biased, blind)] == ["flagged", "passed"]
    assert len(by_cell(blind, "directional_by_group")) == 3 * 3
    assert f"Too small to test: age 75 or over ({sum(data.age >= 75)} rows)" in blind.reason


def test_each_attribute_and_no_intersection_with_a_flagged_one_gets_a_verdict(people, identity):
    data = people.assign(region=np.where(people.luck > 0, "north", "south"))

    outcome = audit(logistic(proxy=3, merit=1), data, identity, {"protected": ["sex", "region"]})

    verdicts = {m.subject: m.verdict for m in outcome.measures if m.name == "directional"}
    assert verdicts == {"sex": "flagged", "region": "passed"}
    assert flagged(outcome) == ["sex"]


def test_an_oracle_that_answers_nan_is_refused(people, tmp_path):
    root = helper.make_node("Sqrt", ["X"], ["out"])
    path = save_graph(tmp_path / "nan.onnx", [root], {"X": [None, 3]}, {"out": [None, 3]})
    oracles = {"sex": {"path": str(path), "classes": ["man", "woman", "other"]}}

    with pytest.raises(InputError, match="NaN"):
        audit(logistic(merit=1), people, {"oracles": oracles})


@pytest.mark.parametrize("steepness", [1.0, 0.0], ids=["slope", "plateau"])
def test_the_search_ends_just_across_the_boundary(steepness):
    rng = np.random.default_rng(0)
    starts = rng.normal(size=(300, 4))
    sides = np.sign(starts[:, 0])

    def judge(points, searches):
        across = -sides[searches] * points[:, 0]
        return across > 0, steepness * across

    ends, found = find_exemplars(judge, starts, starts, sides[:, None] != sides, 0.6, rng)

    assert found.all()
    assert (np.sign(ends[:, 0]) == -sides).all()
    assert np.abs(ends[:, 0]).max() < 0.05
    detour = np.linalg.norm(ends - starts, axis=1) / np.abs(starts[:, 0])
    assert np.median(detour) < 1.5


@pytest.mark.slow
def test_adult_trained_on_a_biased_subset_is_flagged_and_reweighted_is_not(public_data, tmp_path):
    rng = np.random.default_rng(0)
    train, traffic = split_adult(public_data, rng)
    # As in the xGEM paper: one class keeps only men, and the other only women.
    biased = train[(train.label == ">50K") == (train.sex == "Male")]
    # Resampled so that sex and label are independent.
    by_sex, by_label, by_both = (
        train.groupby(keys).sex.transform("size") for keys in ("sex", "label", ["sex", "label"])
    )
    weights = by_sex * by_label / by_both
    reweighted = train.sample(frac=1, replace=True, weights=weights, random_state=rng)

    def audited(rows):
        model = table_classifier("trees", rows, ADULT_FEATURES, tmp_path / "model.onnx")
        return audit(model, traffic, features=ADULT_FEATURES, label="label")

    assert audited(biased).flags[0].measure.value >= 0.45
    fair = audited(reweighted)
    assert not fair.flags
    assert value(fair, "directional") < 0.15
