"""Finds texts that are written differently: garbled, escaped, or stripped of case or accents."""

import html
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress
from urllib.parse import unquote_plus

from xdl_monitor.checks.inputs.media.faults import Edit, Excess, Fault
from xdl_monitor.checks.inputs.media.window import MIN_RISE, Window
from xdl_monitor.results import Affected

BARE_WORDS = "bare words"

# How Windows-1252 and Latin-1 show the bytes that continue a character of UTF-8.
_BYTE_OF = {bytes([byte]).decode("cp1252", "ignore"): byte for byte in range(0x80, 0xA0)}
_FOLLOWER = f"[\x80-\xbf{''.join(_BYTE_OF)}]"
_MOJIBAKE = f"[ÂÃÄÅÎÏÐÑ×ØÙ]{_FOLLOWER}|[à-ï]{_FOLLOWER}{{2}}|ð{_FOLLOWER}{{3}}"
_TAG = r"</?[A-Za-z][A-Za-z0-9]*(?:\s+[A-Za-z-]+=[^<>]{0,300})?\s*/?>"
_ESCAPE = r"""\\(?:u[0-9a-fA-F]{4}|x[0-9a-f]{2}|[nrt"'])"""
_ACCENTED = "[À-ÖØ-öø-ɏ\u1e00-\u1eff\u0300-\u036f]"
_SPACED_SCRIPT = (
    r"[\p{Latin}\p{Cyrillic}\p{Greek}\p{Armenian}\p{Georgian}\p{Arabic}\p{Hebrew}\p{Hangul}"
    r"\p{Devanagari}\p{Bengali}\p{Tamil}]"
)
# A text has spaces, or needs none: for its script, or as one word, link or address.
_RIGHTLY_SPACED = (
    r"[\p{Zs}\t\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
    r"|^.{0,19}$|^(\w+://|www\.)|^[\w.+-]+@[\w.-]+$"
)
_WORD = re.compile(r"[^\W\d_]{3,}")
_NO_ACCENTS = "no accents"
_RARE_IN_SOUND_TEXT = 0.04
_DECODE = "Find the step that began to pass them on like that, and decode them before the model."
_PREPARE = "Prepare the texts as they were prepared when the model was approved."


@dataclass(frozen=True)
class Spelling:
    """A way of writing, which a text has if it matches `has` and not `lacks`, in RE2's syntax.

    It is no fault if more than `max_before` of the baseline's texts had it.
    """

    title: str
    predicate: str
    has: str
    lacks: str | None = None
    imitate: Edit | None = None
    undo: Edit | None = None
    advice: str = _DECODE
    max_before: float = 1.0


def _as_utf8(match: re.Match[str]) -> str:
    with suppress(UnicodeError):
        return bytes(_BYTE_OF.get(character, ord(character)) for character in match[0]).decode()
    return match[0]


def _without_mojibake(text: str) -> str:
    return re.sub(f"[Â-ô]{_FOLLOWER}{{1,3}}", _as_utf8, text)


def _unescaped(text: str) -> str:
    text = re.sub(_ESCAPE, lambda match: match[0].encode().decode("unicode_escape"), text)
    text = text.encode("utf-16", "surrogatepass").decode(
        "utf-16", "replace"
    )  # joins emoji's halves
    return _without_mojibake(text)


def _without_tags(text: str) -> str:
    return re.sub(_TAG, " ", text).strip()


def _without_accents(text: str) -> str:
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))
    return unicodedata.normalize("NFC", bare)


def _in_sentence_case(text: str) -> str:
    return re.sub(r"(?:^|[.!?]\s+)\w", lambda match: match[0].upper(), text.lower())


def _with_letters_joined(text: str) -> str:
    return re.sub(" ( *)", lambda match: match[1][:1], text)


_ENTITIES = "Texts have begun to arrive with HTML entities."
_TAGS = "Texts have begun to arrive with HTML tags."
_LOST = "Characters in the texts have been lost in decoding."
_SAME_ENCODING = "Find the step that reads them in another encoding than they were written in."

