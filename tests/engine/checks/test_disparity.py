import numpy as np
import pandas as pd
import pytest

from tests.support.checks import flagged, run_check
from tests.support.models import measure_of, two_classes
from xdl_monitor import InputError
from xdl_monitor.checks.disparity import Disparity


def applicants(**selected_of_rows):
    """Each group is given as (selected, rows). The model selects whoever has a score of 1."""
    cells = [
        (group, float(row < selected))
        for group, (selected, rows) in selected_of_rows.items()
        for row in range(rows)
    ]
    return pd.DataFrame(cells, columns=["sex", "score"])


def audit(data, options=None, policy=None, model=lambda rows: two_classes(rows.score), **more):
    policy = {"protected": ["sex"]} | (policy or {})
    return run_check(Disparity, model, data, options, features=["score"], policy=policy, **more)


def by_group(outcome, name):
    return {m.qualifier: m.value for m in outcome.measures if m.name == name}


@pytest.mark.parametrize(
    ("women", "status"), [(300, "flagged"), (480, "inconclusive"), (590, "passed")]
)
def test_the_impact_ratio_is_judged_by_its_interval(women, status):
    outcome = audit(applicants(men=(600, 1000), women=(women, 1000)), {"favourable": "1"})

    ratio = measure_of(outcome, "impact_ratio", "sex")
    assert (ratio.value, ratio.verdict) == (pytest.approx(women / 600), status)
    assert by_group(outcome, "selection_rate") == {"men": 0.6, "women": women / 1000}
    assert len(outcome.flags) == (status == "flagged")


@pytest.mark.parametrize(("name", "first"), [("v7", 1), ("ethnicityCode", 201)])
def test_many_numeric_codes_are_groups_and_not_bands(name, first):
    rates = {str(first + code): (20 if code == 5 else 120, 200) for code in range(16)}
    data = applicants(**rates).astype({"sex": int}).rename(columns={"sex": name})

    outcome = audit(data, {"favourable": "1"}, {"protected": [name]})

    assert measure_of(outcome, "impact_ratio", name).value == pytest.approx(20 / 120)


def test_unknown_rows_and_small_groups_are_counted_and_decide_nothing():
    data = applicants(men=(500, 1000), women=(500, 1000), other=(0, 12), declined=(0, 70))
    data.loc[data.index[-20:], "sex"] = None

    outcome = audit(data, policy={"unknown_values": ["Declined"]})

    assert outcome.status == "passed"
    assert measure_of(outcome, "unknown_rows", "sex").value == 70
    assert ("other", "12", "too small", "") in outcome.evidence[0].rows
    assert {table.subject for table in outcome.evidence} == {"sex"}


def test_an_intersection_can_be_flagged_where_its_parts_pass():
    data = applicants(a=(700, 1000), b=(300, 1000), c=(300, 1000), d=(700, 1000))
    data["race"] = data.sex.map({"a": "x", "b": "y", "c": "x", "d": "y"})
    data["sex"] = data.sex.map({"a": "m", "b": "m", "c": "f", "d": "f"})

    outcome = audit(data, policy={"protected": ["sex", "race"]})

    (flag,) = outcome.flags
    assert (flag.measure.subject, flag.measure.value) == ("sex × race", pytest.approx(3 / 7))


@pytest.mark.parametrize(
    ("limit", "status"), [(None, "flagged"), (0.1, "flagged"), (0.4, "passed")]
)
def test_a_limit_on_error_gaps_replaces_the_default_rule(limit, status):
    data = applicants(men=(500, 1000), women=(500, 1000))
    # 200 of the women who are passed over deserved better.
    data["y"] = (data.score == 1) | (data.index >= 1800)

    outcome = audit(data, {"max_error_gap": limit}, label="y")

    assert by_group(outcome, "false_negative_rate") == pytest.approx({"men": 0, "women": 2 / 7})
    assert outcome.status == status
    assert measure_of(outcome, "error_gap", "sex").value == pytest.approx(2 / 7)


def judged(**groups):
    """Each group is given as (false positives, negatives, false negatives, positives)."""
    cells = [
        (group, float((row < wrong) != outcome), outcome)
        for group, counts in groups.items()
        for outcome, (wrong, rows) in enumerate([counts[:2], counts[2:]])
        for row in range(rows)
    ]
    return pd.DataFrame(cells, columns=["sex", "score", "y"])


