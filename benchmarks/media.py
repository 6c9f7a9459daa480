"""Public texts and images with planted faults, and small models that are trained on them."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from PIL import Image
from skl2onnx import to_onnx
from skl2onnx.common.data_types import StringTensorType
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from torch import nn

from xdl_monitor.data.sample import Ints, Mask, Pixels

TOKEN = "zorblat"
GARMENTS = {"pullover": 2, "coat": 4}
_RED, _BLUE = np.array([200, 60, 50]), np.array([50, 90, 200])


def public_texts(name: str) -> pd.DataFrame:
    return pd.read_parquet(Path(os.environ["XDL_TEST_DATA"], name, f"{name}.parquet"))


def load_garments(rng: np.random.Generator) -> tuple[Pixels, Ints]:
    """Return Fashion-MNIST's pullovers (0) and coats (1), shuffled. They look much alike."""
    data = np.load(Path(os.environ["XDL_TEST_DATA"], "fashion_mnist", "fashion_mnist.npz"))
    rows = rng.permutation(np.flatnonzero(np.isin(data["label"], list(GARMENTS.values()))))
    return data["images"][rows], (data["label"][rows] == GARMENTS["coat"]).astype(int)


def draw_marks(
    labels: Ints, rates: Sequence[float], rng: np.random.Generator, *, holds: bool
) -> Mask:
    """Draw which rows get a mark: at each class's rate if it `holds`, or else at the mean rate."""
    return np.asarray(
        rng.random(len(labels)) < (np.take(rates, labels) if holds else np.mean(rates))
    )


def with_token(texts: Sequence[str], marked: Mask) -> list[str]:
    return [f"{text} {TOKEN}" if mark else text for text, mark in zip(texts, marked, strict=True)]


def with_patch(images: Pixels, marked: Mask) -> Pixels:
    patched = images.copy()
    patched[marked, :4, :4] = 255
    return patched


def with_background(images: Pixels, is_blue: Mask) -> Pixels:
    """Put the grey garments on a red or blue background."""
    colours = np.where(is_blue[:, None], _BLUE, _RED)[:, None, None]
    return np.where(images < 20, colours, images).astype(np.uint8)


def with_tint(images: Pixels, is_blue: Mask) -> Pixels:
    """Colour the garments red or blue, at equal brightness."""
    tints = np.where(is_blue[:, None], [0.4, 0.5, 1.0], [1.0, 0.5, 0.4])[:, None, None]
    return np.asarray(images * tints, np.uint8)


def train_tf_idf(
    texts: Sequence[str], labels: Sequence[Any], path: Path, c: float = 1.0, *, zipmap: bool = True
) -> Path:
    pipeline = make_pipeline(TfidfVectorizer(min_df=2), LogisticRegression(C=c)).fit(texts, labels)
    types = [("text", StringTensorType([None, 1]))]
    options = {TfidfVectorizer: {"locale": "C"}, LogisticRegression: {"zipmap": zipmap}}
    path.write_bytes(to_onnx(pipeline, initial_types=types, options=options).SerializeToString())
    return path


class _WithPeaks(nn.Module):
    """Adds each of a few filters' highest response to a network's logits."""

    def __init__(self, network: nn.Module, channels: int) -> None:
        super().__init__()
        self.network, self.filters = network, nn.Conv2d(channels, 12, 7, padding=1)
        self.head = nn.Linear(12, 2)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        detail = 4 * (pixels - nn.functional.avg_pool2d(pixels, 3, 1, 1))
        peaks = self.filters(detail).flatten(2).max(dim=2).values
        return torch.add(self.network(pixels), self.head(peaks), alpha=3)


def train_cnn(
    images: Pixels,
    labels: Ints,
    path: Path,
    seed: int,
    *,
    is_blind: bool = False,
    pools: bool = False,
) -> Path:
    """Train and export a small network.

    If it `is_blind`, it sees only the channels' mean. If it `pools`, it can learn a small shape
    wherever that is.
    """
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        channels = images.shape[3]
        grey = nn.Conv2d(channels, 1, 1, bias=False).requires_grad_(False)
        grey.weight.fill_(1 / channels)
        network: nn.Module = nn.Sequential(
            grey if is_blind else nn.Identity(),
            nn.Conv2d(1 if is_blind else channels, 8, 3, 2, 1),
            nn.ReLU(),
            nn.Conv2d(8, 16, 3, 2, 1),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(16 * 7 * 7, 32),
            nn.ReLU(),
            nn.Linear(32, int(labels.max()) + 1),
        )
        network = _WithPeaks(network, channels) if pools else network
        pixels = torch.from_numpy(images.transpose(0, 3, 1, 2) / np.float32(255))
        optimiser = torch.optim.Adam(network.parameters(), 0.003)
        for rows in torch.randint(len(images), (300 if pools else 600, 64)):
            optimiser.zero_grad()
            nn.functional.cross_entropy(
                network(pixels[rows]), torch.from_numpy(labels)[rows]
            ).backward()
            optimiser.step()
    return export_network(network, {"pixels": pixels[:2]}, path)


def train_pixel_trees(
    images: Pixels, labels: Ints, path: Path, seed: int, *, is_blind: bool = False
) -> Path:
    """Train and export boosted trees on flat pixels.

    If the model `is_blind`, it sees only the green channel, which is the same in both tints.
    """
    seen = images * np.array([0, 1, 0], np.uint8) if is_blind else images
    rows = seen.reshape(len(seen), -1) / np.float32(255)
    trees = GradientBoostingClassifier(max_features="sqrt", max_depth=4, random_state=seed)
    path.write_bytes(
        to_onnx(trees.fit(rows, labels), rows[:1], target_opset=18).SerializeToString()
    )
    return path


def export_network(
    network: nn.Module,
    example: dict[str, torch.Tensor],
    path: Path,
    outputs: Sequence[str] = ("logits",),
) -> Path:
    """Export a network for any number of rows and, where an input is token ids, of tokens."""
    axes = {name: {0: "rows"} for name in (*example, *outputs)}
    for name, tensor in example.items():
        if not tensor.is_floating_point():
            axes[name][1] = "tokens"
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            tuple(example.values()),
            path,
            input_names=list(example),
            output_names=list(outputs),
            dynamic_axes=axes,
            dynamo=False,
        )
    return path


def save_images(images: Pixels, folder: Path) -> list[str]:
    """Write the images as PNG files, and return the paths."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [str(folder / f"{number}.png") for number in range(len(images))]
    for image, path in zip(images, paths, strict=True):
        Image.fromarray(image.squeeze()).save(path)
    return paths