GARBLED = {
    "bytes": Spelling(
        "Texts have begun to arrive as Python's notation for bytes.",
        "look like b'...'",
        r"""^b['"]""",
        undo=lambda text: _unescaped(text[2:].removesuffix(text[1])),
        advice="Find where str() is called on bytes, and decode them instead.",
    ),
    "list": Spelling(
        "Texts have begun to arrive as lists.",
        "look like ['...']",
        r"""(?s)^\[['"].*['"]\]$""",
        undo=lambda text: _unescaped(re.sub(r"""['"], ?['"]""", " ", text[2:-2])),
    ),
    "url": Spelling(
        "Texts have begun to arrive URL-encoded.",
        "have codes such as %20, or + for a space",
        r"%[0-9A-F]{2}|\w\+\w+\+\w",
        lacks=r"\s",
        undo=unquote_plus,
    ),
    "mojibake": Spelling(
        "Texts have begun to arrive in the wrong encoding.",
        "have garbled characters, such as Ã© for é",
        _MOJIBAKE,
        undo=_without_mojibake,
        advice="Find the step that reads UTF-8 as Latin-1 or Windows-1252.",
    ),
    "replacement": Spelling(
        _LOST,
        "have the replacement character, U+FFFD",
        "\ufffd",
        imitate=lambda text: re.sub(r"[^\x00-\x7f]", "\ufffd", text),
        advice=_SAME_ENCODING,
    ),
    "escapes": Spelling(
        "Texts have begun to arrive with JSON's escapes.",
        r"have codes such as \n or \u00e9",
        _ESCAPE,
        undo=_unescaped,
    ),
    # Sound texts often have one sort of entity or tag, which must not hide the coming of another.
    "numbered entities": Spelling(
        _ENTITIES, "have codes such as &#39;", r"&(amp;)?#x?[0-9a-fA-F]+;", undo=html.unescape
    ),
    "named entities": Spelling(
        _ENTITIES, "have codes such as &amp;", r"&[A-Za-z]{2,8};", undo=html.unescape
    ),
    "closing tags": Spelling(_TAGS, "have tags such as </p>", r"</\w+>", undo=_without_tags),
    "tags": Spelling(_TAGS, "have tags such as <br>", _TAG, undo=_without_tags),
    "joined words": Spelling(
        "Spaces in the texts have been replaced.",
        "have _ or + between their words",
        r"[\pL\pM][+_]+[\pL\pM]+[+_]+\pL",
        lacks=_RIGHTLY_SPACED,
        undo=lambda text: re.sub("[+_]", " ", text),
    ),
    "no spaces": Spelling(
        "Texts have lost their spaces.",
        "have their words run together",
        f"{_SPACED_SCRIPT}{{12}}",
        lacks=_RIGHTLY_SPACED,
        imitate=lambda text: text.replace(" ", ""),
        advice="Find the step that strips white space, or joins words with nothing between them.",
    ),
    "spaced letters": Spelling(
        "Words in the texts have come apart.",
        "have a space after every letter",
        r"([\pL\pM] +){5}\pL",
        lacks=r"\pL\pL",
        imitate=" ".join,
        undo=_with_letters_joined,
        advice="Find the step that takes a text for a list of words, or extracts it from a PDF.",
    ),
}
"""Signs that sound text seldom has, and that can hide its language."""

