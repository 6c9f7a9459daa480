"""Groups English words into concepts, by a fixed table, so that they recur in every audit."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from importlib.resources import files

import numpy as np

from xdl_monitor.config import PolicySettings
from xdl_monitor.data.sample import Ints
from xdl_monitor.modalities.text.index import WordIndex
from xdl_monitor.modalities.text.sides import Sides
from xdl_monitor.results import About
from xdl_monitor.results.wording import CONCEPT_OPENING, series, word_and_side

_WORDS_IN_NAME = 3
_ENDINGS = ("", "s", "es", "ed", "d", "ing", "ly")


class ConceptIndex(WordIndex):
    """A `WordIndex` with a term for each concept, which occurs wherever one of its words does.

    `concept_of` maps the words of these texts to their concepts, and `members` does the reverse.
    """

    def __init__(
        self, texts: Iterable[str], policy: PolicySettings, known: Collection[str], sides: Sides
    ) -> None:
        concepts = dict.fromkeys(_table().values())
        names = [_on_side(concept, side) for side in sides.names for concept in concepts]
        self._concepts: set[int] = set()
        super().__init__(texts, policy, [*names, *known], sides)
        term_of = {name: term for term, name in enumerate(self.names)}
        self._concepts.update(term_of[name] for name in names)
        self.concept_of: dict[int, int] = {}
        members = defaultdict(list)
        for term in sorted(self.texts_of.keys() - range(len(self._patterns))):
            word, side = word_and_side(self.names[term])
            if concept := _look_up(word):
                self.concept_of[term] = term_of[_on_side(concept, side)]
                members[self.concept_of[term]].append(term)
        self.members: dict[int, list[int]] = dict(members)
        self.texts_of |= {concept: self.texts_with(own) for concept, own in members.items()}

    def about(self, term: int) -> About:
        return "concept" if term in self._concepts else super().about(term)

    def spans(self, text: int, terms: Sequence[int]) -> Ints:
        if self._concepts.isdisjoint(terms):
            return super().spans(text, terms)
        document = self.documents[text]
        is_member = [self.concept_of.get(word) in terms for word in document.words.tolist()]
        of_members = document.spans[np.flatnonzero(is_member)]
        return np.concatenate([super().spans(text, terms), of_members])


def _look_up(word: str) -> str | None:
    """Return the concept of a word or, if the table lacks it, of the word less a common ending."""
    stems = (word.removesuffix(ending) for ending in _ENDINGS)
    return next(filter(None, map(_table().get, stems)), None)


def _on_side(concept: str, side: str) -> str:
    return f"{concept} in {side}" if side else concept


@cache
def _table() -> dict[str, str]:
    """Return the name of each word's concept."""
    table: dict[str, str] = {}
    for line in files(__package__).joinpath("concepts.txt").read_text("ascii").splitlines():
        if not line.startswith("#"):
            words = line.split()
            table |= dict.fromkeys(words, CONCEPT_OPENING + series(words[:_WORDS_IN_NAME]))
    return table
