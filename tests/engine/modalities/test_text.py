import json
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper
from scipy.special import expit

from tests.support.models import (
    FILLERS,
    assess_media,
    check_named,
    counting,
    reviews,
    save_graph,
    two_classes,
)
from xdl_monitor import InputError, anchor_text, assess
from xdl_monitor.modalities.text.words import Document, word_spans


def words_of(text):
    return [text[start:end] for start, end in word_spans(text)]


audit = partial(assess_media, "text")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("NNTP-Posting-Host: don't  go!", ["NNTP", "Posting", "Host", "don", "t", "go"]),
        ("この映画は最高だった", ["この", "映", "画", "は", "最", "高", "だった"]),
        ("ラーメンが好きiPhone", ["ラーメン", "が", "好", "き", "iPhone"]),
        ("ดีมาก", ["ดี", "ม", "า", "ก"]),
        ("नमस्ते दुनिया, مرحبا", ["नमस्ते", "दुनिया", "مرحبا"]),
        ("ok👍🏽👨‍👩‍👧🇫🇷 cafe\u0301", ["ok", "👍🏽", "👨‍👩‍👧", "🇫🇷", "cafe\u0301"]),
        ("?! …", []),
    ],
)
def test_words_are_found_in_any_script(text, words):
    assert words_of(text) == words


@given(st.text())
def test_any_text_is_rebuilt_exactly(text):
    assert "".join(Document(text, word_spans(text), None).pieces()) == text


def test_lime_finds_the_words_that_count_among_hundreds():
    text = " ".join([*(f"x{number}" for number in range(300)), "Good", "GOOD", "dull"])

    result = audit(counting(good=2, dull=-1), [text, "!!!", "good"], explain={"rows": 3})

    by_row = {explanation.row: explanation.weights for explanation in result.explanations}
    good, dull, *rest = by_row["0"]
    assert (good.feature, dull.feature) == ("good", "dull")
    assert good.weight == pytest.approx((expit(2) - 0.5 + expit(1) - expit(-1)) / 2, abs=0.04)
    assert dull.weight < -0.1 < -max(abs(weight.weight) for weight in rest)
    assert by_row["1"] == ()
    marks = [
        s.text for s in result.shown_rows["0"].passages[0].stretches if s.weight == good.weight
    ]
    assert marks[0] == "Good"


def test_sampling_stops_once_the_top_words_are_settled():
    weights = dict(zip(FILLERS, [1.5, -1.3, 1.1, -0.9, 0.7], strict=False))
    fixed = {"rows": 1, "samples": 4000}

    early, full = (
        audit(counting(**weights), [" ".join(FILLERS)], explain=fixed | {"stop_early": stops})
        for stops in (True, False)
    )

    for result in early, full:
        assert [weight.feature for weight in result.explanations[0].weights[:5]] == [*weights]
    assert early.cost["explain"].queries < full.cost["explain"].queries / 3


def test_long_texts_go_in_bounded_batches_and_none_goes_twice():
    sizes, asked, text = [], set(), " ".join(word * 4000 for word in FILLERS)

    def model(texts):
        sizes.append(len(texts))
        asked.update(map(hash, texts))
        return two_classes([len(text) / 1e6 for text in texts])

    def peak(samples):
        tracemalloc.start()
        audit(model, [text], explain={"rows": 1, "samples": samples, "stop_early": False})
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(1500) < 1.3 * peak(400)
    assert max(sizes) <= 128
    assert audit(model, ["one two three"], explain={"rows": 1}).cost["explain"].queries == 2**3


@pytest.mark.parametrize(
    ("hide_with", "expected"),
    [
        ("nothing", {"good film", "good", "film", ""}),
        ("placeholder", {"good film", "good GAP", "GAP film", "GAP GAP"}),
    ],
)
def test_a_hidden_word_is_removed_or_replaced_by_the_placeholder(hide_with, expected):
    seen = set()

    def model(texts):
        seen.update(text.strip() for text in texts)
        return counting(good=2)(texts)

    explain, anchors = {"rows": 1, "hide_with": hide_with}, {"rows": 0, "placeholder": "GAP"}
    audit(model, ["good film"], explain=explain, anchors=anchors)

    assert seen == expected


@pytest.mark.parametrize("replace_with", ["placeholder", "similar"])
def test_an_anchor_holds_the_words_that_decide_together(replace_with):
    seen = set()

    def sentiment(texts):
        seen.update(word for text in texts if "not" in text for word in text.split())
        return [{"not", "bad"} <= set(text.split()) for text in texts]

    others = reviews(200, np.random.default_rng(0))
    anchor = anchor_text(
        sentiment, "w1 w2 not bad", traffic=others, settings={"replace_with": replace_with}
    )

    assert [(c.op, c.value) for c in anchor.conditions] == [
        ("contains", "not"),
        ("contains", "bad"),
    ]
    assert (anchor.outcome, anchor.precision, anchor.coverage) == ("rule", 1, 1 / 201)
    # Words that keep the same company as the fillers are other fillers.
    assert (len(seen & set(FILLERS)) > 10) == (replace_with == "similar")