RESPELLED = {
    "question marks": Spelling(
        _LOST,
        "have question marks in place of letters",
        r"\pL\?+\p{Ll}|\s\?+\p{Ll}|\?\?+ \?\?+ \?\?",
        lacks=r"[^\x00-\x7f]|://",
        imitate=lambda text: text.encode("ascii", "replace").decode(),
        advice=_SAME_ENCODING,
    ),
    "split accents": Spelling(
        "Accents have come apart from their letters.",
        "are in Unicode's decomposed form",
        "[A-Za-z][\u0300-\u036f]",
        undo=lambda text: unicodedata.normalize("NFC", text),
        advice="Normalise the texts to NFC before the model.",
    ),
    _NO_ACCENTS: Spelling(
        "Texts have lost their accents.",
        "have no accented letter",
        "[A-Za-z]",
        lacks=_ACCENTED,
        imitate=_without_accents,
        advice=_PREPARE,
    ),
    "upper case": Spelling(
        "Texts have begun to arrive in capitals.",
        "have no small letter",
        r"\p{Lu}{2}",
        lacks=r"\p{Ll}",
        imitate=str.upper,
        undo=_in_sentence_case,
        advice=_PREPARE,
    ),
    "lower case": Spelling(
        "Texts have begun to arrive in lower case.",
        "have no capital letter",
        r"\p{Ll}",
        lacks=r"\p{Lu}",
        imitate=str.lower,
        undo=_in_sentence_case,
        advice=_PREPARE,
    ),
    "title case": Spelling(
        "Texts have begun to arrive in title case.",
        "have a capital at the start of every word",
        r"\p{Lu}\p{Ll}+ \p{Lu}\p{Ll}+ \p{Lu}",
        lacks=r"(^|\s)\p{Ll}",
        imitate=str.title,
        undo=_in_sentence_case,
        advice=_PREPARE,
    ),
    "mixed case": Spelling(
        "Texts are no longer put in lower case.",
        "have capital letters",
        r"\p{Lu}",
        undo=str.lower,
        advice=_PREPARE,
        max_before=0.1,
    ),
    "no punctuation": Spelling(
        "Texts have lost their punctuation.",
        "have none",
        r"\pL \pL",
        lacks=r"\pP",
        imitate=lambda text: re.sub(r"[^\w\s]", "", text),
        undo=lambda text: f"{text}.",
        advice=_PREPARE,
    ),
}
"""Signs that another language, length or template can bring too."""


def find_spelling(window: Window, name: str) -> Fault | None:
    if window.usual(name) > (GARBLED | RESPELLED)[name].max_before:
        return None
    excess = window.more_with(name, least=_RARE_IN_SOUND_TEXT if name in GARBLED else MIN_RISE)
    return _fault(window, name, excess) if excess else None


def has_bare_words(texts: Sequence[str]) -> list[bool]:
    """Mark the texts without accents that have a word which those with accents always accent."""
    is_accented = [not text.isascii() and bool(re.search(_ACCENTED, text)) for text in texts]
    written = set(_WORD.findall(" ".join(compress(texts, is_accented)).lower()))
    bare = {_without_accents(word) for word in written} - written
    return [
        bool(bare) and not has_accents and not bare.isdisjoint(_WORD.findall(text.lower()))
        for text, has_accents in zip(texts, is_accented, strict=True)
    ]


def find_some_accents_lost(window: Window) -> Fault | None:
    """Find accents lost from part of the rows, where many sound texts are too short to have any."""
    if not (bare := window.more_with(BARE_WORDS, least=_RARE_IN_SOUND_TEXT)):
        return None
    sign = Affected(values=(_NO_ACCENTS,), ranges=((0, None),))
    rows, before = window.rows.marked(sign), window.usual(_NO_ACCENTS)
    if rows.mean() < before + bare.limit:
        return None
    share = (rows.mean() - before) / (1 - before)
    return _fault(window, _NO_ACCENTS, Excess(rows, before, share, bare.limit, sign))


def _fault(window: Window, name: str, excess: Excess) -> Fault:
    spelling = (GARBLED | RESPELLED)[name]
    return Fault(
        "changed_encoding",
        excess,
        spelling.title,
        window.in_words(excess, spelling.predicate),
        spelling.advice,
        spelling.imitate,
        spelling.undo,
        is_reversible=name in GARBLED and not spelling.imitate,
        is_faint=name in RESPELLED,
        hides_words=name in GARBLED and bool(spelling.imitate),
        spares_marked=name in RESPELLED,
    )
