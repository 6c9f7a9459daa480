"""Formats numbers and values for people, so that they read alike wherever they are shown."""

import math
import re
from collections.abc import Callable, Iterable

CONCEPT_OPENING = "words like "
"""How the name of a concept begins."""

_SUBJECT_FORMS = {
    "word": "the word {}",
    "concept": "the group of {}",
    "pattern": "text that matches {}",
    "model": "the {}",
    "input": "the {} input",
    "segment": "the segment with {}",
    "region": "the {}",
    "appearance": "the {}",
    "mark": "the {}",
}
# Names that mean nothing without their column: numbers, single letters, yes and no.
_BARE_CLASS = re.compile(r"[+-]?[\d.]+|.|yes|no|true|false", re.IGNORECASE)
_WORD_ON_SIDE = re.compile(r"“(.+?)” in (.+)", re.DOTALL)


def number(value: float, digits: int = 7) -> str:
    """Format a number to `digits` significant digits. Whole numbers are written in full."""
    if not math.isfinite(value):
        return str(value)
    if 10**digits <= abs(value) < 1e15 or (value == int(value) and abs(value) < 1e15):
        return f"{value:.0f}"
    return f"{value:.{digits}g}"


def in_scale(value: float, scale: float, sign: str = "") -> str:
    """Format a number with the decimals that give `scale` three digits at least."""
    decimals = max(0, 2 - math.floor(math.log10(scale))) if scale else 3
    return f"{value:{sign}z,.{decimals}f}"


def percent(share: float) -> str:
    """Format a share as a percentage, without rounding it to a misleading 0% or 100%."""
    if 0 < share < 0.001:
        return "under 0.1%"
    if 0.999 < share < 1:
        return "over 99.9%"
    is_extreme = share < 0.1 or share > 0.9
    return (f"{share:.1%}" if is_extreme else f"{share:.0%}").replace(".0%", "%")


def with_interval(
    value: float | None,
    interval: tuple[float | None, float | None] | None,
    spelled: Callable[[float], str] = percent,
) -> str:
    """Format a value and its interval, such as "12% (9% to 15%)". None becomes a dash."""
    numbers = (value, *(interval or ()))
    middle, *ends = ("–" if amount is None else spelled(amount) for amount in numbers)
    return f"{middle} ({' to '.join(ends)})" if ends else middle


def likely(
    interval: tuple[float | None, float | None] | None, spelled: Callable[[float], str] = percent
) -> str:
    """Word an interval to follow its figure, as " (likely 9% to 15%)". It may be empty."""
    low, high = interval or (None, None)
    if low is None or high is None or spelled(low) == spelled(high):
        return ""
    return f" (likely {spelled(low)} to {spelled(high)})"


def class_label(name: str, outcome: str | None) -> str:
    """Name a class for use in a sentence: “spam”, or "default = 1" where "1" would say nothing."""
    if not _BARE_CLASS.fullmatch(name):
        return f"“{name}”"
    if outcome:
        return f"{outcome} = {name}"
    return f"class {name}" if name[-1].isdigit() else f"“{name}”"


def loss_moved(change: float, interval: tuple[float | None, float | None] | None) -> str:
    """Word a relative change in loss, such as "cut the prediction error by 12% (9% to 15%)"."""
    form = ",.0%" if abs(change) >= 0.1 else ".1%"
    return _moved("the prediction error", change, interval, form)


def auc_moved(change: float, interval: tuple[float | None, float | None] | None) -> str:
    """Word a change in AUC, such as "raise the AUC by 0.040 (0.031 to 0.049)"."""
    return _moved("the AUC", change, interval, ".3f")


def _moved(
    what: str, change: float, interval: tuple[float | None, float | None] | None, form: str
) -> str:
    low, high = interval or (None, None)
    if low is None or high is None:
        return f"{'cut' if change < 0 else 'raise'} {what} by {abs(change):{form}}"
    if low <= 0 <= high:
        return f"not clearly change {what} ({low:+{form}} to {high:+{form}})"
    least, most = sorted((abs(low), abs(high)))
    return f"{_moved(what, change, None, form)} ({least:{form}} to {most:{form}})"


def cell(value: object) -> str:
    """Format one value of a traffic column."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "(missing)"
    return number(value) if isinstance(value, float) else str(value)


def count(amount: int, noun: str) -> str:
    """Format an amount with its noun, such as "1 row" or "5,000 rows"."""
    return f"{amount:,} {noun}" + ("" if amount == 1 else "s")


def series(phrases: Iterable[str], joiner: str = "and") -> str:
    """Join one or more phrases, as in "a, b and c"."""
    *leading, last = phrases
    return f"{', '.join(leading)} {joiner} {last}" if leading else last


def as_item(feature: str, kind: str) -> str:
    """Prepare a feature of this kind of traffic for a list: bracket a concept, and quote a word."""
    if feature.startswith(CONCEPT_OPENING):
        return f"[{feature}]"
    return quoted_word(feature) if kind == "text" else feature


def word_on_side(word: str, side: str) -> str:
    """Name a word as a feature. In a pair, its side is part of that: "“not” in hypothesis"."""
    return f"“{word}” in {side}" if side else word


def word_and_side(name: str) -> tuple[str, str]:
    """Undo `word_on_side`."""
    match = _WORD_ON_SIDE.fullmatch(name)
    return (match[1], match[2]) if match else (name, "")


def quoted_word(name: str) -> str:
    """Put a word's name in quotes, unless it has them because it has a side."""
    return name if _WORD_ON_SIDE.fullmatch(name) else f"“{name}”"


def is_mark(feature: str) -> bool:
    """Return whether an image's feature is named like a mark, such as "red mark 2"."""
    return re.search(r" mark( \d+)?$", feature) is not None


def subject_label(subject: str, about: str, *, starts: bool = False) -> str:
    """Name a finding's subject for use in a sentence, such as "the word “free”".

    With `starts`, the label opens the sentence and is capitalised. A column keeps its bare name.
    """
    form = _SUBJECT_FORMS.get(about, "{}")
    shown = quoted_word(subject) if about == "word" else subject
    return (form.capitalize() if starts else form).format(shown)


def presence_label(subject: str, about: str) -> str:
    """Name a feature as something that a row has or lacks. For a region, that is its mark."""
    label = subject_label(subject, about)
    return f"the mark in {label}" if about == "region" else label


def printable(text: str) -> str:
    """Escape the control characters in a user's text, so that it cannot steer a terminal."""
    return re.sub(
        r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]",
        lambda match: repr(match[0])[1:-1],
        text,
    )
