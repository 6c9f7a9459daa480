"""Cuts a text down to excerpts around its highlighted words."""

from collections.abc import Iterator, Sequence

from xdl_monitor.modalities.text.sides import Sides
from xdl_monitor.results import Passage, Stretch

Mark = tuple[int, int, float]
"""The start, end and weight of a highlight."""

_MAX_MARK_LENGTH = 200


def highlighted(
    sides: Sides, text: str, marks: Sequence[Mark], max_length: int, caption: str = ""
) -> Iterator[Passage]:
    """Yield a passage for each side of a text, with the marks that fall on it."""
    for side, offset, own in sides.each(text):
        moved = ((start - offset, end - offset, weight) for start, end, weight in marks)
        own_marks = [mark for mark in moved if 0 <= mark[0] < len(own)]
        yield _passage(caption, side, _highlight(own, own_marks, max_length))


def openings(sides: Sides, text: str, max_length: int, caption: str) -> Iterator[Passage]:
    """Yield about the first `max_length` characters of each side of a text."""
    for side, _, own in sides.each(text):
        yield _passage(caption, side, _stretches(own, [], max_length))


def _passage(caption: str, side: str, stretches: tuple[Stretch, ...]) -> Passage:
    label = ": ".join(filter(None, [caption, side]))
    return Passage(caption=label if stretches else f"{label} (empty)", stretches=stretches)


def _highlight(text: str, marks: Sequence[Mark], max_length: int) -> tuple[Stretch, ...]:
    """Return a marked text in about `max_length` characters, with ellipses for what is left out."""
    if len(text) <= max_length:
        return _stretches(text, sorted(marks), len(text))
    # Show the first mark of each weight before any repeat.
    firsts = {mark[2]: mark for mark in sorted(marks, reverse=True)}
    by_priority = list(dict.fromkeys([*firsts.values(), *sorted(marks)]))
    shown = by_priority[: max(len(firsts), max_length // 100)]
    return _stretches(text, sorted(shown), max_length // max(1, len(shown)) // 2)


def _stretches(text: str, marks: Sequence[Mark], context: int) -> tuple[Stretch, ...]:
    """Split a text at its marks, keeping `context` characters on either side of each."""
    stretches, position = [], 0
    for start, end, weight in marks:
        before = _elide(text[position:start], context if position else 0, context)
        stretches.append(Stretch(text=before))
        stretches.append(Stretch(text=_elide(text[start:end], _MAX_MARK_LENGTH, 0), weight=weight))
        position = end
    stretches.append(Stretch(text=_elide(text[position:], context, 0)))
    return tuple(stretch for stretch in stretches if stretch.text)


def _elide(text: str, head: int, tail: int) -> str:
    """Keep about `head` and `tail` characters at the two ends, cutting between words."""
    if len(text) <= head + tail + 10:
        return text
    start, end = text[:head], text[len(text) - tail :]
    return f"{start.rpartition(' ')[0] or start} … {end.partition(' ')[2] or end}"
