"""Marks: finding them in images, removing them, and the findings that name them."""

import io
from functools import partial

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage
from scipy.special import expit

from tests.support.images import save_images
from tests.support.models import assess_media, check_named, two_classes
from xdl_monitor import assess, explain_row, run_audit
from xdl_monitor.config import as_settings
from xdl_monitor.modalities.image.filling import filled
from xdl_monitor.modalities.image.marks.marked import MarkedImages
from xdl_monitor.modalities.image.vocabulary import learn_vocabulary
from xdl_monitor.results import Condition
from xdl_monitor.results.history import AuditHistory
from xdl_monitor.store import open_store

SIDE = 20
PLUS = np.zeros((5, 5), bool)
PLUS[2] = PLUS[:, 2] = True
UNEXPLAINED = {"explain": {"rows": 0}, "anchors": {"rows": 0}, "summaries": {"prototypes": 0}}

audit = partial(assess_media, "image")


def scenes(count, rng, side=SIDE, channels=1):
    """Return smooth, random pictures that are darker than any mark."""
    noise = rng.normal(size=(count, side, side, channels))
    smooth = ndimage.gaussian_filter(noise, (0, 1.5, 1.5, 0))
    return np.clip(80 + 20 * smooth / smooth.std(), 0, 150).astype(np.uint8)


def with_plus(images, is_marked, rng):
    images = images.copy()
    for row in np.flatnonzero(is_marked):
        top, left = rng.integers(1, SIDE - 5, 2)
        images[row, top : top + 5, left : left + 5][PLUS] = 255
    return images


def learn(images, history=None):
    marked = MarkedImages(images)
    _, artefacts = learn_vocabulary(marked, np.zeros((len(images), 1)), history or AuditHistory())
    return marked, AuditHistory(artefacts={item.key: item.content for item in artefacts})


def rows_of(marked):
    return {name: sorted(rows) for name, rows in marked.sightings.items()}


def honest_margin(images):
    return (np.median(images, axis=(1, 2, 3)) - 80) / 15


def sees_the_plus(images):
    return two_classes(expit(honest_margin(images) + 3 * (images.max(axis=(1, 2, 3)) > 240) - 1))


