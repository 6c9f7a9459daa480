"""The inputs check on images: what broke, in how many rows, and what that changes."""

import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageFilter, ImageOps
from scipy.ndimage import gaussian_filter

from tests.support.checks import run_check
from tests.support.models import two_classes
from xdl_monitor.checks.inputs import InputFaults

ROWS = 60


def in_half(change, images):
    return [image if row % 2 else change(image) for row, image in enumerate(images)]


def scenes(seed, sky=12):
    """Textured red ground under a pale blue sky, with a highlight and a shadow."""
    rng = np.random.default_rng(seed)
    images = []
    for _ in range(ROWS):
        image = np.empty((24, 24, 3))
        image[:sky], image[sky:] = (130, 170, 220), (150, 80, 50)
        image += rng.normal(0, 12, 3) + gaussian_filter(rng.normal(0, 50, (24, 24, 1)), 0.6)
        image[2:4, 2:4], image[20:22, 20:22] = 250, 5
        images.append(Image.fromarray(image.clip(0, 255).astype(np.uint8)))
    return images


def as_jpeg(image):
    image.save(file := io.BytesIO(), "JPEG", quality=10)
    return Image.open(file)


def sees_red_ground(images):
    ground = images[:, 18:].mean(axis=(1, 2))
    return two_classes(np.where(ground[:, 0] > ground[:, 2] + 20, 0.9, 0.1))


@pytest.fixture(scope="module")
def check_images(tmp_path_factory):
    def saved(images):
        folder = tmp_path_factory.mktemp("images")
        for row, image in enumerate(images):
            quality = {"quality": "keep"} if image.format == "JPEG" else {}
            image.save(folder / f"{row}.img", image.format or "PNG", **quality)
        return pd.DataFrame({"path": [str(folder / f"{row}.img") for row in range(len(images))]})

    settings = {"traffic": {"kind": "image"}, "model_settings": {"size": [24, 24]}}
    settings |= {"budget": {"queries": 100_000}}
    usual = saved(scenes(0))

    def check(images, reference=None):
        then = saved(reference) if reference else usual
        return run_check(InputFaults, sees_red_ground, saved(images), reference=then, **settings)

    return check


def swap_red_and_blue(image):
    return Image.merge("RGB", image.split()[::-1])


@pytest.mark.parametrize(
    ("change", "measure", "said"),
    [
        (lambda image: image.resize((12, 12)), "changed_size", "12×12 pixels, against 24×24"),
        (lambda image: image.resize((48, 24)), "changed_size", "wider"),
        (lambda image: image.point(lambda level: level // 3), "changed_light", "darker"),
        (lambda image: image.point(lambda level: 150 + level // 3), "changed_light", "washed out"),
        (ImageOps.invert, "changed_light", "inverted"),
        (lambda image: image.filter(ImageFilter.GaussianBlur(1)), "lost_detail", "blurred"),
        (as_jpeg, "lost_detail", "a quality of about 1"),
        (swap_red_and_blue, "changed_colours", "Red and blue"),
        (lambda image: image.convert("L"), "changed_colours", "lost their colour"),
        (lambda image: image.point(lambda level: 0), "empty_inputs", "blank"),
        (lambda image: FROZEN, "empty_inputs", "same image"),
    ],
)
def test_a_fault_in_half_of_the_images_is_named(check_images, change, measure, said):
    (flag,) = check_images(in_half(change, scenes(1))).flags
    assert (flag.measure.name, flag.measure.subject) == (measure, "image")
    assert flag.measure.value == pytest.approx(1 / 2, abs=0.06)
    assert said in flag.summary


FROZEN = scenes(2)[0]


def test_swapped_channels_change_every_decision_that_rests_on_colour(check_images):
    (flag,) = check_images([*map(swap_red_and_blue, scenes(1))]).flags
    assert (flag.severity, flag.impact.decisions) == ("critical", pytest.approx(1, abs=0.03))


@pytest.mark.parametrize(
    "plain",
    [
        lambda image: image.convert("L").convert("RGB"),
        lambda image: image.point(lambda level: level // 3),
        lambda image: image.filter(ImageFilter.GaussianBlur(2)),
    ],
    ids=["grey", "dark", "soft"],
)
def test_a_sticker_that_comes_or_goes_is_no_fault(check_images, plain):
    bare, marked = ([*map(plain, scenes(seed))] for seed in (0, 1))
    for image in marked:
        image.paste((255, 220, 0), (3, 14, 9, 20))
    assert not check_images(bare, reference=marked).flags
    assert not check_images(marked, reference=bare).flags


def test_more_sky_is_no_fault_and_larger_files_are_only_a_note(check_images):
    assert not check_images(scenes(1, sky=17)).flags
    larger = [image.resize((48, 48), Image.Resampling.LANCZOS) for image in scenes(1)]
    (flag,) = check_images(larger).flags
    assert (flag.severity, flag.measure.name) == ("info", "changed_size")


def fences(seed, brightest=255):
    """Upright stripes, where `scenes` has a level horizon."""
    rng = np.random.default_rng(seed)
    stripes = np.where(np.arange(24) % 12 < 6, 0.9, 0.1)[:, None] * (1, 0.9, 0.8)
    images = brightest * (stripes + rng.normal(0, 0.05, (ROWS, 24, 24, 1))).clip(0, 1)
    return [*map(Image.fromarray, images.astype(np.uint8))]


def test_darker_scenes_are_only_a_note_unless_they_are_the_old_ones(check_images):
    dusk = fences(1, brightest=90)
    (note,) = check_images(dusk).flags
    assert (note.severity, note.impact) == ("info", None)
    assert note.summary.startswith("Images seem to show new scenes.")
    (flag,) = check_images(dusk, reference=fences(0)).flags
    assert flag.summary.startswith("Images have become darker.")


def test_new_scenes_excuse_neither_a_loss_of_colour_nor_a_covered_lens(check_images):
    grey = [image.convert("L").convert("RGB") for image in fences(1, brightest=90)]
    (flag,) = check_images(grey).flags
    assert flag.summary.startswith("Images have lost their colour.")
    noise = np.random.default_rng(1).integers(0, 30, (ROWS, 24, 24, 3), np.uint8)
    (flag,) = check_images([*map(Image.fromarray, noise)]).flags
    assert flag.summary.startswith("Images have become darker.")


def test_other_colours_do_not_pass_for_swapped_ones(check_images):
    rng = np.random.default_rng(0)

    def in_any_colours(image):
        tints = rng.uniform(-50, 50, (2, 1, 1, 3)).repeat(12, axis=1).reshape(24, 1, 3)
        grey = np.asarray(image.convert("L"))[..., None]
        return Image.fromarray((grey + tints).clip(0, 255).astype(np.uint8))

    assert not check_images([*map(in_any_colours, scenes(1))]).flags
