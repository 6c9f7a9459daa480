"""A table's audit asks no more of the model than it must, and copes with many classes."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from tests.support.models import assess_with, check_named, logistic
from xdl_monitor import InputError
from xdl_monitor.modalities.table.known_scores import KnownScores


def nearest_of(classes):
    """A model whose class is the whole number nearest to `x`."""
    return lambda rows: softmax(-8 * (rows.x.to_numpy()[:, None] - np.arange(classes)) ** 2, axis=1)


def test_a_row_is_known_only_with_its_own_scores_however_rows_compete_for_slots():
    known, hashes = KnownScores(rows=7, outputs=1), np.arange(-20, 20)
    assert not known.has(hashes).any()

    known.add(hashes, hashes[:, None] / 2)

    is_known, scores = known.has(hashes), known.get(hashes)
    assert is_known.sum() == 7
    assert scores[is_known, 0].tolist() == (hashes[is_known] / 2).tolist()
    assert not pickle.loads(pickle.dumps(known)).has(hashes).any()


def test_rows_that_one_step_has_asked_about_cost_later_steps_nothing():
    data = pd.DataFrame(np.random.default_rng(0).integers(3, size=(600, 2)), columns=["a", "b"])
    data["label"] = (data.a + np.arange(600) % 3 > 2).astype(int)

    result = assess_with(
        logistic(a=1, b=-1),
        data,
        label="label",
        explain={"rows": 10},
        anchors={"rows": 0},
        policy={"forbidden": ["b"]},
        checks={"only": ["forbidden"]},
    )

    assert result.findings[0].impact.loss_change is not None
    assert sum(cost.queries for cost in result.cost.values()) == 3 * 3


def test_many_classes_get_an_impact_and_tables_of_the_surest_disparities_only():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.uniform(-0.5, 19.5, 2000), "other": rng.normal(size=2000)})
    data["label"] = (data.x + rng.normal(0, 0.3, 2000)).round().clip(0, 19).astype(int)
    data["sex"] = np.where((data.x.round() == 7) | (rng.random(2000) < 0.5), "m", "f")

    result = assess_with(
        nearest_of(20),
        data,
        label="label",
        policy={"protected": ["sex"], "forbidden": ["x"]},
        checks={"only": ["forbidden", "disparity"]},
    )

    titles = [table.title for table in check_named(result, "disparity").evidence]
    assert len(titles) == 2 * 5
    assert "Who gets label = 7, by sex" in titles
    (impact,) = (finding.impact for finding in result.findings if finding.kind == "forbidden")
    chances, outcomes = nearest_of(20)(data), np.eye(20)[data.label]
    # Without x, nothing tells the classes apart.
    guessing = np.square(outcomes - chances.mean(axis=0)).sum()
    expected = guessing / np.square(outcomes - chances).sum() - 1
    assert impact.loss_change == pytest.approx(expected, rel=0.25)


def test_more_classes_than_the_limit_are_refused():
    data = pd.DataFrame({"x": np.arange(50.0)})

    assert len(assess_with(nearest_of(2000), data).model.classes) == 2000
    with pytest.raises(InputError, match="2,001 classes, and the limit for a table is 2,000"):
        assess_with(nearest_of(2001), data)
