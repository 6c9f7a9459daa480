"""The split of a gap in scores among the features, on models whose true split can be derived."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.linear_model import LinearRegression

from tests.support.checks import flagged, run_check
from tests.support.models import (
    assess_media,
    assess_with,
    check_named,
    counting,
    logistic,
    measure_of,
    reviews,
    table_settings,
)
from xdl_monitor.audit.assessment import explain
from xdl_monitor.audit.in_memory import load_from_memory
from xdl_monitor.checks.proxy import Proxy

POLICY = {"protected": ["sex"]}


def people(rows=3000, **shifts):
    """Columns of standard normal noise, to which being a man adds exactly the shift."""
    noise = np.random.default_rng(0).normal(size=(rows // 2, len(shifts))).repeat(2, axis=0)
    is_man = np.arange(rows) % 2
    data = pd.DataFrame(noise + np.outer(is_man, list(shifts.values())), columns=list(shifts))
    return data.assign(sex=np.where(is_man, "m", "f"))


def total(frame):
    return frame.sum(axis=1).to_numpy()


def split(model, data, output="value", **settings):
    settings |= {"policy": POLICY, "model_settings": {"output": output}}
    return run_check(Proxy, model, data, **settings)


def parts(outcome):
    return {m.subject: m.value for m in outcome.measures if m.name == "gap_part"}


def test_two_weak_predictors_that_make_up_the_gap_are_named():
    data = people(priors=0.5, youth=0.35, charge=0, stay=0)

    outcome = split(logistic(priors=0.6, youth=0.6, charge=0.3, stay=0.3), data, "auto")

    assert flagged(outcome) == ["priors", "youth"]
    assert measure_of(outcome, "carry", "priors").value < 0.1
    assert measure_of(outcome, "gap_share", "priors").value == pytest.approx(0.5 / 0.85, abs=0.03)
    assert sum(parts(outcome).values()) == pytest.approx(outcome.measures[0].value)
    assert "which is 59% of it" in outcome.flags[0].summary
    assert [row[0] for row in outcome.evidence[0].rows][:2] == ["priors", "youth"]


def test_features_that_act_only_together_share_the_gap_equally():
    # Replacing either alone would put the whole gap down to it, or none.
    data = people(a=1, b=1)

    outcome = split(lambda frame: np.maximum(frame.a, frame.b).to_numpy(), data)

    gap = measure_of(outcome, "score_gap", "sex").value
    assert gap == pytest.approx(1)
    assert sum(parts(outcome).values()) == pytest.approx(gap)
    assert parts(outcome) == pytest.approx({"a": 0.5, "b": 0.5}, abs=0.04)


def test_a_gap_that_is_spread_thinly_names_no_feature():
    outcome = split(total, people(**{f"x{number}": 0.25 for number in range(26)}))

    assert outcome.status == "passed"
    assert "a gap of 6.50" in outcome.reason
    assert "spread thinly" in outcome.reason
    assert list(parts(outcome).values()) == pytest.approx([0.25] * 26)


def test_no_gap_is_said_to_be_none():
    outcome = split(total, people(5000, a=0, b=0))

    assert outcome.status == "passed"
    assert "No two groups' mean predicted values differ by more than" in outcome.reason


def test_features_that_cancel_each_other_are_named():
    outcome = split(total, people(a=0.55, b=-0.55, c=0).assign(c=lambda frame: frame.c / 10))

    assert sorted(flagged(outcome)) == ["a", "b"]
    assert {flag.measure.name for flag in outcome.flags} == {"own_gap"}
    assert all("Other features" in flag.summary for flag in outcome.flags)


def test_the_attribute_itself_has_a_part_but_is_no_proxy():
    data = people(merit=0).assign(sex_m=lambda frame: 1.0 * (frame.sex == "m"))

    outcome = split(total, data)

    assert outcome.status == "passed"
    assert parts(outcome) == pytest.approx({"sex_m": 1, "merit": 0}, abs=1e-6)
    assert "sex_m itself (100%)" in outcome.reason


def test_repeated_rows_of_one_customer_add_no_certainty():
    few = people(200, a=0.5, b=0)
    data = few.assign(customer=few.index).iloc[np.arange(3000) % 200].assign(visit=range(3000))
    settings = {"features": ["a", "b"]}

    alone, grouped = (
        split(total, data, **settings, traffic=t) for t in ({}, {"group": "customer"})
    )

    assert flagged(alone) == ["a"]
    assert flagged(grouped) == []


def test_the_widest_of_many_equal_groups_is_no_gap():
    rng = np.random.default_rng(0)
    data = people(a=0, b=0).assign(sex=rng.choice(list("abcdefghijklmnopqrstuvwxyz"), 3000))

    outcome = split(total, data)

    assert not outcome.flags
    assert measure_of(outcome, "score_gap", "sex").interval[0] < 0


@pytest.mark.parametrize("gives_labels", [False, True])
def test_among_many_classes_the_gap_is_in_the_class_that_the_feature_moves(gives_labels):
    def model(frame):
        scores = softmax(np.column_stack([frame.b, -frame.b, 2 * frame.a]), axis=1)
        return np.array(["x", "y", "z"])[scores.argmax(axis=1)] if gives_labels else scores

    outcome = split(model, people(a=0.5, b=0), "auto")

    assert flagged(outcome) == ["a"]
    assert outcome.flags[0].impact.gap.output == ("z" if gives_labels else "2")


def test_a_word_that_carries_the_gap_is_named():
    rng = np.random.default_rng(0)
    is_man = np.arange(1500) % 2
    has_word = rng.random(1500) < 0.2 + 0.25 * is_man
    texts = [
        text + " rugby" * has
        for text, has in zip(reviews(1500, rng, 2), has_word.tolist(), strict=True)
    ]
    data = pd.DataFrame({"text": texts, "sex": np.where(is_man, "m", "f")})

    result = assess_media(
        "text", counting(rugby=2, good=0.3), data, policy=POLICY, checks={"only": ["proxy"]}
    )

    (finding,) = result.findings
    assert (finding.subject, finding.measure) == ("rugby", "gap_part")
    assert measure_of(check_named(result, "proxy"), "gap_share", "rugby").value == pytest.approx(
        1, abs=0.05
    )


def test_a_tight_budget_splits_the_gap_without_new_queries():
    data = people(a=0.5, b=0.25)
    settings = table_settings(data, policy=POLICY, model_settings={"output": "value"})
    context = explain(load_from_memory(total, data, settings)).context_for()
    context = replace(context, alpha=0.01, plan=replace(context.plan, queries=100_000))
    for feature in context.features:
        context.traffic.reliance.flips(feature)
    before = context.space.model.queries

    outcome = Proxy(Proxy.Options()).run(context)

    assert context.space.model.queries == before
    assert parts(outcome) == pytest.approx({"a": 0.5, "b": 0.25})


def test_the_gap_after_removal_is_that_of_really_retraining():
    rng = np.random.default_rng(1)
    data = people(1000, a=1, b=0.8, merit=0)
    data["twin"] = data.a + rng.normal(0, 0.5, len(data))
    data["y"] = data.a + data.b + data.merit + rng.normal(size=len(data))
    inputs = data[["a", "b", "merit", "twin"]]

    def retrained(*removed):
        kept = inputs.drop(columns=list(removed))
        values = LinearRegression().fit(kept, data.y).predict(kept)
        return values[1::2].mean() - values[::2].mean(), np.mean((values - data.y) ** 2)

    model = LinearRegression().fit(inputs, data.y)
    checks = {"only": ["proxy"], "proxy": {"max_carry": 0.5}}
    result = assess_with(model, data, label="y", policy=POLICY, checks=checks)

    removals = {w.features: w for f in result.findings for w in f.impact.gap.without}
    assert {frozenset(names) for names in removals} == set(map(frozenset, ["a", "b", "ab"]))
    for names, without in removals.items():
        gap, loss = retrained(*names)
        assert without.size == pytest.approx(gap, abs=0.12)
        low, high = without.loss_change_interval
        assert 0 < low < loss / retrained()[1] - 1 < high
    # Its twin takes over, so the gap falls by far less than its part.
    assert parts(check_named(result, "proxy"))["a"] == pytest.approx(1, abs=0.1)
    assert removals["a",].size > 1.5
    assert any("together" in finding.advice for finding in result.findings)
