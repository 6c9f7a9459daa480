import numpy as np
import pandas as pd
import pytest

from tests.support.models import assess_with, draws_meeting, logistic, meets, two_classes


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "age": rng.integers(18, 80, 3000).astype(float),
            "colour": rng.choice(["red", "green", "blue"], 3000),
            "x": rng.normal(size=3000),
            "z": np.where(rng.random(3000) < 0.1, np.nan, rng.normal(size=3000)),
        }
    )


def rule_of(anchor):
    return {(condition.feature, condition.op, condition.value) for condition in anchor.conditions}


def old_and_red(frame):
    return two_classes((frame.age > 57) & (frame.colour == "red"))


def test_recovers_a_known_rule(people):
    result = assess_with(old_and_red, people, anchors={"rows": 100})

    positive = [anchor for anchor in result.anchors if anchor.prediction == "1"]
    assert positive
    for anchor in positive:
        assert rule_of(anchor) == {("age", ">", 57), ("colour", "==", "red")}
        assert (anchor.outcome, anchor.precision, anchor.traffic_precision) == ("rule", 1, 1)
    assert all(len(a.conditions) == 1 for a in result.anchors if a.prediction == "0")
    assert result.rule_book.coverage == 1


def test_certified_rules_hold_on_independent_draws(people):
    def model(frame):
        signs = frame.colour.map({"red": 1, "green": 0, "blue": -1}).astype(float)
        terms = frame.assign(age=(frame.age - 50) / 18, sign=signs, z=frame.z.fillna(2))
        return logistic(age=1, x=1, z=0.7, sign=1)(terms)

    result = assess_with(model, people, anchors={"rows": 150})

    rng = np.random.default_rng(1)
    certified = {(a.conditions, a.prediction): a for a in result.anchors if a.is_certified}
    assert len(certified) >= 20
    for anchor in certified.values():
        answer = int(anchor.prediction)
        draws = draws_meeting(people, anchor.conditions, 10_000, rng)
        precision = np.mean(model(draws).argmax(axis=1) == answer)
        covered = meets(people, anchor.conditions)
        assert precision >= 0.95
        assert anchor.precision == pytest.approx(precision, abs=0.02)
        assert anchor.precision > anchor.precision_lower >= 0.95
        assert covered[int(anchor.row)]
        assert anchor.coverage == pytest.approx(covered.mean())
        answers = model(people[covered]).argmax(axis=1)
        assert anchor.traffic_precision == pytest.approx(np.mean(answers == answer))
    book = np.any([meets(people, a.conditions) for a in result.rule_book_anchors()], axis=0)
    assert result.rule_book.coverage == pytest.approx(book.mean())


def test_rows_near_the_boundary_get_anchors_finer_than_quartiles():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 4)), columns=[*"abcd"])

    result = assess_with(logistic(a=3, b=2, c=1, d=0.5), table, anchors={"rows": 200})

    assert np.mean([anchor.is_certified for anchor in result.anchors]) > 0.95


def test_rows_get_anchors_when_dozens_of_features_each_matter_a_little():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 40))).add_prefix("x")

    result = assess_with(logistic(**dict.fromkeys(table, 0.3)), table, anchors={"rows": 40})

    assert np.mean([anchor.is_certified for anchor in result.anchors]) > 0.95


def test_a_rule_can_rest_on_a_missing_value(people):
    result = assess_with(lambda f: two_classes(f.z.isna()), people, anchors={"rows": 50})

    assert {frozenset(rule_of(a)) for a in result.anchors if a.prediction == "1"} == {
        frozenset({("z", "missing", None)})
    }


def test_the_empty_rule_is_an_outcome_of_its_own_that_states_the_base_rate(people):
    result = assess_with(lambda f: two_classes(f.x > 2.9), people, anchors={"rows": 20})

    anchor = result.anchors[0]
    assert (anchor.outcome, anchor.conditions, anchor.coverage) == ("empty", (), 1)
    assert anchor.traffic_precision == pytest.approx(np.mean(people.x <= 2.9))
    assert anchor.summary.startswith("No condition is needed")


def test_parity_has_no_short_rule_and_none_is_claimed():
    bits = pd.DataFrame(np.random.default_rng(0).integers(2, size=(2000, 20))).add_prefix("b")

    result = assess_with(
        lambda f: two_classes(f.sum(axis=1) % 2), bits, anchors={"rows": 4, "max_conditions": 5}
    )

    for anchor in result.anchors:
        assert anchor.outcome == "not_reached"
        assert len(anchor.conditions) <= 5
        assert anchor.precision == pytest.approx(0.5, abs=0.1)
        assert anchor.summary.startswith("No rule could be shown")
    assert result.rule_book.rows == ()


def test_the_search_stops_at_its_budget_and_says_so(people):
    model = logistic(x=1, age=0.01)

    result = assess_with(model, people, anchors={"rows": 50, "budget": 500})

    assert {anchor.outcome for anchor in result.anchors} == {"budget"}
    assert result.cost["anchors"].queries <= 500


def test_the_rule_book_is_cut_to_its_size_and_keeps_the_widest_rule(people):
    whole, cut = (
        assess_with(old_and_red, people, anchors={"rows": 30, "rule_book": size}).rule_book
        for size in (10, 1)
    )

    assert len(whole.rows) > 1
    assert cut.rows == whole.rows[:1]
    assert cut.coverage == pytest.approx(np.mean(people.colour != "red"))


def test_a_smaller_delta_takes_more_draws_to_certify_a_rule(people):
    loose, strict = (
        assess_with(old_and_red, people, anchors={"rows": 1, "delta": delta})
        for delta in (0.2, 1e-12)
    )

    assert loose.anchors[0].is_certified
    assert strict.anchors[0].is_certified
    assert strict.cost["anchors"].queries > loose.cost["anchors"].queries


def test_a_wider_beam_tries_more_rules():
    bits = pd.DataFrame(np.random.default_rng(0).integers(2, size=(500, 10))).add_prefix("b")

    def queries(beam):
        anchors = {"rows": 1, "max_conditions": 3, "beam": beam}
        result = assess_with(lambda f: two_classes(f.sum(axis=1) % 2), bits, anchors=anchors)
        return result.cost["anchors"].queries

    assert queries(5) > queries(1)