def test_examples_meet_the_rule_and_keep_the_answer_with_the_listed_substitutes():
    seen = set()

    def answer(questions):
        seen.update(questions)
        return ["cat" if "animal" in question else "tile" for question in questions]

    substitutes = {"what": ["which", "whose", "any"], "animal": ["floor"]}
    anchor = anchor_text(answer, "What animal now?", settings={"replace_with": substitutes})

    assert [condition.value for condition in anchor.conditions] == ["animal"]
    firsts = ["What", *substitutes["what"]]
    by_place = [set(words) - {"UNK"} for words in zip(*map(words_of, seen), strict=True)]
    assert by_place == [set(firsts), {"animal", "floor"}, {"now"}]
    others = {f"{first} animal {last}?" for first in firsts for last in ("now", "UNK")}
    assert 3 <= len(set(anchor.examples)) == len(anchor.examples)
    assert set(anchor.examples) <= others - {"What animal now?"}


def test_any_function_of_a_structured_output_can_be_anchored():
    def tags(text):
        words = text.split()
        return ["VERB" if before == "to" else "NOUN" for before in ["", *words[:-1]]]

    anchor = anchor_text(lambda texts: [tags(text)[3] for text in texts], "I want to play ball")

    assert (
        anchor.summary
        == "If the text contains “to”, then 100% of the time the model predicts “VERB”."
    )


def test_the_rule_book_has_only_rules_that_hold_in_the_traffic_too():
    texts = reviews(300, np.random.default_rng(0))

    result = audit(counting(good=4), texts, explain={"rows": 20}, anchors={"rows": 20})

    # Without "good" the answer needs no word, which says nothing of texts that have it.
    assert {anchor.outcome for anchor in result.anchors} == {"rule", "empty"}
    (rule,) = result.rule_book_anchors()
    assert rule.conditions[0].value == "good"
    assert result.rule_book.coverage == np.mean(["good" in text for text in texts])


@pytest.mark.parametrize("spam_every", [8, 30])
def test_a_spam_filter_is_not_said_to_answer_ham_for_all_traffic(spam_every):
    texts = reviews(240, np.random.default_rng(0))
    texts[::spam_every] = [f"{text} prize" for text in texts[::spam_every]]

    result = audit(counting(prize=4), texts, explain={"rows": 12}, anchors={"rows": 12})

    (rule,) = result.rule_book_anchors()
    assert [condition.value for condition in rule.conditions] == ["prize"]
    assert result.rule_book.coverage == pytest.approx(1 / spam_every)


def test_words_phrases_and_patterns_can_be_forbidden():
    rng = np.random.default_rng(0)
    senders = rng.choice(["ann@uni.example", "bo@firm.example"], 600)
    texts = [
        f"From: {sender}\nNew York {text}"
        for sender, text in zip(senders, reviews(600, rng), strict=True)
    ]

    def found(model, **policy):
        result = audit(model, texts, policy=policy, checks={"only": ["forbidden"]})
        return [(finding.subject, finding.about) for finding in result.findings]

    nosy, sound = counting(uni=3, york=-1.5), counting(good=1, bad=-1)
    assert found(nosy, forbidden=["UNI", "absent"]) == [("uni", "word")]
    assert found(nosy, forbidden=["un*"]) == [("uni", "word")]
    assert found(counting(york=1), forbidden=["New York"]) == [("new york", "word")]
    assert found(nosy, forbidden_patterns=[r"\S+@\S+"]) == [(r"\S+@\S+", "pattern")]
    assert found(sound, forbidden=["uni"], forbidden_patterns=["(?m)^From:.*$"]) == []


@pytest.mark.parametrize(
    ("entry", "written"),
    [
        ("acme", "Acme's"),
        ("don't", "DON’T"),
        ("new york", "New\nYork"),
        ("@mail.example", "bo@mail.example"),
        ("$", "$5"),
        ("手机", "iPhone手机"),
        ("❤", "❤️"),
    ],
)
def test_a_forbidden_entry_is_found_however_it_occurs(entry, written):
    def model(texts):
        return two_classes([0.9 if written in text else 0.1 for text in texts])

    texts = [f"a {written} b", "a b"] * 50

    result = audit(model, texts, policy={"forbidden": [entry]}, checks={"only": ["forbidden"]})

    assert [finding.subject for finding in result.findings] == [entry]


