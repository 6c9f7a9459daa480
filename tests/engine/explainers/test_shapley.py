"""Shapley values, against games whose values can be derived."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from xdl_monitor import assess
from xdl_monitor.audit.in_memory import load_from_memory
from xdl_monitor.explainers.shapley.attribution import Attributor
from xdl_monitor.results.redaction import restore_blobs, split_blobs, without_rows

VALUES = {"model": {"output": "value"}}


def normal_table(rows, columns):
    values = np.random.default_rng(0).normal(size=(rows, columns)).round(2)
    return pd.DataFrame(values).add_prefix("x")


def with_features(settings, data):
    return settings | {"traffic": {"features": list(data)} | settings.get("traffic", {})}


def attributor(model, data, settings=None, queries=200_000):
    traffic = load_from_memory(model, data, with_features(settings or {}, data)).traffic
    found = Attributor(traffic.space, np.arange(len(data)), queries, seed=0)
    return lambda row: found.attribute(traffic.sample.ids.index(str(row)), str(row))


def by_feature(attribution, field="contribution"):
    return pd.Series({item.feature: getattr(item, field) for item in attribution.contributions})


def assert_adds_up(attribution):
    total = sum(item.contribution for item in attribution.contributions)
    assert attribution.base + total == pytest.approx(attribution.score, abs=1e-9)


def two_classes(chance):
    return lambda rows: np.column_stack([1 - chance(rows), chance(rows)])


def test_few_features_get_the_mean_over_all_orders_exactly():
    data = normal_table(40, 4).round()  # which makes some rows equal

    def chance(rows):
        return expit(rows.x0 * rows.x1 + 2 * rows.x2 + 0.3)

    row = int(chance(data).idxmax())
    expected = pd.Series(0.0, data.columns)
    for order in permutations(data.columns):
        rows = data.copy()
        for name in order:
            before = chance(rows).mean()
            rows[name] = data[name][row]
            expected[name] += (chance(rows).mean() - before) / 24

    found = attributor(two_classes(chance), data)(row)

    assert found.base == pytest.approx(chance(data).mean(), abs=1e-6)
    assert dict(by_feature(found)) == pytest.approx(dict(expected), abs=1e-6)
    assert by_feature(found)["x3"] == 0
    assert not by_feature(found, "error").any()
    assert dict(by_feature(found, "value")) == dict(data.loc[row])


def test_sampled_values_are_near_the_exact_ones_and_their_errors_are_honest():
    data = normal_table(300, 30)
    data["x3"] = (data.x3 > 2).astype(float)  # rare, with a large effect

    def chance(rows):
        return expit(2 * rows.x0 * (rows.x1 > 0) + rows.x2 + 5 * rows.x3)

    used = ["x0", "x1", "x2", "x3"]
    exact, sampled = (attributor(two_classes(chance), table) for table in (data[used], data))
    gaps, errors = [], []
    for row in range(12):
        found = sampled(row)
        assert_adds_up(found)
        assert not by_feature(found).drop(used).any()
        gaps += list(by_feature(found)[used] - by_feature(exact(row))[used])
        errors += list(by_feature(found, "error")[used])

    assert np.abs(gaps).max() < 0.01
    assert 0.3 < np.linalg.norm(gaps) / np.linalg.norm(errors) < 1.3


@pytest.mark.parametrize("queries", [400, 3000])
def test_the_budget_holds_and_the_sum_is_still_exact(queries):
    data, asked = normal_table(200, 40), []

    def model(rows):
        asked.append(len(rows))
        return np.tanh(rows.to_numpy().sum(axis=1))

    attribute = attributor(model, data, VALUES, queries)
    asked.clear()

    assert_adds_up(attribute(0))
    assert queries / 2 < sum(asked) <= queries


def test_too_few_queries_give_no_contributions_rather_than_wrong_ones():
    found = attributor(lambda rows: rows.sum(axis=1), normal_table(50, 40), VALUES, 100)(0)

    assert (found.base, found.contributions, found.reasons) == (None, (), ())


def test_a_regressions_reasons_push_the_way_that_its_value_lies():
    data = normal_table(100, 3)
    data.loc[0] = [-3, 2, np.nan]

    def value(rows):
        return 100 + 10 * rows.x0 + 4 * rows.x1 - 6 * rows.x2.isna()

    found = attributor(value, data, VALUES)(0)

    assert by_feature(found)["x1"] == pytest.approx(4 * (2 - data.x1.mean()), abs=1e-3)
    assert found.reasons[0].startswith("x0 is -3, which lowers the value by")
    assert found.reasons[1:] == ("x2 is missing, which lowers the value by 5.94.",)


def test_reasons_speak_for_the_decision_that_the_cut_off_makes():
    data = normal_table(200, 2)
    data.loc[0] = [2, -1]  # 73% likely to repay: above the average, and under the cut-off
    settings = {"model": {"classes": ["refused", "approved"], "threshold": 0.9}}

    found = attributor(two_classes(lambda rows: expit(rows.x0 + rows.x1)), data, settings)(0)

    assert (found.prediction, found.score < found.base) == ("refused", True)
    assert found.cut_off == pytest.approx(0.1)
    assert [reason.split(",")[0] for reason in found.reasons] == ["x1 is -1"]


def test_a_one_hot_group_is_one_feature_even_if_the_model_gives_only_labels():
    colours = pd.get_dummies(np.resize(["red", "blue", "green", "grey"], 80), "colour", dtype=float)
    data = colours.join(normal_table(80, 1))
    settings = {"traffic": {"one_hot": {"colour": list(colours)}}}

    found = attributor(lambda rows: np.where(rows.colour_red, "stop", "go"), data, settings)(0)

    assert [(c.feature, c.contribution) for c in found.contributions] == [
        ("colour", pytest.approx(0.75)),
        ("x0", 0),
    ]
    assert found.reasons == ("colour is red, which adds 75 points to the chance of “stop”.",)


@pytest.mark.parametrize("filler", ["a b", " ".join("abcdefghijklmnopqrst")])
def test_words_share_what_the_text_scores_above_an_empty_one(filler):
    def chance(texts):
        return np.array([0.1 + 0.8 * ({"very", "good"} <= set(text.split())) for text in texts])

    data = pd.DataFrame({"text": [f"very good {filler}", "not good", "very bad"]})

    found = attributor(two_classes(chance), data, {"traffic": {"kind": "text"}}, 2000)(0)

    sizes = by_feature(found)
    assert found.base == pytest.approx(0.1)
    assert dict(sizes[sizes != 0]) == pytest.approx({"very": 0.4, "good": 0.4})


def test_an_audit_attributes_its_picks_and_keeps_them_with_what_can_be_erased():
    model = two_classes(lambda rows: expit(rows.x0 - rows.x1))
    settings = {"explain": {"rows": 20}, "anchors": {"rows": 0}, "checks": {"only": ["replay"]}}

    data = normal_table(100, 2)

    result = assess(model, data, with_features(settings, data))

    assert result.picks
    assert tuple(attribution.row for attribution in result.attributions) == result.picks
    assert without_rows(result).attributions == ()
    record, blobs = split_blobs(result)
    assert restore_blobs(record, blobs.get).attributions == result.attributions
