"""Picks texts whose explanations will show the most important concepts and words, and few others.

The survey's effects only suggest candidates, since a word's effect differs from text to text. Each
candidate is then tried without each of its words. Nothing here depends on the seed.
"""

import math

import numpy as np
from scipy import sparse

from xdl_monitor.data.sample import Ints, Mask
from xdl_monitor.explainers.pick import focused_cover
from xdl_monitor.modalities.text.survey import Survey

# By chance, an explanation may show a word with this share of its last word's weight in its place.
_CLOSE_BEHIND = 0.8


def pick_texts(survey: Survey, budget: int, words_shown: int, queries: int) -> list[int]:
    """Return up to `budget` texts, having tried as many candidates as the `queries` allow."""
    expected = survey.expected_sizes()
    features = np.array([survey.index.concept_of.get(w, w) for w in range(expected.shape[1])])
    importance = np.sqrt(_top_words(expected, features, words_shown).mean(axis=0))
    # Explanations overlap, so together they can show about half as many features as words.
    wanted = survey.largest_first(importance)[: math.ceil(budget * words_shown / 2)]

    def shown(sizes: sparse.csr_array) -> tuple[Mask, Ints]:
        """Return which wanted features each text would show, and how many others it might."""
        likely = _top_words(sizes, features, words_shown)
        possible = _top_words(sizes, features, words_shown, _CLOSE_BEHIND)
        others = np.diff(possible.indptr) - np.diff(possible[:, wanted].indptr)
        return likely[:, wanted].toarray() > 0, others

    def best_of(is_offered: Mask) -> list[int]:
        return focused_cover(covers & is_offered[:, None], importance[wanted], strays, budget)

    covers, strays = shown(expected)
    words, is_tried = np.diff(expected.indptr), np.zeros(len(strays), bool)
    while (candidates := best_of(~is_tried)) and words[candidates].sum() <= queries:
        queries -= words[candidates].sum()
        covers[candidates], strays[candidates] = shown(survey.measured_sizes(candidates))
        is_tried[candidates] = True
    picked: list[int] = survey.rows[best_of(is_tried) or candidates].tolist()
    return picked


def _top_words(
    sizes: sparse.csr_array, features: Ints, count: int, slack: float = 1
) -> sparse.csr_array:
    """Sum each text's `count` largest sizes by feature, and any within `slack` of the last."""
    lengths = np.diff(sizes.indptr)
    texts, is_long = np.repeat(np.arange(len(lengths)), lengths), lengths >= count
    descending = sizes.data[np.lexsort((-sizes.data, texts))]
    last = np.zeros(len(lengths))
    last[is_long] = descending[sizes.indptr[:-1][is_long] + count - 1]
    is_kept = (sizes.data > 0) & (sizes.data >= slack * last[texts])
    places = texts[is_kept], features[sizes.indices[is_kept]]
    return sparse.csr_array((sizes.data[is_kept], places), sizes.shape)
