"""Models that are random, that depend on their batch, or that cannot answer a perturbed row."""

import re

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from onnx import helper
from onnxruntime.quantization import quantize_dynamic
from scipy.special import expit

from tests.support.models import (
    assess_media,
    assess_with,
    counting,
    linear_model,
    logistic,
    save_graph,
    two_classes,
)
from xdl_monitor import InputError
from xdl_monitor.audit.in_memory import load_from_memory
from xdl_monitor.models.model import ModelError

pytestmark = pytest.mark.all_trials

DATA = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=["a", "b", "c"])


def test_a_graph_that_draws_random_numbers_is_refused(tmp_path):
    nodes = [
        helper.make_node("RandomUniformLike", ["X"], ["mask"], seed=1.0),
        helper.make_node("Mul", ["X", "mask"], ["logits"]),
    ]
    path = save_graph(tmp_path / "m.onnx", nodes, {"X": [None, 3]}, {"logits": [None, 3]})

    with pytest.raises(InputError, match=r"is random.*model\.eval\(\)"):
        assess_with(path, DATA)


def test_rare_randomness_is_refused_and_rounding_noise_is_not():
    rng = np.random.default_rng(0)

    def exploring(frame):
        return two_classes(np.where(rng.random(len(frame)) < 0.03, 1, expit(frame.a)))

    def rounding(frame):
        return two_classes(expit(frame.a + rng.normal(0, 1e-5, len(frame))))

    with pytest.raises(InputError, match="is random"):
        assess_with(exploring, DATA)
    assert not any("random" in w or "batch" in w for w in assess_with(rounding, DATA).warnings)


def test_a_quantised_model_scores_each_row_as_if_it_came_alone(tmp_path):
    path = tmp_path / "m.onnx"
    quantize_dynamic(linear_model(tmp_path / "exact.onnx", [[0, 1], [0, -0.5], [0, 0]]), path)
    data = DATA.assign(c=DATA.c**5).astype(np.float32)
    runtime = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])

    result = assess_with(path, data, explain={"rows": 20, "samples": 100})

    for explanation in result.explanations:
        (alone,) = runtime.run(None, {"X": data.to_numpy()[[int(explanation.row)]]})
        assert explanation.score == pytest.approx(alone.max(), abs=1e-6)


@pytest.mark.parametrize(
    ("logit", "advice"),
    [(lambda a: a - a.mean(), "fixed statistics"), (lambda a: a + a.mean(), "model.batch_size")],
)
def test_a_function_that_looks_at_its_whole_batch_is_refused(logit, advice):
    with pytest.raises(InputError, match=f"other rows of a batch.*{advice}"):
        assess_with(lambda frame: two_classes(expit(logit(frame.a))), DATA)


@pytest.mark.parametrize("failure", ["nan", "infinity", "error"])
def test_rows_without_an_answer_are_counted_and_blame_no_idle_feature(failure):
    data = pd.DataFrame({"end": DATA.a + 2 + DATA.b.abs(), "start": DATA.a, "c": DATA.c})

    def model(frame):
        is_valid = (frame.end > frame.start).to_numpy()
        if failure == "error" and not is_valid.all():
            raise ValueError("it ends before it starts")
        gap = np.nan if failure == "nan" else np.inf
        return two_classes(np.where(is_valid, expit(2 * frame.start + frame.c), gap))

    result = assess_with(
        model,
        data,
        explain={"rows": 20, "samples": 1000},
        policy={"forbidden": ["end", "start"]},
        checks={"only": ["forbidden"]},
    )

    assert [item.feature for item in result.importance[:2]] == ["start", "c"]
    assert [finding.subject for finding in result.findings] == ["start"]
    (told,) = (warning for warning in result.warnings if "perturbed rows" in warning)
    count = re.search(rf"([\d,]+) of {result.cost['reliance'].queries:,} in reliance", told)[1]
    # A replaced start or end is invalid as often as one row's end is before another's start.
    share = np.mean(data.end.to_numpy()[:, None] <= data.start.to_numpy())
    expected = share * 2 / 3 * result.cost["reliance"].queries
    assert int(count.replace(",", "")) == pytest.approx(expected, rel=0.3)


def test_a_model_that_stops_answering_fails_soon_and_gets_no_substitute_scores():
    calls_since_break = []

    def model(frame):
        if calls_since_break:
            calls_since_break.append(len(frame))
            raise RuntimeError("the library is gone")
        return two_classes(expit(frame.a))

    space = load_from_memory(model, DATA, {"traffic": {"features": list(DATA)}}).traffic.space
    calls_since_break.append(0)

    with pytest.raises(ModelError, match="no longer answers"):
        space.model.score(space.inputs)
    assert len(calls_since_break) < len(DATA) / 2


def test_a_text_model_without_an_answer_for_no_words_is_still_explained():
    def model(texts):
        has_words = np.array([bool(text.strip()) for text in texts])
        return np.where(has_words[:, None], counting(good=3, bad=-3)(texts), np.nan)

    result = assess_media("text", model, ["good film", "bad film"] * 5, explain={"rows": 4})

    assert {item.feature for item in result.importance[:2]} == {"good", "bad"}


def test_different_functions_are_different_audits():
    twins = DATA.assign(b=DATA.a)
    explain = {"rows": 3, "samples": 100}

    def audit_id(**weights):
        return assess_with(logistic(**weights), twins, explain=explain).id

    assert audit_id(a=1) == audit_id(a=1)
    assert len({audit_id(a=1), audit_id(a=-1), audit_id(b=1)}) == 3
