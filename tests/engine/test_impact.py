"""What a finding costs, against models whose retraining can be worked out or really done."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

from tests.support.models import assess_with, logistic
from xdl_dashboards.wording import consequences
from xdl_monitor.data.sample import Column
from xdl_monitor.impact.rehearsal import count_voters
from xdl_monitor.modalities.table.stand_ins import single_stand_ins
from xdl_monitor.results.wording import loss_moved

MODEL = logistic(a=1, b=1, marker=1.5)


def rows(seed, count=1500, *, holds=True):
    """Return rows whose outcomes follow `MODEL`. Unless the marker holds, it is then shuffled."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(count, 2)), columns=["a", "b"])
    data["marker"] = rng.choice([-1.0, 0.0, 1.0], count)
    data["y"] = (rng.random(count) < MODEL(data)[:, 1]).astype(int)
    return data if holds else data.assign(marker=rng.permutation(data.marker))


def retrained(data):
    return np.mean([MODEL(data.assign(marker=value))[:, 1] for value in (-1, 0, 1)], axis=0)


def change(data, chances):
    return np.mean((chances - data.y) ** 2) / np.mean((MODEL(data)[:, 1] - data.y) ** 2) - 1


def forbidding(names, data, model=MODEL, **settings):
    checks, policy = {"only": ["forbidden"]}, {"forbidden": names}
    return assess_with(model, data, checks=checks, policy=policy, **settings).findings


@pytest.fixture(scope="module")
def broken():
    data = rows(0, holds=False)
    (finding,) = assess_with(MODEL, data, label="y", checks={"only": ["shortcut"]}).findings
    return data, finding


def test_a_broken_marker_costs_what_retraining_would_win_back(broken):
    data, finding = broken
    impact, before, after = finding.impact, MODEL(data)[:, 1], retrained(data)

    assert impact.loss_change == pytest.approx(change(data, after), abs=0.01)
    assert impact.loss_change_interval[0] < change(data, after) < impact.loss_change_interval[1] < 0
    gain = roc_auc_score(data.y, after) - roc_auc_score(data.y, before)
    assert impact.auc_change == pytest.approx(gain, abs=0.005)
    assert impact.decisions == pytest.approx(np.mean((before > 0.5) != (after > 0.5)), abs=0.01)
    assert "Retraining without marker is worth it." in finding.advice
    assert "Retraining without it would cut the prediction error by" in consequences.described(
        finding
    )


def test_the_stopgap_is_the_neutral_value(broken):
    data, finding = broken
    stopgap, (low, high) = finding.impact.stopgap, finding.impact.stopgap.loss_change_interval

    assert stopgap.value == "0"
    assert low < change(data, MODEL(data.assign(marker=0))[:, 1]) < high
    assert "switch marker off by giving the model one fixed value" in finding.advice
    assert "“0” is best, and would cut the prediction error" in finding.advice


def test_a_near_copy_takes_over_from_a_misjoined_column():
    reference, sound = (data.assign(copy=data.a.round(1)) for data in (rows(1), rows(2)))
    data = sound.assign(a=np.roll(sound.a, 1))

    result = assess_with(MODEL, data, label="y", reference=reference, checks={"only": ["inputs"]})

    (finding,) = result.findings
    recovered = change(data, MODEL(sound.assign(a=sound["copy"]))[:, 1])
    assert finding.impact.loss_change == pytest.approx(recovered, abs=0.02)
    assert "If mending will take long, retraining without" in finding.advice


def test_removing_a_column_in_the_wrong_units_can_be_worse_than_keeping_it():
    model, data = logistic(a=3, b=1), rows(4)
    reference = rows(3).assign(y=lambda frame: (model(frame)[:, 1] > 0.5).astype(int))
    data = data.assign(y=(model(data)[:, 1] > 0.5).astype(int), a=100 * data.a)

    result = assess_with(model, data, label="y", reference=reference, checks={"only": ["inputs"]})

    assert result.findings[0].impact.loss_change_interval[0] > 0
    assert "etraining" not in result.findings[0].advice


def test_forbidden_features_are_ordered_by_cost_and_must_go_whatever_it_is():
    data = rows(5)

    first, second = forbidding(["a", "marker"], data, label="y")

    assert (first.subject, second.subject) == ("marker", "a")
    assert first.impact.loss_change == pytest.approx(change(data, retrained(data)), abs=0.02)
    assert "costs accuracy, but that does not make it allowed." in first.advice


def test_without_outcomes_only_the_decisions_are_given_and_they_are_scaled_to_the_window():
    data = rows(6, 4000).drop(columns="y")

    (finding,) = forbidding(["marker"], data, traffic={"sample": 1000})

    low, high = finding.impact.decisions_in_window_interval
    assert low < np.sum((MODEL(data)[:, 1] > 0.5) != (retrained(data) > 0.5)) < high
    assert finding.impact.loss_change is None
    assert finding.advice.endswith("It takes outcomes to tell what retraining would gain.")


def test_rows_that_get_no_answer_are_not_counted_among_the_decisions():
    data = rows(6, 1000).drop(columns="y")
    data.loc[::3, "a"] = np.nan

    (finding,) = forbidding(["marker"], data)

    assert finding.impact.decisions_in_window == round(finding.impact.decisions * data.a.count())
    assert finding.impact.decisions_in_window_interval is None


