import numpy as np
import pandas as pd
import pytest

from tests.support.exports import save_noise
from tests.support.models import assess_media
from xdl_monitor import InputError


def answering_first_of(classes, asked):
    def score(rows):
        asked.append(len(rows))
        return np.eye(1, classes).repeat(len(rows), axis=0) / 2 + 0.5 / classes

    return score


@pytest.mark.parametrize("kind", ["text", "image"])
def test_too_many_classes_are_refused_after_one_row(kind, tmp_path):
    cells = save_noise(tmp_path, [(8, 8)] * 3) if kind == "image" else ["a", "b", "c"]
    asked = []

    with pytest.raises(InputError, match=r"25,001 classes, and the limit .* is 25,000"):
        assess_media(kind, answering_first_of(25_001, asked), cells, budget={"queries": 10**6})

    assert asked == [1]


def test_the_sample_shrinks_as_the_classes_grow():
    texts = pd.DataFrame({"text": [f"text {row}" for row in range(1100)]})

    result = assess_media("text", answering_first_of(5000, []), texts, budget={"queries": 10**6})

    assert result.rows.sampled * 5000 == 5_000_000
