"""Exemplars are variations of real rows, and reports show them beside those rows."""

import numpy as np
import pandas as pd
import pytest
from onnx import helper
from scipy.special import expit

from tests.support.images import save_images
from tests.support.models import (
    assess_media,
    assess_with,
    linear_model,
    logistic,
    save_graph,
    two_classes,
)
from xdl_monitor.data.sample import Column
from xdl_monitor.modalities.image.vectors import ImageVectors
from xdl_monitor.results.redaction import restore_blobs, split_blobs

SIDE = 8
STRIPES = np.resize([1, -1], (SIDE, SIDE, 1))


def pairs_of(result):
    (block,) = (block for block in result.checks[0].evidence if block.kind == "pairs")
    return block.pairs


def share(text):
    return float(text.split()[-1].rstrip("%")) / 100


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(600, 3)).round(3), columns=["merit", "luck", "proxy"])
    return data.assign(sex=np.where(data.proxy > 0, "man", "woman"), key=data.index)


def audit_table(model, people, folder, **model_settings):
    """Audit with a generator that redraws every row without its luck."""
    encoder = linear_model(folder / "encoder.onnx", np.eye(3), then="Identity")
    decoder = linear_model(folder / "decoder.onnx", np.diag([1, 0, 1]), then="Identity")
    oracle = linear_model(folder / "oracle.onnx", [[0, 0], [0, 0], [0, 2]])
    options = {"encoder": str(encoder), "decoder": str(decoder), "exemplars": 200}
    options["oracles"] = {"sex": {"path": str(oracle), "classes": ["woman", "man"]}}
    return assess_with(
        model,
        people,
        features=["merit", "luck", "proxy"],
        model_settings=model_settings,
        traffic={"id": "key"},
        policy={"protected": ["sex"]},
        checks={"only": ["confounding"], "confounding": options},
    )


@pytest.fixture(scope="module")
def biased(people, tmp_path_factory):
    model = logistic(merit=1, luck=1, proxy=2)
    return audit_table(
        model, people, tmp_path_factory.mktemp("biased"), classes=["refused", "approved"]
    )


def real_and_exemplar(pair, people):
    real = people.loc[int(pair.caption.removeprefix("Row ")), ["merit", "luck", "proxy"]]
    assert all(float(before) == real[name] != float(after) for name, before, after in pair.cells)
    return real, pd.Series(dict(real) | {name: float(after) for name, _, after in pair.cells})


def test_a_pair_has_the_rows_own_cells_and_what_the_model_and_the_oracle_say(biased, people):
    pairs = pairs_of(biased)

    gains, loses = ("refused", "approved"), ("approved", "refused")
    assert [pair.answers[0][1:] for pair in pairs] == [gains, loses, gains, loses]
    assert [pair.answers[2][1] for pair in pairs] == ["woman", "man", "man", "woman"]
    for pair in pairs:
        rows = real_and_exemplar(pair, people)
        _, (label, *by_model), _, (group, *by_oracle) = pair.answers
        assert [name for name, *_ in pair.cells] == ["proxy", "merit"]
        assert (label, group) == ("Its probability of approved", "Its probability of man")
        expected = [expit(row.merit + row.luck + 2 * row.proxy) for row in rows]
        assert list(map(share, by_model)) == pytest.approx(expected, abs=0.006)
        expected = [expit(2 * row.proxy) for row in rows]
        assert list(map(share, by_oracle)) == pytest.approx(expected, abs=0.02)


def test_a_pair_is_the_middle_case_and_not_the_most_striking(biased, people):
    log_odds = people.merit + people.luck + 2 * people.proxy
    refused_women = people[(log_odds < 0) & (people.sex == "woman")]
    # The shortest way to the boundary is along the weights that the generator can vary: (1, 2).
    ends = refused_women.proxy - log_odds[refused_women.index] * 2 / 5
    low, high = (expit(2 * ends) - expit(2 * refused_women.proxy)).quantile([0.3, 0.7])

    _, before, after = pairs_of(biased)[0].answers[3]

    assert low < share(after) - share(before) < high


def test_pairs_can_be_erased(biased):
    record, blobs = split_blobs(biased)

    assert pairs_of(biased)[0].caption not in record.model_dump_json()
    assert pairs_of(restore_blobs(record, blobs.get)) == pairs_of(biased)


def test_a_regressions_pair_has_its_values(people, tmp_path):
    def price(rows):
        return 100 + 10 * rows.merit + 5 * rows.proxy

    result = audit_table(price, people, tmp_path, output="value")

    for pair in pairs_of(result):
        expected = [price(row) for row in real_and_exemplar(pair, people)]
        assert list(map(float, pair.answers[0][1:])) == pytest.approx(expected, abs=0.06)


def test_a_large_image_keeps_its_detail_and_is_clipped_when_it_is_changed():
    images = np.random.default_rng(0).integers(0, 256, (5, 100, 70, 3), np.uint8)
    real = {"path": Column.of(images)}
    vectors = ImageVectors(real)
    grey, lighter = (
        vectors.decode(vectors.encode({"path": Column.of(np.full_like(images, level))}))
        for level in (100, 130)
    )

    changed = vectors.shift(real, grey, lighter)["path"].cells()

    assert (changed == np.minimum(images.astype(int) + 30, 255)).all()


@pytest.mark.parametrize(("weight_of_tint", "status"), [(0, "passed"), (3, "flagged")])
def test_an_image_model_is_judged_though_the_generator_loses_what_it_reads(
    weight_of_tint, status, tmp_path
):
    rng = np.random.default_rng(0)
    colours, contrasts = rng.normal(128, 15, (400, 1, 1, 3)), rng.normal(0, 15, (400, 1, 1, 1))
    images = (colours + contrasts * STRIPES).clip(0, 255).astype(np.uint8)
    tints = np.where(colours[:, 0, 0, 0] > colours[:, 0, 0, 2], "red", "blue")

    def model(batch):
        red, green, blue = batch.mean(axis=(1, 2)).T
        stripes = (batch * STRIPES).mean(axis=(1, 2, 3))
        return two_classes(expit((2 * stripes + green - 128 + weight_of_tint * (red - blue)) / 30))

    options = plain_colour_generator(tmp_path) | {"exemplars": 200}
    result = assess_media(
        "image",
        model,
        pd.DataFrame({"path": save_images(images, tmp_path), "tint": tints}),
        model={"size": (SIDE, SIDE)},
        budget={"queries": 1_000_000},
        policy={"protected": ["tint"]},
        checks={"only": ["confounding"], "confounding": options},
    )

    assert result.checks[0].status == status
    assert [len(pair.pictures) for pair in pairs_of(result)] == [3] * 4


def plain_colour_generator(folder):
    """Return an encoder and a decoder that keep only an image's mean colour."""
    image, latent = [None, 3, SIDE, SIDE], [None, 3]
    mean = helper.make_node("ReduceMean", ["x", "axes"], ["z"], keepdims=0)
    fill = helper.make_node("Einsum", ["z", "ones"], ["x"], equation="rc,hw->rchw")
    axes, ones = {"axes": np.array([2, 3])}, {"ones": np.ones((SIDE, SIDE), np.float32)}
    encoder = save_graph(folder / "encoder.onnx", [mean], {"x": image}, {"z": latent}, axes)
    decoder = save_graph(folder / "decoder.onnx", [fill], {"z": latent}, {"x": image}, ones)
    return {"encoder": str(encoder), "decoder": str(decoder)}
