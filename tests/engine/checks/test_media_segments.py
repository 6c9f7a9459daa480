"""The segments check on texts and images, whose rows are told apart by traits and words."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tests.support.images import save_images
from tests.support.models import assess_media, check_named, counting, reviews, two_classes
from tests.support.pipelines import text_classifier
from xdl_monitor import assess, run_audit
from xdl_monitor.audit.affected import affected_rows
from xdl_monitor.config import load_settings
from xdl_monitor.store import open_store

MODEL = counting(good=2, bad=-2)
ONLY = {"only": ["segments"]}
START = pd.Timestamp("2026-03-01", tz="UTC")


def labelled(seed, is_flipped, size=1000, model=MODEL):
    """Return reviews, of which some are long and some say “not”. Labels follow the model."""
    rng = np.random.default_rng(seed)
    is_long, has_not = rng.random((2, size)) < 0.15
    texts = np.char.add(np.where(has_not, "not ", ""), reviews(size, rng, length=3))
    texts = np.char.add(texts, [" ." * dots for dots in rng.integers(30, size=size)])
    rows = pd.DataFrame({"text": np.char.add(texts, np.where(is_long, "." * 200, ""))})
    says_one = rng.random(size) < model(rows.text)[:, 1]
    return rows.assign(label=(says_one ^ is_flipped(rows.text)).astype(int))


def has_not(texts):
    return texts.str.startswith("not ")


def is_long(texts):
    return texts.str.len() > 200


def never(texts):
    return False


def test_texts_with_a_word_are_found_without_a_query():
    result = assess_media("text", MODEL, labelled(0, has_not), checks=ONLY)
    (finding,) = result.findings

    assert (finding.subject, finding.severity) == ("the word “not”", "warning")
    assert finding.title == "The model is off where the word “not” is present."
    assert result.cost["segments"].queries == result.cost["impact"].queries == 0


def test_long_texts_are_found():
    rows = labelled(0, is_long)
    (finding,) = assess_media("text", MODEL, rows, checks=ONLY).findings
    (condition,) = finding.conditions

    assert (condition.feature, condition.op) == ("text length in characters", ">")
    assert ((rows.text.str.len() > condition.value) == is_long(rows.text)).mean() > 0.98


@pytest.mark.parametrize("sureness", [1, 2])
def test_a_model_that_is_right_or_only_too_sure_of_long_texts_passes(sureness):
    def model(texts):
        log_odds = [(2 if "good" in t else -2) * (sureness if len(t) > 200 else 1) for t in texts]
        return two_classes(expit(log_odds))

    result = assess_media("text", model, labelled(0, never), checks=ONLY)

    assert check_named(result, "segments").status == "passed"


def test_a_shortcut_leads_and_the_texts_with_its_word_are_only_its_effect():
    model = counting(good=2, bad=-2, **{"not": 7})
    checks = {"only": ["segments", "shortcut"]}

    (finding,) = assess_media("text", model, labelled(0, never), checks=checks).findings

    assert (finding.kind, finding.subject) == ("shortcut", "not")
    assert [effect.kind for effect in finding.effects] == ["segments"]


@pytest.mark.parametrize("subject", ["low image brightness", "the mark in the top left corner"])
def test_dark_images_and_those_with_a_mark_are_found(subject, tmp_path):
    rng = np.random.default_rng(0)
    is_odd, is_one = rng.random(300) < 0.25, rng.random(300) < 0.5
    images = rng.integers(100, rng.integers(120, 190, (300, 1, 1, 1)), (300, 32, 32, 1), np.uint8)
    images[is_one, 16, 16], images[~is_one, 16, 17] = 255, 255
    if "mark" in subject:
        images[is_odd, :3, :3] = 255
    else:
        images[is_odd] -= 90

    def model(images):
        return two_classes(np.where(images[:, 16, 16, 0] > images[:, 16, 17, 0], 0.9, 0.1))

    labels = (is_one ^ is_odd).astype(int)
    rows = pd.DataFrame({"path": save_images(images, tmp_path), "label": labels})
    (finding,) = assess_media("image", model, rows, checks=ONLY).findings

    assert finding.subject == subject


AUDIT_FILE = """
name = "reviews"
model = { path = "model.onnx" }
explain = { rows = 0 }
anchors = { rows = 0 }
summaries = { prototypes = 0 }
checks = { only = ["segments", "performance"] }

[traffic]
source = "log.parquet"
kind = "text"
features = ["text"]
id = "key"
label = "label"
time = "at"
window = "7d"
"""


def test_a_segment_of_texts_keeps_its_id_lists_its_rows_and_resolves(tmp_path):
    training = labelled(9, never)
    text_classifier(training.text.tolist(), training.label, tmp_path / "model.onnx")
    weeks = [labelled(week, flip) for week, flip in enumerate([never, has_not, has_not, never])]
    log = pd.concat(weeks, ignore_index=True)
    log["key"], log["at"] = log.index, START + pd.to_timedelta((log.index + 0.5) * 0.007, "D")
    log.to_parquet(tmp_path / "log.parquet")
    (file := tmp_path / "audit.toml").write_text(AUDIT_FILE)

    before, first, second, after = (
        run_audit(file, until=START + pd.Timedelta(weeks=week)) for week in range(1, 5)
    )
    (opened,), (again,) = first.findings, second.findings

    assert not before.findings
    assert not after.findings
    assert (opened.subject, opened.id) == ("the word “not”", again.id)
    assert [effect.kind for effect in again.effects] == ["performance"]
    with affected_rows(load_settings(file), opened, first) as rows:
        assert sorted(map(int, rows)) == (1000 + np.flatnonzero(has_not(weeks[1].text))).tolist()
    with open_store(load_settings(file)) as store:
        assert store.findings.get(opened.id).state == "resolved"


def test_a_fault_in_half_of_the_texts_costs_its_mistakes_beyond_the_references():
    def with_not(seed):
        rows = labelled(seed, never)
        rows["text"] = np.where(rows.index % 2, "not ", "") + rows.text.str.removeprefix("not ")
        return rows

    def mistakes(rows):
        return ((MODEL(rows.text)[:, 1] > 0.5) != rows.label)[has_not(rows.text)].sum()

    reference, traffic = with_not(0), with_not(1)
    traffic["label"] ^= has_not(traffic.text)
    settings = {
        "traffic": {"kind": "text", "label": "label"},
        "checks": ONLY,
        "explain": {"rows": 0},
    }

    result = assess(MODEL, traffic, settings | {"anchors": {"rows": 0}}, reference=reference)

    (finding,) = (f for f in result.findings if f.subject == "the word “not”")
    extra = (mistakes(traffic) - mistakes(reference)) / len(traffic)
    assert finding.impact.decisions == pytest.approx(extra, abs=0.01)