def test_a_large_and_certain_gap_in_errors_is_one_finding_that_quotes_the_surest_pair():
    data = judged(a=(217, 700, 140, 500), b=(119, 700, 150, 500), tiny=(2, 35, 10, 35))

    (flag,) = audit(data, label="y").flags

    assert (flag.measure.name, flag.measure.value) == ("error_gap", pytest.approx(0.14))
    assert "31% of those with sex = a, against 17% of those with sex = b: a gap" in flag.summary
    assert flag.affected.values == ("a",)


@pytest.mark.parametrize(
    "other",
    [(520, 2000, 200, 1000), (14, 35, 7, 35)],
    ids=["certain but slight", "large but from few rows"],
)
def test_other_gaps_in_errors_raise_nothing_and_withhold_no_pass(other):
    data, options = judged(a=(380, 2000, 200, 1000), b=other), {"min_impact_ratio": 0.2}

    assert audit(data, options, label="y", traffic={"sample": 6000}).status == "passed"


def test_rare_errors_are_compared_by_their_ratio():
    (flag,) = audit(judged(a=(120, 2000, 9, 40), b=(20, 2000, 9, 40)), label="y").flags

    assert (flag.measure.name, flag.measure.value) == ("error_ratio", pytest.approx(1 / 6))


def test_decisions_and_errors_that_differ_are_one_finding():
    data = judged(a=(400, 800, 80, 800), b=(80, 800, 400, 800)).assign(race=["x", "y"] * 1600)

    (flag,) = audit(data, {"favourable": "1"}, {"protected": ["sex", "race"]}, label="y").flags

    assert (flag.measure.name, flag.affected.values) == ("impact_ratio", ("b",))
    assert "y = 1, the model wrongly predicts y = 0 for 50% of those with sex = b," in flag.summary
    assert "y = 0, the model wrongly predicts y = 1 for 50% of those with sex = a," in flag.summary


def test_errors_about_several_classes_are_one_finding():
    data = pd.DataFrame({"score": np.arange(1800) % 3, "sex": np.repeat(["m", "f"], 900)})
    data["y"] = (data.score + (data.index >= 1500)) % 3

    (flag,) = audit(data, model=lambda f: np.eye(3)[f.score.astype(int)], label="y").flags

    assert (flag.measure.qualifier, flag.measure.value) == (None, pytest.approx(1 / 3))


@pytest.mark.parametrize(("shifts", "flags"), [((0, 5), 1), ((5, 5), 0), ((0, 0.5), 0)])
def test_a_regression_is_flagged_for_being_off_for_one_group_only(shifts, flags):
    data = pd.DataFrame({"score": np.arange(1000.0) % 25, "sex": np.repeat([0, 1], 500)})
    data["y"] = data.score + np.repeat(shifts, 500) + np.tile([-1, 1], 500)

    outcome = audit(data, model=lambda f: f.score, model_settings={"output": "value"}, label="y")

    assert len(outcome.flags) == flags
    assert all("5.00 too low for rows with sex = 1" in flag.summary for flag in outcome.flags)


def test_the_favourable_class_can_be_named():
    data, classes = applicants(men=(100, 1000), women=(40, 1000)), {"classes": ["ok", "fraud"]}

    outcome = audit(data, {"favourable": "ok"}, model_settings=classes)

    assert measure_of(outcome, "impact_ratio", "sex").value == pytest.approx(900 / 960)
    with pytest.raises(InputError, match="no class 'okay'"):
        audit(data, {"favourable": "okay"}, model_settings=classes)


def test_a_regression_selects_values_above_the_median():
    data = pd.DataFrame({"score": np.arange(1000.0), "sex": ["f"] * 600 + ["m"] * 400})

    outcome = audit(data, model=lambda rows: 3 * rows.score, model_settings={"output": "value"})

    assert by_group(outcome, "selection_rate") == pytest.approx({"f": 1 / 6, "m": 1})


def test_repeat_customers_widen_the_interval():
    once = applicants(men=(60, 100), women=(40, 100)).reset_index(names="customer")
    data = pd.concat([once] * 10)

    naive, grouped = (audit(data, traffic=traffic) for traffic in ({}, {"group": "customer"}))

    assert [outcome.status for outcome in (naive, grouped)] == ["flagged", "inconclusive"]


