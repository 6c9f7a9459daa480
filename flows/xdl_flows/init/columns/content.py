"""Finds the columns that hold a model's texts or images."""

import re
from collections.abc import Sequence

import numpy as np

from xdl_monitor.errors import InputError, listing
from xdl_monitor.models.signature import InputSpec
from xdl_monitor.traffic.parse import cells
from xdl_monitor.traffic.source import Batch

# The names of a pair's two columns, with a line break between them.
_PAIR = re.compile(
    r"premise\nhypothesis|(question|query)\n(sentence|passage|context|doc|document)"
    r"|(?P<text>.+)\n(?P=text)_pair|(?P<stem>.+)(1|_a|_left)\n(?P=stem)(2|_b|_right)",
    re.IGNORECASE,
)
_MIN_WORDS = 2


def content_column(kind: str, head: Sequence[Batch], candidates: list[str]) -> str:
    """Return the column with the longest texts, or with the most names of image files."""

    def likelihood(name: str) -> float:
        if not (texts := _texts(head, name)):
            return 0
        if kind != "image":
            return float(np.mean([len(text) for text in texts]))
        return float(np.mean([text.lower().endswith((".png", ".jpg", ".jpeg")) for text in texts]))

    best = max(candidates, key=likelihood, default=None)
    if best is None or not likelihood(best):
        raise InputError(f"The model takes {kind}s, which none of {listing(candidates)} holds.")
    return best


def text_columns(
    specs: Sequence[InputSpec], head: Sequence[Batch], candidates: list[str]
) -> list[list[str]]:
    """Return the ways in which the model may be fed one text or a pair, the likeliest first.

    A tokenizer takes either, so a pair is preferred only if its columns are named like one.
    """
    longest = content_column("text", head, candidates)
    others = [name for name in candidates if name != longest]
    needs_pair = len(specs) == 2
    if not (needs_pair or specs[0].takes_pairs):
        return [[longest]]
    alone = [] if needs_pair else [[longest]]
    for other in others:
        for pair in ([longest, other], [other, longest]):
            if _PAIR.fullmatch("\n".join(pair)):
                return [pair, pair[::-1], *alone]
    prose = [name for name in others if _is_prose(head, name)]
    if alone and not prose:
        return alone
    pair = sorted([longest, content_column("text", head, prose or others)], key=candidates.index)
    return [*alone, pair, pair[::-1]]


def _is_prose(head: Sequence[Batch], name: str) -> bool:
    words = [len(text.split()) for text in _texts(head, name) if text]
    return sum(words) >= _MIN_WORDS * len(words) > 0


def _texts(head: Sequence[Batch], name: str) -> list[str]:
    try:
        return [text or "" for text in cells.texts(head, name)]
    except InputError:
        return []
