"""Comparing two text models."""

import numpy as np
import pandas as pd

from tests.support.models import reviews
from tests.support.pipelines import text_classifier
from xdl_monitor import compare

AUDIT_FILE = """
name = "reviews"
model = { path = "current.onnx" }
policy = { forbidden = ["she"] }
explain = { rows = 0 }
traffic = { source = "log.csv", kind = "text", features = ["text"], label = "label" }
"""


def test_a_challenger_without_a_forbidden_word_is_held_against_the_model_without_it(tmp_path):
    rng = np.random.default_rng(0)
    plain = pd.Series(reviews(1600, rng, length=2))
    labels = plain.str.endswith("good") ^ (rng.random(1600) < 0.3)
    plain += [" ." * dots for dots in rng.integers(50, size=1600)]  # so length tells nothing
    texts = plain + np.where(rng.random(1600) < np.where(labels, 0.6, 0.05), " she", "")
    labels = labels.map({True: "yes", False: "no"})
    for name, training in {"current": texts, "other": plain}.items():
        text_classifier(training[:1000].tolist(), labels[:1000], tmp_path / f"{name}.onnx")
    pd.DataFrame({"text": texts, "label": labels})[1000:].to_csv(tmp_path / "log.csv", index=False)
    (file := tmp_path / "audit.toml").write_text(AUDIT_FILE)

    comparison = compare(file, tmp_path / "other.onnx")

    assert any(gap.is_worse for gap in comparison.accuracy.metrics)
    assert comparison.accuracy.unavailable == ("she",)
    assert comparison.gate.passed
    assert "Removing 'she'" in comparison.summary
    assert "the word “she” is present" in comparison.decisions.segments[0].name
