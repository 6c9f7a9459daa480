"""Compares texts with their exemplars, to show the changed words and name those that matter."""

import numpy as np
from scipy.sparse.linalg import lsqr

from xdl_monitor.checks.confounding.direction import Direction
from xdl_monitor.checks.confounding.search import Readings
from xdl_monitor.checks.confounding.text.exemplars import EditedTexts
from xdl_monitor.checks.confounding.text.lexicon import names_in
from xdl_monitor.modalities.text.highlights import highlight
from xdl_monitor.modalities.text.words import word_spans
from xdl_monitor.results import Passage, Stretch

_WORDS_NAMED = 5
_MAX_LENGTH = 400


def changed_words(real: str, exemplar: str) -> tuple[Passage, ...]:
    """Show the real text with its deleted words marked, and the exemplar with its new ones."""
    return (
        Passage(caption="Real, with what is deleted", stretches=_marked(real, exemplar, -1)),
        Passage(caption="Exemplar, with what is inserted", stretches=_marked(exemplar, real, 1)),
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
    return [f"“{lexicon.names[word]}”" for word in ranked if shares[word] > shares.max() / 2]


def _marked(text: str, other: str, weight: float) -> tuple[Stretch, ...]:
    """Mark the words of a text that the other lacks."""
    shared = names_in(other)
    spans = word_spans(text).tolist()
    marks = [(start, end, weight) for start, end in spans if text[start:end].lower() not in shared]
    return highlight(text, marks, _MAX_LENGTH)
