"""Tells held-out texts from training texts, by what the model makes of their rarest words.

A model of words learns a rare word from the few texts that have it. So such words alone give a
training text's outcome away, and say little of any other's. That holds whatever today's outcomes.
"""

from collections import Counter

import numpy as np

from xdl_monitor.checks.performance.predictions import CHANCE_AUC, Predictions
from xdl_monitor.data.sample import Floats, Mask
from xdl_monitor.perturbation.space import Space

_MAX_TEXTS_WITH_WORD = 3
_MAX_PROBES, _MIN_ANSWERED = 300, 50
# Trees and short vocabularies ignore rare words, so their silence shows nothing.
_MIN_SHARE_ANSWERED = 1 / 3
# Of the model's lead over chance, rare words keep up to half in held-out texts. In training texts
# they keep three quarters or more.
_MAX_LEAD_KEPT = 0.65
# A pretrained network can learn its texts by heart without leaning on their rare words.
_NEARLY_PERFECT_AUC = 0.99
_ONE_SIDED_95 = 1.645


def is_held_out(reference: Predictions, today: Predictions) -> bool:
    """Return whether the reference is of texts that the model clearly did not learn from."""
    space, whole = reference.cohort.space, reference.auc
    if space.text(0) is None or whole is None or whole.value >= _NEARLY_PERFECT_AUC:
        return False
    scores, is_probed = _scores_of_rare_words(reference, today)
    if is_probed.sum() < _MIN_ANSWERED:
        return False
    # The commonest score is the one for a text in which the model knows no word.
    distinct, counts = np.unique(scores[is_probed], axis=0, return_counts=True)
    is_answered = is_probed & (scores != distinct[counts.argmax()]).any(axis=1)
    if is_answered.sum() < max(_MIN_ANSWERED, _MIN_SHARE_ANSWERED * is_probed.sum()):
        return False
    if (of_rare_words := reference.auc_of(scores, is_answered)) is None:
        return False
    value, error = reference.estimate(of_rare_words)
    return value + _ONE_SIDED_95 * error - CHANCE_AUC < _MAX_LEAD_KEPT * (whole.value - CHANCE_AUC)


def _scores_of_rare_words(reference: Predictions, today: Predictions) -> tuple[Floats, Mask]:
    """Score evenly spaced texts with only their rare words, and say which texts those are."""
    space = reference.cohort.space
    texts = _words(space)
    counts = Counter(word for words in texts for word in words)
    seen_today = {word for words in _words(today.cohort.space) for word in words}
    rare = {word for word, n in counts.items() if n <= _MAX_TEXTS_WITH_WORD} - seen_today
    masks = [np.array([[word in rare for word in words]], bool) for words in texts]
    usable = np.flatnonzero(reference.is_known & [mask.any() for mask in masks])
    size = min(len(usable), _MAX_PROBES, space.query_limit)
    is_probed, scores = np.zeros(len(texts), bool), np.zeros_like(space.scores)
    if size:
        is_probed[usable[np.linspace(0, len(usable) - 1, size).astype(int)]] = True
        asked = (mask[is_asked] for mask, is_asked in zip(masks, is_probed[:, None], strict=True))
        scores[is_probed] = np.vstack(space.keeping(asked, seed=0))
    return scores[reference.is_known], is_probed[reference.is_known]


def _words(space: Space) -> list[list[str]]:
    """Return the word that each part of each text is."""
    words = []
    for text in filter(None, map(space.text, range(len(space.scores)))):
        firsts = text.spans[np.unique(text.parts, return_index=True)[1]]
        words.append([text.text[start:end].lower() for start, end in firsts.tolist()])
    return words
