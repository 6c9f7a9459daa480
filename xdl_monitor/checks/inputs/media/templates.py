"""Finds what many texts share: a placeholder, or a header, footer or wrapper that came or went.

A *phrase* is four tokens in a row near either end of a text, in lower case and with 0 for each
number, written between bars. Empty tokens pad the ends, so "||||dear|" is a text's first word.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from xdl_monitor.checks.inputs.media.faults import Excess, Fault
from xdl_monitor.checks.inputs.media.window import MIN_RISE, ORDINARY_FACTOR, ROWS, Rows, Window
from xdl_monitor.data.sample import Column, Ints
from xdl_monitor.results import Affected, digest
from xdl_monitor.results.wording import printable

PHRASE, REPEAT = "phrase ", "repeat "
_TEMPLATE, _SEEN, _UNLISTED = "template ", "seen ", "unlisted phrases"

_TOKEN = re.compile(r"\s*\n\s*|[^\S\n]*(?:\w+(?:['’]\w+)*|[^\w\s]+)")
_MARKUP = re.compile(r"[\n:\[\]<>{}#¦=*_@~]|--")
_LENGTH, _EDGE_TOKENS, _EDGE_CHARACTERS = 4, 50, 300
_PADDING = [""] * (_LENGTH - 1)
_TEXTS_SEARCHED, _MAX_PHRASES = 1000, 150
# A profile cannot be erased. It has the words only of what most texts share, and hashes the rest.
_MIN_SHARE, _MIN_CLUSTERS, _MOST = 0.02, 5, 0.5
_ALIKE = 0.8
_MIN_RISE_OF_PLAIN_WORDS = 0.35
_MIN_WORDS_AT_AN_END, _MIN_WORDS_WITHIN = 4, 8
_MAX_QUOTED = 60


def outline(text: str) -> str:
    """Return the tokens at a text's two ends, so that each of its phrases is a substring."""
    if len(text) <= 2 * _EDGE_CHARACTERS:
        return _joined([*_PADDING, *_tokens(text.strip()), *_PADDING])
    head = _tokens(text[:_EDGE_CHARACTERS].lstrip())[:-1][:_EDGE_TOKENS]
    tail = _tokens(text[-_EDGE_CHARACTERS:].rstrip())[1:][-_EDGE_TOKENS:]
    return _joined([*_PADDING, *head, "\t", *tail, *_PADDING])


def common_phrases(outlines: Sequence[str]) -> list[str]:
    """Return the phrases that most of the first texts have, the commonest first."""
    searched = outlines[:_TEXTS_SEARCHED]
    counts = Counter(run for text in searched for run in {*_runs(text[1:-1].split("|"))})
    least = max(_MIN_CLUSTERS, _MIN_SHARE * len(searched))
    common = [(-n, run) for run, n in counts.items() if n >= least and "\t" not in run and any(run)]
    return [PHRASE + _joined(run) for _, run in sorted(common)[:_MAX_PHRASES]]


def repeat_name(text: str) -> str:
    return REPEAT + digest(text.strip().lower())[:8]


def repeated_texts(column: Column) -> dict[str, str]:
    """Return the texts that many rows hold, by their signs' names, the commonest first."""
    counts = column.counts()
    common = np.flatnonzero(counts >= max(_MIN_CLUSTERS, _MIN_SHARE * len(column)))
    texts = column.values[common[np.argsort(-counts[common], kind="stable")]]
    return {repeat_name(text or ""): text or "" for text in texts}


def shared_numbers(rows: Rows, phrases: Sequence[str], clusters: Ints) -> dict[str, float]:
    """Return what a profile keeps of the common phrases."""
    shares = rows.shares(phrases)
    numbers = {_SEEN + digest(name)[:8]: share for name, share in shares.items()}
    for name, share in shares.items():
        if share >= _MOST and len(np.unique(clusters[rows.measure(name) > 0])) >= _MIN_CLUSTERS:
            numbers[_TEMPLATE + name] = share
    rare = max(_MIN_SHARE, _MIN_CLUSTERS / len(clusters)) / 2
    return numbers | {_UNLISTED: min(shares.values()) if len(shares) == _MAX_PHRASES else rare}


