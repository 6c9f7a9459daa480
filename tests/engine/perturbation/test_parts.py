"""A `PartsSpace` with only its required methods can be explained and measured."""

from types import SimpleNamespace

import numpy as np
import pytest

from xdl_monitor.config import AnchorSettings, ExplainSettings
from xdl_monitor.data.sample import Column
from xdl_monitor.explainers.anchors import find_anchors
from xdl_monitor.explainers.counterfactual import find_counterfactual
from xdl_monitor.explainers.lime import Lime
from xdl_monitor.explainers.reliance import Reliance
from xdl_monitor.models.outputs.spec import OutputSpec
from xdl_monitor.models.outputs.task import Classification
from xdl_monitor.perturbation.parts import PartsSpace
from xdl_monitor.results import Weight

LETTERS = "abcdef"


class LetterSpace(PartsSpace):
    """A row is a string, a part is one of its letters, and a feature is a letter."""

    def __init__(self, inputs, model, scores):
        self.strings = inputs["string"].cells()
        super().__init__(inputs, model, scores, LETTERS, query_limit=10_000)

    def for_sample(self, inputs, scores):
        return LetterSpace(inputs, self.model, scores)

    def parts(self, row):
        return len(self.strings[row])

    def weight(self, row, part, value):
        letter = self.strings[row][part]
        return Weight(feature=letter, condition=f"letter {letter}", weight=value)

    def hide(self, row, kept):
        return ("".join(np.array(list(self.strings[row]))[mask]) for mask in kept)

    def to_columns(self, items):
        return [Column.of(np.array(items, object))]

    def to_bytes(self, item):
        return item.encode()


def looks_for_c(inputs):
    return np.array([[0.1, 0.9] if "c" in s else [0.9, 0.1] for s in inputs["string"].cells()])


@pytest.fixture
def space():
    classes = ("no", "yes")
    model = SimpleNamespace(
        score=looks_for_c,
        task=Classification(classes),
        output_spec=OutputSpec("probabilities", Classification(classes), classes),
        queries=0,
    )
    inputs = {"string": Column.of(np.array(["abcd", "def", "cfa"], object))}
    return LetterSpace(inputs, model, looks_for_c(inputs))


def test_lime_and_anchors_find_the_part_that_decides(space):
    rng = np.random.default_rng(0)
    (local,) = Lime(ExplainSettings(samples=200)).explain(space, ["0"], rng)
    assert local.explanation.weights[0].feature == "c"
    (anchor,) = find_anchors(space, ["0"], [local.effects], AnchorSettings(), rng).anchors
    assert anchor.is_certified
    assert [condition.feature for condition in anchor.conditions] == ["c"]


def test_a_counterfactual_removes_the_part_that_decides(space):
    counterfactual = find_counterfactual(space, 0)
    assert counterfactual.prediction == "no"
    assert [change.feature for change in counterfactual.changes] == ["letter c"]


def test_reliance_removes_a_feature_wherever_it_is_in_a_row(space):
    reliance = Reliance(space)
    assert reliance.flips(LETTERS.index("c")).tolist() == [1, 0, 1]
    assert reliance.flip_rate(LETTERS.index("a")) == 0
