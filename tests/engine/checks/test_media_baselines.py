"""Baselines of texts and images: ordinary weeks and other mixes of classes are no fault."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from tests.support.checks import flagged, run_check
from tests.support.images import save_images
from tests.support.models import assess_media, check_named, counting, reviews, two_classes
from xdl_monitor import assess
from xdl_monitor.checks.drift import Drift

START = pd.Timestamp("2026-03-01", tz="UTC")
MODEL = counting(good=1.5, bad=-1.5, offer=2)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def audit(traffic, reference, check, model=MODEL):
    columns = {"label": "y" if "y" in traffic else None, "time": "at", "window": "7d"}
    if "at" not in traffic:
        del columns["time"], columns["window"]
    settings = {
        "traffic": {"kind": "text", "features": ["text"], **columns},
        "checks": {"only": [check]},
        "explain": {"rows": 0},
        "anchors": {"rows": 0},
        "summaries": {"prototypes": 0},
    }
    result = assess(model, traffic, settings, reference=reference)
    assert not result.failures
    return result


def weeks(rng, offer_rates, size=300):
    """Return a week of reviews for each rate, which is the share that mention an offer."""
    has_offer = rng.random(size * len(offer_rates)) < np.repeat(offer_rates, size)
    texts = reviews(len(has_offer), rng, length=2)
    times = START + pd.to_timedelta(np.arange(len(texts)) / size * 7, "D")
    return pd.DataFrame(
        {"text": np.char.add(texts, np.where(has_offer, " offer", "")), "at": times}
    )


def test_the_weeks_of_a_reference_show_what_is_ordinary_and_cost_no_queries(rng):
    reference, traffic = weeks(rng, [0, 0, 0, 0.9] * 2), weeks(rng, [0.9])

    with_weeks = audit(traffic, reference, "drift")
    as_one = audit(traffic, reference.drop(columns="at"), "drift")

    assert [(f.subject, f.severity) for f in as_one.findings] == [("offer", "warning")]
    assert check_named(with_weeks, "drift").status != "flagged"
    assert with_weeks.cost["drift"].queries == as_one.cost["drift"].queries


def test_a_word_that_merely_doubles_is_a_note(rng):
    reference, traffic = (weeks(rng, [rate], size=2000) for rate in (0.4, 0.9))

    (finding,) = audit(traffic, reference, "drift").findings

    assert (finding.subject, finding.severity) == ("offer", "info")


def graded(rng, share_of_ones, errors=(0.02, 0.3)):
    """Return texts that say “good” for class 1 and “bad” for 0, except at each one's error rate."""
    y = (rng.random(1500) < share_of_ones).astype(int)
    says_good = y ^ (rng.random(1500) < np.take(errors, y))
    return pd.DataFrame({"text": np.where(says_good, "good", "bad"), "y": y, "at": START})


def test_more_of_the_harder_class_is_a_note_unless_a_class_has_got_worse(rng):
    reference = graded(rng, 0.4)

    (note,) = audit(graded(rng, 0.85), reference, "performance").findings
    (fault,) = audit(graded(rng, 0.85, (0.02, 0.5)), reference, "performance").findings

    assert note.severity == "info"
    assert "the classes that it finds harder have become commoner" in note.title
    assert fault.is_at_least("warning")


def test_a_timid_model_does_not_make_a_held_out_reference_suspect(rng):
    def timid(texts):
        return two_classes(np.where(np.array(texts) == "good", 0.65, 0.35))

    reference, traffic = graded(rng, 0.5, (0.1, 0.1)), graded(rng, 0.5, (0.35, 0.35))

    check = check_named(audit(traffic, reference, "performance", timid), "performance")

    assert (check.status, check.caveats) == ("flagged", ())


