"""Compares texts with their exemplars, to show the changed words and name those that matter."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse.linalg import lsqr

from xdl_monitor.checks.confounding.direction import Direction
from xdl_monitor.checks.confounding.search import Readings
from xdl_monitor.checks.confounding.text.exemplars import EditedTexts
from xdl_monitor.checks.confounding.text.lexicon import Lexicon
from xdl_monitor.modalities.text.highlights import highlighted
from xdl_monitor.results import Passage
from xdl_monitor.results.wording import quoted_word

_WORDS_NAMED = 5
_MAX_LENGTH = 400


def changed_words(lexicon: Lexicon, real: str, exemplar: str) -> tuple[Passage, ...]:
    """Show the real text with its deleted words marked, and the exemplar with its new ones."""
    return (
        *_marked(lexicon, real, exemplar, -1, "Real, with what is deleted"),
        *_marked(lexicon, exemplar, real, 1, "Exemplar, with what is inserted"),
    )


def carrier_words(
    exemplar_sets: list[EditedTexts], readings: Readings, direction: Direction
) -> list[str]:
    """Name the words whose edits make up most of the measure. Several people use each of them."""
    lexicon, chances, target = exemplar_sets[0].lexicon, readings.chances, direction.target
    exemplars = (text for each in exemplar_sets for text in each.ends)
    moves = (chances.after - chances.before)[..., direction.group].mean(axis=1)
    changes = lexicon.bags_of(exemplars) - lexicon.bags[readings.rows]
    signs = 1.0 * (readings.targets == target) - (readings.decisions == target)
    shares = lsqr(changes, moves, damp=1)[0] * (signs @ changes) * np.sign(direction.value)
    ranked = np.argsort(-shares, kind="stable")[:_WORDS_NAMED]
    return [quoted_word(lexicon.names[word]) for word in ranked if shares[word] > shares.max() / 2]


def _marked(
    lexicon: Lexicon, text: str, other: str, weight: float, caption: str
) -> Iterator[Passage]:
    """Mark the words of a text that the other lacks."""
    shared, (spans, names) = lexicon.names_in(other), lexicon.sides.words(text)
    words = zip(spans.tolist(), names, strict=True)
    marks = [(start, end, weight) for (start, end), name in words if name not in shared]
    return highlighted(lexicon.sides, text, marks, _MAX_LENGTH, caption)
