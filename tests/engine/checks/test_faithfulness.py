import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tests.support.checks import run_check
from tests.support.images import save_images
from tests.support.models import (
    assess_media,
    assess_with,
    check_named,
    counting,
    logistic,
    measure,
    measure_of,
    reviews,
    two_classes,
)
from xdl_dashboards.report.html import as_html
from xdl_dashboards.report.outline import audit_document
from xdl_dashboards.wording.formatting import UNRELIABLE
from xdl_monitor.checks.faithfulness import Faithfulness

CHECKS = {"only": ["faithfulness"], "faithfulness": {"queries": 10**6}}
SHUFFLED = """
from dataclasses import replace
from xdl_monitor.explainers.lime import Lime

class Shuffled(Lime):
    name = "shuffled"

    def explain(self, space, ids, rng):
        return [
            replace(fit, weights=dict(zip(rng.permutation(space.parts(row)), fit.weights.values())))
            for row, fit in enumerate(super().explain(space, ids, rng))
        ]
"""


def value(result, name, qualifier):
    return measure(result, "faithfulness", name, "model", qualifier).value


def on_texts(model, texts):
    return assess_media("text", model, texts, explain={"rows": 200, "samples": 100}, checks=CHECKS)


def on_a_table(method, rows=200):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 8)), columns=[*"abcdefgh"])
    model = logistic(a=3, b=2, c=1, d=0.3, e=0.2, f=0.1)
    return assess_with(model, data, explain={"rows": rows, "method": method}, checks=CHECKS)


def test_the_one_word_that_decides_is_comprehensive_sufficient_and_communicates():
    result = on_texts(counting(good=2, bad=-2), reviews(200, np.random.default_rng(0)))

    assert check_named(result, "faithfulness").status == "passed"
    for sender in ("lime", "leave-one-out", "erasure"):
        assert value(result, "comprehensiveness", sender) == pytest.approx(expit(2) - 0.5)
        assert value(result, "sufficiency", sender) == pytest.approx(0)
        assert value(result, "csr", f"{sender}, top 1") == pytest.approx(1)
    assert value(result, "comprehensiveness", "random") == pytest.approx(0)
    assert value(result, "csr", "random, top 1") == pytest.approx(0.55, abs=0.1)


def test_a_message_has_no_stop_word():
    texts = reviews(200, np.random.default_rng(0))
    in_stop_words = [text.replace("good", "the").replace("bad", "of") for text in texts]

    barred = on_texts(counting(the=2, of=-2), in_stop_words)

    assert value(barred, "csr", "lime, top 1") == pytest.approx(0.5, abs=0.1)


def test_a_message_has_no_sign():
    """Every text has the weightiest word, which speaks for one answer and against the other."""
    texts = [f"film {text}" for text in reviews(200, np.random.default_rng(0))]

    def model(texts):
        chances = [
            0.05 + 0.45 * ("film" in t) + 0.02 * (("good" in t) - ("bad" in t)) for t in texts
        ]
        return two_classes(chances)

    result = on_texts(model, texts)

    assert value(result, "csr", "leave-one-out, top 1") == pytest.approx(0.5, abs=0.1)
    assert value(result, "csr", "leave-one-out, top 2") == pytest.approx(1)


@pytest.mark.parametrize("method", ["lime", "leave-one-out", "erasure"])
def test_real_explainers_pass_and_are_stable(method):
    result = on_a_table(method)

    assert check_named(result, "faithfulness").status == "passed"
    assert value(result, "stability", method) > 0.8
    assert UNRELIABLE not in as_html(audit_document(result))


def test_a_shuffled_explainer_is_flagged_and_the_report_says_so(install):
    install(SHUFFLED, "xdl_monitor.explainers", "shuffled", "Shuffled")

    result = on_a_table("shuffled")

    (finding,) = result.findings
    assert (finding.kind, finding.subject) == ("faithfulness", "model")
    assert finding.estimate == pytest.approx(0.5, abs=0.1)
    assert value(result, "stability", "shuffled") < 0.4
    assert as_html(audit_document(result)).count(UNRELIABLE) == 1


def test_the_patch_that_an_image_model_reads_is_faithful(tmp_path):
    images = np.random.default_rng(0).integers(60, 120, (80, 16, 16, 1), np.uint8)
    images[::2, :3, :3], images[1::2, :3, :3] = 255, 0

    def model(images):
        return two_classes(expit((images[:, :3, :3].mean(axis=(1, 2, 3)) - 90) / 40))

    result = assess_media(
        "image",
        model,
        save_images(images, tmp_path),
        explain={"rows": 80, "samples": 100},
        checks=CHECKS,
    )

    assert check_named(result, "faithfulness").status == "passed"
    assert value(result, "comprehensiveness", "lime") > 0.3


@pytest.mark.parametrize(
    ("rows", "status"), [(0, "skipped"), (1, "inconclusive"), (29, "inconclusive")]
)
def test_few_explanations_give_no_verdict(rows, status):
    assert check_named(on_a_table("lime", rows), "faithfulness").status == status


def test_a_model_that_ignores_its_input_gives_no_verdict():
    result = on_texts(counting(), [*reviews(50, np.random.default_rng(0)), "!!!"])

    assert check_named(result, "faithfulness").status == "inconclusive"


def with_options(**options):
    """Run the check on a model in which three features matter equally, and a fourth not at all."""
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 4)), columns=[*"abcd"])
    explain = {"rows": 300, "samples": 500}
    return run_check(
        Faithfulness, logistic(a=1, b=1, c=1), data, {"queries": 0} | options, explain=explain
    )


def test_hiding_more_top_parts_takes_away_more_of_the_answer():
    of_one, of_two = (
        measure_of(with_options(top=top), "comprehensiveness", "model", "lime") for top in (1, 2)
    )

    assert of_two.value > of_one.value > 0


def test_min_wins_decides_how_often_the_top_parts_must_beat_random_ones():
    lenient, strict = (with_options(top=1, min_wins=share) for share in (0.51, 0.99))

    assert (lenient.status, strict.status) == ("passed", "flagged")
