"""Models of texts and images whose reference may be their own training rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from tests.support.images import save_images
from tests.support.models import check_named, two_classes
from xdl_monitor import assess

ROWS, SIDE = 400, 10


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def status(kind, model, traffic, reference):
    settings = {
        "traffic": {"kind": kind, "label": "y"},
        "checks": {"only": ["performance"]},
        "explain": {"rows": 0},
        "anchors": {"rows": 0},
        "summaries": {"prototypes": 0},
    }
    result = assess(model, traffic, settings, reference=reference)
    assert not result.failures
    return check_named(result, "performance").status


@pytest.fixture
def status_of_images(tmp_path):
    def run(model, traffic, reference):
        logs = [
            pd.DataFrame({"path": save_images(images, tmp_path / name), "y": y})
            for name, (images, y) in {"traffic": traffic, "reference": reference}.items()
        ]
        return status("image", model, *logs)

    return run


def pictures(rng, signal):
    """Return noise, and classes. The top row is brighter in one class, and darker in the other."""
    y, pixels = rng.integers(2, size=ROWS), rng.normal(128, 30, (ROWS, SIDE, SIDE, 1))
    pixels[:, 0] += signal * (2 * y[:, None, None] - 1)
    return pixels.clip(0, 255).astype(np.uint8), y


def flat(images):
    return (np.asarray(images)[..., 0].reshape(len(images), -1) - 128.0) / 30


def trained(classifier, images, y):
    classifier.fit(flat(images), y)
    return lambda images: classifier.predict_proba(flat(images))


@pytest.mark.parametrize(
    "classifier",
    [
        LogisticRegression(C=100),
        MLPClassifier(16, solver="lbfgs", alpha=0.3, tol=0.01, random_state=0),
    ],
    ids=["as it claims", "by heart"],
)
def test_training_images_as_the_reference_raise_nothing(rng, status_of_images, classifier):
    training = pictures(rng, signal=5)

    found = status_of_images(trained(classifier, *training), pictures(rng, signal=5), training)

    assert found == "inconclusive"


def test_a_few_rows_that_it_gets_wrong_do_not_hide_that_the_rest_are_memorised(
    rng, status_of_images
):
    images, y = pictures(rng, signal=5)
    model = trained(MLPClassifier(16, solver="lbfgs", random_state=0), images, y)
    reference = images, y ^ (np.arange(ROWS) < 2)

    assert status_of_images(model, pictures(rng, signal=5), reference) == "inconclusive"


def test_training_images_hide_no_fall_that_a_control_shares(rng, status_of_images):
    training = pictures(rng, signal=15)
    model = trained(LogisticRegression(), *training)

    assert status_of_images(model, pictures(rng, signal=5), training) == "flagged"


def by_the_top_row(images):
    """Give the true chances for a signal of 15."""
    return two_classes(1 / (1 + np.exp(-flat(images)[:, :SIDE].sum(axis=1))))


def test_a_small_fall_on_darker_images_is_not_put_down_to_training(rng, status_of_images):
    reference, (images, y) = pictures(rng, signal=15), pictures(rng, signal=15)
    darker = np.maximum(images, 12) - 12

    assert status_of_images(by_the_top_row, (darker, y), reference) == "flagged"


def test_a_model_that_is_down_to_chance_is_flagged_though_no_control_can_tell(
    rng, status_of_images
):
    training = pictures(rng, signal=0)
    model = trained(MLPClassifier(16, solver="lbfgs", random_state=0), *training)

    assert status_of_images(model, pictures(rng, signal=0), training) == "flagged"


def test_training_texts_raise_nothing_for_a_model_that_is_far_too_sure_of_all(rng):
    def model(texts):  # as naive Bayes is on long texts: it doubts few, and fewer that it has seen
        sureness = np.array([0.6 if "maybe" in text else 0.9999 for text in texts])
        return two_classes(np.where(["good" in text for text in texts], sureness, 1 - sureness))

    def texts(wrong, doubted):
        y, rank = rng.integers(2, size=1000), np.arange(1000)
        words = np.where(y ^ (rank < wrong), "good", "bad")
        ends = np.where(rank >= 1000 - doubted, " maybe", " surely")
        return pd.DataFrame({"text": np.char.add(words, ends), "y": y})

    assert status("text", model, texts(40, doubted=13), texts(8, doubted=5)) == "inconclusive"
