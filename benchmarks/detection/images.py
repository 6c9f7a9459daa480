"""python -m benchmarks.detection.images [--seeds 300 301 302] [--data ...] [--only ...]

Sound image models, and planted shortcuts. Each case trains a small network, and audits it from
files. The method was tuned on seeds under 100, with `--data coats pets`.
"""

import argparse
import os
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd

from benchmarks import media
from benchmarks.detection.trial import Hits, flagged_subjects, print_hits
from xdl_monitor import AuditResult, assess
from xdl_monitor.data.sample import Ints, Mask, Pixels

Plant = Callable[[Pixels, Mask], Pixels]

_PLUS = ("..##..", "..##..", "######", "######", "..##..", "..##..")
_FORK = ("#...#...#", "#...#...#", "#...#...#", "#########", "....#....", "....#....", "....#....")
# Each has a data set, two of its classes, and the shape of its moving mark.
_DATA = {
    "coats": ("fashion_mnist", (2, 4), _PLUS),
    "pets": ("cifar10", (3, 5), _PLUS),
    "shirts": ("fashion_mnist", (0, 6), _FORK),
    "digits": ("mnist", (4, 9), _FORK),
    "vehicles": ("cifar10", (1, 9), _FORK),
}
_HELD_OUT = ("shirts", "digits", "vehicles")
_CACHE = Path(__file__).parents[2] / ".network_cache"
_RATES, _MOVING_RATES = (0.1, 0.4), (0.05, 0.55)
_STATES = {"broken": False, "holding": True}
_SIDE, _TRAFFIC_ROWS, _TRAINING_ROWS = 28, 2000, 8000
_OPACITY = 0.8
_MIN_SHARE_CHANGED = 0.01


