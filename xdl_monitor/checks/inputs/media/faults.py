"""A fault in texts or images, and the rows that show it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

from xdl_monitor.data.sample import Column, Mask, Sample
from xdl_monitor.results import Affected

Symptom = Literal[
    "empty_inputs",
    "changed_encoding",
    "changed_language",
    "changed_length",
    "changed_template",
    "swapped_texts",
    "changed_size",
    "changed_light",
    "changed_colours",
    "lost_detail",
]

GLOSSARY: dict[Symptom, str] = {
    "empty_inputs": "are unusable, blank, or one placeholder or frozen frame",
    "changed_encoding": "are newly garbled, escaped or in another case",
    "changed_language": "are in a language that the baseline seldom had",
    "changed_length": "are newly cut off, or far shorter or longer",
    "changed_template": "gained or lost a header, footer or wrapper",
    "swapped_texts": "have changed places with the other text of their pair",
    "changed_size": "have a new size or shape",
    "changed_light": "are newly dark, washed out or inverted",
    "changed_colours": "lost their colours, or have them in another order",
    "lost_detail": "are newly blurred, noisy or heavily compressed",
}
"""Completes "The share of texts or images that ..."."""

Edit = Callable[[Any], Any]
"""Returns a changed copy of one text, or of one image's pixels."""


@dataclass(frozen=True)
class Excess:
    """More rows with some sign than the baseline had.

    Attributes
    ----------
    rows, before
        The rows with the sign, and their share in the baseline.
    share, limit
        The estimated share of all rows that a fault has touched, and the least that would count.
    sign
        The names of the measurements that mark the rows, and the range that they then lie in.
    """

    rows: Mask
    before: float
    share: float
    limit: float
    sign: Affected | None = None


@dataclass(frozen=True)
class Fault:
    """Something that happened to some texts or images.

    Attributes
    ----------
    title, what, advice
        What happened in brief and in figures, and what to do, in sentences.
    imitate
        Does the same to a sound row. It measures the harm best, if there are such rows.
    undo
        Mends a faulty row, or else changes it about as much as the fault did.
    is_reversible
        Whether `undo` restores the rows, so that other faults can be sought in what it gives.
    is_faint
        Whether many other faults leave this sign too, so that it counts only if none is found.
    hides_words
        Whether it leaves too little of a text's words to tell their language.
    is_blank
        Whether nothing is left of the rows' content.
    is_harmless
        Whether the change is known not to reach the model.
    is_excused
        Whether something innocent accounts for the sign, so that it is only a note.
    spares_marked
        Whether it leaves as they are the rows that had its sign anyway, such as grey images.
    """

    symptom: Symptom
    excess: Excess
    title: str
    what: str
    advice: str
    imitate: Edit | None = None
    undo: Edit | None = None
    is_reversible: bool = False
    is_faint: bool = False
    hides_words: bool = False
    is_blank: bool = False
    is_harmless: bool = False
    is_excused: bool = False
    spares_marked: bool = False

    @property
    def share_altered(self) -> float:
        """The share of all rows that differ for it."""
        return self.excess.share * (1 - self.excess.before if self.spares_marked else 1)

    def undone(self, sample: Sample, column: str) -> Sample:
        """Return a sample of the one column, with its faulty rows mended."""
        assert self.undo is not None
        cells = sample.features[column].cells()
        cells[self.excess.rows] = [self.undo(cell) for cell in cells[self.excess.rows]]
        return replace(sample, features={column: Column.of(cells)})
