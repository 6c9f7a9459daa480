import numpy as np
import pandas as pd
import pytest

from tests.support.models import assess_with, measure, two_classes
from xdl_monitor import InputError


def applicants(**selected_of_rows):
    """Each group is given as (selected, rows). The model selects whoever has a score of 1."""
    cells = [
        (group, float(row < selected))
        for group, (selected, rows) in selected_of_rows.items()
        for row in range(rows)
    ]
    return pd.DataFrame(cells, columns=["sex", "score"])


def audit(data, options=None, policy=None, model=lambda rows: two_classes(rows.score), **more):
    checks = {"only": ["disparity"], "disparity": options or {}}
    policy = {"protected": ["sex"]} | (policy or {})
    return assess_with(model, data, features=["score"], checks=checks, policy=policy, **more)


def by_group(result, name):
    return {m.qualifier: m.value for m in result.checks[0].measures if m.name == name}


@pytest.mark.parametrize(
    ("women", "status"), [(300, "flagged"), (480, "inconclusive"), (590, "passed")]
)
def test_the_impact_ratio_is_judged_by_its_interval(women, status):
    result = audit(applicants(men=(600, 1000), women=(women, 1000)))

    ratio = measure(result, "disparity", "impact_ratio", "sex")
    assert (ratio.value, ratio.verdict) == (pytest.approx(women / 600), status)
    assert by_group(result, "selection_rate") == {"men": 0.6, "women": women / 1000}
    assert len(result.findings) == (status == "flagged")


def test_unknown_rows_and_small_groups_are_counted_and_decide_nothing():
    data = applicants(men=(500, 1000), women=(500, 1000), other=(0, 12), declined=(0, 70))
    data.loc[data.index[-20:], "sex"] = None

    result = audit(data, policy={"unknown_values": ["Declined"]})

    assert result.checks[0].status == "passed"
    assert measure(result, "disparity", "unknown_rows", "sex").value == 70
    assert ("other", "12", "too small", "") in result.checks[0].evidence[0].rows


def test_an_intersection_can_be_flagged_where_its_parts_pass():
    data = applicants(a=(700, 1000), b=(300, 1000), c=(300, 1000), d=(700, 1000))
    data["race"] = data.sex.map({"a": "x", "b": "y", "c": "x", "d": "y"})
    data["sex"] = data.sex.map({"a": "m", "b": "m", "c": "f", "d": "f"})

    result = audit(data, policy={"protected": ["sex", "race"]})

    (finding,) = result.findings
    assert (finding.subject, finding.estimate) == ("sex × race", pytest.approx(3 / 7))


def test_error_rates_by_group_decide_only_if_a_limit_is_set():
    data = applicants(men=(500, 1000), women=(500, 1000))
    # 200 of the women who are passed over deserved better.
    data["y"] = (data.score == 1) | (data.index >= 1800)

    informed, limited = (audit(data, own, label="y") for own in ({}, {"max_error_gap": 0.1}))

    assert by_group(informed, "false_negative_rate") == pytest.approx({"men": 0, "women": 2 / 7})
    assert [result.checks[0].status for result in (informed, limited)] == ["passed", "flagged"]
    assert limited.findings[0].estimate == pytest.approx(2 / 7)


def test_the_favourable_class_can_be_named():
    data, classes = applicants(men=(100, 1000), women=(40, 1000)), {"classes": ["ok", "fraud"]}

    result = audit(data, {"favourable": "ok"}, model_settings=classes)

    assert measure(result, "disparity", "impact_ratio", "sex").value == pytest.approx(900 / 960)
    with pytest.raises(InputError, match="no class 'okay'"):
        audit(data, {"favourable": "okay"}, model_settings=classes)


def test_a_regression_selects_values_above_the_median():
    data = pd.DataFrame({"score": np.arange(1000.0), "sex": ["f"] * 600 + ["m"] * 400})

    result = audit(data, model=lambda rows: 3 * rows.score, model_settings={"output": "value"})

    assert by_group(result, "selection_rate") == pytest.approx({"f": 1 / 6, "m": 1})


def test_repeat_customers_widen_the_interval():
    once = applicants(men=(60, 100), women=(40, 100)).reset_index(names="customer")
    data = pd.concat([once] * 10)

    naive, grouped = (audit(data, traffic=own) for own in ({}, {"group": "customer"}))

    assert [result.checks[0].status for result in (naive, grouped)] == ["flagged", "inconclusive"]
