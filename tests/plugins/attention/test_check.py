"""The attention check, on small ONNX models whose attention is known."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from tests.support.attention import WORDS, by_word, pooling_model
from tests.support.models import (
    assess_media,
    assess_with,
    check_named,
    counting,
    logistic,
    measure,
    reviews,
)
from xdl_dashboards.report.html import as_html
from xdl_dashboards.report.outline import audit_document
from xdl_monitor import InputError, assess

SENTIMENT = by_word(good=3, bad=3)
TEXTS = reviews(300, np.random.default_rng(0))


def audit_attention(model, texts=TEXTS, **options):
    return assess_media("text", model, texts, checks={"only": ["attention"], "attention": options})


def value(result, name, *qualifier):
    return measure(result, "attention", name, "model", *qualifier).value


def test_attention_that_is_the_explanation_passes(tmp_path):
    result = audit_attention(pooling_model(tmp_path, SENTIMENT, SENTIMENT))

    check = check_named(result, "attention")
    assert (check.status, result.findings) == ("passed", ())
    assert check.reason.startswith("The attention may be shown as an explanation.")
    assert value(result, "top_word_wins") == 1
    assert value(result, "kendall_tau", "leave-one-out") > 0.4
    assert value(result, "csr", "attention, top 1") == pytest.approx(1)


@pytest.mark.parametrize("spread", [0, 2], ids=["uniform", "arbitrary"])
def test_decorative_attention_is_flagged(tmp_path, spread):
    shown = spread * np.random.default_rng(1).normal(size=len(WORDS)).astype(np.float32)

    result = audit_attention(pooling_model(tmp_path, SENTIMENT, shown))

    (finding,) = result.findings
    assert (finding.kind, finding.subject, finding.about) == ("attention", "model", "model")
    assert finding.summary.startswith("The attention should not be shown as an explanation.")
    assert finding.estimate == pytest.approx(0.55, abs=0.15)


def test_shares_are_those_of_the_special_token_and_of_punctuation(tmp_path):
    shown = by_word(**{"[CLS]": np.log(5), ".": np.log(3)})

    result = audit_attention(
        pooling_model(tmp_path, SENTIMENT, shown), ["good w1.", "w2 bad."] * 20
    )

    assert value(result, "special_token_share", "attention") == pytest.approx(5 / 10)
    assert value(result, "punctuation_share", "attention") == pytest.approx(3 / 10)


def test_a_heat_map_keeps_the_text_and_shades_each_word_by_its_share(tmp_path):
    texts = ["w1 <b> good w2 w1 w3"] * 2

    result = audit_attention(pooling_model(tmp_path, SENTIMENT, SENTIMENT), texts)

    attention, erasure = check_named(result, "attention").evidence[0].passages
    assert "".join(stretch.text for stretch in attention.stretches) == texts[0]
    heat = {stretch.text: stretch.weight for stretch in attention.stretches}
    assert (heat["good"], heat["w2"], heat["w1"]) == (1, round(np.exp(-3), 2), 0.1)
    assert max(erasure.stretches, key=lambda stretch: stretch.weight or 0).text == "good"
    page = as_html(audit_document(result))
    assert '<span class="heat level-5">good</span>' in page
    assert "<b>" not in page


def test_a_few_texts_or_texts_without_words_settle_nothing(tmp_path):
    result = audit_attention(
        pooling_model(tmp_path, SENTIMENT, SENTIMENT), ["", "...", "good", *TEXTS[:9]]
    )

    assert check_named(result, "attention").status == "inconclusive"


def test_long_texts_cost_a_bounded_number_of_queries(tmp_path):
    texts = reviews(60, np.random.default_rng(0), length=300)

    result = audit_attention(pooling_model(tmp_path, 2 * SENTIMENT, 2 * SENTIMENT), texts)

    assert value(result, "top_word_wins") == 1
    assert result.cost["attention"].queries <= 60 * (1 + 25)


def test_the_output_can_have_another_name(tmp_path):
    model = pooling_model(tmp_path, SENTIMENT, SENTIMENT, output="alphas")

    assert "no output named attention" in check_named(audit_attention(model), "attention").reason
    assert check_named(audit_attention(model, output="alphas"), "attention").status == "passed"
    with pytest.raises(InputError, match=r"no output named 'alpha'. It has 'logits', 'alphas'"):
        audit_attention(model, output="alpha")


def test_other_models_are_skipped_with_the_reason():
    table = pd.DataFrame({"a": np.linspace(-1, 1, 50)})
    on_table = assess_with(logistic(a=1), table, checks={"only": ["attention"]})

    for result in (audit_attention(counting(good=1)), on_table):
        assert [check.status for check in result.checks] == ["skipped"]
        assert not result.applicable_checks


@pytest.mark.parametrize(
    ("shown", "then", "cause"),
    [
        (SENTIMENT, "Log", "never negative"),
        (np.ones((len(WORDS), 40), np.float32), "Identity", "the tokens last"),
    ],
)
def test_an_output_that_is_not_attention_fails_the_check_alone(tmp_path, shown, then, cause):
    model = pooling_model(tmp_path, SENTIMENT, shown, then=then)
    settings = {"traffic": {"kind": "text"}, "explain": {"rows": 0}}

    result = assess(model, pd.DataFrame({"text": TEXTS[:40]}), settings)

    (failure,) = result.failures
    assert failure.step == "attention"
    assert cause in failure.reason


def test_finding_the_plugin_imports_no_torch():
    code = (
        "import sys, xdl_attention.check, xdl_attention.joint\n"
        "assert not {'torch', 'transformers'} & set(sys.modules)"
    )

    subprocess.run([sys.executable, "-c", code], check=True)
