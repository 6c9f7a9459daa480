"""Estimates every word's effect over a whole sample of texts, for a few thousand queries.

A regression of the scores on the words costs no queries, but confuses words that go together. So
the words that it ranks highest are also removed from a few texts each. Nothing here depends on the
seed or on the order of the rows.
"""

import zlib
from collections.abc import Callable, Iterable

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from xdl_monitor.data.sample import Floats, Ints
from xdl_monitor.explainers.pick import ONE_WORD
from xdl_monitor.modalities.text.concepts import ConceptIndex

_TEXTS_PER_PROBE = 4
# Each text's vector has length 1, so this shrinks a word that few texts have.
_DAMPING = 0.3
_REGRESSION_STEPS = 30
_MAX_DIRECTIONS = 8
_DECIMALS = 6


class Survey:
    """Each word's effect on the `margins`, with at most `queries` calls to `margins_of` texts.

    `rows` has the texts in an order of their own, whatever the sample's.
    """

    def __init__(
        self,
        index: ConceptIndex,
        margins: Floats,
        margins_of: Callable[[Iterable[str]], Floats],
        queries: int,
    ) -> None:
        self.index, self._margins, self._margins_of = index, margins, margins_of
        texts = [document.text.encode(errors="surrogatepass") for document in index.documents]
        self.rows = np.argsort(list(map(zlib.crc32, texts)), kind="stable")
        self._design = _design(index, self.rows)
        self._by_word = self._design.tocsc()
        centred = margins[self.rows] - margins[self.rows].mean(axis=0)
        directions = np.linalg.svd(centred, full_matrices=False)[2].T
        self._directions = directions[:, : np.clip(margins.shape[1] - 1, 1, _MAX_DIRECTIONS)]
        self._fitted = self._regress(centred @ self._directions)
        self._effects = self._fitted.copy()
        words, rows, amounts = self._probes(queries)
        if len(words):
            self._refit(words, amounts, self._changes(rows, words))

    def ranking(self) -> list[int]:
        """Return the words and concepts that move the scores, by the variance that they add.

        The larger estimate counts, since a few removals can miss an effect that few texts show.
        """
        estimates = self._fitted, self._effects
        variances = np.maximum(*map(self._variances, estimates))
        for concept, members in self.index.members.items():
            amounts = self._by_word[:, members]
            whole = max((amounts @ effects[members]).var(axis=0).sum() for effects in estimates)
            variances[concept] = whole if variances[members].max() < ONE_WORD * whole else 0
        return self.largest_first(variances)

    def expected_sizes(self) -> sparse.csr_array:
        """Return the size of each word's effect on each of the `rows`, at no cost in queries."""
        sizes = self._design.copy()
        sizes.data *= np.linalg.norm(self._effects, axis=1)[sizes.indices]
        return sizes

    def measured_sizes(self, places: list[int]) -> sparse.csr_array:
        """Return the same for the texts at these `places` in `rows`, by removing each word."""
        sizes = self._design[places]
        rows = np.repeat(self.rows[places], np.diff(sizes.indptr))
        sizes.data = np.linalg.norm(self._changes(rows, sizes.indices), axis=1)
        return sizes

    def largest_first(self, values: Floats) -> list[int]:
        """Order the terms with a value. Names break ties, as positions follow the rows' order."""
        shares = np.round(values / (values.max() or 1), _DECIMALS).tolist()
        terms = np.flatnonzero(shares).tolist()
        return sorted(terms, key=lambda term: (-shares[term], self.index.names[term]))

    def _regress(self, targets: Floats) -> Floats:
        """Fit the words in the order of their names, since the solver magnifies rounding errors."""
        words = sorted(np.unique(self._design.indices).tolist(), key=self.index.names.__getitem__)
        design = self._by_word[:, words]
        fitted = np.zeros((len(self.index.names), targets.shape[1]))
        for column, target in enumerate(targets.T):
            fitted[words, column] = lsqr(design, target, _DAMPING, iter_lim=_REGRESSION_STEPS)[0]
        return fitted

    def _changes(self, rows: Ints, words: Ints) -> Floats:
        """Return how much each word adds to the margins of its row."""
        texts = (self.index.without(row, [word]) for row, word in zip(rows, words, strict=True))
        return np.asarray((self._margins[rows] - self._margins_of(texts)) @ self._directions)

    def _probes(self, queries: int) -> tuple[Ints, Ints, Floats]:
        """Return the word, the text and the word's amount in it, for each removal to make."""
        by_word, ranked = self._by_word, self.largest_first(self._variances(self._fitted))
        entries = [
            (word, entry)
            for word in ranked[:queries]
            for entry in range(*by_word.indptr[word : word + 2])[:_TEXTS_PER_PROBE]
        ]
        words, chosen = np.array(entries[:queries], int).reshape(-1, 2).T
        return words, self.rows[by_word.indices[chosen]], by_word.data[chosen]

    def _refit(self, words: Ints, amounts: Floats, changes: Floats) -> None:
        """Replace the regression's effects by those that the removals show."""
        starts = np.flatnonzero(np.diff(words, prepend=-1))
        totals = np.add.reduceat(amounts, starts)[:, None]
        self._effects[words[starts]] = np.add.reduceat(changes, starts) / totals

    def _variances(self, effects: Floats) -> Floats:
        spread = (self._design**2).mean(axis=0) - self._design.mean(axis=0) ** 2
        return np.asarray(spread * (effects**2).sum(axis=1))


def _design(index: ConceptIndex, rows: Ints) -> sparse.csr_array:
    """Return the root of each word's share of each text, as a word sways a short text more."""
    texts = [index.documents[row].words for row in rows.tolist()]
    lengths = np.array(list(map(len, texts)))
    places = np.repeat(np.arange(len(rows)), lengths), np.concatenate(texts)
    shape = len(rows), len(index.names)
    return sparse.csr_array((1 / lengths[places[0]], places), shape).sqrt()
