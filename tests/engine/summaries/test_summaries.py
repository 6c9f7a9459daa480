import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tests.support.images import save_images
from tests.support.models import assess_media, assess_with, counting, logistic, reviews, two_classes
from xdl_monitor import InputError
from xdl_monitor.explainers.prototypes import representatives
from xdl_monitor.results.redaction import restore_blobs, split_blobs


def agreements(result):
    return {measure.subject: measure.value for measure in result.summaries[-1].measures}


def test_prototypes_sit_in_each_cluster_and_criticisms_are_the_strays():
    points = np.array([*[0] * 6, 0.1, -0.1, *[10] * 4, 10.1, 25, -7, 10.2])[:, None]

    found = representatives(points, 2)

    centres = {round(points.item(at)): share for at, share in found.prototypes.items()}
    assert centres == {0: 9 / 16, 10: 7 / 16}
    assert [points.item(index) for index in found.criticisms] == [25, -7]


def test_a_set_of_equal_points_has_one_prototype_and_no_criticism():
    assert representatives(np.ones((5, 3)), 3) == ({0: 1}, [])


def test_each_answer_shows_rows_that_get_it_and_the_record_holds_none():
    data = pd.DataFrame({"x": [-2] * 30 + [3] * 20, "town": ["Ely"] * 49 + ["Rye"]})

    result = assess_with(logistic(x=1), data, summaries={"prototypes": 1})

    refused, approved = result.summaries[0].evidence
    assert (refused.title, refused.rows) == (
        "The model predicts class 0: 30 rows",
        (("x", "-2"), ("town", "Ely")),
    )
    assert approved.rows == (("x", "3", "3"), ("town", "Ely", "Rye"))
    assert approved.columns[2] == "Criticism (row 49)"
    record, blobs = split_blobs(result)
    assert "Rye" not in record.canonical_json()
    assert restore_blobs(record, blobs.get) == result


def test_a_texts_prototypes_have_the_word_behind_their_answer():
    texts = reviews(200, np.random.default_rng(0))

    result = assess_media("text", counting(good=2, bad=-2), texts, summaries={"prototypes": 2})

    for block in result.summaries[0].evidence:
        word = "good" if block.title.startswith("The model predicts class 1") else "bad"
        assert [word in passage.stretches[0].text for passage in block.passages] == [True] * 4


def test_a_soft_tree_follows_a_slanted_boundary_that_a_hard_one_cannot():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(1500, 4)), columns=[*"abcd"])
    data["town"] = rng.choice(["Ely", "Rye"], 1500)

    result = assess_with(logistic(a=4, b=-3, c=2), data, summaries={"tree_depth": 1})

    by_a_alone = 1 - np.arccos(4 / np.linalg.norm([4, -3, 2])) / np.pi
    assert agreements(result)["hard tree"] == pytest.approx(by_a_alone, abs=0.05)
    assert agreements(result)["soft tree"] > 0.95
    by_answer = {row[3].split()[1]: row[1] for row in result.summaries[-1].evidence[0].rows}
    terms = [term.split(" (")[0] for term in by_answer["1"].split("; ")]
    assert terms == ["higher a", "lower b", "higher c"]


def test_a_deeper_tree_follows_a_regression_that_no_one_split_does():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(1500, 2)), columns=[*"ab"])

    result = assess_with(
        lambda frame: frame.a.abs(),
        data,
        model_settings={"output": "value"},
        summaries={"tree_depth": 3},
    )

    assert agreements(result)["soft tree"] > 0.9


def test_images_get_filters_and_a_part_that_looks_like_a_prototypes(tmp_path):
    images = np.random.default_rng(0).integers(0, 90, (200, 16, 16, 1), np.uint8)
    images[::2, :6, :6] = 255

    def model(images):
        return two_classes(expit((images[:, :6, :6].mean(axis=(1, 2, 3)) - 130) / 20))

    result = assess_media(
        "image",
        model,
        save_images(images, tmp_path),
        explain={"rows": 10},
        summaries={"tree_depth": 2},
    )

    examples, tree = result.summaries
    pairs = [block for block in examples.evidence if block.title == "Why class 1?"]
    rows = [int(picture.caption.split()[-1]) for block in pairs for picture in block.pictures]
    assert {row % 2 for row in rows} == {0}
    assert agreements(result)["soft tree"] == 1
    assert sorted(p.caption[-8:] for p in tree.evidence[0].pictures) == ["0 (100%)", "1 (100%)"]


def test_a_tree_says_when_it_has_too_few_rows_and_is_refused_for_texts():
    few = assess_with(logistic(x=1), pd.DataFrame({"x": range(-9, 9)}), summaries={"tree_depth": 2})

    assert "at least 150 independent rows" in few.summaries[-1].lead
    with pytest.raises(InputError, match=r"summaries\.tree_depth does not apply"):
        assess_media("text", counting(), ["a"], summaries={"tree_depth": 2})
