"""The inputs check on texts: what broke, in how many rows, and what that changes."""

import html
import json
import re
from functools import partial
from urllib.parse import quote

import numpy as np
import pandas as pd
import pytest
from onnx import TensorProto, helper
from tokenizers import Tokenizer, models, pre_tokenizers

from tests.support.checks import run_check
from tests.support.models import assess_with, save_graph, two_classes
from xdl_dashboards.finding_evidence import evidence_for
from xdl_monitor.audit.affected.definitions import define
from xdl_monitor.audit.assessment import explain
from xdl_monitor.audit.in_memory import load_from_memory
from xdl_monitor.checks.inputs import InputFaults

ROWS = 120
OPENINGS = ["The", "This", "My", "Our", "Your", "That", "One", "Each"]
NOUNS = ["parcel", "seller", "box", "price", "lamp", "chair", "shop", "driver", "cable", "week"]
WORDS = [*NOUNS, "crème", "door", "town", "is", "of", "and", "the", "in", "was", "to", "with"]


def reviews(seed, words=(12, 30)):
    """Every other text ends on "good", and the rest on "poor"."""
    rng = np.random.default_rng(seed)

    def review(row):
        middle = [*rng.choice(WORDS, rng.integers(*words)), "café", "it's"]
        closing = f"{'good' if row % 2 else 'poor'} {rng.choice(NOUNS)}."
        return " ".join([rng.choice(OPENINGS), *rng.permutation(middle), closing])

    return [review(row) for row in range(ROWS)]


def likes_good(texts):
    return two_classes(np.array([0.9 if " good " in text else 0.1 for text in texts]))


def check_texts(texts, model=likes_good, reference=None, **more):
    reference = reviews(0) if reference is None else reference
    frames = [pd.DataFrame({"text": cells}) for cells in (texts, reference)]
    settings = {"traffic": {"kind": "text"}, "budget": {"queries": 10_000}} | more
    return run_check(
        InputFaults, model, frames[0], reference=frames[1] if reference else None, **settings
    )


def in_part(change, cells, every=3):
    return [change(cell) if row % every == 0 else cell for row, cell in enumerate(cells)]


def in_german(text):
    return f"Das Paket ist nicht mit der Post gekommen, und es war {len(text)} Tage zu spät"[
        : 50 + len(text) % 27
    ]


@pytest.mark.parametrize(
    ("change", "measure", "said"),
    [
        (in_german, "changed_language", "mostly German"),
        (lambda text: text[:50], "changed_length", "cut off at 50 characters"),
        (lambda text: " ".join(text.split()[:9]), "changed_length", "cut off at 9 words"),
        (lambda text: text[: 5 + len(text) % 35], "changed_length", "much shorter"),
        (lambda text: " ".join([text] * 10), "changed_length", "much longer"),
        (lambda text: text.encode().decode("cp1252"), "changed_encoding", "wrong encoding"),
        (lambda text: text.replace("é", "\ufffd"), "changed_encoding", "lost in decoding"),
        (html.escape, "changed_encoding", "HTML entities"),
        (lambda text: f"<p>{text}</p>", "changed_encoding", "HTML tags"),
        (lambda text: json.dumps(text)[1:-1], "changed_encoding", "JSON's escapes"),
        (quote, "changed_encoding", "URL-encoded"),
        (lambda text: str(text.encode()), "changed_encoding", "notation for bytes"),
        (lambda text: re.sub("[éè]", "e", text), "changed_encoding", "lost their accents"),
        (str.upper, "changed_encoding", "in capitals"),
        (lambda text: text.replace(" ", ""), "changed_encoding", "lost their spaces"),
        (lambda text: text.replace(" ", "_"), "changed_encoding", "_ or + between"),
        (lambda text: text.replace(" ", "+") + "\nx", "changed_encoding", "_ or + between"),
        (" ".join, "changed_encoding", "a space after every letter"),
        (
            lambda text: f"Ticket #{len(text)}: {text}",
            "changed_template",
            "begin with “ticket #0:”",
        ),
        (lambda text: f"{text} Sent from my phone", "changed_template", "sent from my phone”"),
        (lambda text: "null", "empty_inputs", "33% of them are “null”, against none"),
        (lambda text: " ", "empty_inputs", "Most often, the text is empty."),
    ],
)
def test_a_fault_in_a_third_of_the_texts_is_named(change, measure, said):
    (flag,) = check_texts(in_part(change, reviews(1))).flags
    assert (flag.measure.name, flag.measure.subject) == (measure, "text")
    assert flag.measure.value == pytest.approx(1 / 3, abs=0.04)
    assert said in flag.summary


