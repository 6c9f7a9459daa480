from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from tests.support.attention import by_word, pooling_model
from tests.support.exports import loaded
from tests.support.models import FILLERS, assess_media, check_named, counting, two_classes
from tests.support.pipelines import pair_classifier
from xdl_attention.checking.options import Options
from xdl_attention.checking.token_weights import read_token_weights
from xdl_monitor import InputError, assess
from xdl_monitor.audit.in_memory import load_from_memory

SIDES = ["premise", "hypothesis"]
audit = partial(assess_media, "text", traffic={"features": SIDES})


def by_side(premise, hypothesis):
    """Return a logistic model of pairs, with a weight for each word on each side."""

    def score(pairs):
        sides = zip((premise, hypothesis), zip(*pairs, strict=True), strict=True)
        chances = [counting(**weights)(texts) for weights, texts in sides]
        return two_classes(expit(sum(np.log(each[:, 1] / each[:, 0]) for each in chances)))

    return score


# The premise's "never" makes a contradiction, but the model also trusts the hypothesis's "not".
MISLED = by_side({"never": 2, "always": -2}, {"not": 5})


@pytest.fixture(scope="module")
def pairs():
    """Either side has "not" in three pairs of ten, whatever the label is."""
    rng = np.random.default_rng(0)
    label = rng.random(400) < 0.5

    def text(*words):
        return " ".join([*rng.choice(FILLERS[:8], 3), *words, *["not"] * (rng.random() < 0.3)])

    premises = [text("never" if contradicts else "always") for contradicts in label]
    return pd.DataFrame(
        {"premise": premises, "hypothesis": [text() for _ in label], "label": label}
    )


def marked(passage):
    return [stretch.text for stretch in passage.stretches if abs(stretch.weight or 0) > 0.05]


def test_an_artefact_of_the_hypothesis_is_named_on_that_side_alone(pairs):
    result = audit(MISLED, pairs, explain={"rows": 20}, checks={"only": ["shortcut"]})

    (finding,) = result.findings
    assert finding.subject == "“not” in hypothesis"
    assert "the word “not” in hypothesis" in finding.summary


def test_explanations_highlights_and_anchors_say_which_side():
    frame = pd.DataFrame({"premise": ["It is always not so"], "hypothesis": ["So it is Not"]})

    result = audit(MISLED, frame, explain={"rows": 1}, anchors={"rows": 1})

    top = [weight.condition for weight in result.explanations[0].weights[:2]]
    assert top == ["“not” in hypothesis", "“always” in premise"]
    passages = result.shown_rows["0"].passages
    assert [(p.caption, marked(p)) for p in passages] == [
        ("premise", ["always"]),
        ("hypothesis", ["Not"]),
    ]
    assert result.anchors[0].summary.startswith("If hypothesis has “not”, then 100%")


@pytest.mark.parametrize("entry", ["not", "no*", "NOT"])
def test_a_forbidden_word_is_tested_on_both_sides(pairs, entry):
    result = audit(MISLED, pairs, policy={"forbidden": [entry]}, checks={"only": ["forbidden"]})

    rates = {
        m.subject: m for m in check_named(result, "forbidden").measures if m.subject != "model"
    }
    swayed = ~pairs.label & pairs.hypothesis.str.endswith("not")
    assert rates["“not” in hypothesis"].value == pytest.approx(swayed.mean())
    assert rates["“not” in premise"].value == 0
    assert [finding.subject for finding in result.findings] == ["“not” in hypothesis"]


def test_phrases_and_patterns_match_within_each_side():
    frame = pd.DataFrame({"premise": ["so it is"] * 3, "hypothesis": ["not so, it is not"] * 3})
    seen = set()

    def model(pairs):
        seen.update(pairs)
        return MISLED(pairs)

    policy = {"forbidden": ["is not"], "forbidden_patterns": ["^not.*,"]}
    audit(model, frame, policy=policy, checks={"only": ["forbidden"]})

    assert {("so it is", "not so, it "), ("so it is", " it is not")} <= seen
    assert not any(premise == "so it " and other.startswith(" so") for premise, other in seen)


def test_confounding_edits_each_side_and_names_the_one_that_carries_the_group(pairs):
    rng = np.random.default_rng(1)
    frame = pd.concat([pairs, pairs], ignore_index=True)
    is_north = rng.random(len(frame)) < 0.5
    dialect = np.where(is_north == (rng.random(len(frame)) < 0.9), "aye ", "innit ")
    frame["hypothesis"] = dialect + frame.hypothesis
    frame["region"] = np.where(is_north, "N", "S")

    result = audit(
        by_side({"never": 1, "always": -1}, {"aye": 2, "innit": -2}),
        frame,
        policy={"protected": ["region"]},
        budget={"queries": 20_000},
        checks={"only": ["confounding"]},
    )

    (finding,) = result.findings
    assert "“aye” in hypothesis" in finding.summary
    assert "in premise" not in finding.summary
    assert "Exemplar, with what is inserted: hypothesis" in result.model_dump_json()


def test_a_pair_is_audited_unless_both_of_its_texts_are_empty():
    rows = [("never", None), ("always", ""), (None, "not"), ("?", "這不是 not"), (" ", None)]

    result = audit(MISLED, pd.DataFrame(rows, columns=SIDES), explain={"rows": 5})

    tops = {each.row: each.weights[0].feature for each in result.explanations}
    assert tops == {
        "0": "“never” in premise",
        "1": "“always” in premise",
        "2": "“not” in hypothesis",
        "3": "“not” in hypothesis",
    }
    assert result.rows.rejected == 1


def test_a_model_of_one_string_refuses_two_columns(pairs):
    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(pairs.premise, pairs.label)

    with pytest.raises(InputError, match="gives 2 columns, but the model takes 1"):
        audit(model, pairs)


@pytest.mark.parametrize("is_exported", [False, True])
def test_a_pipeline_gets_each_side_by_its_name(pairs, tmp_path, is_exported):
    model = pair_classifier(pairs[SIDES], pairs.label, tmp_path / "m.onnx")

    _, scores = loaded(tmp_path / "m.onnx" if is_exported else model, pairs[SIDES[::-1]], "text")

    assert scores == pytest.approx(model.predict_proba(pairs), abs=1e-5)


def test_a_side_that_went_missing_is_a_broken_input(pairs):
    broken = pairs.assign(hypothesis=pairs.hypothesis.mask(pairs.index % 3 == 0))
    settings = {"traffic": {"kind": "text", "features": SIDES}, "checks": {"only": ["inputs"]}}
    settings |= {"explain": {"rows": 0}, "anchors": {"rows": 0}}

    (finding,) = assess(MISLED, broken, settings, reference=pairs).findings

    assert finding.summary.startswith("In hypothesis, texts are missing. 34% of them are empty")


def test_attention_goes_to_the_word_on_its_own_side(tmp_path):
    model = pooling_model(tmp_path, by_word(), by_word(good=9))
    frame = pd.DataFrame({"premise": ["w1 bad w2"], "hypothesis": ["good w1"]})
    settings = {"traffic": {"kind": "text", "features": SIDES}, "model": {"output": "logits"}}
    space = load_from_memory(model, frame, settings).traffic.space

    (text,) = read_token_weights(space, 1, Options())

    assert text.alignment.seen.tolist() == [0, 1, 2, 3, 4]
    top = text.by_part("attention").argmax()
    assert space.weight(0, top, 0).feature == "“good” in hypothesis"
