"""Estimates every word's effect over a whole sample of texts, for a few thousand queries.

A regression of the scores on the words costs no queries, but confuses words that go together. So
the words that it ranks highest are also removed from a few texts each. Nothing here depends on the
seed or on the order of the rows.
"""

import math
import zlib
from collections.abc import Callable, Iterable

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from xdl_monitor.data.sample import Floats, Ints
from xdl_monitor.explainers.pick import ONE_WORD, focused_cover
from xdl_monitor.modalities.text.concepts import ConceptIndex

_TEXTS_PER_PROBE = 4
# Each text's vector has length 1, so this shrinks a word that few texts have.
_DAMPING = 0.3
_REGRESSION_STEPS = 30
_MAX_DIRECTIONS = 8
_DECIMALS = 6
# By chance, an explanation may show a word with this share of its last word's weight in its place.
_CLOSE_BEHIND = 0.5


class Survey:
    """Each word's effect on the `margins`, with at most `queries` calls to `margins_of` texts."""

    def __init__(
        self,
        index: ConceptIndex,
        margins: Floats,
        margins_of: Callable[[Iterable[str]], Floats],
        queries: int,
    ) -> None:
        self._index = index
        texts = [document.text.encode(errors="surrogatepass") for document in index.documents]
        self._rows = np.argsort(list(map(zlib.crc32, texts)), kind="stable")
        self._design = _design(index, self._rows)
        self._by_word = self._design.tocsc()
        centred = margins[self._rows] - margins.mean(axis=0)
        directions = np.linalg.svd(centred, full_matrices=False)[2].T
        directions = directions[:, : np.clip(margins.shape[1] - 1, 1, _MAX_DIRECTIONS)]
        fits = (
            lsqr(self._design, column, _DAMPING, iter_lim=_REGRESSION_STEPS)[0]
            for column in (centred @ directions).T
        )
        self._fitted = np.column_stack(list(fits))
        self._effects = self._fitted.copy()
        words, rows, amounts = self._probes(queries)
        if len(words):
            probed = margins_of(index.without(r, [w]) for r, w in zip(rows, words, strict=True))
            self._refit(words, amounts, (margins[rows] - probed) @ directions)

    def ranking(self) -> list[int]:
        """Return the words and concepts that move the scores, by the variance that they add.

        The larger estimate counts, since a few removals can miss an effect that few texts show.
        """
        estimates = self._fitted, self._effects
        variances = np.maximum(*map(self._variances, estimates))
        for concept, members in self._index.members.items():
            amounts = self._by_word[:, members]
            whole = max((amounts @ effects[members]).var(axis=0).sum() for effects in estimates)
            variances[concept] = whole if variances[members].max() < ONE_WORD * whole else 0
        return self._largest_first(variances)

    def picks(self, budget: int, words_shown: int) -> list[int]:
        """Return texts whose top words should cover the most important concepts and other words."""
        sizes = (self._design * np.linalg.norm(self._effects, axis=1)).tocoo()
        features = np.array([self._index.concept_of.get(w, w) for w in range(sizes.shape[1])])

        def by_feature(least: Floats) -> sparse.csr_array:
            is_kept = (sizes.data > 0) & (sizes.data >= least[sizes.row])
            places = sizes.row[is_kept], features[sizes.col[is_kept]]
            return sparse.csr_array((sizes.data[is_kept], places), sizes.shape)

        last_shown = _nth_largest(sizes.tocsr(), words_shown)
        likely, possible = by_feature(last_shown), by_feature(_CLOSE_BEHIND * last_shown)
        importance = np.sqrt(likely.mean(axis=0))
        # Explanations overlap, so together they can show about half as many features as words.
        wanted = self._largest_first(importance)[: math.ceil(budget * words_shown / 2)]
        covers = likely[:, wanted].toarray() > 0
        strays = np.diff(possible.indptr) - np.diff(possible[:, wanted].indptr)
        picked = focused_cover(covers, importance[wanted], strays, budget)
        return [int(self._rows[place]) for place in picked]

    def _probes(self, queries: int) -> tuple[Ints, Ints, Floats]:
        """Return the word, the text and the word's amount in it, for each removal to make."""
        by_word, ranked = self._by_word, self._largest_first(self._variances(self._fitted))
        entries = [
            (word, entry)
            for word in ranked[:queries]
            for entry in range(*by_word.indptr[word : word + 2])[:_TEXTS_PER_PROBE]
        ]
        words, chosen = np.array(entries[:queries], int).reshape(-1, 2).T
        return words, self._rows[by_word.indices[chosen]], by_word.data[chosen]

    def _refit(self, words: Ints, amounts: Floats, changes: Floats) -> None:
        """Replace the regression's effects by those that the removals show."""
        starts = np.flatnonzero(np.diff(words, prepend=-1))
        totals = np.add.reduceat(amounts, starts)[:, None]
        self._effects[words[starts]] = np.add.reduceat(changes, starts) / totals

    def _variances(self, effects: Floats) -> Floats:
        spread = (self._design**2).mean(axis=0) - self._design.mean(axis=0) ** 2
        return np.asarray(spread * (effects**2).sum(axis=1))

    def _largest_first(self, values: Floats) -> list[int]:
        """Order the terms with a value. Names break ties, as positions follow the rows' order."""
        shares = np.round(values / (values.max() or 1), _DECIMALS).tolist()
        terms = np.flatnonzero(shares).tolist()
        return sorted(terms, key=lambda term: (-shares[term], self._index.names[term]))


def _design(index: ConceptIndex, rows: Ints) -> sparse.csr_array:
    """Return the root of each word's share of each text, as a word sways a short text more."""
    texts = [index.documents[row].words for row in rows.tolist()]
    lengths = np.array(list(map(len, texts)))
    places = np.repeat(np.arange(len(rows)), lengths), np.concatenate(texts)
    shape = len(rows), len(index.names)
    return sparse.csr_array((1 / lengths[places[0]], places), shape).sqrt()


def _nth_largest(matrix: sparse.csr_array, n: int) -> Floats:
    """Return the nth largest entry of each row, or 0 where there are fewer."""
    rows = np.split(matrix.data, matrix.indptr[1:-1])
    return np.array([np.sort(row)[-n] if len(row) >= n else 0.0 for row in rows])
