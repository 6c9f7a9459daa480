"""The explainer and the layperson of the Explanation Game (Treviso and Martins, 2020).

They are trained together, so they could agree on a code that explains nothing. Four guards stand
in the way: stop words and punctuation are barred, the layperson is linear in a bag of words, the
explainer seldom hears the answer, and what it attends to must reproduce the model's state.
"""

from collections.abc import Sequence
from operator import itemgetter

import numpy as np
import torch
from numpy.typing import ArrayLike
from tokenizers import Tokenizer
from torch import Tensor, nn

from xdl_attention.learning.classifier import WIDTH, Classifier, Output, fit
from xdl_attention.learning.corpus import UNKNOWN, Batch, Corpus, targets
from xdl_monitor.extension import STOP_WORDS, Floats, InputError, Ints, stream

_SUREST = 1e-4
_LAYPERSON_SCALE = 10  # a word's coefficient moves only in the few steps that send the word


class _Players(nn.Module):
    def __init__(self, corpus: Corpus, classes: int, state: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.explainer = Classifier(corpus, state, "sparsemax", rng)
        words = [w for w, _ in sorted(corpus.tokenizer.get_vocab().items(), key=itemgetter(1))]
        self.may_send = torch.tensor([w not in STOP_WORDS and w[0].isalnum() for w in words])
        self.may_send[UNKNOWN] = False
        self.hints = nn.Parameter(torch.zeros(classes, WIDTH))
        self.coefficients = nn.Parameter(torch.zeros(len(words), classes))
        self.bias = nn.Parameter(torch.zeros(classes))

    def forward(self, batch: Batch, told: Tensor) -> tuple[Output, Tensor]:
        """The explainer's output, and what each token of its message says for each class.

        `told` is one-hot for a row whose answer the explainer hears, and 0 for the others.
        """
        hint = (told @ self.hints)[:, None]
        sent = self.explainer(batch, allowed=self.may_send[batch.ids], hint=hint)
        heard = nn.functional.embedding(batch.ids, self.coefficients)
        return sent, _LAYPERSON_SCALE * sent.weights[..., None] * heard


class JointExplainer:
    """Made by `train_explainer`. It explains a text in one forward pass, without the model."""

    def __init__(
        self, players: _Players, tokenizer: Tokenizer, classes: tuple[object, ...]
    ) -> None:
        self._players, self._tokenizer, self.classes = players, tokenizer, classes

    def explain(
        self, texts: Sequence[str], answers: Sequence[object] | None = None
    ) -> list[list[tuple[str, float]]]:
        """Each text's tokens with their share of the message, which is 0 for most of them.

        `answers` has the model's class for each text. Given those, the explainer picks words that
        bear the answer out, even where they are not why the model gave it.
        """
        corpus = Corpus(texts, self._tokenizer)
        return corpus.by_token([weights for weights, _ in self._messages(corpus, answers)])

    def _effects(self, texts: Sequence[str]) -> list[tuple[Ints, Floats]]:
        """Each text's tokens as spans, and what the layperson takes each to say for each class."""
        corpus = Corpus(texts, self._tokenizer)
        pairs = zip(corpus.spans, self._messages(corpus, None), strict=True)
        return [(spans, says[: len(spans)]) for spans, (_, says) in pairs]

    def _messages(
        self, corpus: Corpus, answers: Sequence[object] | None
    ) -> list[tuple[Floats, Floats]]:
        told = torch.zeros(len(corpus), len(self.classes))
        if answers is not None:
            if len(answers) != len(corpus) or not set(answers) <= set(self.classes):
                raise InputError(f"answers must have one of {self.classes} for each text.")
            told[range(len(corpus)), [self.classes.index(own) for own in answers]] = 1
        messages: list[tuple[Floats, Floats]] = []
        for rows, batch in corpus.in_order():
            sent, says = self._players(batch, told[rows])
            messages += zip(sent.weights.numpy(), says.numpy(), strict=True)
        return messages


def train_explainer(
    texts: Sequence[str],
    predictions: ArrayLike,
    *,
    states: ArrayLike | None = None,
    faithfulness: float = 1.0,
    told: float = 0.2,
    seed: int = 0,
) -> JointExplainer:
    """Train an explainer whose messages let a layperson guess the `predictions`.

    The loss adds `faithfulness` times its squared error in reproducing the model's `states`, which
    have a row for each text and by default are the log-probabilities. Its chance of hearing the
    answer rises from 0 to `told` as training goes on.
    """
    if not (0 <= told <= 1 and 0 <= faithfulness < np.inf):
        raise InputError("told must be from 0 to 1, and faithfulness a number of at least 0.")
    corpus, rng = Corpus(texts), stream(seed, "game")
    wanted, classes = targets(predictions, len(corpus))
    inner = _standardised(
        wanted.clamp(min=_SUREST).log() if states is None else states, len(wanted)
    )
    answers = nn.functional.one_hot(wanted.argmax(1), len(classes)).float()
    players = _Players(corpus, len(classes), inner.shape[1], rng)

    def loss(rows: Tensor, batch: Batch, progress: float) -> Tensor:
        hears = torch.rand(len(rows), 1, generator=players.explainer.noise) < told * progress
        sent, says = players(batch, answers[rows] * hears)
        misses = nn.functional.cross_entropy(says.sum(1) + players.bias, wanted[rows])
        return misses + faithfulness * nn.functional.mse_loss(sent.logits, inner[rows])

    fit(players, corpus, loss, rng)
    return JointExplainer(players, corpus.tokenizer, classes)


def _standardised(states: ArrayLike | Tensor, rows: int) -> Tensor:
    given = np.asarray(states)
    is_matrix = given.ndim == 2 and len(given) == rows and given.dtype.kind in "fiu"
    if not is_matrix or not np.isfinite(given).all():
        raise InputError("states must have a row of finite numbers for each text.")
    centred = given - given.mean(axis=0)
    return torch.tensor(centred / (centred.std() or 1), dtype=torch.float32)
