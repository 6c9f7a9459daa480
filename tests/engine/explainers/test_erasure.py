import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tests.support.models import assess_media, assess_with, counting, two_classes
from xdl_monitor import InputError


def weights_of(model, text, method):
    result = assess_media("text", model, [text], explain={"rows": 1, "method": method})
    (explanation,) = result.explanations
    assert explanation.fit is None
    return {weight.feature: weight.weight for weight in explanation.weights}


def test_leaving_a_word_out_gives_the_fall_in_the_score():
    weights = weights_of(counting(good=2, dull=-1), "Good but dull, good", "leave-one-out")

    assert weights == pytest.approx({"good": expit(1) - expit(-1), "dull": expit(1) - expit(2)})


def test_erasing_in_turn_finds_words_that_back_each_other_up():
    def either(texts):
        return two_classes([0.9 if "good" in t else 0.8 if "fine" in t else 0.1 for t in texts])

    assert weights_of(either, "good and fine", "leave-one-out") == pytest.approx({"good": 0.1})
    assert weights_of(either, "good and fine", "erasure") == pytest.approx(
        {"fine": 0.7, "good": 0.1}
    )


def test_a_hidden_column_takes_the_traffics_values():
    data = pd.DataFrame(np.random.default_rng(0).random((2000, 3)), columns=[*"abc"])

    result = assess_with(
        lambda frame: 3 * frame.a - frame.b,
        data,
        model_settings={"output": "value"},
        explain={"rows": 20, "method": "leave-one-out"},
    )

    for explanation in result.explanations:
        row = data.iloc[int(explanation.row)] - data.mean()
        weights = {weight.feature: weight.weight for weight in explanation.weights}
        assert weights == pytest.approx({"a": 3 * row.a, "b": -row.b}, abs=0.08)


def test_an_unknown_method_is_refused_by_name():
    with pytest.raises(InputError, match=r"'erasur' is not an explainer.*'erasure'"):
        weights_of(counting(), "a", "erasur")