@dataclass
class Trial:
    """Two classes of one data set, and one seed. No network is trained on the traffic."""

    data: str
    seed: int
    folder: Path

    def __post_init__(self) -> None:
        name, classes, self.shape = _DATA[self.data]
        self.rng = np.random.default_rng(self.seed)
        arrays = np.load(Path(os.environ["XDL_TEST_DATA"], name, f"{name}.npz"))
        rows = self.rng.permutation(np.flatnonzero(np.isin(arrays["label"], classes)))
        margin = (arrays["images"].shape[1] - _SIDE) // 2
        self.images = arrays["images"][rows, margin : margin + _SIDE, margin : margin + _SIDE]
        self.labels = (arrays["label"][rows] == classes[1]).astype(int)
        self.traffic_rows = np.arange(min(_TRAFFIC_ROWS, len(rows) // 2))
        self.training_rows = np.arange(len(self.traffic_rows), len(rows))

    def network(self, name: str, plant: Plant, rates: tuple[float, float]) -> Path:
        """Train a network, unless it is cached. A small data set is repeated, in other poses."""
        path = _CACHE / f"{self.data}-{name}-{self.seed}.onnx"
        if not path.exists():
            rows, rng = np.resize(self.training_rows, _TRAINING_ROWS), self.rng
            images, labels = self.images[rows], self.labels[rows]
            for image in images[len(self.training_rows) :]:
                image[:] = np.roll(image[:, :: rng.choice([-1, 1])], rng.integers(-3, 4, 2), (0, 1))
            images = plant(images, media.draw_marks(labels, rates, rng, holds=True))
            path.parent.mkdir(parents=True, exist_ok=True)
            trained = media.train_cnn(
                images, labels, self.folder / path.name, self.seed, pools=name.startswith("moving")
            )
            path.write_bytes(trained.read_bytes())
        self.rng = np.random.default_rng([self.seed, 1])  # so that the cache changes no result
        return path

    def log(
        self, plant: Plant, rates: tuple[float, float], *, holds: bool, rows: Ints | None = None
    ) -> pd.DataFrame:
        rows = self.traffic_rows if rows is None else rows
        labels = self.labels[rows]
        images = plant(self.images[rows], media.draw_marks(labels, rates, self.rng, holds=holds))
        paths = media.save_images(images, Path(tempfile.mkdtemp(dir=self.folder)))
        return pd.DataFrame({"path": paths, "label": labels})

    def audit(self, model: Path, log: pd.DataFrame, **options: Any) -> AuditResult:
        """Run every check. Explanations, which no finding needs, are left out unless asked for."""
        settings = {
            "seed": self.seed,
            "model": {"threads": 1},
            "traffic": {"kind": "image", "label": "label" if "label" in log else None},
            "explain": options.pop("explain", {"rows": 0}),
        }
        result = assess(model, log, settings, **options)
        assert not result.failures, result.failures
        return result

    def share_changed(self, model: Path, plant: Plant, rates: tuple[float, float]) -> float:
        """Return the share of broken traffic's decisions that the plant changes, with no audit."""
        session, images = onnxruntime.InferenceSession(model), self.images[self.traffic_rows]
        state = self.rng.bit_generator.state  # so that measuring changes no later traffic
        decisions = []
        for marked in (np.zeros(len(images), bool), np.ones(len(images), bool)):
            pixels = plant(images, marked).transpose(0, 3, 1, 2) / np.float32(255)
            decisions.append(session.run(None, {"pixels": pixels})[0].argmax(axis=1))
        self.rng.bit_generator.state = state
        return float(np.mean(rates) * np.mean(decisions[0] != decisions[1]))

    def with_moving_mark(self, images: Pixels, marked: Mask) -> Pixels:
        """Lay a white, slightly transparent shape at a random place."""
        opacity = _OPACITY * (np.array([list(row) for row in self.shape]) == "#")[..., None]
        images, (height, width, _) = images.copy(), opacity.shape
        for row in np.flatnonzero(marked):
            top, left = self.rng.integers([_SIDE - height + 1, _SIDE - width + 1])
            box = images[row, top : top + height, left : left + width]
            box[:] = (1 - opacity) * box + opacity * 255
        return images


def sound(trial: Trial) -> Hits:
    """Explain a few rows too, since `segments` reads their rules."""
    model = trial.network("sound", media.with_patch, (0, 0))
    traffic, half = trial.log(media.with_patch, (0, 0), holds=True), len(trial.traffic_rows) // 2
    training = trial.training_rows[: len(traffic)]
    for name, log, reference in (
        ("no reference", traffic, None),
        ("a held-out reference", traffic[:half], traffic[half:]),
        (
            "its training data as the reference",
            traffic,
            trial.log(media.with_patch, (0, 0), holds=True, rows=training),
        ),
    ):
        result = trial.audit(model, log, reference=reference, explain={"rows": 5})
        yield f"Sound, with {name}: any warning", bool(flagged_subjects(result))


def corner_patch(trial: Trial) -> Hits:
    yield from _shortcut(trial, "Patch", media.with_patch, _RATES, "top left corner".__eq__)


def moving_mark(trial: Trial) -> Hits:
    yield from _shortcut(trial, "Moving mark", trial.with_moving_mark, _MOVING_RATES, _is_mark)


def background(trial: Trial) -> Hits:
    """Tie the background to the class, as snow was to wolves in the LIME paper."""
    if trial.images.shape[3] == 1:  # a photograph has no plain background to colour
        rates = (0.05, 0.95)
        yield from _shortcut(trial, "Background", media.with_background, rates, _is_red_or_blue)


def early_warning(trial: Trial) -> Hits:
    plant, size = trial.with_moving_mark, len(trial.traffic_rows)
    model = trial.network("moving mark", plant, _MOVING_RATES)
    reference = trial.log(plant, _MOVING_RATES, holds=True, rows=trial.training_rows[:size])[
        ["path"]
    ]
    for state, holds in _STATES.items():
        log = trial.log(plant, _MOVING_RATES, holds=holds)[["path"]]
        subjects = flagged_subjects(trial.audit(model, log, reference=reference))
        if holds:
            yield "No labels, mark holding: any warning", bool(subjects)
        else:
            yield f"No labels, mark {state}: named", any(map(_is_mark, subjects))


def leak(trial: Trial) -> Hits:
    plant, rates = trial.with_moving_mark, (0.0, 0.9)
    model = trial.network("moving leak", plant, rates)
    findings = trial.audit(model, trial.log(plant, rates, holds=True)).findings
    is_named = any(f.kind == "leak" and _is_mark(f.subject) for f in findings)
    yield "Mark on one class only: named as a leak", is_named


def _shortcut(
    trial: Trial,
    title: str,
    plant: Plant,
    rates: tuple[float, float],
    is_planted: Callable[[str], bool],
) -> Hits:
    model = trial.network(title.lower(), plant, rates)
    for state, holds in _STATES.items():
        subjects = flagged_subjects(trial.audit(model, trial.log(plant, rates, holds=holds)))
        if holds:
            yield f"{title} {state}: any warning", bool(subjects)
        else:
            named = sum(map(is_planted, subjects))
            yield f"{title} {state}: named", named > 0
            if trial.share_changed(model, plant, rates) >= _MIN_SHARE_CHANGED:
                yield f"{title} {state}, if it changes 1% of decisions: named", named > 0
            yield f"{title} {state}: anything else named", len(subjects) > min(1, named)


def _is_mark(subject: str) -> bool:
    return subject == "bright mark"


def _is_red_or_blue(subject: str) -> bool:
    return subject.startswith("colour") and ("red" in subject or "blue" in subject)


CASES = {c.__name__: c for c in (sound, corner_patch, background, moving_mark, early_warning, leak)}


def run(case: str, data: str, seed: int) -> list[tuple[str, str, bool]]:
    with tempfile.TemporaryDirectory() as folder:
        return [(row, data, hit) for row, hit in CASES[case](Trial(data, seed, Path(folder)))]


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--seeds", type=int, nargs="+", default=[300, 301, 302])
    parser.add_argument("--data", nargs="+", choices=_DATA, default=_HELD_OUT)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--processes", type=int)
    arguments = parser.parse_args()
    jobs = list(product(arguments.only, arguments.data, arguments.seeds))
    os.environ["OMP_NUM_THREADS"] = "1"  # one process per core is quicker than threads
    with ProcessPoolExecutor(arguments.processes, get_context("spawn")) as pool:
        print_hits(pool.map(run, *zip(*jobs, strict=True)))


if __name__ == "__main__":
    main()
