"""Edits a text, by deleting words that it has and inserting words that it lacks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xdl_monitor.checks.confounding.text.lexicon import Lexicon
from xdl_monitor.data.sample import Floats, Ints, Mask
from xdl_monitor.results.wording import word_and_side


@dataclass(frozen=True)
class Draft:
    """A row's text, with a list of edits of which any number can be made, from the first on.

    An edit deletes its word wherever the text has it. If the text lacks it, the edit inserts it at
    its `place`, which is a share of the way through the text, or through its side of a pair.
    """

    lexicon: Lexicon
    row: int
    words: Ints
    places: Floats

    @cached_property
    def is_deletion(self) -> Mask:
        return np.isin(self.words, self.lexicon.words_in(self.row))

    def text(self, edits: int) -> str:
        """Return the text after its first `edits`. One that is left empty stays as it was."""
        text, (spans, own) = self.lexicon.texts[self.row], self.lexicon.locate(self.row)
        words, is_new = self.words[:edits], ~self.is_deletion[:edits]
        changes = [(start, end, "") for start, end in spans[np.isin(own, words)].tolist()]
        starts_on = {
            side: [start for start in spans[:, 0].tolist() if 0 <= start - at < len(half)] or [at]
            for side, at, half in self.lexicon.sides.each(text)
        }
        for word, place in zip(words[is_new], self.places[:edits][is_new], strict=True):
            name, side = word_and_side(self.lexicon.names[word])
            start = starts_on[side][int(place * len(starts_on[side]))]
            changes.append((start, start, f"{name} "))
        pieces, position = [], 0
        for start, end, inserted in sorted(changes):
            pieces += [text[position:start], inserted]
            position = end
        edited = "".join([*pieces, text[position:]])
        return edited if any(map(str.strip, self.lexicon.sides.split(edited))) else text


@dataclass(frozen=True)
class Editor:
    """Draws edits that keep texts like the traffic's.

    `shares` has the share of texts with each word. A word is inserted as readily as it occurs, and
    deleted as readily as it is absent, so edits without a purpose leave every share as it was.
    """

    lexicon: Lexicon
    shares: Floats

    def draft(
        self, row: int, most: int, rng: np.random.Generator, pulls: Floats | None = None
    ) -> Draft:
        """Draw up to `most` edits of a row.

        With `pulls`, a word is only inserted if its pull is positive and only deleted if that is
        negative, and the sooner the stronger the pull. That is the least change to the words'
        shares that has a given effect. Always taking the strongest word would not do: every text
        would gain the same one, and the model's reliance on the others would go unseen.
        """
        own, rates = self.lexicon.words_in(row), self.shares.copy()
        rates[own] -= 1
        rates = np.abs(rates) if pulls is None else rates * pulls
        candidates = np.flatnonzero(rates > 0)
        waits = rng.standard_exponential(len(candidates)) / rates[candidates]
        first = np.argpartition(waits, most)[:most] if len(waits) > most else np.arange(len(waits))
        words = candidates[first[np.argsort(waits[first])]]
        return Draft(self.lexicon, row, words, rng.random(len(words)))