def find_placeholder(window: Window, repeated: dict[str, str]) -> Fault | None:
    # If repeated texts come and go, as a ranker's queries do, a new one must outdo the old.
    earlier = (item for part in window.at_start for item in part.items())
    passing = max(
        (s.value for n, s in earlier if n.startswith(REPEAT) and n not in repeated), default=0
    )
    for name, text in repeated.items():
        excess = window.more_with(name, least=MIN_RISE / 2)
        if excess and excess.share > ORDINARY_FACTOR * passing:
            is_empty = not text.strip()  # as one side of a pair may be
            return Fault(
                "empty_inputs",
                excess,
                "Texts are missing." if is_empty else "One text has taken the place of others.",
                window.in_words(
                    excess, f"are {'empty' if is_empty else _quoted(text, window, excess)}"
                ),
                "Find the step that fills in this text, and why the real one does not reach it.",
                is_blank=True,
            )
    return None


def find_new_template(window: Window, phrases: Sequence[str]) -> Fault | None:
    found = {}
    for name in phrases:
        sign = Affected(values=(name,), ranges=((0, None),))
        before = _usual_share(window, name)
        if before < 1 / ORDINARY_FACTOR and (excess := window.rise(sign, before)):
            found[name] = excess
    standing = {token for name in window.named(_TEMPLATE) for token in name.split("|")}
    if not (template := _template(found, standing)):
        return None
    excess, names, pieces = template
    return Fault(
        "changed_template",
        excess,
        f"Texts have gained {_part(pieces)}.",
        window.in_words(excess, _has(pieces[0], window, excess, "")),
        "Strip it before the model, or retrain on texts that have it.",
        undo=partial(_without, phrases=names),
        is_reversible=True,
        is_faint=len(_words(pieces[0]).strip()) == 1,  # as the full stop that a lost footer bares
    )


def find_lost_template(window: Window) -> Fault | None:
    found = {}
    for name in (name.removeprefix(_TEMPLATE) for name in window.named(_TEMPLATE)):
        sign = Affected(values=(name,), ranges=((None, 1),))
        if excess := window.rise(sign, 1 - _usual_share(window, name)):
            found[name] = excess
    if not (template := _template(found)):
        return None
    excess, names, pieces = template
    header = "".join(_words(piece) for piece in pieces if not _closes(piece))
    footer = "".join(_words(piece) for piece in pieces if _closes(piece))
    return Fault(
        "changed_template",
        excess,
        f"Texts have lost {_part(pieces)}.",
        window.in_words(excess, _has(pieces[0], window, excess, "do not ")),
        "Find the step that used to add it, or now strips it. If that is meant, retrain.",
        imitate=partial(_without, phrases=names),
        undo=lambda text: f"{header} {text} {footer}".strip(),
        is_faint=len(_words(pieces[0]).strip()) == 1,  # as the full stop that a new footer hides
    )


def lost_and_new(lost: Fault | None, new: Fault | None) -> list[Fault]:
    """Put the plainer change first. If one template took another's place, weigh both together."""
    if lost and new and not lost.is_faint and not new.is_faint:
        restore, strip = lost.undo, new.undo
        assert restore is not None
        assert strip is not None
        lost = replace(lost, imitate=None, undo=lambda text: restore(strip(text)))
    return sorted(filter(None, [lost, new]), key=lambda fault: fault.is_faint)


def _usual_share(window: Window, phrase: str) -> float:
    name = _SEEN + digest(phrase)[:8]
    shares = [part.get(name, part[_UNLISTED]).value for part in window.at_start]
    return float(np.average(shares, weights=[part[ROWS].value for part in window.at_start]))