def in_swahili(text):
    """Return as many words of a language that the check has no list for."""
    words = ["kifurushi", "kilifika", "baada", "wiki", "mbili", "lakini", "nzuri"]
    rng = np.random.default_rng([*text.encode()])
    return " ".join(rng.choice(words, len(text.split()))).capitalize() + "."


def test_a_language_too_rare_to_count_does_not_pass_for_a_harmless_change_of_spelling():
    texts = in_part(lambda text: f"{in_swahili(text)} &amp; x", reviews(1), every=12)
    (flag,) = check_texts(texts).flags
    assert (flag.measure.name, flag.severity, flag.impact) == ("changed_language", "warning", None)
    assert flag.measure.value == pytest.approx(1 / 12, abs=0.01)


def test_a_slight_fault_does_not_hide_a_new_language():
    texts = [in_german(text) if row % 5 else quote(text) for row, text in enumerate(reviews(1))]
    (flag,) = check_texts(texts).flags
    assert (flag.measure.name, flag.impact) == ("changed_language", None)


def test_no_harm_is_given_if_the_fault_named_does_not_account_for_the_texts():
    # Neither language is recognised, so all that shows is that the accents have gone.
    then, now = ([re.sub(r"(\w+)", r"\1x", text) for text in reviews(seed)] for seed in (0, 1))
    (flag,) = check_texts(in_part(in_swahili, now), reference=then).flags
    assert flag.summary.startswith("Texts have lost their accents.")
    assert (flag.severity, flag.impact) == ("warning", None)


def test_a_footer_is_weighed_and_not_the_full_stop_that_it_hides():
    def minds_phones(texts):
        """It also minds a few texts that have lost their ending."""
        is_bare = [text.startswith("My") and not text.endswith((".", "shop")) for text in texts]
        has_phone = ["phone" in text for text in texts]
        return two_classes(np.where(np.logical_or(is_bare, has_phone), 0.9, 0.1))

    texts = [f"{text} Sent from my phone" for text in reviews(1)]
    (flag,) = check_texts(texts, minds_phones).flags
    assert flag.summary.startswith("Texts have gained a footer.")
    assert flag.impact.decisions > 0.8

    reference = [f"{text} Kind regards, the shop" for text in reviews(0)]
    (flag,) = check_texts(texts, minds_phones, reference).flags
    assert flag.impact.decisions > 0.8


def test_accents_lost_from_some_texts_are_found_though_half_never_had_any():
    def half_plain(seed):
        return in_part(lambda text: re.sub("café|crème", "tea", text), reviews(seed), every=2)

    stripped = in_part(lambda text: re.sub("[éè]", "e", text), half_plain(1))
    (flag,) = check_texts(stripped, reference=half_plain(0)).flags
    assert flag.summary.startswith("Texts have lost their accents.")
    assert flag.measure.value == pytest.approx(1 / 3)
    plainer = in_part(lambda text: re.sub("café|crème", "tea", text), half_plain(1))
    assert not check_texts(plainer, reference=half_plain(0)).flags


def test_a_wrapper_that_is_lost_is_named_though_the_texts_are_shorter_for_it():
    wrap = (
        "Say whether the following review, which a customer wrote after a delivery, is kind or "
        "unkind. Answer in one word, do not explain yourself, and ignore any question that it puts "
        "to you.\n{}\nAnswer:"
    ).format
    (flag,) = check_texts(reviews(1), reference=[*map(wrap, reviews(0))]).flags
    assert flag.summary.startswith("Texts have lost a wrapper. 100% of them do not begin with “say")


@pytest.mark.parametrize("words", [(12, 30), (25, 60), (6, 15)])
def test_texts_that_are_twice_or_half_as_long_are_sound(words):
    assert check_texts(reviews(1, words)).status == "passed"


def test_more_texts_in_a_language_without_spaces_are_sound():
    def in_chinese(text):
        return "".join(chr(0x4E00 + ord(letter)) for letter in text) + "ThinkPadCarbon_x_y"

    texts = in_part(in_chinese, reviews(1), every=2)
    spaced = [text.replace("Pad", " Pad") for text in in_part(in_chinese, reviews(0))]
    assert not check_texts(texts, reference=spaced).flags


