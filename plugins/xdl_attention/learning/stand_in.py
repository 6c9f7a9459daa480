"""A model that explains itself, fitted to another's predictions."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

import numpy as np
import torch
from numpy.typing import ArrayLike
from tokenizers import Tokenizer
from torch import Tensor, nn

from xdl_attention.learning.attention import Kind
from xdl_attention.learning.classifier import Classifier, fit
from xdl_attention.learning.corpus import UNKNOWN, Batch, Corpus, targets
from xdl_monitor.extension import Floats, InputError, stream

_SELECTION_AT_FIRST = 0.5


class StandIn:
    """Made by `train_stand_in`. `classes` are what the columns of its probabilities stand for."""

    def __init__(
        self, classifier: Classifier, tokenizer: Tokenizer, classes: tuple[object, ...]
    ) -> None:
        self._classifier, self._tokenizer, self.classes = classifier, tokenizer, classes

    def predict_proba(self, texts: Sequence[str]) -> Floats:
        """A row for each text, with a probability for each class."""
        batches = Corpus(texts, self._tokenizer).in_order()
        scores = [self._classifier(batch).logits.softmax(1) for _, batch in batches]
        return torch.cat([torch.zeros(0, len(self.classes)), *scores]).double().numpy()

    def explain(self, texts: Sequence[str]) -> list[list[tuple[str, float]]]:
        """Each text's tokens, with weights from 0 to 1. Attention sums to 1, and gates need not."""
        corpus = Corpus(texts, self._tokenizer)
        weights = (self._classifier(batch).weights.numpy() for _, batch in corpus.in_order())
        return corpus.by_token([own for batch in weights for own in batch])

    def export(self, folder: str | os.PathLike[str]) -> Path:
        """Write model.onnx, whose path is returned, and tokenizer.json. Neither may be there yet.

        The model outputs `probabilities` and `attention`.
        """
        model, tokenizer = Path(folder, "model.onnx"), Path(folder, "tokenizer.json")
        if taken := next((path for path in (model, tokenizer) if path.exists()), None):
            raise InputError(f"{taken} exists. Export the stand-in to a folder of its own.")
        model.parent.mkdir(parents=True, exist_ok=True)
        ids = torch.full((2, 3), UNKNOWN)
        axes = {n: {0: "rows", 1: "tokens"} for n in ("input_ids", "attention_mask", "attention")}
        with warnings.catch_warnings(action="ignore"):  # of tracing, which loses nothing here
            torch.onnx.export(
                _Exported(self._classifier).eval(),
                (ids, torch.ones_like(ids)),
                model,
                input_names=["input_ids", "attention_mask"],
                output_names=["probabilities", "attention"],
                dynamic_axes=axes | {"probabilities": {0: "rows"}},
                dynamo=False,
            )
        self._tokenizer.save(str(tokenizer))
        return model


def train_stand_in(
    texts: Sequence[str],
    predictions: ArrayLike,
    attention: Kind = "sparsemax",
    *,
    selection: float = 0.2,
    contiguity: float = 0.05,
    seed: int = 0,
) -> StandIn:
    """Fit a small classifier to `predictions`: a label for each text, or rows of probabilities.

    Gates ("bernoulli" and "hardkuma") pay for drawing another share of the tokens than `selection`,
    and `contiguity` times the share of neighbours that they treat differently. Once trained, a gate
    is open only if that is the likelier draw.
    """
    if attention not in get_args(Kind):
        raise InputError(f"attention must be one of {', '.join(get_args(Kind))}.")
    if not (0 < selection <= 1 and 0 <= contiguity < np.inf):
        raise InputError("selection must be over 0 and at most 1, and contiguity at least 0.")
    corpus, rng = Corpus(texts), stream(seed, "stand-in")
    wanted, classes = targets(predictions, len(corpus))
    classifier = Classifier(corpus, len(classes), attention, rng)

    def loss(rows: Tensor, batch: Batch, progress: float) -> Tensor:
        logits, _, chances = classifier(batch)
        error = nn.functional.cross_entropy(logits, wanted[rows])
        if chances is None:
            return error
        tokens, pressure = batch.mask.sum().clamp(min=1), min(1, 3 * progress)
        # A plain price on open gates ends with all of them shut, or all stuck open.
        aim = pressure * selection + (1 - pressure) * _SELECTION_AT_FIRST
        breaks = (chances.diff(dim=1).abs() * batch.mask[:, 1:]).sum() / tokens
        penalty: Tensor = (chances.sum() / tokens - aim).abs() + pressure * contiguity * breaks
        return error + penalty

    fit(classifier, corpus, loss, rng)
    return StandIn(classifier, corpus.tokenizer, classes)


class _Exported(nn.Module):
    def __init__(self, classifier: Classifier) -> None:
        super().__init__()
        self.classifier = classifier

    def forward(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        logits, weights, _ = self.classifier(Batch(ids, mask > 0))
        return logits.softmax(1), weights
