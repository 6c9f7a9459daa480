"""python -m benchmarks.confounding.images [--only garments digits] [--seeds 100 ...]

Audits image models that were trained with more or less bias. The audits of one seed share a store,
and so their generators. Constants were chosen on the garments, with seeds under 100.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import media
from benchmarks.confounding.studies import BIASED, BLIND, TRAFFIC_AGREEMENT, UNUSED, draw_attribute
from xdl_monitor import run_audit
from xdl_monitor.data.sample import Ints, Mask, Pixels

_SERVED = 2000
_FAMILIES = {"trees": media.train_pixel_trees, "network": media.train_cnn}
_MEASURES = "directional", "paper_metric", "exemplars_found", "queries_a_search"
_FRAME_GREY = 160


@dataclass(frozen=True)
class ImageStudy:
    """Images and a way to mark them.

    `agreements` says, for each model, how often the mark agrees with the label in its training.
    """

    load: Callable[[np.random.Generator], tuple[Pixels, Ints]]
    mark: Callable[[Pixels, Mask], Pixels]
    agreements: Mapping[str, float]


def _load_digits(rng: np.random.Generator) -> tuple[Pixels, Ints]:
    """Return MNIST's digits, shuffled, and whether each is odd."""
    data = np.load(Path(os.environ["XDL_TEST_DATA"], "mnist", "mnist.npz"))
    rows = rng.permutation(len(data["label"]))
    return data["images"][rows], data["label"][rows].astype(int) % 2


def _with_frame(images: Pixels, is_framed: Mask) -> Pixels:
    frame = np.pad(np.zeros(np.subtract(images.shape[1:3], 2), bool), 1, constant_values=True)
    return np.where((is_framed[:, None, None] & frame)[..., None], _FRAME_GREY, images)


_STUDIES = {
    "garments": ImageStudy(
        media.load_garments, media.with_tint, {BLIND: 0.9, UNUSED: 0.5, BIASED: 0.95}
    ),
    "digits": ImageStudy(_load_digits, _with_frame, {UNUSED: 0.5, BIASED: 0.95}),
}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--only", nargs="+", choices=_STUDIES, default=list(_STUDIES))
    parser.add_argument("--seeds", type=int, nargs="+", default=range(100, 110))
    arguments = parser.parse_args()
    audits = []
    for seed, name in product(arguments.seeds, arguments.only):
        with tempfile.TemporaryDirectory() as folder:
            for audit in _audit_models(_STUDIES[name], seed, Path(folder)):
                audits.append({"images": name, "seed": seed} | audit)
                print(audits[-1], flush=True)
    by_model = pd.DataFrame(audits).groupby(["images", "model", "family"])
    print(by_model.status.value_counts().unstack(fill_value=0).to_string())
    print(by_model[[*_MEASURES, "seconds"]].mean().round(2).to_string())


def _audit_models(study: ImageStudy, seed: int, folder: Path) -> Iterator[dict[str, Any]]:
    rng = np.random.default_rng(seed)
    images, labels = study.load(rng)
    train, served = slice(_SERVED, None), slice(_SERVED)
    is_marked = draw_attribute(labels[served], TRAFFIC_AGREEMENT, rng)
    paths = media.save_images(study.mark(images[served], is_marked), folder / "images")
    log = {"path": paths, "label": labels[served], "mark": np.where(is_marked, "on", "off")}
    pd.DataFrame(log).to_parquet(folder / "log.parquet")
    for number, (family, model) in enumerate(product(_FAMILIES, study.agreements)):
        marks = draw_attribute(labels[train], study.agreements[model], rng)
        pixels, path = study.mark(images[train], marks), folder / f"{number}.onnx"
        _FAMILIES[family](pixels, labels[train], path, seed, is_blind=model == BLIND)
        yield {"model": model, "family": family} | _audit(path, seed, folder)


def _audit(model: Path, seed: int, folder: Path) -> dict[str, Any]:
    settings = {
        "seed": seed,
        "model": {"path": model, "size": (28, 28), "threads": 1},
        "traffic": {"source": folder / "log.parquet", "kind": "image", "label": "label"},
        "policy": {"protected": ["mark"]},
        "explain": {"rows": 0},
        "summaries": {"prototypes": 0},
        "checks": {"only": ["confounding"]},
        "store": {"url": f"sqlite:///{folder}/xdl.db"},
    }
    started = time.process_time()
    result = run_audit(settings)
    assert not result.failures, result.failures
    (check,) = result.checks
    measures = {m.name: round(m.value or 0, 3) for m in check.measures if m.name in _MEASURES}
    seconds = round(time.process_time() - started, 1)
    return {"status": check.status, **dict.fromkeys(_MEASURES), **measures, "seconds": seconds}


if __name__ == "__main__":
    main()