def traffic(folder, rates, seed=0, rows=600, contrast_if_marked=1.0):
    """Return a log of images whose brightness tells the class. Each class has its rate of marks."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=rows)
    shift = np.clip(24 * labels - 12 + rng.normal(0, 14, rows), -45, 45)
    images, is_marked = scenes(rows, rng), rng.random(rows) < np.take(rates, labels)
    images[is_marked] = 80 + contrast_if_marked * (images[is_marked] - 80.0)
    images = np.clip(images + shift[:, None, None, None], 0, 200).astype(np.uint8)
    images = with_plus(images, is_marked, rng)
    return pd.DataFrame({"path": save_images(images, folder), "label": labels})


def warnings_of(result):
    return [(f.kind, f.subject) for f in result.all_findings() if f.is_at_least("warning")]


def test_a_hole_is_filled_from_its_surroundings():
    ramp = np.tile(np.arange(0, 200, 10, np.uint8)[:, None], (20, 1, 1))
    hole = np.zeros((20, 20), bool)
    hole[6:12, 7:13] = True

    assert np.abs(filled(np.where(hole[..., None], 255, ramp), hole) - ramp.astype(int)).max() <= 3


@pytest.mark.parametrize("share", [0.05, 0.5])
def test_a_mark_is_found_wherever_it_sits_and_taken_out(share):
    rng = np.random.default_rng(0)
    is_marked = np.arange(300) < share * 300
    marked, _ = learn(with_plus(scenes(300, rng), is_marked, rng))

    assert rows_of(marked) == {"bright mark": np.flatnonzero(is_marked).tolist()}
    assert marked.clean.max() <= 150


def test_a_faint_stamp_of_varying_size_is_found_in_compressed_images():
    rng, images = np.random.default_rng(0), []
    for row, scene in enumerate(scenes(90, rng, 48, 3)):
        picture, file = Image.fromarray(scene).resize((144, 144), 3), io.BytesIO()
        if row < 30:
            side, (x, y) = rng.uniform(30, 42), rng.uniform(2, 100, 2)
            draw, red = ImageDraw.Draw(picture, "RGBA"), (255, 0, 0, 128)
            draw.ellipse((x, y, x + side, y + side), outline=red, width=5)
        picture.save(file, "JPEG", quality=70)
        images.append(np.asarray(Image.open(file)))

    ((name, rows),) = rows_of(learn(np.stack(images))[0]).items()

    assert name == "red mark"
    assert len(set(rows) ^ set(range(30))) <= 2


def test_marks_that_always_come_together_are_one():
    rng, is_marked = np.random.default_rng(0), np.arange(100) < 30
    images = with_plus(scenes(100, rng), is_marked, rng)
    images[is_marked, :3, :3] = 200

    marked, _ = learn(images)

    assert list(rows_of(marked).values()) == [list(range(30))]
    assert marked.clean.max() < 200


def test_what_some_copies_of_a_mark_leave_behind_is_no_second_mark():
    rng = np.random.default_rng(0)
    images = scenes(300, rng)
    for row in range(120):
        top, left = rng.integers(2, SIDE - 7, 2)
        box = images[row, top : top + 5, left : left + 5]
        if row < 20:
            box[:] = 0  # a shadow
        box[PLUS] = 255

    marked, _ = learn(images)

    assert list(rows_of(marked).values()) == [list(range(120))]


def test_neither_scenery_nor_repeats_of_one_picture_are_marks():
    images = scenes(200, np.random.default_rng(0))
    images[::5] = images[0]

    assert rows_of(learn(images)[0]) == {}


def test_a_known_mark_keeps_its_name_when_it_is_rare_and_another_comes():
    rng = np.random.default_rng(0)
    _, history = learn(with_plus(scenes(100, rng), np.arange(100) < 30, rng))
    later = with_plus(scenes(100, rng), np.arange(100) < 2, rng)
    for row in range(70, 100):
        top, left = rng.integers(1, SIDE - 8, 2)
        later[row, top : top + 7, left : left + 7][
            np.eye(7, dtype=bool) | np.eye(7, dtype=bool)[::-1]
        ] = 255

    marked, after = learn(later, history)

    assert rows_of(marked) == {"bright mark": [0, 1], "bright mark 2": list(range(70, 100))}
    assert learn(later, after)[1] == after


@pytest.mark.parametrize(
    ("rates", "expected"),
    [
        ((0.3, 0.3), [("shortcut", "bright mark")]),
        ((0.08, 0.6), []),
        ((0.0, 0.8), [("leak", "bright mark")]),
    ],
)
def test_a_moving_mark_is_named_once_if_it_misleads_or_gives_the_class_away(
    tmp_path, rates, expected
):
    log, explain = traffic(tmp_path, rates), {"rows": 12, "samples": 100}

    result = audit(sees_the_plus, log, checks={"only": ["shortcut", "leak"]}, explain=explain)

    assert warnings_of(result) == expected
    assert "bright mark" in [item.feature for item in result.importance[:3]]
    assert len(result.shown_features["bright mark"].pictures) == 4


def test_the_policy_can_answer_for_a_mark(tmp_path):
    settings = {"checks": {"only": ["leak"]}, "policy": {"known_in_time": ["bright mark"]}}

    assert not audit(sees_the_plus, traffic(tmp_path, (0.0, 0.8), rows=300), **settings).findings


@pytest.mark.parametrize(("rates", "is_named"), [((0.3, 0.3), True), ((0.05, 0.7), False)])
def test_without_outcomes_a_mark_that_has_come_loose_from_the_picture_is_named(
    tmp_path, rates, is_named
):
    reference = traffic(tmp_path / "then", (0.05, 0.7), seed=1)[["path"]]
    settings = {"traffic": {"kind": "image"}, "checks": {"only": ["shortcut"]}, **UNEXPLAINED}

    result = assess(
        sees_the_plus, traffic(tmp_path, rates)[["path"]], settings, reference=reference
    )

    assert warnings_of(result) == [("shortcut", "bright mark")] * is_named


def test_a_loose_mark_is_named_though_the_picture_hints_at_it(tmp_path):
    reference, log = (
        traffic(tmp_path / str(seed), rates, seed, contrast_if_marked=0.6)[["path"]]
        for seed, rates in enumerate([(0.05, 0.7), (0.4, 0.4)])
    )
    settings = {"traffic": {"kind": "image"}, "checks": {"only": ["shortcut"]}, **UNEXPLAINED}

    result = assess(sees_the_plus, log, settings, reference=reference)

    assert warnings_of(result) == [("shortcut", "bright mark")]


def test_a_short_budget_goes_to_the_mark_and_to_the_region_that_matters(tmp_path):
    def model(images):
        has_plus = images.max(axis=(1, 2, 3)) > 240
        return two_classes(expit(honest_margin(images[:, 15:, 15:]) + 3 * has_plus - 1))

    log, checks = traffic(tmp_path, (0.3, 0.3)), {"only": ["shortcut"]}

    result = audit(model, log, checks=checks, budget={"queries": 6000}, traffic={"sample": 600})

    tested = {m.subject for m in check_named(result, "shortcut").measures if m.name == "flip_rate"}
    assert {"bright mark", "bottom right corner"} <= tested
    assert result.cost["reliance"].queries <= 0.45 * 6000 - 600
    assert ("shortcut", "bright mark") in warnings_of(result)


def settings_in(folder, check="shortcut"):
    return as_settings(
        {
            "model": {"path": folder / "model.pkl", "trust_code": True},
            "traffic": {"kind": "image", "source": folder / "log.csv", "label": "label"},
            "checks": {"only": [check]},
            "store": {"url": f"sqlite:///{folder}/xdl.db"},
            **UNEXPLAINED,
        }
    )


def nightly(folder, model, logs):
    """Audit each log in turn with one store, and yield the state of each shortcut's finding."""
    (folder / "model.pkl").write_bytes(cloudpickle.dumps(model))
    settings = settings_in(folder)
    for log in logs:
        log.to_csv(folder / "log.csv", index=False)
        run_audit(settings)
        with open_store(settings) as store:
            yield {finding.subject: finding.state for finding in store.findings.all()}


