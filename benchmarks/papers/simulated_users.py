"""The LIME paper's three experiments with simulated users. Results are in percent."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score

from benchmarks.media import marks
from benchmarks.papers.explainers import EXPLAINERS, Account, ours_with_picks
from benchmarks.papers.reviews import (
    DOMAINS,
    Classifier,
    Reviews,
    black_boxes,
    transparent_models,
    without,
)
from benchmarks.printing import Row

_TEXTS = 100
_TRUST_RUNS = 100
_NOISY_WORDS = [f"noisy{at}" for at in range(10)]
_FORESTS = 100
_SHOWN = (5, 10, 20, 30)
_RANDOM_PICKS = 50


def recall() -> Iterator[Row]:
    """Of the words that a transparent model really uses, the share that an explanation has."""
    for domain in DOMAINS:
        train, test = Reviews.split(domain)
        texts = test.texts[:_TEXTS]
        for name, model in transparent_models(train, texts):
            found = {method: explain(model, texts) for method, explain in EXPLAINERS.items()}
            used = model.true_words(texts)
            felt = [
                {w for w in own if _matters(w, t, model)}
                for own, t in zip(used, texts, strict=True)
            ]
            for words, truths in ("used", used), ("that can move the score", felt):
                recalls = {method: _recall(own, truths) for method, own in found.items()}
                yield {"Model": f"{domain}, {name}", "Words": words, **recalls}


def _recall(accounts: Sequence[Account], truths: Sequence[set[str]]) -> float:
    pairs = zip(accounts, truths, strict=True)
    return 100 * float(
        np.mean([len(true & {*own.weights}) / len(true) for own, true in pairs if true])
    )


def _matters(word: str, text: str, model: Classifier) -> bool:
    """A tree can ask about a word, and then answer alike either way."""
    rng, others = np.random.default_rng(0), without(text, {word}).split()
    rests = [
        " ".join(np.compress(rng.random(len(others)) < share, others))
        for share in np.linspace(0, 1, 100)
    ]
    return bool((model(rests) != model([f"{rest} {word}" for rest in rests])).any())


def trust() -> Iterator[Row]:
    """An answer deserves trust if it survives the removal of a random quarter of all words."""
    for domain in DOMAINS:
        train, test = Reviews.split(domain)
        texts, rng = test.texts[:_TEXTS], np.random.default_rng(0)
        words = np.unique(" ".join(texts).split())
        doubts = [set(words[rng.random(len(words)) < 0.25]) for _ in range(_TRUST_RUNS)]
        for name, model in black_boxes(train):
            given = model.answers(texts)
            deserved = [model.answers([without(t, own) for t in texts]) == given for own in doubts]
            row: Row = {"Model": f"{domain}, {name}"}
            for method, explain in EXPLAINERS.items():
                accounts = explain(model, texts)
                trusted = ([account.is_trusted(own) for account in accounts] for own in doubts)
                row[method] = 100 * float(np.mean(list(map(f1_score, deserved, trusted))))
            yield row


def choosing() -> Iterator[Row]:
    """How often a user who is shown so many explanations chooses the better of two forests."""
    rng = np.random.default_rng(0)
    for domain in DOMAINS:
        train, test = Reviews.split(domain)
        train, validation = _noisy(train, rng, (0.1, 0.2)).cut(len(train.texts) * 4 // 5)
        gaps = np.array(list(_gaps_in_mistrust(train, validation, _noisy(test, rng, (0.1, 0.1)))))
        right = 100 * ((np.sign(gaps) + 1) / 2).mean(axis=0)
        for pick, shares in ("Submodular", right[0]), ("Random", right[1:].mean(axis=0)):
            by_shown = {f"{shown} shown": own for shown, own in zip(_SHOWN, shares, strict=True)}
            yield {"Reviews": domain, "Pairs": len(gaps), "Pick": pick} | by_shown


def _noisy(reviews: Reviews, rng: np.random.Generator, rates: tuple[float, float]) -> Reviews:
    """Half of the words follow each class."""
    turned = [rates, rates[::-1]] * (len(_NOISY_WORDS) // 2)
    has = np.column_stack([marks(reviews.labels, own, rng, holds=True) for own in turned])
    added = (np.compress(own, _NOISY_WORDS) for own in has)
    texts = [" ".join([text, *own]) for text, own in zip(reviews.texts, added, strict=True)]
    return Reviews(texts, reviews.labels)


def _gaps_in_mistrust(train: Reviews, validation: Reviews, test: Reviews) -> Iterator[np.ndarray]:
    """For each pair that only the test set tells apart, the worse one's less the better one's."""
    forests = [
        Classifier(RandomForestClassifier(30, random_state=seed), train) for seed in range(_FORESTS)
    ]
    seen, real = ({own: own.accuracy(part) for own in forests} for part in (validation, test))
    mistrust = cache(lambda forest: _mistrust(forest, validation.texts))
    for worse, better in combinations(sorted(forests, key=real.__getitem__), 2):
        if abs(seen[worse] - seen[better]) <= 0.001 and real[better] - real[worse] >= 0.05:
            yield mistrust(worse) - mistrust(better)


def _mistrust(forest: Classifier, texts: Sequence[str]) -> np.ndarray:
    """By pick, the submodular one first, and by the number shown."""
    accounts, submodular = ours_with_picks(forest, texts, samples=500, picks=max(_SHOWN))
    rng = np.random.default_rng(0)
    picks = [submodular, *(rng.permutation(len(texts)).tolist() for _ in range(_RANDOM_PICKS))]
    return np.array([[_mistrusted(accounts, own[:shown]) for shown in _SHOWN] for own in picks])


def _mistrusted(accounts: Sequence[Account], shown: Sequence[int]) -> int:
    noticed = {word for at in shown for word in accounts[at].weights if word in _NOISY_WORDS}
    return sum(not account.is_trusted(noticed) for account in accounts)
