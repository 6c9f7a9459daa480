"""The table of the Explanation Game: how well does each explainer get an answer across?"""

import tempfile
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import torch

from benchmarks.attention.reviews import TAUGHT, shuffled
from benchmarks.printing import Row
from xdl_attention import StandIn, train_explainer, train_stand_in
from xdl_attention.learning.corpus import Corpus
from xdl_monitor import assess
from xdl_monitor.checks.faithfulness.communication import layperson_guesses
from xdl_monitor.extension import STOP_WORDS, Ints

_K = 3

Weighted = list[list[tuple[str, float]]]


def table() -> Iterator[Row]:
    texts, labels = shuffled()
    rng = np.random.default_rng(0)
    for kind in ("softmax", "entmax", "sparsemax", "bernoulli", "hardkuma"):
        model = train_stand_in(texts[:TAUGHT], labels[:TAUGHT], kind)
        scores, own = model.predict_proba(texts), model.explain(texts)
        answers, senders = scores.argmax(axis=1), {}
        if kind == "softmax":
            joint = train_explainer(texts[:TAUGHT], scores[:TAUGHT])
            senders = {
                "random": [[(word, rng.random()) for word, _ in text] for text in own],
                "erasure, k steps": _by_an_audit(model, texts, "erasure", _K),
                "leave-one-out": _by_an_audit(model, texts, "leave-one-out", 100),
                "gradient": _gradient(model, texts),
                "joint": joint.explain(texts),
                "joint, told the answer": joint.explain(texts, answers.tolist()),
            }
        if kind in ("softmax", "entmax", "sparsemax"):
            senders["top-k attention"] = own
        for name, weighted in senders.items():
            yield {"Classifier": kind, "Explainer": name} | _played(weighted, _K, answers, labels)
        if kind != "softmax":
            yield {"Classifier": kind, "Explainer": "selected"} | _played(
                own, None, answers, labels
            )


def _played(weighted: Weighted, most: int | None, answers: Ints, labels: Ints) -> Row:
    messages = [_message(own)[:most] for own in weighted]
    guesses = layperson_guesses(messages[:TAUGHT], answers[:TAUGHT], messages[TAUGHT:])
    pairs = {
        "Its accuracy": (answers[TAUGHT:], labels[TAUGHT:]),
        "CSR": (guesses, answers[TAUGHT:]),
        "Layperson's accuracy": (guesses, labels[TAUGHT:]),
    }
    shares: Row = {name: f"{100 * np.mean(a == b):.1f}" for name, (a, b) in pairs.items()}
    return shares | {"Words": f"{np.mean([len(own) for own in messages[TAUGHT:]]):.1f}"}


def _message(tokens: list[tuple[str, float]]) -> list[str]:
    ranked = (word for word, weight in sorted(tokens, key=lambda own: -abs(own[1])) if weight)
    return [word for word in dict.fromkeys(ranked) if word.isalnum() and word not in STOP_WORDS]


def _by_an_audit(model: StandIn, texts: Sequence[str], method: str, words: int) -> Weighted:
    settings = {
        "traffic": {"kind": "text", "sample": len(texts)},
        "explain": {"method": method, "rows": len(texts), "features": words, "picks": 0},
        "anchors": {"rows": 0},
        "summaries": {"prototypes": 0},
        "checks": {"only": []},
    }
    with tempfile.TemporaryDirectory() as folder:
        result = assess(model.export(folder), pd.DataFrame({"text": texts}), settings)
    in_order = sorted(result.explanations, key=lambda own: int(own.row))
    return [[(part.feature, part.weight) for part in own.weights] for own in in_order]


def _gradient(model: StandIn, texts: Sequence[str]) -> Weighted:
    """Gradient × input, which is the slope of the log-odds in a factor on each embedding."""
    corpus, classifier, slopes = Corpus(texts, model._tokenizer), model._classifier, []
    for _, batch in corpus.in_order():
        factors = torch.zeros(batch.ids.shape, requires_grad=True)
        growth = factors[..., None] * classifier.embedding(batch.ids)
        classifier(batch, hint=growth).logits.diff().sum().backward()
        assert factors.grad is not None
        slopes += list(factors.grad.numpy())
    return corpus.by_token(slopes)
