from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.models import assess_with, check_named, logistic, meets, two_classes
from xdl_monitor import InputError
from xdl_monitor.data.sample import Column
from xdl_monitor.modalities.table import bins
from xdl_monitor.modalities.table.space import TableSpace
from xdl_monitor.models.outputs.spec import OutputSpec
from xdl_monitor.models.outputs.task import Classification

numbers = st.lists(
    st.one_of(st.floats(), st.floats(width=32), st.sampled_from([0.0, 1.0, 40.0, np.nan])),
    min_size=1,
    max_size=60,
)
words = st.lists(st.none() | st.text("ab ", min_size=1, max_size=2), min_size=1, max_size=30)
columns = numbers.map(np.array) | words.map(lambda cells: np.array(cells, object))


def meeting(cells, column, low, high):
    return meets(pd.DataFrame({"x": cells}), bins.conditions("x", column, int(low), int(high)))


@given(columns)
def test_every_value_meets_the_conditions_of_its_own_bin_and_no_other(cells):
    column = Column.of(cells)
    edges = bins.bin_edges(column)

    for index in range(len(edges) - 1):
        in_bin = bins.bin_of(column.codes, edges) == index
        assert in_bin.any()
        assert meeting(cells, column, *edges[index : index + 2]).tolist() == in_bin.tolist()


@given(numbers.map(np.array), st.data())
def test_any_run_of_numbers_is_exactly_what_its_conditions_select(cells, data):
    column = Column.of(cells)
    present = bins.present_values(column)
    if present >= 2:
        low = data.draw(st.integers(0, present - 1))
        high = data.draw(st.integers(low + 1, present - (low == 0)))
        expected = (cells >= column.values[low]) & (cells <= column.values[high - 1])
        assert meeting(cells, column, low, high).tolist() == expected.tolist()


@given(columns, st.integers(2, 12))
def test_representatives_are_few_seen_and_weigh_one(cells, most):
    column = Column.of(cells)

    codes, weights = zip(*bins.representatives(column, most), strict=True)

    assert len(codes) <= most + 1
    assert column.counts()[list(codes)].all()
    assert sum(weights) == pytest.approx(1)


def test_a_range_is_counted_as_a_range():
    result = assess_with(
        lambda f: two_classes(f.age > 30), pd.DataFrame({"age": [20, 35, 50]}), anchors={"rows": 3}
    )

    assert {a.prediction: a.coverage for a in result.anchors} == {"0": 1 / 3, "1": 2 / 3}


@settings(max_examples=40)
@given(st.data(), st.integers(2, 25))
def test_a_rule_covers_what_its_conditions_select_and_its_draws_meet_them(data, rows):
    def cells(values):
        return data.draw(st.lists(values, min_size=rows, max_size=rows))

    frame = pd.DataFrame(
        {"n": cells(st.floats(width=32)), "w": cells(st.sampled_from(["a", "b", None]))}
    )
    inputs = {
        "n": Column.of(frame.n.to_numpy()),
        "w": Column.of(frame.w.to_numpy(object, na_value=None)),
    }
    asked = []

    def score(batch):
        asked.append(pd.DataFrame({name: column.cells() for name, column in batch.items()}))
        return two_classes(asked[-1].n > 0)

    task = Classification(("0", "1"))
    spec = OutputSpec("probabilities", task, task.classes)
    model = SimpleNamespace(score=score, task=task, output_spec=spec)
    (rules,) = TableSpace(inputs, model, score(inputs)).rules([0])
    rule = rules.empty
    for _ in range(3):
        rule = data.draw(st.sampled_from([*rules.extensions(rule, 0, [0, 1])] or [rule]))

    selected = meets(frame, rules.conditions(rule))
    assert selected[0]
    assert rules.covered(rule).tolist() == selected.tolist()
    assert rules.breadth(rule) == selected.mean()
    rules.sampler(np.random.default_rng(0), 50)([rule], np.array([0]), np.array([50]))
    assert meets(asked[-1], rules.conditions(rule)).all()


