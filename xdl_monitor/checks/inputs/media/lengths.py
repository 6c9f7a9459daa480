"""Finds texts that are cut off, or far shorter or longer than the baseline's."""

import re
from functools import partial

import numpy as np

from xdl_monitor.checks.inputs.media.faults import Excess, Fault
from xdl_monitor.checks.inputs.media.window import MIN_RISE, Window
from xdl_monitor.data.sample import Floats
from xdl_monitor.models.model import take
from xdl_monitor.results import Affected
from xdl_monitor.results.wording import percent

UNITS = CHARACTERS, BYTES, WORDS = "characters", "bytes", "words"

# A cut at the last whole word leaves lengths just under the limit.
_BANDS = (CHARACTERS, 1), (BYTES, 3), (WORDS, 1), (CHARACTERS, 10)
_MIN_PILE, _MIN_LIMIT = 0.04, 3
_TIMES_THE_NEIGHBOURS = 3
_MARGIN, _ORDINARY_DRIFT = 1.1, 2.5
_MIN_RISE_BEYOND_LIMIT = 0.15
_TEXTS_TOKENIZED = 32
_MIN_UNREAD = 20


def find_cut(window: Window) -> Fault | None:
    """Find lengths that pile up at a limit."""
    for unit, width in _BANDS:
        lengths, usual = window.rows.measure(unit), window.made_up(unit).round()
        limit = _pile(lengths, width)
        if limit < _MIN_LIMIT or (usual > limit).mean() < _MIN_PILE:
            continue
        sign = Affected(values=(unit,), ranges=((limit - width, limit + 1),))
        before = float(((usual > limit - width) & (usual <= limit)).mean())
        if excess := window.rise(sign, before, _MIN_PILE if width < 10 else MIN_RISE):
            about = "exactly" if width == 1 else "just up to"
            kept = limit / float(np.median(usual[usual > limit]))
            return Fault(
                "changed_length",
                excess,
                f"Texts seem to be cut off at {limit:,} {unit}.",
                window.in_words(excess, f"have {about} that many"),
                "Look for a new limit on the field's length, as in a form, a column or a queue.",
                imitate=partial(_cut, unit=unit, limit=limit),
                undo=partial(_shortened, kept=kept),
            )
    return None


def find_shorter(window: Window) -> Fault | None:
    if not (excess := window.beyond(CHARACTERS, -1, _MARGIN, _ORDINARY_DRIFT)):
        return None
    now, then = _typical(window, excess), window.median(CHARACTERS)
    return Fault(
        "changed_length",
        excess,
        "Texts have become much shorter.",
        _in_figures(window, excess),
        "Check that the whole text is sent, and not only its subject, first line or a preview.",
        imitate=partial(_cut, unit=CHARACTERS, limit=round(now)),
        undo=partial(_shortened, kept=now / then),
    )


def find_longer(window: Window) -> Fault | None:
    excess, limit = window.beyond(CHARACTERS, 1, _MARGIN, _ORDINARY_DRIFT), _characters_read(window)
    advice = (
        "Check whether something is now joined to the texts, such as a thread or an attachment."
    )
    if limit and (unread := _beyond_limit(window, limit, is_known_longer=excess is not None)):
        return Fault(
            "changed_length",
            unread,
            "Texts have grown beyond what the model reads.",
            window.in_words(unread, f"are over its limit of about {limit:,.0f} characters"),
            f"{advice} If they are sound, the model needs to read them in pieces.",
        )
    title = "Texts have become much longer."
    if not excess:
        return None
    return Fault("changed_length", excess, title, _in_figures(window, excess), advice)


def _beyond_limit(window: Window, limit: float, *, is_known_longer: bool) -> Excess | None:
    """Find more rows over the limit than there would be if all were ordinarily longer."""
    usual, sign = (
        window.made_up(CHARACTERS),
        Affected(values=(CHARACTERS,), ranges=((limit, None),)),
    )
    rows, stretched = window.rows.marked(sign), (usual * _ORDINARY_DRIFT > limit).mean()
    if not is_known_longer and rows.mean() < stretched + _MIN_RISE_BEYOND_LIMIT:
        return None
    return window.rise(sign, float((usual > limit).mean()))


def _characters_read(window: Window) -> float | None:
    """Return about how much of a long text the model's tokenizer keeps, if it cuts any."""
    space, column = window.cohort.space, window.rows.column
    lengths = window.rows.measure(CHARACTERS)
    longest = np.argsort(-lengths, kind="stable")[:_TEXTS_TOKENIZED]
    side, read = list(space.inputs).index(column), []
    tokenized = space.model.by_token([], take(space.inputs, longest))
    for length, (tokens, _) in zip(lengths[longest], tokenized, strict=False):
        spans = tokens.spans[tokens.sources == side]
        if len(spans) and np.ptp(spans) + _MIN_UNREAD < length:
            read.append(np.ptp(spans))
    return float(f"{np.median(read):.2g}") if 2 * len(read) >= len(longest) else None


def _pile(lengths: Floats, width: int) -> int:
    """Return the top of the band of lengths that stands out most from those beside it, or 0."""
    values, ordered = np.unique(lengths), np.sort(lengths)
    tops = values + width * np.array([[-2], [-1], [0], [1]])
    below, within, above = np.diff(np.searchsorted(ordered, tops, side="right"), axis=0)
    # Among hundreds of bands, one will stand out by a few rows by chance.
    surplus = within - 2 * np.sqrt(within) - _TIMES_THE_NEIGHBOURS * (below + above) / 2
    best = int(surplus.argmax())
    return int(values[best]) if surplus[best] > 0 else 0


def _typical(window: Window, excess: Excess) -> float:
    return float(np.median(window.rows.measure(CHARACTERS)[excess.rows]))


def _in_figures(window: Window, excess: Excess) -> str:
    return (
        f"About {percent(excess.share)} of them have, and those are typically "
        f"{_typical(window, excess):,.0f} characters long, against "
        f"{window.median(CHARACTERS):,.0f} in {window.source}."
    )


def _cut(text: str, unit: str, limit: int) -> str:
    if unit == WORDS:
        ends = [word.end() for word in re.finditer(r"\S+", text)]
        return text[: ends[limit - 1]] if len(ends) > limit else text
    return text.encode()[:limit].decode(errors="ignore") if unit == BYTES else text[:limit]


def _shortened(text: str, kept: float) -> str:
    """Take as much of a text again as the fault took, since what is gone cannot be put back."""
    return text[: max(1, round(len(text) * kept))]
