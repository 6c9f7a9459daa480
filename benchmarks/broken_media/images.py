"""Public images, and faults to plant in their files."""

import io
import os
import tempfile
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageFilter, ImageOps
from sklearn.neural_network import MLPClassifier

from benchmarks.broken_media.corpus import Corpus, Planted
from benchmarks.media import save_images
from xdl_monitor.audit.in_memory import load_from_memory
from xdl_monitor.config import ModelSettings
from xdl_monitor.data.sample import Column, Floats, Pixels, Sample
from xdl_monitor.modalities.image.preprocessing import preprocess
from xdl_monitor.modalities.image.traits import FILE_TRAITS, file_traits

_MAX_IMAGES = 6000


def image_corpus(name: str) -> Corpus:
    """Load a data set, or with a name such as `cifar10/test` a part of one."""
    name, _, split = name.partition("/")
    data = np.load(Path(os.environ["XDL_TEST_DATA"], name, f"{name}.npz"))
    rows = np.flatnonzero(data["split"] == split) if split else np.arange(len(data["label"]))
    images, labels = data["images"][rows[:_MAX_IMAGES]], data["label"][rows[:_MAX_IMAGES]]

    def flat(pixels: Pixels) -> Floats:
        return pixels.reshape(len(pixels), -1) / np.float32(255) - 0.5

    with warnings.catch_warnings(action="ignore"):
        network = MLPClassifier([32], max_iter=20, random_state=0).fit(flat(images), labels)
    with tempfile.TemporaryDirectory() as folder:
        paths = pd.DataFrame({"path": save_images(images[:50], Path(folder))})
        settings = {"traffic": {"kind": "image"}, "budget": {"queries": 100_000}}
        loaded = load_from_memory(lambda x: network.predict_proba(flat(x)), paths, settings).traffic

    def sample(cells: Sequence[Image.Image]) -> Sample:
        model = ModelSettings()
        pixels = np.stack([preprocess(cell, model, images.shape[1:]) for cell in cells])
        traits = np.array([file_traits(cell, model) for cell in cells], float)
        return replace(
            loaded.sample,
            ids=tuple(map(str, range(len(cells)))),
            features={"path": Column.of(pixels)},
            of_files=dict(zip(FILE_TRAITS, map(Column.of, traits.T), strict=True)),
        )

    light = images.mean(axis=(1, 2, 3))
    ordinary = {
        "The same mix": lambda _: np.ones(len(images)),
        "Another mix of classes": lambda rng: rng.dirichlet(np.ones(10))[labels],
        "Only two classes": lambda rng: 1.0 * np.isin(labels, rng.choice(10, 2, replace=False)),
        "Only the darker half": lambda _: 1.0 * (light < np.median(light)),
        "Only the brighter half": lambda _: 1.0 * (light > np.median(light)),
    }
    cells = [Image.fromarray(image.squeeze()) for image in images]
    return Corpus(cells, loaded, sample, _faults(cells[0]), ordinary, labels)


def _faults(frame: Image.Image) -> dict[str, Planted]:
    side = frame.width
    return {
        "Half the size": Planted(lambda i, _: i.resize((side // 2, side // 2)), "smaller"),
        "16:9 for 1:1": Planted(
            lambda i, _: i.crop((0, side * 7 // 32, side, side * 25 // 32)), "wider"
        ),
        "Half as bright": Planted(_mapped(lambda v: v // 2), "darker"),
        "Washed out": Planted(_mapped(lambda v: 110 + v // 2), "washed out|brighter"),
        "Inverted": Planted(lambda i, _: ImageOps.invert(i), "inverted"),
        "Blurred, by 1 pixel": Planted(
            lambda i, _: i.filter(ImageFilter.GaussianBlur(1)), "blurred"
        ),
        "JPEG of quality 10": Planted(lambda i, _: _as_jpeg(i), "compressed"),
        "The same, saved as PNG": Planted(lambda i, _: _as_jpeg(i).copy(), "compressed"),
        "BGR for RGB": Planted(lambda i, _: Image.merge(i.mode, i.split()[::-1]), "swapped"),
        "Greyscale": Planted(lambda i, _: i.convert("L"), "colour"),
        "Blank frames": Planted(_mapped(lambda v: 0), "blank"),
        "A frozen frame": Planted(lambda i, _: frame, "same image"),
    }


def _mapped(level: Callable[[int], int]) -> Callable[[Image.Image, object], Image.Image]:
    table = [level(value) for value in range(256)]
    return lambda image, _: image.point(table * len(image.getbands()))


def _as_jpeg(image: Image.Image) -> Image.Image:
    image.save(file := io.BytesIO(), "JPEG", quality=10)
    return Image.open(file)