def test_missing_is_a_bin_of_its_own_and_is_drawn_at_its_real_rate():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(100, 8))).add_prefix("x")
    data.loc[:9, "x0"] = data.loc[50:, "x1"] = np.nan
    rate_by_batch_size = {}

    def model(frame):
        rate_by_batch_size[len(frame)] = frame.x0.isna().mean()
        return two_classes(0.2 + 0.5 * frame.x0.isna())

    result = assess_with(model, data, explain={"rows": 100})

    first = next(e for e in result.explanations if e.row == "0").weights[0]
    assert (first.condition, first.weight) == ("x0 is missing", pytest.approx(0.5, abs=0.01))
    assert rate_by_batch_size[max(rate_by_batch_size)] == pytest.approx(0.1, abs=0.02)
    assert "nan" not in result.model_dump_json().lower()


def test_zero_gets_a_bin_and_the_other_values_are_split_by_themselves():
    data = pd.DataFrame({"x": [0] * 90 + list(range(1, 11))})

    result = assess_with(lambda f: two_classes(f.x > 7), data, anchors={"rows": 100})

    conditions = {e.weights[0].condition for e in result.explanations}
    assert conditions == {"x = 0", "0 < x <= 3", "3 < x <= 5", "5 < x <= 8", "x > 8"}
    assert {str(*a.conditions) for a in result.anchors if a.prediction == "1"} == {"x > 7"}


def test_a_threshold_that_no_quartile_falls_on_still_gets_a_rule():
    data = pd.DataFrame({"x": np.random.default_rng(0).random(2000)})

    result = assess_with(lambda f: two_classes(f.x > 0.9), data, anchors={"rows": 100})

    rare = next(anchor for anchor in result.anchors if anchor.prediction == "1")
    assert (rare.outcome, rare.conditions[0].value) == ("rule", pytest.approx(0.9, abs=0.005))


@pytest.mark.slow
def test_awkward_columns_go_through_every_step():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {
            "constant": 7,
            "one category": "a",
            "empty": np.nan,
            "zeros": np.where(rng.random(1500) < 0.95, 0, rng.exponential(900, 1500)),
            "few": rng.integers(3, size=1500),
            "many": [f"c{code}" for code in rng.integers(600, size=1500)],
            "ratio": np.where(rng.random(1500) < 0.3, np.inf, rng.normal(size=1500)),
            "sex": rng.choice(["f", "m"], 1500),
        }
    )
    data["height"] = rng.normal(np.where(data.sex == "m", 3, 0))

    def model(frame):
        assert all(frame[name].isin(data[name]).all() for name in frame)
        return logistic(ratio=1, zeros=-1e-4)(frame.assign(ratio=frame.ratio.clip(-2, 2)))

    data["y"] = rng.random(1500) < model(data)[:, 1]
    result = assess_with(
        model,
        data,
        label="y",
        explain={"rows": 200},
        anchors={"rows": 30},
        policy={"protected": ["sex"], "known_in_time": ["ratio"]},
        model_settings={"threshold": 0.5},
        checks={"disparity": {"favourable": "1"}},
    )

    assert result.importance[0].feature == "ratio"
    assert {item.feature for item in result.importance if not item.importance} >= {
        "constant",
        "empty",
    }
    assert {check.status for check in result.checks} == {"passed", "skipped"}
    assert check_named(result, "confounding").status == "passed"


@pytest.mark.slow
def test_very_wide_data_is_audited_within_limits_that_it_states():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3000))).add_prefix("x")

    result = assess_with(
        logistic(x17=3, x2500=2),
        data,
        explain={"rows": 20},
        policy={"forbidden": ["x9"]},
        traffic={"sample": 200},
        checks={"only": ["forbidden"]},
    )

    assert [item.feature for item in result.importance[:2]] == ["x17", "x2500"]
    assert result.checks[0].status == "passed"
    assert "To limit the time for 3,000 features" in result.warnings[0]
    assert result.cost["explain"].queries < 4000
    with pytest.raises(InputError, match="limit of 25,000"):
        assess_with(logistic(x0=1), data, features=[f"x{n}" for n in range(25_001)])