@pytest.mark.parametrize(("padding", "status"), [(" a b c", "inconclusive"), ("", "flagged")])
def test_a_fall_from_texts_known_by_heart_counts_only_if_words_were_lost(rng, padding, status):
    def model(texts):  # too sure of all texts, and most of all of those that it has seen
        return two_classes(np.array([learnt.get(t, 0.9 if "good" in t else 0.1) for t in texts]))

    reference, traffic = graded(rng, 0.5, (0.2, 0.2)), graded(rng, 0.5, (0.2, 0.2))
    reference["text"] += [f" a b c{row}" for row in reference.index]
    answers = np.where(reference.y ^ (reference.index < 60), 0.99, 0.01)
    learnt = dict(zip(reference.text, answers, strict=True))
    traffic["text"] += padding

    result = audit(traffic, reference, "performance", model)

    assert check_named(result, "performance").status == status


def test_the_word_that_new_errors_follow_is_named(rng):
    def labelled(rows, truth):
        rows["text"] += [" ." * n for n in rng.integers(50, size=len(rows))]  # to hide its length
        return rows.assign(y=(rng.random(len(rows)) < truth(rows.text)[:, 1]).astype(int))

    model = counting(good=1.5, bad=-1.5)
    reference = labelled(weeks(rng, [0.4], size=1500), model)
    traffic = labelled(weeks(rng, [0.4], size=1500), counting(good=1.5, bad=-1.5, offer=-4))

    (finding,) = audit(traffic, reference, "performance", model).findings

    assert "The new errors follow the word “offer”" in finding.summary


def test_a_tag_that_matters_less_than_its_region_did_is_no_drift(rng, tmp_path):
    images = rng.integers(60, 140, (300, 32, 32, 1), np.uint8)
    tagged = images.copy()
    tagged[::2, :3, :3] = 255

    def model(images):  # it reads the corner's region, but not where the tag is
        return two_classes((images[:, 6, 6, 0] - 55) / 90)

    plain = save_images(images, tmp_path / "plain")
    before = assess_media("image", model, plain, checks={"only": ["drift"]})
    data = pd.DataFrame({"path": save_images(tagged, tmp_path / "tagged")})

    outcome = run_check(Drift, model, data, traffic={"kind": "image"}, history=[before])

    assert "is_mark" in outcome.profile["top left corner"]
    assert "top left corner" not in flagged(outcome)


def worded(rng, size, noise=0.0):
    """Return texts of common words that lean to their class, and of rare words that do not."""
    y = rng.integers(2, size=size)
    common = rng.integers(20, size=(size, 8)) + 20 * (y[:, None] ^ (rng.random((size, 8)) < 0.27))
    words = np.hstack([common, rng.integers(40, 6000, (size, 5))])
    texts = [" ".join(f"w{word}" for word in row) for row in words]
    return pd.DataFrame({"text": texts, "y": y ^ (rng.random(size) < noise), "at": START})


def fitted(rows, classifier):
    return make_pipeline(TfidfVectorizer(), classifier).fit(rows.text, rows.y)


def test_a_fall_from_held_out_texts_counts_though_the_model_is_now_less_sure(rng):
    model = fitted(worded(rng, 2000), LogisticRegression(C=0.3))
    reference, traffic = worded(rng, 500), worded(rng, 500)
    traffic["text"] = [
        " ".join([*t.split()[:2], *t.split()[8:], "a b c d e f"]) for t in traffic.text
    ]

    check = check_named(audit(traffic, reference, "performance", model), "performance")

    assert (check.status, check.caveats) == ("flagged", ())


@pytest.mark.parametrize("classifier", [MultinomialNB(alpha=0.3), LogisticRegression(C=3)])
def test_rare_words_give_training_texts_away(rng, classifier):
    training = worded(rng, 1000, noise=0.1)
    model = fitted(training, classifier)

    result = audit(worded(rng, 1000, noise=0.1), training, "performance", model)

    assert not result.findings
    assert "unusually well on the reference" in check_named(result, "performance").reason


def test_a_model_that_is_down_to_chance_is_critical_even_on_few_rows(rng):
    reference, traffic = (graded(rng, 0.5, (wrong, wrong))[:400] for wrong in (0.25, 0.5))

    (finding,) = audit(traffic.drop(columns="at"), reference, "performance").findings

    assert finding.severity == "critical"
