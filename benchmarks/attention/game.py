"""The table of the Explanation Game: how well does each explainer get an answer across?"""

import tempfile
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import torch

from benchmarks.attention.reviews import TRAINING_ROWS, load_reviews
from benchmarks.printing import Row
from xdl_attention import StandIn, train_explainer, train_stand_in
from xdl_attention.learning.corpus import Corpus
from xdl_monitor import assess
from xdl_monitor.checks.faithfulness.communication import bags_of_words, layperson_guesses
from xdl_monitor.extension import STOP_WORDS, Ints

_MESSAGE_WORDS = 3

WordWeights = list[list[tuple[str, float]]]
"""For each text, its words and their weights."""


def table() -> Iterator[Row]:
    texts, labels = load_reviews()
    rng = np.random.default_rng(0)
    for kind in ("softmax", "entmax", "sparsemax", "bernoulli", "hardkuma"):
        model = train_stand_in(texts[:TRAINING_ROWS], labels[:TRAINING_ROWS], kind)
        scores, attention = model.predict_proba(texts), model.explain(texts)
        answers, senders = scores.argmax(axis=1), {}
        if kind == "softmax":
            joint = train_explainer(texts[:TRAINING_ROWS], scores[:TRAINING_ROWS])
            senders = {
                "random": [[(word, rng.random()) for word, _ in text] for text in attention],
                "erasure, k steps": _audit_weights(model, texts, "erasure", _MESSAGE_WORDS),
                "leave-one-out": _audit_weights(model, texts, "leave-one-out", 100),
                "gradient": _gradient_weights(model, texts),
                "joint": joint.explain(texts),
                "joint, told the answer": joint.explain(texts, answers.tolist()),
            }
        if kind in ("softmax", "entmax", "sparsemax"):
            senders["top-k attention"] = attention
        for name, weighted in senders.items():
            yield {"Classifier": kind, "Explainer": name} | _play(
                weighted, _MESSAGE_WORDS, answers, labels
            )
        if kind != "softmax":
            yield {"Classifier": kind, "Explainer": "selected"} | _play(
                attention, None, answers, labels
            )


def _play(weighted: WordWeights, max_words: int | None, answers: Ints, labels: Ints) -> Row:
    """Teach a layperson the model's answers from messages, and score it on unseen texts."""
    messages = [_message(words)[:max_words] for words in weighted]
    bags = bags_of_words(messages)
    guesses = layperson_guesses(bags[:TRAINING_ROWS], answers[:TRAINING_ROWS], bags[TRAINING_ROWS:])
    pairs = {
        "Its accuracy": (answers[TRAINING_ROWS:], labels[TRAINING_ROWS:]),
        "CSR": (guesses, answers[TRAINING_ROWS:]),
        "Layperson's accuracy": (guesses, labels[TRAINING_ROWS:]),
    }
    shares: Row = {name: f"{100 * np.mean(a == b):.1f}" for name, (a, b) in pairs.items()}
    return shares | {
        "Words": f"{np.mean([len(message) for message in messages[TRAINING_ROWS:]]):.1f}"
    }


def _message(tokens: list[tuple[str, float]]) -> list[str]:
    ranked = (word for word, weight in sorted(tokens, key=lambda pair: -abs(pair[1])) if weight)
    return [word for word in dict.fromkeys(ranked) if word.isalnum() and word not in STOP_WORDS]


def _audit_weights(model: StandIn, texts: Sequence[str], method: str, words: int) -> WordWeights:
    settings = {
        "traffic": {"kind": "text", "sample": len(texts)},
        "explain": {"method": method, "rows": len(texts), "features": words, "picks": 0},
        "anchors": {"rows": 0},
        "summaries": {"prototypes": 0},
        "checks": {"only": []},
    }
    with tempfile.TemporaryDirectory() as folder:
        result = assess(model.export(folder), pd.DataFrame({"text": texts}), settings)
    in_order = sorted(result.explanations, key=lambda explanation: int(explanation.row))
    return [[(part.feature, part.weight) for part in row.weights] for row in in_order]


def _gradient_weights(model: StandIn, texts: Sequence[str]) -> WordWeights:
    """Return gradient × input: the slope of the log-odds as each embedding is scaled."""
    corpus, classifier, slopes = Corpus(texts, model._tokenizer), model._classifier, []
    for _, batch in corpus.in_order():
        factors = torch.zeros(batch.ids.shape, requires_grad=True)
        growth = factors[..., None] * classifier.embedding(batch.ids)
        classifier(batch, hint=growth).logits.diff().sum().backward()
        assert factors.grad is not None
        slopes += list(factors.grad.numpy())
    return corpus.by_token(slopes)
