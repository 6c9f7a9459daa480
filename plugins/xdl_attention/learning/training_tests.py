"""The tests of attention that need training (Wiegreffe and Pinter, 2019)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from xdl_attention.distances import jsd, kl, tvd
from xdl_attention.learning.attention import Kind
from xdl_attention.learning.classifier import Classifier, Output, fit
from xdl_attention.learning.corpus import Batch, Corpus, targets
from xdl_monitor.extension import InputError, stream

_HELD_OUT = 0.2

Network = Callable[[Batch], Output]


def run_training_tests(
    texts: Sequence[str],
    predictions: ArrayLike,
    *,
    other_seeds: int = 3,
    divergence: float = 0.003,
    seed: int = 0,
) -> pd.DataFrame:
    """Does attention matter for these predictions, and could other weights serve as well?

    Each row is a model, measured on a fifth of the texts that none has seen. `agreement` is its
    share of answers that equal the predictions. `tvd` and `jsd` are the mean distances of its
    output and its attention from those of the `base` model. The adversary minimises
    TVD − `divergence` × KL.
    """
    if other_seeds < 0 or not 0 <= divergence < np.inf:
        raise InputError("other_seeds and divergence must be numbers of at least 0.")
    texts = Corpus(texts).texts
    wanted, _ = targets(predictions, len(texts))
    order = stream(seed, "held out").permutation(len(texts))
    asked, taught = np.split(order, [round(_HELD_OUT * len(texts))])
    trainer = _Trainer(Corpus([texts[row] for row in taught]), wanted[taught], seed)
    base, uniform = trainer.plain("base"), trainer.plain("uniform", "uniform")
    adversary = trainer.adversary(base, divergence)
    models = {
        "base": base,
        "uniform": uniform,
        **{f"seed {at}": trainer.plain(f"seed {at}") for at in range(1, other_seeds + 1)},
        "adversary": adversary,
        "MLP, own weights": trainer.guided(None),
        "MLP, uniform weights": trainer.guided(uniform),
        "MLP, base weights": trainer.guided(base),
        "MLP, adversary's weights": trainer.guided(adversary),
    }
    held_out = Corpus([texts[row] for row in asked], trainer.corpus.tokenizer)
    rows = [_measured(own, base, held_out, wanted[asked]) for own in models.values()]
    return pd.DataFrame(rows, pd.Index(models, name="model"), ["agreement", "tvd", "jsd"])


@dataclass(frozen=True)
class _Trainer:
    corpus: Corpus
    wanted: Tensor
    seed: int

    def plain(self, name: str, kind: Kind = "softmax") -> Network:
        return self._fitted(name, kind, self._error)

    def guided(self, guide: Network | None) -> Network:
        """It sees each word alone, so all that it knows of their context is in the weights."""
        return self._fitted("guided", "softmax", self._error, guide, reads_words_alone=True)

    def adversary(self, base: Network, divergence: float) -> Network:
        def loss(rows: Tensor, batch: Batch, own: Output) -> Tensor:
            real = base(batch)
            moved: Tensor = tvd(own.logits.softmax(1), real.logits.softmax(1))
            return (moved - divergence * kl(own.weights, real.weights)).mean()

        return self._fitted("adversary", "softmax", loss)

    def _error(self, rows: Tensor, batch: Batch, own: Output) -> Tensor:
        return nn.functional.cross_entropy(own.logits, self.wanted[rows])

    def _fitted(
        self,
        name: str,
        kind: Kind,
        loss: Callable[[Tensor, Batch, Output], Tensor],
        guide: Network | None = None,
        *,
        reads_words_alone: bool = False,
    ) -> Network:
        rng, classes = stream(self.seed, name), self.wanted.shape[1]
        model = Classifier(self.corpus, classes, kind, rng, reads_words_alone=reads_words_alone)

        def network(batch: Batch) -> Output:
            output: Output = model(batch, imposed=guide(batch).weights if guide else None)
            return output

        fit(model, self.corpus, lambda rows, batch, _: loss(rows, batch, network(batch)), rng)
        return network


def _measured(model: Network, base: Network, corpus: Corpus, wanted: Tensor) -> list[float]:
    sums = torch.zeros(3)
    for rows, batch in corpus.in_order():
        own, real = model(batch), base(batch)
        agrees = own.logits.argmax(1) == wanted[rows].argmax(1)
        moved = tvd(own.logits.softmax(1), real.logits.softmax(1))
        sums += torch.stack([agrees, moved, jsd(own.weights, real.weights)]).sum(1)
    return [own / len(corpus) for own in sums.tolist()]
