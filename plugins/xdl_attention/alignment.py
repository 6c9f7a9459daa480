"""From a model's tokens to the words that the engine explains."""

import numpy as np

from xdl_monitor.extension import Floats, Ints, Text


class Alignment:
    """`words` has the word that each token begins in, or −1 if it is in none.

    `seen` are the parts that have a token: those of a truncated text's end have none.
    """

    def __init__(self, text: Text, spans: Ints) -> None:
        self.text = text
        starts, ends = np.vstack([text.spans, [len(text.text), len(text.text) + 1]]).T
        first = np.searchsorted(ends, spans[:, 0], side="right")
        self.words = np.where(starts[first] < spans[:, 1], first, -1)
        self._is_in_word = self.words >= 0
        self._parts = text.parts[self.words[self._is_in_word]]
        self.seen = np.unique(self._parts)

    def by_part(self, by_token: Floats) -> Floats:
        """Summed over a word's tokens and over its repeats, which are hidden together."""
        parts = self.text.parts.max(initial=-1) + 1
        return np.bincount(self._parts, by_token[self._is_in_word], parts).astype(float)
