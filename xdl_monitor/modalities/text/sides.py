"""Holds a row's one or two texts as a single string, so that any edit serves both cases."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from xdl_monitor.data.sample import Column, Inputs, Ints
from xdl_monitor.modalities.text.words import word_spans
from xdl_monitor.results.wording import word_on_side

# A lone surrogate is no word, and no log can hold one, since it has no form in UTF-8.
_JOINT = "\udfff"


@dataclass(frozen=True)
class Sides:
    """The `names` of a pair's two columns. A single text has one side, whose name is empty.

    A *text* here is a row's sides joined. It must be split before it is shown, stored or scored.
    """

    names: tuple[str, ...] = ("",)

    @classmethod
    def of(cls, inputs: Inputs) -> "Sides":
        return cls(tuple(inputs)) if len(inputs) > 1 else cls()

    def join(self, inputs: Inputs) -> list[str]:
        """Return each row's text."""
        rows = zip(*(column.cells() for column in inputs.values()), strict=True)
        return list(map(_JOINT.join, rows))

    def split(self, text: str) -> list[str]:
        return text.split(_JOINT, len(self.names) - 1)

    def columns(self, texts: Sequence[str]) -> list[Column]:
        """Undo `join`."""
        cells = np.array(list(map(self.split, texts)), object).reshape(-1, len(self.names))
        return [Column(side, np.arange(len(texts))) for side in cells.T]

    def each(self, text: str) -> Iterator[tuple[str, int, str]]:
        """Yield each side's name, where it starts in the text, and its own text."""
        start = 0
        for name, own in zip(self.names, self.split(text), strict=True):
            yield name, start, own
            start += len(own) + len(_JOINT)

    def words(self, text: str) -> tuple[Ints, list[str]]:
        """Return each word's start and end, and its name: in lower case, and with its side."""
        spans, names = [], list[str]()
        for side, offset, own in self.each(text):
            found = word_spans(own)
            spans.append(found + offset)
            names.extend(word_on_side(own[a:b].lower(), side) for a, b in found.tolist())
        return np.concatenate(spans), names
