import numpy as np
import pandas as pd
import pytest

from tests.support.models import assess_with, draws_meeting, logistic, meets, two_classes
from xdl_dashboards.wording import rule_text
from xdl_monitor.explainers.anchors import certify


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "age": rng.integers(18, 80, 3000).astype(float),
            "job": rng.choice([*"abcdef"], 3000),
            "x": rng.normal(size=3000),
            "z": np.where(rng.random(3000) < 0.3, np.nan, rng.normal(size=3000)),
        }
    )


def audit(model, table, output="auto", **anchors):
    settings = {"explain": {"rows": 20, "samples": 200}, "model_settings": {"output": output}}
    return assess_with(model, table, anchors=anchors, **settings)


def rules_for(result, answer):
    rules = [rule for rule in result.rule_book_anchors() if rule.prediction == answer]
    return [" and ".join(rule_text.rule_conditions(rule)) for rule in rules]


def test_a_rule_takes_a_range_of_numbers_and_a_set_of_categories(people):
    result = audit(lambda f: two_classes(f.age.between(31, 60) & f.job.isin([*"bde"])), people)

    assert rules_for(result, "1") == ["30 < age <= 60 and job in (b, d, e)"]
    assert set(rules_for(result, "0")) == {"job in (a, c, f)", "age <= 30", "age > 60"}
    assert result.rule_book.coverage == 1


@pytest.mark.parametrize("column", ["x", "job"])
def test_a_rule_can_ask_that_a_value_be_missing_or_not(people, column):
    table = people[["age"]].assign(z=people[column].where(people.z.notna()))

    result = audit(lambda f: two_classes(f.z.isna()), table)

    assert rules_for(result, "0") + rules_for(result, "1") == ["z is not missing", "z is missing"]


def test_a_rule_includes_rare_categories_without_naming_them(people):
    towns = np.where(people.x > 1, people.index.astype(str), people.job)

    result = audit(lambda f: two_classes(f.town == "a"), pd.DataFrame({"town": towns}))

    assert rules_for(result, "0") == ["town is not a"]


def test_a_rule_rests_on_what_the_model_reads_and_not_on_a_copy_of_it(people):
    table = pd.DataFrame({"copy": people.age, "age": people.age, "another": people.age})

    result = audit(lambda f: two_classes(f.age > 50), table)

    assert rules_for(result, "0") + rules_for(result, "1") == ["age <= 50", "age > 50"]


def test_a_model_of_many_small_effects_gets_short_rules_that_hold_and_is_said_to_elude_them():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 30))).add_prefix("x")
    model = logistic(**{name: 0.92**index for index, name in enumerate(table)})

    result = audit(model, table, rule_book=4)

    rules, rng = result.rule_book_anchors(), np.random.default_rng(1)
    assert rules
    for rule in rules:
        draws = draws_meeting(table, rule.conditions, 10_000, rng)
        assert np.mean(model(draws).argmax(axis=1) == int(rule.prediction)) >= 0.95
        assert rule.traffic_precision >= 0.95
        assert len({condition.feature for condition in rule.conditions}) <= 6
    covered = np.any([meets(table, rule.conditions) for rule in rules], axis=0)
    assert result.rule_book.coverage == pytest.approx(covered.mean())
    assert "most of what the model does is not described" in rule_text.book_extent(result)


def test_only_rows_that_are_asked_for_get_a_search_of_their_own(people):
    model = logistic(x=1, age=0.01)

    by_default, asked = (audit(model, people, rule_book=1, **rows) for rows in ({}, {"rows": 20}))

    (rule,) = by_default.rule_book_anchors()
    rows = people.loc[[int(explanation.row) for explanation in by_default.explanations]]
    is_met = meets(rows, rule.conditions) & (model(rows).argmax(axis=1) == int(rule.prediction))
    outcomes = [anchor.outcome for anchor in by_default.anchors]
    assert outcomes == np.where(is_met, "rule", "not_covered").tolist()
    assert not is_met.all()
    assert all(anchor.is_certified for anchor in asked.anchors)


def test_a_rule_that_fits_no_explained_row_brings_a_row_of_its_own(people):
    classes = np.eye(31)

    result = audit(lambda f: classes[(f.age.to_numpy(int) - 18) // 2], people, rule_book=31)

    assert (len(result.rule_book.rows), result.rule_book.coverage) == (31, 1)
    for rule in result.rule_book_anchors():
        assert meets(people, rule.conditions)[int(rule.row)]


def test_a_regressions_rules_keep_the_value_within_their_bands(people):
    def model(frame):
        return (frame.age + 2 * frame.x).to_numpy()

    result = audit(model, people, "value")

    assert result.rule_book.coverage > 0.95
    for rule in result.rule_book_anchors():
        values = model(draws_meeting(people, rule.conditions, 10_000, np.random.default_rng(1)))
        assert np.mean((rule.band[0] <= values) & (values <= rule.band[1])) >= 0.95


def test_a_rule_just_under_the_target_is_certified_no_more_often_than_delta():
    rng, looks = np.random.default_rng(0), certify.draws_at_each_look(0.95, 5)

    def share_certified(precision):
        tests = (
            certify.measure_precision(lambda n: rng.binomial(n, precision), looks, 0.95, 0.1)
            for _ in range(200)
        )
        return np.mean([test.lower >= 0.95 for test in tests])

    assert share_certified(0.949) <= 0.1
    assert share_certified(0.97) > 0.95


def test_a_rule_of_over_six_conditions_is_counted_and_not_spelled_out():
    bits = pd.DataFrame(np.random.default_rng(0).integers(2, size=(500, 7))).add_prefix("b")

    result = audit(lambda f: two_classes(f.sum(axis=1) % 2), bits, rows=1)

    (anchor,) = result.anchors
    assert (anchor.outcome, len(anchor.conditions), result.rule_book.rows) == ("rule", 7, ())
    assert "7 conditions" in rule_text.row_rule(anchor)
    assert "b0" not in rule_text.row_rule(anchor) + str(rule_text.rule_conditions(anchor))
    assert rule_text.book_extent(result).startswith("No short rule was found")
