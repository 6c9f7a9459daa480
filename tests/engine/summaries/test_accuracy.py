"""Accuracy is the window's own, however its outcomes are spelled, or else it is not given."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from tests.support.models import assess_with, logistic
from xdl_monitor import InputError

TOPICS = ["billing", "delivery", "returns"]


def figures(result):
    return {(m.name, m.subject): m.value for m in result.accuracy}


def tickets(rows=1000):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["a", "b", "c"])
    truths = (3 * data + rng.gumbel(size=data.shape)).to_numpy().argmax(axis=1)
    return data.assign(y=np.array(TOPICS, object)[truths])


def route(data, classes=TOPICS, **sections):
    return assess_with(
        lambda frame: softmax(3 * frame.to_numpy(), axis=1),
        data,
        label="y",
        model_settings={"classes": classes},
        **sections,
    )


def is_right(data):
    return np.array(TOPICS)[data[["a", "b", "c"]].to_numpy().argmax(axis=1)] == data.y


def loans(rows=4000, base=0.0):
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"a": rng.normal(base, 1, rows)})
    return data.assign(y=(2 * data.a + rng.logistic(size=rows) > 0) * 1.0)


@pytest.mark.parametrize("name", ["none", "NA", "-", "unknown", "pending"])
def test_a_class_named_like_a_gap_keeps_its_rows_in_the_sample_by_outcome(name):
    data = loans(20_000, base=-2)
    named = data.assign(y=np.where(data.y == 1, "severe", name))

    result = assess_with(
        logistic(a=2),
        named,
        label="y",
        model_settings={"classes": [name, "severe"]},
        traffic={"sample": 2000},
    )

    assert data.y.mean() < 0.15
    truth = np.mean((data.a > 0) == data.y)
    assert figures(result)["accuracy", "model"] == pytest.approx(truth, abs=0.015)
    assert result.warnings == ()


@pytest.mark.parametrize("sample", [5000, 500], ids=["every row", "sampled by outcome"])
def test_outcomes_of_a_class_that_the_model_lacks_count_as_errors(sample):
    data = tickets(4000)
    data.loc[:599, "y"] = "warranty"

    result = route(data, traffic={"sample": sample})

    tolerance = 1e-9 if sample > len(data) else 0.04
    assert figures(result)["accuracy", "model"] == pytest.approx(
        is_right(data).mean(), abs=tolerance
    )
    (warning,) = result.warnings
    assert "none of the model's classes ('warranty')" in warning


@pytest.mark.parametrize("word", ["pending", "Awaiting_review", "TBD", "-1"])
def test_a_word_for_no_outcome_yet_is_no_error(word):
    data = tickets()
    waiting = data.assign(y=data.y.where(data.index >= 300, word))

    result = route(waiting)

    assert figures(result)["accuracy", "model"] == pytest.approx(is_right(data[300:]).mean())
    assert "In 30% of rows" in result.warnings[0]
    assert route(waiting, traffic={"unknown_labels": [word]}).warnings == ()


def test_a_class_under_another_name_is_not_taken_for_a_new_one():
    data = tickets()

    with pytest.raises(InputError, match=r"model\.classes.*'refunds'"):
        route(data.replace({"y": {"returns": "refunds"}}))
    with pytest.raises(InputError, match=r"model\.classes.*'-1'"):
        assess_with(logistic(a=2), loans().replace({"y": {0: -1}}), label="y")


def test_a_common_third_outcome_of_two_classes_can_be_read_two_ways():
    data = loans().astype({"y": int}).astype({"y": str})

    def audit(rows):
        third = data.assign(y=data.y.where(data.index >= rows, "sold"))
        return assess_with(logistic(a=2), third, label="y")

    right = ((data.a > 0) == (data.y == "1"))[40:].sum()
    assert figures(audit(40))["accuracy", "model"] == pytest.approx(right / len(data))
    with pytest.raises(InputError, match=r"traffic\.unknown_labels"):
        audit(800)


@pytest.mark.parametrize(("side", "filler"), [(1, 0), (1, 1), (-1, 0), (-1, 1)])
def test_outcomes_that_were_filled_in_for_refused_rows_give_no_accuracy(side, filler):
    data = loans()

    filled = data.assign(y=data.y.where(side * data.a > -0.2, filler))
    result = assess_with(logistic(a=2), filled, label="y")

    assert result.accuracy == ()
    assert any("seem to be filled in" in warning for warning in result.warnings)


@pytest.mark.parametrize("sharpness", [1, 3, 10, 30, 100, 1e9])
def test_a_model_that_is_better_than_it_claims_keeps_its_accuracy(sharpness):
    rng = np.random.default_rng(3)
    data = loans()
    data["y"] = (sharpness * data.a + rng.logistic(size=len(data)) > 0) * 1

    result = assess_with(logistic(a=0.5), data, label="y")

    assert figures(result)["accuracy", "model"] == pytest.approx(np.mean((data.a > 0) == data.y))


def test_a_regression_leaves_out_words_and_refuses_numbers_that_it_cannot_read():
    data = pd.DataFrame({"a": np.arange(200.0), "y": [str(n + 2) for n in range(200)]})

    def audit(label):
        worded = data.assign(y=data.y.where(data.index >= 10, label))
        return assess_with(lambda f: f.a, worded, label="y", model_settings={"output": "value"})

    result = audit("cancelled")
    assert figures(result)["mean_absolute_error", "model"] == pytest.approx(2)
    assert "5% of outcomes are no number ('cancelled')" in result.warnings[0]
    with pytest.raises(InputError, match="12 kg"):
        audit("12 kg")


@pytest.mark.parametrize(
    "is_labelled",
    [
        lambda data: data.a > 0,
        lambda data: data.a > 1,
        lambda data: data.a > -1,
        lambda data: (data.a > 0) | (data.index % 10 < 6),
        lambda data: data.y == 1,
    ],
    ids=["approved", "stricter cut-off", "laxer cut-off", "most of the refused", "one class"],
)
def test_selectively_labelled_rows_give_no_accuracy(is_labelled):
    data = loans()

    result = assess_with(logistic(a=2), data.assign(y=data.y.where(is_labelled(data))), label="y")

    assert result.accuracy == ()
    assert any("Accuracy on those would mislead" in warning for warning in result.warnings)


def test_outcomes_of_every_approved_row_still_tell_how_those_did():
    data = loans()

    result = assess_with(logistic(a=2), data.assign(y=data.y.where(data.a > 0)), label="y")

    assert f"predicts y = 1, {data.y[data.a > 0].mean():.0%} were right" in result.warnings[0]


def test_a_regression_with_outcomes_for_its_highest_values_only_gives_no_error():
    data = loans().assign(y=lambda frame: (frame.a + 1).where(frame.a > 0))

    result = assess_with(lambda f: f.a, data, label="y", model_settings={"output": "value"})

    assert result.accuracy == ()


@pytest.mark.parametrize("share", [0.02, 0.3, 0.9])
def test_rows_labelled_at_random_give_the_accuracy(share):
    data = loans()
    known = data[np.random.default_rng(2).random(len(data)) < share]

    result = assess_with(logistic(a=2), data.assign(y=known.y), label="y")

    assert figures(result)["accuracy", "model"] == pytest.approx(np.mean((known.a > 0) == known.y))