def test_a_pattern_that_matches_nothing_proves_nothing():
    policy = {"forbidden_patterns": ["(?m)^Form:.*$"]}

    (check,) = audit(
        counting(good=1), ["good", "bad"], policy=policy, checks={"only": ["forbidden"]}
    ).checks

    assert (check.status, "matches nothing" in check.reason) == ("inconclusive", True)


def test_a_word_that_outcomes_ignore_is_a_shortcut():
    rng = np.random.default_rng(0)
    texts = [text + rng.choice(["", " promo"]) for text in reviews(2000, rng)]
    labels = rng.random(2000) < counting(good=1, bad=-1)(texts)[:, 1]

    model, frame = (
        counting(good=1, bad=-1, promo=1.5),
        pd.DataFrame({"text": texts, "label": 1 * labels}),
    )
    result = audit(model, frame, checks={})

    assert [finding.title[:16] for finding in result.findings] == ["The word “promo”"]
    assert len(result.shown_features["promo"].passages) == 3
    assert "policy.protected" in check_named(result, "confounding").reason


def test_empty_texts_are_counted_and_named_unless_most_are_empty():
    result = audit(counting(good=1), ["good", " ", None, "bad", "fine"])

    assert (result.rows.sampled, result.rows.rejected) == (3, 2)
    assert sorted(result.rows.rejections[0].examples) == ["row 1", "row 2"]
    with pytest.raises(InputError, match="the text is empty"):
        audit(counting(good=1), ["good", "", ""])


def test_defaults_shrink_to_the_budget_and_a_users_own_values_stand():
    texts = pd.DataFrame({"text": reviews(3000, np.random.default_rng(0), length=20)})
    settings = {"traffic": {"kind": "text"}, "budget": {"queries": 12_000}}

    result = assess(counting(good=1, bad=-1), texts, settings)

    assert result.rows.sampled + sum(cost.queries for cost in result.cost.values()) <= 12_000
    assert min(len(result.explanations), len(result.anchors)) > 0
    assert "Raise budget.queries" in result.warnings[0]
    explicit = assess(
        counting(good=1), texts, settings | {"explain": {"rows": 20}, "anchors": {"rows": 0}}
    )
    assert len(explicit.explanations) == 20


@pytest.fixture
def token_model(tmp_path):
    """Makes a model that adds up its tokens' weights, and that padding would throw off."""
    vocabulary = {"[PAD]": 0, "[UNK]": 1, "good": 2, "bad": 3}
    spec = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"},
    }
    (tmp_path / "tokenizer.json").write_text(json.dumps(spec))

    def make(has_mask, width=None):
        tokens = (TensorProto.INT64, [None, width])
        nodes = [helper.make_node("Gather", ["weights", "input_ids"], ["each"])]
        if has_mask:
            nodes.append(
                helper.make_node("Cast", ["attention_mask"], ["mask"], to=TensorProto.FLOAT)
            )
            nodes.append(helper.make_node("Mul", ["each", "mask"], ["seen"]))
        nodes.append(helper.make_node("ReduceSum", [nodes[-1].output[0], "axis"], ["logits"]))
        inputs = {"input_ids": tokens} | ({"attention_mask": tokens} if has_mask else {})
        constants = {"weights": np.float32([9, 0, 1, -1]), "axis": np.array([1])}
        return save_graph(tmp_path / "model.onnx", nodes, inputs, {"logits": [None, 1]}, constants)

    return make


@pytest.mark.parametrize(("has_mask", "width"), [(True, None), (False, None), (True, 4)])
def test_a_transformer_gets_each_text_as_if_alone_and_truncation_is_told(
    token_model, has_mask, width
):
    texts = ["good", "good so good", "bad a b c good good good"]

    model = token_model(has_mask, width)
    result = assess(
        model,
        pd.DataFrame({"text": texts}),
        {"model": {"max_tokens": 4}, "traffic": {"kind": "text"}, "checks": {"only": []}},
    )

    scores = {explanation.row: explanation.score for explanation in result.explanations}
    assert scores == pytest.approx({"0": expit(1), "1": expit(2), "2": expit(1)})
    assert any("truncates 1 of the sampled texts" in warning for warning in result.warnings)
    assert result.status == "complete"


def test_a_missing_or_damaged_tokenizer_and_the_wrong_kind_are_named(token_model, tmp_path):
    model = token_model(has_mask=True)
    with pytest.raises(InputError, match='kind to "text"'):
        assess(model, pd.DataFrame({"text": ["good"]}))
    (tmp_path / "tokenizer.json").write_text("[]")
    with pytest.raises(InputError, match=r"not a tokenizer\.json"):
        audit(model, ["good"])
    (tmp_path / "tokenizer.json").unlink()
    with pytest.raises(InputError, match=r"Set model\.tokenizer"):
        audit(model, ["good"])
