"""The words that the oracle reads and that exemplars may gain or lose."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.sparse import csr_array

from xdl_monitor.data.sample import Inputs, Ints
from xdl_monitor.modalities.text.sides import Sides

# A rarer word has no measurable effect, and a finding that named it could reveal who wrote it.
_MIN_INDEPENDENT_TEXTS = 5
_MAX_WORDS = 5000


class Lexicon:
    """The commonest words of some texts, in lower case. A *word* is a position in `names`.

    `bags` has a row for each text, with 1 for each word that it has.
    """

    def __init__(self, inputs: Inputs, clusters: Ints) -> None:
        self.sides = Sides.of(inputs)
        self.texts = self.sides.join(inputs)
        found, users = [self.names_in(text) for text in self.texts], defaultdict(set)
        for names, cluster in zip(found, clusters.tolist(), strict=True):
            for name in names:
                users[name].add(cluster)
        shared = [name for name in users if len(users[name]) >= _MIN_INDEPENDENT_TEXTS]
        self.names = sorted(shared, key=lambda name: (-len(users[name]), name))[:_MAX_WORDS]
        self._word_of = {name: word for word, name in enumerate(self.names)}
        self.bags = self._bags(found)
        self._located: dict[int, tuple[Ints, Ints]] = {}

    def names_in(self, text: str) -> set[str]:
        return set(self.sides.words(text)[1])

    def bags_of(self, texts: Iterable[str]) -> csr_array:
        return self._bags(map(self.names_in, texts))

    def words_in(self, row: int) -> Ints:
        return np.asarray(self.bags.indices[self.bags.indptr[row] : self.bags.indptr[row + 1]])

    def locate(self, row: int) -> tuple[Ints, Ints]:
        """Return the start and end of each word in a text, and which it is, or −1 if it is rare."""
        if row not in self._located:
            spans, names = self.sides.words(self.texts[row])
            words = [self._word_of.get(name, -1) for name in names]
            self._located[row] = spans, np.array(words, int)
        return self._located[row]

    def _bags(self, found: Iterable[set[str]]) -> csr_array:
        known = self._word_of
        rows = [sorted(known[name] for name in names if name in known) for names in found]
        return as_matrix(rows, len(self.names))


def as_matrix(rows: Sequence[Sequence[int] | Ints], words: int) -> csr_array:
    """Return a matrix with 1 for each of these words in each row."""
    starts = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    columns = np.fromiter((word for row in rows for word in row), np.int32)
    return csr_array((np.ones(len(columns)), columns, starts), (len(rows), words))