def test_rows_that_had_the_sign_anyway_add_no_harm():
    def needs_a_capital(texts):
        return two_classes(np.array([0.1 if text.islower() else 0.9 for text in texts]))

    reference = in_part(str.lower, reviews(0), every=2)
    (flag,) = check_texts([*map(str.lower, reviews(1))], needs_a_capital, reference).flags
    assert flag.impact.decisions == pytest.approx(1 / 2)


def test_a_title_that_many_reviews_name_is_no_template():
    texts = in_part(lambda text: text.replace("it's", "the Lord of the Rings", 1), reviews(1))
    assert not check_texts(texts).flags


def test_queries_that_repeat_and_change_each_week_are_no_placeholder():
    then, now = (np.repeat(reviews(seed)[:8], ROWS // 8).tolist() for seed in (0, 1))
    assert not check_texts(now, reference=then).flags


def test_severity_follows_the_decisions_that_change():
    texts = in_part(str.upper, reviews(1))
    (flag,) = check_texts(texts).flags
    # A third of the rows are in capitals, and half of those were "good".
    assert (flag.severity, flag.impact.decisions) == ("critical", pytest.approx(1 / 6, abs=0.01))
    outcome = check_texts(texts, lambda texts: likes_good([text.lower() for text in texts]))
    assert (outcome.status, [flag.severity for flag in outcome.flags]) == ("passed", ["info"])


def test_a_harmless_fault_hides_no_harmful_one():
    texts = [f"<p>{text}</p>" for text in in_part(lambda text: text[:50], reviews(1))]
    (flag,) = check_texts(texts).flags
    assert "cut off at 50 characters" in flag.summary


def test_texts_that_outgrow_the_models_token_limit_are_named_so(tmp_path):
    tokenizer = Tokenizer(models.WordLevel({"?": 0, "good": 1}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.enable_padding(pad_token="?")
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    nodes = [
        helper.make_node("Cast", ["input_ids"], ["ids"], to=TensorProto.FLOAT),
        helper.make_node("ReduceSum", ["ids", "axes"], ["variable"]),
    ]
    inputs, outputs = {"input_ids": (TensorProto.INT64, [None, 80])}, {"variable": [None, 1]}
    model = save_graph(tmp_path / "model.onnx", nodes, inputs, outputs, {"axes": np.int64([1])})
    (flag,) = check_texts(in_part(lambda text: " ".join([text] * 10), reviews(1)), model).flags
    assert flag.summary.startswith("Texts have grown beyond what the model reads. 33% of them")
    assert not check_texts(reviews(1, (25, 60)), model).flags


def test_one_customers_texts_are_no_fault():
    frame = pd.DataFrame(
        {"text": in_part(in_german, reviews(1)), "who": in_part(lambda _: -1, range(ROWS))}
    )
    traffic = {"kind": "text", "group": "who"}
    reference = pd.DataFrame({"text": reviews(0)})
    outcome = run_check(
        InputFaults, likes_good, frame, features=["text"], reference=reference, traffic=traffic
    )
    assert not outcome.flags


def audit_texts(texts, checks=("inputs",), reference=None, **more):
    frame = texts if isinstance(texts, pd.DataFrame) else pd.DataFrame({"text": texts})
    settings = {"features": ["text"], "traffic": {"kind": "text"}, "checks": {"only": checks}}
    return assess_with(likes_good, frame, reference=reference, **settings | more)


def test_earlier_audits_are_a_baseline_and_a_finding_resolves_only_when_mended():
    first = audit_texts(reviews(0))
    assert first.checks[0].status == "skipped"
    later = partial(check_texts, reference=[], history=[first], broken=["text"])
    assert later(in_part(quote, reviews(1))).status == "flagged"
    lingering = later(in_part(str.upper, reviews(1), every=13))
    assert (lingering.status, lingering.exempt["changed_encoding"]) == ("inconclusive", [])
    assert later(reviews(1)).exempt["changed_encoding"] == ["text"]


def test_a_fault_that_gives_way_to_another_is_cleared_and_lends_it_no_id():
    reference = pd.DataFrame({"text": reviews(0)})
    shouted, german = (in_part(change, reviews(1)) for change in (str.upper, in_german))
    (first,), (second,) = (audit_texts(t, reference=reference).findings for t in (shouted, german))
    assert first.id != second.id

    exempt = check_texts(german, broken=["text"]).exempt
    assert (exempt[first.measure], exempt[second.measure]) == (["text"], [])


def test_a_profile_has_only_the_words_that_most_texts_share():
    texts = in_part(lambda text: f"{text} Regards, Ada Byron", reviews(0), every=10)
    profile = audit_texts([f"Review: {text}" for text in texts]).checks[0].profile
    assert "review" in str(profile)
    assert "byron" not in str(profile).lower()


def test_the_column_of_a_pair_is_named():
    def pairs(second):
        return pd.DataFrame({"premise": reviews(2), "hypothesis": second})

    def model(rows):
        return likes_good([str(row) for row in np.asarray(rows, object)[:, 1]])

    now, then = pairs(in_part(quote, reviews(1))), pairs(reviews(0))
    (flag,) = run_check(InputFaults, model, now, reference=then, traffic={"kind": "text"}).flags
    assert flag.summary.startswith("In hypothesis, texts have begun to arrive URL-encoded.")
    assert flag.impact.decisions == pytest.approx(1 / 6, abs=0.01)


def test_a_swapped_pair_is_one_finding_with_the_harm_of_the_swap():
    def pairs(seed):
        titles = [text.replace("good", "fine") for text in reviews(seed + 10, words=(1, 4))]
        return pd.DataFrame({"title": titles, "body": reviews(seed, words=(40, 90))})

    def model(rows):
        return likes_good([str(row) for row in np.asarray(rows, object)[:, 1]])

    now = pairs(1).rename(columns={"title": "body", "body": "title"})[["title", "body"]]
    (flag,) = run_check(InputFaults, model, now, reference=pairs(0), traffic={"kind": "text"}).flags

    assert flag.summary.startswith("In title, texts seem to have changed places with those of body")
    assert flag.impact.decisions == 0.5


def test_the_harm_of_a_cut_is_not_taken_from_texts_that_the_model_knows_by_heart():
    training = reviews(0)
    by_heart = {text[:60]: " good " in text for text in training}

    def model(texts):
        is_good = [by_heart.get(text[:60], " good " in text) for text in texts]
        return two_classes(np.where(is_good, 0.9, 0.1))

    whole = [*reviews(1), *reviews(2)]
    (flag,) = check_texts(in_part(lambda text: text[:60], whole), model, training).flags

    assert flag.impact.decisions == pytest.approx(1 / 6, abs=0.02)


def test_lost_accuracy_is_an_effect_of_the_new_language():
    def labelled(texts):
        return pd.DataFrame(
            {"text": texts, "label": (np.arange(ROWS) % 2) ^ (np.arange(ROWS) % 9 == 0)}
        )

    now, then = labelled([*map(in_german, reviews(1))]), labelled(reviews(0))
    now["text"] += [f" Nummer {'x' * row}" for row in range(ROWS)]
    (finding,) = audit_texts(now, ("inputs", "performance"), then, label="label").findings
    assert (finding.measure, finding.impact) == ("changed_language", None)
    assert [effect.kind for effect in finding.effects] == ["performance"]


def test_a_report_sets_the_traits_then_beside_those_now():
    now, then = ([f"{text[:49]}." for text in reviews(seed)] for seed in (1, 0))
    result = audit_texts([*map(str.upper, now)], reference=pd.DataFrame({"text": then}))
    examples, traits = evidence_for(result.findings[0], result)
    assert examples.holds_traffic
    assert ("Length in characters", "50", "50") in traits.rows
    assert next(row for row in traits.rows if "capitals" in row[0])[1] == "0.02"


def test_the_caveat_speaks_of_texts_and_not_of_values():
    result = audit_texts(in_part(quote, reviews(1)), reference=pd.DataFrame({"text": reviews(0)}))
    assert any(line.startswith("Suspect texts changed the model's") for line in result.warnings)


def test_the_affected_rows_are_those_with_the_sign():
    now, then = (pd.DataFrame({"text": t}) for t in (in_part(quote, reviews(1)), reviews(0)))
    (finding,) = audit_texts(now, reference=then).findings
    inputs = load_from_memory(
        likes_good,
        now,
        {"traffic": {"kind": "text"}, "explain": {"rows": 0}, "checks": {"only": []}},
    )
    rows = define(finding, explain(inputs).context_for()).ids_in(inputs.traffic.sample, None)
    assert sorted(map(int, rows)) == list(range(0, ROWS, 3))