def _template(
    found: dict[str, Excess], standing: Collection[str] = ()
) -> tuple[Excess, Collection[str], list[list[str]]] | None:
    """Join up the phrases that changed most. Return those, and their pieces, the longest first.

    A new topic brings phrases too, but short ones of plain words, at no fixed place. They may
    adjoin the `standing` tokens of a template that the baseline had.
    """
    most = max((excess.share for excess in found.values()), default=0)
    alike = [name for name, excess in found.items() if excess.share >= _ALIKE * most]
    pieces = [piece for piece in _pieces(alike) if _is_boilerplate(piece, most, standing)]
    if not pieces:
        return None
    pieces.sort(key=lambda piece: -len(_words(piece)))
    return found[PHRASE + _joined(pieces[0][:_LENGTH])], {*alike}, pieces


def _pieces(phrases: Sequence[str]) -> Iterator[list[str]]:
    """Chain the phrases that overlap into runs of tokens."""
    left = [name.removeprefix(PHRASE)[1:-1].split("|") for name in phrases]
    while left:
        piece, overlap = left.pop(0), _LENGTH - 1
        while any(piece[-overlap:]) and (run := _pop(left, slice(overlap), piece[-overlap:])):
            piece = [*piece, run[-1]]
        while any(piece[:overlap]) and (run := _pop(left, slice(1, None), piece[:overlap])):
            piece = [run[0], *piece]
        yield piece


def _pop(runs: list[list[str]], part: slice, tokens: list[str]) -> list[str] | None:
    at = next((index for index, run in enumerate(runs) if run[part] == tokens), None)
    return None if at is None else runs.pop(at)


def _is_boilerplate(piece: list[str], share: float, standing: Collection[str]) -> bool:
    words, is_at_an_end = len(re.findall(r"\w+", _words(piece))), _opens(piece) or _closes(piece)
    return (
        any(_MARKUP.search(token) for token in piece if token not in standing)
        or words >= (_MIN_WORDS_AT_AN_END if is_at_an_end else _MIN_WORDS_WITHIN)
        or (is_at_an_end and share >= _MIN_RISE_OF_PLAIN_WORDS)
    )


def _without(text: str, phrases: Collection[str]) -> str:
    """Return a text less the tokens that any of the phrases covers."""
    original = [*_PADDING, *_TOKEN.findall(text.strip()), *_PADDING]
    covered: set[int] = set()
    for first in {0, max(0, len(original) - _EDGE_TOKENS - _LENGTH)}:
        edge = [_plain(token) for token in original[first : first + _EDGE_TOKENS + _LENGTH]]
        for start, run in enumerate(_runs(edge), first):
            if PHRASE + _joined(run) in phrases:
                covered.update(range(start, start + _LENGTH))
    return "".join(token for at, token in enumerate(original) if at not in covered).strip()


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(_plain(text))


def _plain(text: str) -> str:
    text = re.sub(r"\d+", "0", text.lower()).replace("|", "¦").replace("\0", "\ufffd")
    return text.replace("\t", " ").replace("\r", "")


def _runs(tokens: Sequence[str]) -> Iterator[tuple[str, ...]]:
    return zip(*(tokens[start:] for start in range(_LENGTH)), strict=False)


def _joined(tokens: Sequence[str]) -> str:
    return f"|{'|'.join(tokens)}|"


def _words(piece: list[str]) -> str:
    return "".join(piece)


def _opens(piece: list[str]) -> bool:
    return not piece[0]


def _closes(piece: list[str]) -> bool:
    return not piece[-1]


def _part(pieces: list[list[str]]) -> str:
    opens, closes = any(map(_opens, pieces)), any(map(_closes, pieces))
    if opens:
        return "a wrapper" if closes else "a header"
    return "a footer" if closes else "some fixed wording"


def _has(piece: list[str], window: Window, excess: Excess, negation: str) -> str:
    verb = "begin with" if _opens(piece) else "end with" if _closes(piece) else "contain"
    return f"{negation}{verb} {_quoted(_words(piece), window, excess)}"


def _quoted(text: str, window: Window, excess: Excess) -> str:
    """Quote wording that enough independent rows share for it to reveal none of them."""
    if len(np.unique(window.cohort.clusters[excess.rows])) < _MIN_CLUSTERS:
        return "the same words"
    text = printable(" ".join(text.split()))
    return f"“{text if len(text) <= _MAX_QUOTED else text[:_MAX_QUOTED].rstrip() + '…'}”"
