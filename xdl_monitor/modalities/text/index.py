"""An index of the words and forbidden patterns in some texts."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from xdl_monitor.config import PolicySettings
from xdl_monitor.data.sample import Ints
from xdl_monitor.modalities.text import words
from xdl_monitor.modalities.text.sides import Sides
from xdl_monitor.modalities.text.words import Document
from xdl_monitor.results import About
from xdl_monitor.results.wording import word_on_side

DECOYS = 2
"""How many times other words are removed, as a control for removing a pattern's matches."""

_NO_TEXTS = np.zeros(0, int)
_ONE_SIDE = Sides()


class WordIndex:
    """Records where each term occurs, and removes terms from texts.

    A *term* is a position in `names`: the policy's patterns and phrases, and then every word in
    lower case. The `known` words are terms even if no text has them, so that a test of them can
    pass. A text is given as its position in `documents`, and `texts_of` has each term's texts.

    In pairs, a word or a phrase is another term on each side. A pattern is one term for both.
    """

    def __init__(
        self,
        texts: Iterable[str],
        policy: PolicySettings,
        known: Collection[str] = (),
        sides: Sides = _ONE_SIDE,
    ) -> None:
        self.policy, self.sides, self._patterns = policy, sides, _policy_patterns(policy, sides)
        term_of = {name: term for term, name in enumerate(dict.fromkeys([*self._patterns, *known]))}
        self.documents: list[Document] = []
        texts_of = defaultdict(list)
        for position, text in enumerate(texts):
            spans, names = sides.words(text)
            terms = [term_of.setdefault(name, len(term_of)) for name in names]
            self.documents.append(Document(text, spans, np.array(terms, np.int32)))
            for term in set(terms):
                texts_of[term].append(position)
        self.names = tuple(term_of)
        self.texts_of: dict[int, Ints] = {term: np.array(texts_of[term]) for term in texts_of}
        positions = range(len(self.documents))
        for term in range(len(self._patterns)):
            matching = [position for position in positions if len(self.spans(position, [term]))]
            self.texts_of[term] = np.array(matching, int)

    def about(self, term: int) -> About:
        return "pattern" if self.names[term] in self.policy.forbidden_patterns else "word"

    def texts_with(self, terms: Sequence[int]) -> Ints:
        """Return the texts that have any of the terms."""
        return np.unique(np.concatenate([self.texts_of.get(term, _NO_TEXTS) for term in terms]))

    def spans(self, text: int, terms: Sequence[int]) -> Ints:
        """Return the start and end of every occurrence of the terms in a text."""
        document = self.documents[text]
        return np.concatenate(
            [
                self._matches(self.names[term], document.text)
                if term < len(self._patterns)
                else document.spans[document.words == term]
                for term in terms
            ]
        )

    def without(self, text: int, terms: Sequence[int]) -> str:
        """Return a text with every occurrence of the terms removed."""
        return words.remove_spans(self.documents[text].text, self.spans(text, terms))

    def decoy(self, text: int, terms: Sequence[int], rng: np.random.Generator) -> str:
        """Return a text with a random run of other words removed, as many as the terms cover."""
        document = self.documents[text]
        is_covered = np.zeros(len(document.text), bool)
        for start, end in self.spans(text, terms).tolist():
            is_covered[start:end] = True
        uncovered = document.spans[~is_covered[document.spans[:, 0]]]
        run = np.roll(uncovered, rng.integers(len(uncovered) + 1), axis=0)
        return words.remove_spans(document.text, run[: len(document.spans) - len(uncovered)])

    def _matches(self, name: str, text: str) -> Ints:
        pattern, wanted = self._patterns[name]
        sides = ((start, own) for side, start, own in self.sides.each(text) if side in wanted)
        return np.concatenate([words.pattern_spans(pattern, own) + start for start, own in sides])


def _policy_patterns(policy: PolicySettings, sides: Sides) -> dict[str, tuple[str, Sequence[str]]]:
    """Map each forbidden pattern's and phrase's name to its regular expression and its sides."""
    patterns: dict[str, tuple[str, Sequence[str]]] = {
        pattern: (pattern, sides.names) for pattern in policy.forbidden_patterns
    }
    for phrase in policy.forbidden:
        # Only plain letters are sure to be split off as one word wherever they occur.
        if phrase.strip() and not words.is_plain_word(phrase.replace("*", "x")):
            for side in sides.names:
                patterns[word_on_side(phrase.lower(), side)] = words.phrase_pattern(phrase), [side]
    return patterns
