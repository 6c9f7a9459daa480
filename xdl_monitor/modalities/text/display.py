"""Draws texts and their words for reports."""

from collections.abc import Iterable, Mapping, Sequence

from xdl_monitor.modalities.text.highlights import highlighted, openings
from xdl_monitor.modalities.text.index import WordIndex
from xdl_monitor.perturbation.display import Display
from xdl_monitor.results import Anchor, Passage, TextEvidence
from xdl_monitor.results.wording import subject_label

_TEXTS_PER_TERM = 3


class TextDisplay(Display):
    """Shows excerpts of texts, with words highlighted."""

    def __init__(self, index: WordIndex) -> None:
        self._index = index

    def row(self, row: int, weights: Mapping[int, float], anchor: Anchor | None) -> TextEvidence:
        """Show a text with its words highlighted by weight. `weights` is keyed by distinct word."""
        document = self._index.documents[row]
        _, part_of_each_word = document.distinct_words()
        words = zip(document.spans.tolist(), part_of_each_word.tolist(), strict=True)
        marks = [(start, end, weights[part]) for (start, end), part in words if part in weights]
        passages = highlighted(self._index.sides, document.text, marks, max_length=700)
        return TextEvidence(title="", passages=tuple(passages))

    def rows(
        self, title: str, captions: Mapping[int, str], important: Sequence[int]
    ) -> TextEvidence:
        """Show the start of each captioned text. `important` is not used for texts."""
        index, passages = self._index, list[Passage]()
        for row, caption in captions.items():
            passages += openings(index.sides, index.documents[row].text, 250, caption)
        return TextEvidence(title=title, passages=tuple(passages))

    def feature(self, feature: int, rows: Iterable[int], ids: Sequence[str]) -> TextEvidence:
        """Show a term (a word or a forbidden pattern) in the first few of `rows` that have it."""
        index, passages = self._index, list[Passage]()
        rows_with_term = set(index.texts_with([feature]).tolist())
        for row in [row for row in rows if row in rows_with_term][:_TEXTS_PER_TERM]:
            marks = [(start, end, 1.0) for start, end in index.spans(row, [feature]).tolist()]
            text = index.documents[row].text
            passages += highlighted(index.sides, text, marks, 200, f"Row {ids[row]}")
        word_or_pattern = index.about(feature)
        title = subject_label(index.names[feature], word_or_pattern, starts=True)
        return TextEvidence(title=title, passages=tuple(passages))
