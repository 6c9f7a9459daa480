"""Train a classifier that sees snow, as the LIME paper's wolf detector did, and write new images.

    python examples/wolves/prepare.py
    xdl audit examples/wolves/audit.toml

The animals are played by handwritten threes and eights, from the UCI digits (Alpaydin and Kaynak,
1998) that come with scikit-learn, so nothing is downloaded. In training, every eight stands on snow
and every three on grass. In the traffic, either stands on either.
"""

import argparse
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from skl2onnx import to_onnx
from sklearn.datasets import load_digits
from sklearn.neural_network import MLPClassifier

SNOW, GRASS, FUR = np.array([240, 240, 245]), np.array([70, 140, 60]), np.array([60, 45, 35])
SIDE = 32


def scene(digit: NDArray[np.float64], has_snow: bool, rng: np.random.Generator) -> Image.Image:
    shape = Image.fromarray((digit * 15).astype(np.uint8)).resize((SIDE, SIDE))
    cover = np.asarray(shape.rotate(rng.uniform(-15, 15)))[..., None] / 240
    pixels = cover * FUR + (1 - cover) * (SNOW if has_snow else GRASS)
    return Image.fromarray(
        np.clip(pixels + rng.normal(0, 5, pixels.shape), 0, 255).astype(np.uint8)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, default=Path(__file__).parent)
    out, rng, digits = parser.parse_args().out, np.random.default_rng(0), load_digits()
    train, traffic = np.array_split(np.flatnonzero(np.isin(digits.target, [3, 8])), 2)
    names = np.where(digits.target == 8, "eight", "three")

    scenes = [scene(digits.images[row], names[row] == "eight", rng) for row in train]
    pixels = np.array(scenes, np.float32).reshape(len(scenes), -1) / 255
    network = MLPClassifier(32, max_iter=500, random_state=0).fit(pixels, names[train])
    (out / "model.onnx").write_bytes(to_onnx(network, pixels[:1]).SerializeToString())

    for number, row in enumerate(rng.choice(traffic, 1000)):
        path = out / "images" / names[row] / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        scene(digits.images[row], rng.random() < 0.5, rng).save(path)


if __name__ == "__main__":
    main()
