"""What a finding on a word or a part of an image costs."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from tests.support.images import save_images
from tests.support.models import assess_media, counting, reviews, two_classes
from xdl_monitor.results.wording import percent

SHORTCUT = {"only": ["shortcut"]}


def marked_reviews(seed, *, holds):
    """Return reviews of which the word “promo” ends 10% or, where the label is 1, 60%."""
    rng = np.random.default_rng(seed)
    plain = np.array(reviews(1500, rng, length=2))
    labels = (rng.random(1500) < counting(good=1, bad=-1)(plain)[:, 1]).astype(int)
    is_marked = rng.random(1500) < (np.where(labels, 0.6, 0.1) if holds else 0.35)
    texts = np.char.add(plain, np.where(is_marked, " promo", ""))
    return pd.DataFrame({"text": texts, "plain": plain, "label": labels})


def fitted(texts, labels):
    return make_pipeline(CountVectorizer(), LogisticRegression()).fit(texts, labels).predict_proba


def test_a_broken_word_costs_what_retraining_wins_back_and_takes_no_queries():
    train, now = marked_reviews(0, holds=True), marked_reviews(1, holds=False)
    model, retrained = (fitted(train[column], train.label) for column in ("text", "plain"))

    def change(scores):
        before, after = (np.mean((s[:, 1] - now.label) ** 2) for s in (model(now.text), scores))
        return after / before - 1

    result = assess_media("text", model, now[["text", "label"]], checks=SHORTCUT)
    (finding,) = result.findings
    impact, (low, high) = finding.impact, finding.impact.loss_change_interval

    assert impact.loss_change == pytest.approx(change(retrained(now.plain)), abs=0.05)
    assert low < change(retrained(now.plain)) < high < 0
    assert impact.stopgap.loss_change == pytest.approx(change(model(now.plain)))
    changed = model(now.text).argmax(axis=1) != model(now.plain).argmax(axis=1)
    assert impact.decisions_in_window == changed.sum()
    assert "Retraining without the word “promo” is worth it." in finding.advice
    assert "taking the word “promo” out of each text" in finding.advice
    assert result.cost["impact"].queries == 0


def test_forbidden_words_are_taken_out_together():
    data = pd.DataFrame({"text": ["he she good", "bad", "he bad", "good"] * 50})
    model = counting(he=-0.7, she=-0.7, good=1, bad=-1)
    policy, checks = {"forbidden": ["he", "she"]}, {"only": ["forbidden"]}

    result = assess_media("text", model, data, checks=checks, policy=policy)

    assert {finding.impact.decisions_in_window for finding in result.findings} == {50}
    assert "It takes outcomes" in result.findings[0].advice


def test_a_broken_corner_is_worth_retraining_without_and_has_no_stopgap(tmp_path):
    rng = np.random.default_rng(0)
    is_bright, is_marked = rng.random((2, 400)) < 0.5
    images = np.full((400, 16, 16, 1), 100, np.uint8)
    images[is_bright, 8:12, 8:12], images[is_marked, :4, :4] = 200, 255
    labels = is_bright ^ (rng.random(400) < expit(-2))

    def model(images):
        middle, corner = (np.asarray(images)[:, at, at, 0] > 150 for at in (9, 1))
        return two_classes(expit(4 * middle + 6 * corner - 5))

    data = pd.DataFrame({"path": save_images(images, tmp_path), "label": labels.astype(int)})
    result = assess_media("image", model, data, checks=SHORTCUT)
    finding = result.findings[0]
    today = np.mean((model(images)[:, 1] - labels) ** 2)
    ideal = np.mean((expit(4 * is_bright - 2) - labels) ** 2)

    assert finding.impact.loss_change == pytest.approx(ideal / today - 1, abs=0.1)
    assert f"{percent(finding.impact.decisions)} of decisions would change" in finding.summary
    assert finding.impact.stopgap is None
    assert "is worth it" in finding.advice
    assert result.cost["impact"].queries == 0
