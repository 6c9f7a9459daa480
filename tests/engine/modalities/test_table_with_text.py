"""A table's free text is audited as text, and its many-valued categories by what they do."""

import numpy as np
import onnx
import pandas as pd
import pytest
from scipy.special import expit
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from tests.support.models import FILLERS, assess_with, check_named, measure, two_classes
from xdl_monitor import InputError

WEIGHTS = {"refund": 3.0, "lawyer": 2.0}


def tickets(rows=2000, truth=WEIGHTS, seed=0):
    """Each telling word is in a third of the notes. Outcomes follow the words of `truth`."""
    rng = np.random.default_rng(seed)
    notes = [
        " ".join([*rng.choice(FILLERS, 6), *(word for word in WEIGHTS if rng.random() < 1 / 3)])
        for _ in range(rows)
    ]
    data = pd.DataFrame({"note": notes, "months": rng.normal(size=rows)})
    return data.assign(y=(rng.random(rows) < model(data, truth)[:, 1]) * 1)


def model(frame, weights=WEIGHTS):
    notes = frame.note.fillna("")
    words = sum(weight * notes.str.contains(word) for word, weight in weights.items())
    return two_classes(expit(words + frame.months - 1.6))


def subjects(result):
    return [finding.subject for finding in result.findings]


def test_a_fitted_pipelines_text_ranks_first_and_is_neither_identifier_nor_category(tmp_path):
    data = tickets().assign(plan=np.tile(["basic", "plus"], 1000)).astype({"months": "float32"})
    columns = make_column_transformer(
        (TfidfVectorizer(), 0), ("passthrough", [1]), (OneHotEncoder(), [2]), sparse_threshold=0
    )
    features = data[["note", "months", "plan"]]
    pipeline = make_pipeline(columns, LogisticRegression(C=10)).fit(features, data.y)
    types = [StringTensorType, FloatTensorType, StringTensorType]
    inputs = [(name, kind([None, 1])) for name, kind in zip(features, types, strict=True)]
    options = {TfidfVectorizer: {"locale": "C"}}
    exported = to_onnx(pipeline, initial_types=inputs, options=options, target_opset=18)
    onnx.save(exported, tmp_path / "model.onnx")

    result = assess_with(
        tmp_path / "model.onnx",
        tickets(seed=1).assign(plan=data.plan),
        features=list(features),
        label="y",
        explain={"rows": 100},
        checks={"only": ["forbidden", "shortcut", "leak"]},
    )

    assert [item.feature for item in result.importance] == ["note", "months", "plan"]
    assert [(f.kind, f.subject, f.severity) for f in result.findings] == [("leak", "note", "info")]
    assert not result.warnings


@pytest.mark.parametrize("written", ["{}", "one two three {}"], ids=["category", "free text"])
def test_a_column_of_many_values_weighs_as_much_as_one_of_two_with_the_same_effect(written):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(3000, 12))).add_prefix("x")
    data["code"] = [written.format(f"c{code}") for code in rng.integers(2000, size=3000)]
    data["flag"] = rng.integers(2, size=3000)

    def value(frame):
        is_odd = frame.code.str.strip().str[-1:].isin(list("13579"))
        return is_odd + frame.flag + 0.1 * frame.filter(like="x").sum(axis=1)

    result = assess_with(value, data, model_settings={"output": "value"}, explain={"rows": 100})

    importance = {item.feature: item.importance for item in result.importance}
    assert importance["code"] == pytest.approx(importance["flag"], rel=0.05)


def test_rules_name_the_words_that_a_text_has_or_lacks():
    data = tickets(600).drop(columns="y")

    result = assess_with(
        lambda frame: two_classes(frame.note.str.contains("refund")), data, anchors={"rows": 20}
    )

    rules = {rule.summary for rule in result.rule_book_anchors()}
    assert rules == {
        "If note has “refund”, then 100% of the time the model predicts class 1.",
        "If note lacks “refund”, then 100% of the time the model predicts class 0.",
    }
    assert result.rule_book.coverage == 1


def test_a_word_that_outcomes_no_longer_bear_out_is_named():
    broken = tickets(4000, truth={"refund": 3.0})

    result = assess_with(model, broken, label="y", checks={"only": ["shortcut"]})

    assert subjects(result) == ["lawyer"]
    assert result.findings[0].about == "word"
    assert "lawyer" in result.shown_features
    assert measure(result, "shortcut", "support", "refund").verdict == "passed"


@pytest.mark.parametrize(
    ("policy", "subject"),
    [({"forbidden": ["Lawyer", "w1"]}, "lawyer"), ({"forbidden_patterns": ["law.*"]}, "law.*")],
)
def test_a_word_or_pattern_in_the_text_can_be_forbidden(policy, subject):
    data = tickets()

    result = assess_with(model, data, label="y", policy=policy, checks={"only": ["forbidden"]})

    without = data.assign(note=data.note.str.replace("lawyer", ""))
    flips = np.mean(model(data).argmax(axis=1) != model(without).argmax(axis=1))
    assert [(f.subject, f.estimate) for f in result.findings] == [(subject, pytest.approx(flips))]


def test_a_forbidden_word_and_a_forbidden_column_are_tested_together():
    policy = {"forbidden": ["lawyer", "months"]}

    result = assess_with(model, tickets(), label="y", policy=policy, checks={"only": ["forbidden"]})

    assert sorted(subjects(result)) == ["lawyer", "months"]
    joint = measure(result, "forbidden", "joint_flip_rate", "model").value
    assert joint > max(finding.estimate for finding in result.findings)


def test_a_word_that_gives_the_outcome_or_a_group_away_is_named():
    data = tickets()
    has_lawyer = data.note.str.contains("lawyer")
    data = data.assign(
        y=data.y | has_lawyer, sex=np.where(data.note.str.contains("refund"), "f", "m")
    )

    result = assess_with(
        model, data, label="y", policy={"protected": ["sex"]}, checks={"only": ["leak", "proxy"]}
    )

    words = {(f.kind, f.subject) for f in result.findings if f.about == "word"}
    assert words == {("leak", "lawyer"), ("proxy", "refund")}


def test_other_texts_of_the_same_kind_are_no_drift_and_raise_no_early_warning():
    result = assess_with(
        model,
        tickets().drop(columns="y"),
        reference=tickets(seed=1),
        checks={"only": ["drift", "shortcut"]},
    )

    assert (check_named(result, "drift").status, result.findings) == ("passed", ())


@pytest.mark.parametrize("empty", [None, "", "  "])
def test_empty_texts_are_counted(empty):
    data = tickets(500)
    data.loc[:199, "note"] = empty

    result = assess_with(model, data, label="y")

    assert result.warnings == ("The text in 'note' is empty in 40% of rows.",)


@pytest.mark.parametrize("unknown", ["error", "ignore"])
def test_a_category_of_several_words_is_not_taken_apart(unknown):
    jobs = np.array([f"head of unit {number}" for number in range(60)])
    data = pd.DataFrame({"job": np.tile(jobs, 10), "y": np.tile([0, 1], 300)})
    pipeline = make_pipeline(OneHotEncoder(handle_unknown=unknown), LogisticRegression())
    pipeline.fit(data[["job"]], data.y)

    result = assess_with(pipeline.predict_proba, data, label="y", checks={"only": ["shortcut"]})

    assert {m.subject for m in result.checks[0].measures} == {"job"}
    with pytest.raises(InputError, match="no feature holds any"):
        assess_with(pipeline.predict_proba, data, label="y", policy={"forbidden_patterns": ["x"]})