def test_a_value_loses_the_variance_that_the_feature_explained():
    data = rows(7)
    data["y"] = data.a + data.b + np.random.default_rng(0).normal(size=len(data))

    (finding,) = forbidding(["a"], data, lambda f: (f.a + f.b).to_numpy(), label="y")

    assert finding.impact.loss_change == pytest.approx(1, abs=0.15)
    assert finding.impact.auc_change is None


def test_a_model_without_scores_is_held_to_its_decisions():
    data = rows(8).assign(y=lambda frame: np.where(frame.y, "yes", "no"))

    def decide(frame):
        return np.where(expit(frame.a + frame.b + 1.5 * frame.marker) > 0.5, "yes", "no")

    (finding,) = forbidding(["marker"], data, decide, label="y")

    errors = [np.mean(decide(frame) != data.y) for frame in (data.assign(marker=0), data)]
    assert finding.impact.loss_change == pytest.approx(errors[0] / errors[1] - 1, abs=0.05)


def test_swapped_categories_are_removed_together_from_a_model_of_three_classes():
    def model(frame):
        pushes = 2.0 * (frame.colour == "red") + 2.0 * (frame.size_ == "big")
        return softmax(np.column_stack([frame.a.fillna(0), pushes - 2, frame.b]), axis=1)

    def table(seed):
        data, rng = rows(seed, 1000).drop(columns="marker"), np.random.default_rng([seed, 1])
        data["a"] = data.a.mask(rng.random(len(data)) < 0.1)
        data["colour"] = rng.choice(["red", "blue"], len(data))
        data["size_"] = rng.choice(["big", "small"], len(data))
        return data.assign(y=(rng.random((len(data), 1)) > model(data).cumsum(axis=1)).sum(axis=1))

    def loss(scores):
        return np.mean((scores - np.eye(3)[data.y]) ** 2)

    sound = table(9)
    data = sound.assign(colour=sound.size_, size_=sound.colour)

    result = assess_with(model, data, label="y", reference=table(10), checks={"only": ["inputs"]})

    (finding,) = result.findings
    pairs = product(("red", "blue"), ("big", "small"))
    without = np.mean([model(data.assign(colour=c, size_=s)) for c, s in pairs], axis=0)
    expected = loss(without) / loss(model(data)) - 1
    assert finding.impact.loss_change == pytest.approx(expected, abs=0.02)
    assert finding.impact.stopgap is None
    assert "without these features is worth it" in finding.advice


def test_a_stopgap_quotes_no_value_that_few_rows_hold():
    names = Column.of(np.array(["common"] * 99 + ["Ada Lovelace"], object))
    amounts = Column.of(np.random.default_rng(0).lognormal(10, size=1000))

    by_name = single_stand_ins("name", names, {0: 0.01, 1: 0.99})
    middle, largest = single_stand_ins("amount", amounts, {500: 0.5, 999: 0.5})

    assert [stand_in.label for stand_in in by_name] == [None, "common"]
    assert float(middle.label) == pytest.approx(amounts.values[500], rel=0.05)
    assert float(middle.label) % 10 == 0
    assert largest.label is None


@pytest.mark.parametrize(
    ("value", "interval", "words"),
    [
        (-0.12, (-0.15, -0.09), "cut the prediction error by 12% (9% to 15%)"),
        (0.04, (0.01, 0.07), "raise the prediction error by 4.0% (1.0% to 7.0%)"),
        (-0.01, (-0.03, 0.01), "not clearly change the prediction error (-3.0% to +1.0%)"),
    ],
)
def test_a_change_in_loss_is_worded_by_its_interval(value, interval, words):
    assert loss_moved(value, interval) == words


@pytest.fixture(scope="module")
def memorised():
    """Return a forest, and what retraining it without its only continuous column really changes."""

    def table(seed):
        rng = np.random.default_rng(seed)
        data = pd.DataFrame(rng.integers(3, size=(1500, 6)), columns=list("abcdef"), dtype=float)
        data["age"] = rng.normal(size=len(data))
        return data.assign(y=(rng.random(len(data)) < expit(data.a - data.b)).astype(int))

    def loss(model):
        return np.mean((model.predict_proba(data[model.feature_names_in_])[:, 1] - data.y) ** 2)

    train, reference, data = map(table, range(3))
    served, without = (
        RandomForestClassifier(50, random_state=0).fit(train.drop(columns=dropped), train.y)
        for dropped in (["y"], ["y", "age"])
    )
    return served, reference, data, loss(without) / loss(served) - 1


@pytest.mark.parametrize("given", ["labelled", "unlabelled", "none"])
def test_a_forest_that_would_memorise_is_not_said_to_gain(memorised, given):
    forest, reference, data, real = memorised
    references = {"labelled": reference, "unlabelled": reference.drop(columns="y"), "none": None}

    def model(frame):
        return forest.predict_proba(frame[forest.feature_names_in_])

    (finding,) = forbidding(["age"], data, model, label="y", reference=references[given])

    low, high = finding.impact.loss_change_interval
    assert 0 < finding.impact.loss_change == pytest.approx(real, abs=0.03)
    assert low < real < high


@pytest.mark.parametrize("trees", [10, 64, 100, 500])
def test_shares_of_votes_give_away_the_number_of_trees(trees):
    rng = np.random.default_rng(0)
    chances = rng.random((300, 1))
    shares = (rng.binomial(trees, chances) / trees).astype(np.float32)

    assert count_voters(shares.astype(float)) == trees
    assert count_voters(chances) is None
    assert count_voters(chances.round()) is None
