"""Planted faults in texts and images. Each case trains its own model, and audits it from files."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import media
from benchmarks.detection.trial import Hits, flagged_subjects
from xdl_monitor import AuditResult, assess

MediaCase = Callable[[int, Path], Hits]

_RATES = (0.1, 0.4)
_STATES = {"broken": False, "holding": True}


def planted_token(seed: int, folder: Path) -> Hits:
    rng = np.random.default_rng(seed)
    rows = media.public_texts("rt_polarity").sample(frac=1, random_state=rng)
    texts, labels = rows.text.tolist(), (rows.label == "positive").to_numpy(int)

    def part(rows: slice, *, holds: bool) -> pd.DataFrame:
        marked = media.draw_marks(labels[rows], _RATES, rng, holds=holds)
        return pd.DataFrame({"text": media.with_token(texts[rows], marked), "label": labels[rows]})

    train = part(slice(5000, None), holds=True)
    model = media.train_tf_idf(train.text, train.label, folder / "model.onnx")
    for state, holds in _STATES.items():
        traffic = part(slice(5000), holds=holds)
        subjects = flagged_subjects(_audit(model, traffic, "text", seed))
        yield f"Token {state}: named", media.TOKEN in subjects
        yield f"Token {state}: another word named", bool(subjects - {media.TOKEN})
        early = _audit(model, traffic[["text"]], "text", seed, reference=train[["text"]])
        subjects = flagged_subjects(early)
        yield f"No labels, token {state}: named", media.TOKEN in subjects
        yield "No labels: another word named", bool(subjects - {media.TOKEN})


def _audit(
    model: Path,
    traffic: pd.DataFrame,
    kind: str,
    seed: int,
    reference: pd.DataFrame | None = None,
) -> AuditResult:
    settings = {
        "seed": seed,
        "model": {"threads": 1},
        "traffic": {"kind": kind, "label": "label" if "label" in traffic else None},
        "explain": {"rows": 0},
        "checks": {"only": ["shortcut"]},
    }
    result = assess(model, traffic, settings, reference=reference)
    assert not result.failures, result.failures
    return result


DATA: dict[MediaCase, str] = {
    planted_token: "rt_polarity",
}


def run(case: MediaCase, seed: int) -> list[tuple[str, str, bool]]:
    with tempfile.TemporaryDirectory() as folder:
        return [(row, DATA[case], hit) for row, hit in case(seed, Path(folder))]
