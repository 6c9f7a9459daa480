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
    divergence: float = 0.02,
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
    models: dict[str, Network] = {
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

    def plain(self, name: str, kind: Kind = "softmax") -> Classifier:
        model = self._untrained(name, kind)
        self._imitate(model, model, name)
        return model

    def guided(self, guide: Network | None) -> Network:
        """It sees each word alone, so all that it knows of their context is in the weights."""
        model = self._untrained("guided", "softmax", reads_words_alone=True)

        def network(batch: Batch) -> Output:
            output: Output = model(batch, imposed=guide(batch).weights if guide else None)
            return output

        self._imitate(model, network, "guided")
        return network

    def adversary(self, base: Classifier, divergence: float) -> Classifier:
        """It starts as the base but for its attention, and has no dropout to blur its copy."""
        model = self._untrained("adversary", "softmax").eval()
        shared = {n: own for n, own in base.state_dict().items() if not n.startswith("scorer")}
        model.load_state_dict(shared, strict=False)
        model.embedding.requires_grad_(False)  # or it would learn the texts by heart

        def loss(rows: Tensor, batch: Batch, progress: float) -> Tensor:
            own, real = model(batch), base(batch)
            moved: Tensor = tvd(own.logits.softmax(1), real.logits.softmax(1))
            return (moved - divergence * kl(own.weights, real.weights)).mean()

        fit(model, self.corpus, loss, stream(self.seed, "adversary", "steps"))
        return model

    def _untrained(self, name: str, kind: Kind, *, reads_words_alone: bool = False) -> Classifier:
        rng, classes = stream(self.seed, name), self.wanted.shape[1]
        return Classifier(self.corpus, classes, kind, rng, reads_words_alone=reads_words_alone)

    def _imitate(self, model: Classifier, network: Network, name: str) -> None:
        def loss(rows: Tensor, batch: Batch, progress: float) -> Tensor:
            return nn.functional.cross_entropy(network(batch).logits, self.wanted[rows])

        fit(model, self.corpus, loss, stream(self.seed, name, "steps"))


def _measured(model: Network, base: Network, corpus: Corpus, wanted: Tensor) -> list[float]:
    sums = torch.zeros(3)
    for rows, batch in corpus.in_order():
        own, real = model(batch), base(batch)
        agrees = own.logits.argmax(1) == wanted[rows].argmax(1)
        moved = tvd(own.logits.softmax(1), real.logits.softmax(1))
        sums += torch.stack([agrees, moved, jsd(own.weights, real.weights)]).sum(1)
    return [own / len(corpus) for own in sums.tolist()]