@pytest.mark.parametrize(
    ("men", "women", "ratios"),
    [(240, 130, {"1": 130 / 240, "0": 760 / 870}), (970, 910, {"1": 910 / 970, "0": 30 / 90})],
)
def test_a_verdict_that_turns_on_the_favourable_class_is_not_given(men, women, ratios):
    outcome = audit(applicants(men=(2 * men, 2000), women=(2 * women, 2000)))

    assert (outcome.status, flagged(outcome)) == ("inconclusive", [])
    assert by_group(outcome, "impact_ratio_if_favourable") == pytest.approx(ratios)
    assert all(f"{ratio:.2f} times as often" in outcome.reason for ratio in ratios.values())
    assert "checks.disparity.favourable" in outcome.reason


def test_what_holds_for_either_class_is_settled():
    fair, unfair = (audit(applicants(men=(600, 1000), women=(n, 1000))) for n in (600, 200))

    assert fair.status == "passed"
    # The milder of 200 / 600 and 400 / 800.
    assert [flag.measure.value for flag in unfair.flags] == [pytest.approx(0.5)]


@pytest.mark.parametrize(
    ("favourable", "status"), [(None, "inconclusive"), ("high", "passed"), ("low", "flagged")]
)
def test_either_end_of_a_regression_can_be_favourable(favourable, status):
    # The rows of unknown sex hold the median down, so 95% and 85% are above it.
    data = applicants(f=(1710, 1800), m=(1530, 1800), unknown=(0, 3000))
    data["sex"] = data.sex.where(data.sex != "unknown")

    outcome = audit(
        data,
        {"favourable": favourable},
        model=lambda rows: rows.score,
        model_settings={"output": "value"},
        traffic={"sample": 6600},
    )

    assert outcome.status == status


@pytest.mark.parametrize(
    ("favourable", "status"), [(None, "inconclusive"), ("0", "passed"), ("2", "flagged")]
)
def test_of_many_classes_none_is_taken_for_the_favourable_one(favourable, status):
    score = np.repeat([0, 1, 2, 0, 1, 2], [1000, 500, 500, 1000, 900, 100])
    data = pd.DataFrame({"score": score, "sex": np.repeat(["m", "f"], 2000)})

    outcome = audit(
        data, {"favourable": favourable}, model=lambda f: np.eye(3)[f.score.astype(int)]
    )

    assert outcome.status == status


def test_no_pass_with_most_groups_too_small_to_test():
    small = {f"group {number}": (5, 10) for number in range(9)}

    outcome = audit(applicants(a=(500, 1000), b=(500, 1000), c=(500, 1000), **small))

    assert measure_of(outcome, "impact_ratio", "sex").verdict == "inconclusive"
    assert "9 groups, with 90 rows in all" in outcome.caveats[0]


def test_one_attribute_does_not_pass_for_another():
    data = applicants(men=(500, 1000), women=(500, 1000)).assign(race=None)

    outcome = audit(data, policy={"protected": ["sex", "race"], "intersections": []})

    assert measure_of(outcome, "impact_ratio", "sex").verdict == "passed"
    assert outcome.status == "inconclusive"


def test_error_rates_are_not_given_where_only_one_decision_has_outcomes():
    data = applicants(men=(500, 1000), women=(500, 1000))
    data["y"] = (1.0 * (data.index % 5 > 0) * data.score).where(data.score == 1)

    informed, limited = (
        audit(data, options, label="y") for options in ({}, {"max_error_gap": 0.1})
    )

    assert not by_group(informed, "false_positive_rate") | by_group(informed, "false_negative_rate")
    assert [outcome.status for outcome in (informed, limited)] == ["passed", "inconclusive"]


def test_a_limit_on_error_gaps_does_not_pass_without_outcomes():
    outcome = audit(applicants(men=(500, 1000), women=(500, 1000)), {"max_error_gap": 0.1})

    assert outcome.status == "inconclusive"


def test_a_wide_interval_is_not_blamed_on_the_favourable_class():
    outcome = audit(applicants(men=(100, 1000), women=(100, 1000)))

    assert "takes more rows" in outcome.reason
    assert "depends" not in outcome.reason


@pytest.mark.parametrize(("rate", "status"), [(0.5, "flagged"), (0.0001, "inconclusive")])
def test_a_lower_false_alarm_rate_asks_for_more_evidence(rate, status):
    # The ratio, 0.70, is about three standard errors below the limit of 0.8.
    data = applicants(men=(600, 1000), women=(420, 1000))

    outcome = audit(data, {"favourable": "1"}, {"false_alarm_rate": rate})

    assert outcome.status == status
