"""A public data set of texts or images, split three ways, with a model that is trained on it."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from benchmarks import media
from xdl_monitor import AuditResult
from xdl_monitor.audit.assessment import assess_inputs
from xdl_monitor.audit.in_memory import load_from_memory
from xdl_monitor.audit.inputs import AuditInputs
from xdl_monitor.audit.steps import InProcess
from xdl_monitor.data.sample import Floats, Ints, Mask
from xdl_monitor.results.history import AuditHistory

IMAGES = ("fashion_mnist", "cifar10")
_SHARES, _MOST_ROWS = (0.4, 0.25, 0.35), (5000, 1000, 1200)
_VEHICLES = (0, 1, 8, 9)
_TEXT_MODELS = (
    lambda: make_pipeline(TfidfVectorizer(min_df=2), LogisticRegression()),
    lambda: make_pipeline(TfidfVectorizer(min_df=2), LogisticRegression(C=30)),
    lambda: make_pipeline(CountVectorizer(min_df=2), MultinomialNB()),
)


@dataclass(frozen=True)
class Rows:
    """Texts or pixels, and their classes."""

    cells: NDArray[Any]
    labels: Ints

    def __getitem__(self, rows: Ints | Mask) -> "Rows":
        return Rows(self.cells[rows], self.labels[rows])

    def __len__(self) -> int:
        return len(self.labels)


class Study:
    """The seed picks the split, and in turn the text model or whether images have two classes."""

    def __init__(self, data: str, seed: int, folder: Path) -> None:
        self.data, self.seed, self._folder = data, seed, folder
        self.is_text, self.rng = data not in IMAGES, np.random.default_rng(seed)
        rows = _texts(data) if self.is_text else _images(data, is_binary=seed % 2 == 0)
        sizes = np.minimum(np.multiply(_SHARES, len(rows)).astype(int), _MOST_ROWS)
        parts = np.split(self.rng.permutation(len(rows)), np.cumsum(sizes))
        self.train, self.reference, self.window = (rows[part] for part in parts[:3])
        self._frames: dict[bytes, list[str]] = {}
        self.model = self.trained(self.train, "model")

    def trained(self, rows: Rows, name: str, seed: int = 0) -> Any:
        if self.is_text:
            return _TEXT_MODELS[self.seed % len(_TEXT_MODELS)]().fit(rows.cells, rows.labels)
        path = self._folder / f"{name}.onnx"
        return media.train_cnn(rows.cells, rows.labels, path, 10 * self.seed + seed)

    def loss(self, model: Any, rows: Rows) -> float:
        scores = self._scores(model, rows)
        return float(np.square(scores - np.eye(scores.shape[1])[rows.labels]).sum(axis=1).mean())

    def accuracy(self, rows: Rows) -> float:
        return float(np.mean(self._scores(self.model, rows).argmax(axis=1) == rows.labels))

    def load(
        self, model: Any, rows: Rows, reference: Rows | None, *checks: str, **sections: Any
    ) -> AuditInputs:
        settings = {
            "seed": self.seed,
            "model": {} if self.is_text else {"threads": 1},
            "traffic": {"kind": "text" if self.is_text else "image", "label": "label"},
            "checks": {"only": checks},
            "explain": {"rows": 0},
            "anchors": {"rows": 0},
            "summaries": {"prototypes": 0},
        }
        approved = None if reference is None else self._frame(reference)
        return load_from_memory(model, self._frame(rows), settings | sections, reference=approved)

    def _scores(self, model: Any, rows: Rows) -> Floats:
        return model.predict_proba(rows.cells) if self.is_text else _run(model, rows)

    def _frame(self, rows: Rows) -> pd.DataFrame:
        if self.is_text:
            return pd.DataFrame({"text": rows.cells, "label": rows.labels})
        if (key := rows.cells.tobytes()) not in self._frames:
            self._frames[key] = media.save_images(rows.cells, self._folder / str(len(self._frames)))
        return pd.DataFrame({"path": self._frames[key], "label": rows.labels})


def audit(inputs: AuditInputs, *earlier: AuditResult) -> AuditResult:
    """Audit the inputs against their reference, or against `earlier` audits in its place."""
    if earlier:
        history = AuditHistory(audits=earlier)
        inputs = replace(inputs, reference=None, labelled_reference=None, history=history)
    result = assess_inputs(inputs, InProcess())
    assert not result.failures, result.failures
    return result


def _texts(data: str) -> Rows:
    table = media.public_texts(data).drop_duplicates("text")
    return Rows(table.text.to_numpy(object), np.unique(table.label, return_inverse=True)[1])


def _images(data: str, *, is_binary: bool) -> Rows:
    """Return all ten classes, or else pullovers and coats, or animals and vehicles."""
    arrays = np.load(Path(os.environ["XDL_TEST_DATA"], data, f"{data}.npz"))
    images, labels = arrays["images"], arrays["label"].astype(int)
    if data == "cifar10":
        labels = np.isin(labels, _VEHICLES).astype(int) if is_binary else labels
        return Rows(images[:, 2:-2, 2:-2], labels)
    if is_binary:
        return Rows(*media.load_garments(np.random.default_rng(0)))
    return Rows(images, labels)


def _run(network: Path, rows: Rows) -> Floats:
    pixels = rows.cells.transpose(0, 3, 1, 2) / np.float32(255)
    (logits,) = onnxruntime.InferenceSession(network).run(None, {"pixels": pixels})
    return np.asarray(softmax(logits, axis=1))