def test_a_finding_on_a_mark_stays_one_finding_and_resolves_when_the_mark_is_gone(tmp_path):
    rates = (0.3, 0.3), (0.3, 0.3), (0, 0)
    logs = [traffic(tmp_path / str(seed), rate, seed, 400) for seed, rate in enumerate(rates)]

    states = list(nightly(tmp_path, sees_the_plus, logs))

    assert states == [{"bright mark": state} for state in ("open", "open", "resolved")]


def test_a_mark_that_no_image_has_any_more_is_said_to_have_gone(tmp_path):
    (tmp_path / "model.pkl").write_bytes(cloudpickle.dumps(sees_the_plus))
    for night, rates in enumerate([(0.05, 0.7), (0, 0)]):
        traffic(tmp_path / str(night), rates, night, 300).to_csv(tmp_path / "log.csv", index=False)
        result = run_audit(settings_in(tmp_path, "drift"))

    assert result.findings[0].summary.startswith("The bright mark has gone from the traffic.")
    assert "Retraining" not in result.findings[0].advice


def test_a_row_is_explained_by_a_known_mark_that_the_window_has_too_few_of(tmp_path):
    list(nightly(tmp_path, sees_the_plus, [traffic(tmp_path / "then", (0.3, 0.3), 0, 400)]))
    log, rng = traffic(tmp_path / "now", (0, 0), 1, 50), np.random.default_rng(0)
    dark = np.full((1, SIDE, SIDE, 1), 90, np.uint8)
    log.loc[0, "path"] = save_images(with_plus(dark, [True], rng), tmp_path / "row")[0]
    log.to_csv(tmp_path / "log.csv", index=False)

    explanation = explain_row(settings_in(tmp_path), "0")

    assert explanation.weights[0].feature == "bright mark"


def test_a_rule_names_a_mark_and_counts_the_other_patches():
    features = "red mark 2", "top left corner", "top left corner"
    conditions = [Condition(feature=name, op="keeps", value=n) for n, name in enumerate(features)]

    assert Condition.phrases(conditions) == [
        "the image keeps the red mark 2 and 2 of its patches, in the top left corner"
    ]


def test_a_backdrop_is_one_finding_which_resolves_when_its_colour_is_gone(tmp_path):
    def model(images):
        blueness = (images[..., 2] - images[..., 0].astype(float)).mean(axis=(1, 2))
        return two_classes(expit(honest_margin(images[:, 6:14, 6:14]) + blueness / 50))

    def log(seed, colours):
        rng, frame = np.random.default_rng(9), traffic(tmp_path / str(seed), (0, 0), seed, 400)
        for path in frame.path:
            backdrop = Image.new("RGB", (SIDE, SIDE), colours[rng.integers(2)])
            backdrop.paste(Image.open(path).crop((6, 6, 14, 14)), (6, 6))
            backdrop.save(path)
        return frame

    before, after = nightly(tmp_path, model, [log(0, ["red", "blue"]), log(1, ["green"] * 2)])

    assert before in ({"colour red": "open"}, {"colour blue": "open"})
    assert after == dict.fromkeys(before, "resolved")


@pytest.mark.parametrize("shape", [(8, 131, 4), (135, 21, 3), (3, 40, 1)])
def test_images_of_any_shape_are_searched_and_blank_ones_have_no_marks(shape):
    images = np.zeros((45, *shape), np.uint8)
    assert rows_of(learn(images)[0]) == {}

    images[:] = np.random.default_rng(0).integers(100, size=images.shape)
    images[:15, -4:, -4:] = 255

    expected = {"bottom right corner": list(range(15))} if shape[0] > 100 else {}
    assert rows_of(learn(images)[0]) == expected


def test_queries_too_few_for_an_images_anchor_go_to_more_explanations(tmp_path):
    log, sections = traffic(tmp_path, (0, 0), rows=60), {"checks": {"only": []}}
    sections |= {"traffic": {"kind": "image"}, "budget": {"queries": 4800}}

    by_default = assess(sees_the_plus, log[["path"]], sections)
    as_asked = assess(sees_the_plus, log[["path"]], sections | {"anchors": {"rows": 1}})

    # 55% and 30% of the queries, and a few that the checks leave, at 120 for each image.
    assert (len(by_default.explanations), len(by_default.anchors)) == (23, 0)
    assert (len(as_asked.explanations), len(as_asked.anchors)) == (13, 1)
