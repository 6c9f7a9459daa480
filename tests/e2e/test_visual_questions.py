"""The example of anchors for visual questions, on the real BLIP."""

import runpy

import numpy as np
import pytest
import skimage.data

from tests.support.examples import EXAMPLES
from xdl_monitor import anchor_text

pytestmark = pytest.mark.slow

WORDS = ["What", "color", "are", "the", "eyes"]


def fresh_questions(held, substitutes, count):
    """Replace each word that is not held, half of the time. No code is shared with the engine."""
    rng = np.random.default_rng(1)

    def drawn(word):
        is_kept = word.lower() in held or rng.random() < 0.5
        return word if is_kept else rng.choice(substitutes[word.lower()])

    return [" ".join(map(drawn, WORDS)) + "?" for _ in range(count)]


def test_a_questions_anchor_holds_on_fresh_draws_and_is_needed():
    example = runpy.run_path(str(EXAMPLES / "visual_questions/explain.py"))
    cat, substitutes = skimage.data.chelsea(), example["SUBSTITUTES"]
    answer, question = example["Answerer"](cat), " ".join(WORDS) + "?"

    anchor = anchor_text(answer, question, settings={"replace_with": substitutes})

    inputs = answer.processor(cat, question, return_tensors="pt")
    own = answer.model.generate(**inputs, max_new_tokens=10)
    assert anchor.prediction == answer.processor.decode(own[0], skip_special_tokens=True)
    held = {condition.value for condition in anchor.conditions}
    assert (anchor.outcome, held) == ("rule", {"color", "eyes"})
    with_rule, without = (
        np.mean(np.array(answer(fresh_questions(words, substitutes, count))) == anchor.prediction)
        for words, count in ((held, 500), ((), 30))
    )
    assert with_rule >= 0.95
    assert without < 0.7
    assert set(answer(list(anchor.examples))) == {anchor.prediction}
