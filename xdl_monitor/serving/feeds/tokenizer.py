"""A Hugging Face `tokenizer.json`."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import tokenizers
from numpy.typing import NDArray

from xdl_monitor.errors import InputError, first_line
from xdl_monitor.locations import AnyPath
from xdl_monitor.results import Ints

_USUAL_LIMIT = 512
_TEXTS_AT_ONCE = 64


Texts = list[str] | list[tuple[str, str]]


@dataclass(frozen=True)
class Tokens:
    """A row as the model gets it. `spans` has each token's start and end in its text.

    `sources` says which of the row's texts that is, and is −1 for a token such as [CLS].
    """

    ids: Ints
    spans: Ints
    sources: Ints


ByToken = tuple[Tokens, list[NDArray[Any]]]


class Tokenizer:
    """It truncates at `longest`, or else where the file says, or else at 512 tokens."""

    def __init__(self, path: AnyPath, longest: int | None) -> None:
        try:
            content = path.read_bytes()
        except OSError:
            raise InputError(
                f"The model takes token ids, and there is no tokenizer at {path}. Set "
                "model.tokenizer to its tokenizer.json."
            ) from None
        self.path, self.sha256 = path, hashlib.sha256(content).hexdigest()
        try:
            spec = json.loads(content)
            truncation, padding = spec.get("truncation") or {}, spec.get("padding") or {}
            self.longest: int = longest or truncation.get("max_length", _USUAL_LIMIT)
            self.padding = int(padding.get("pad_id", _padding_id(spec)))
            self.pads_left = padding.get("direction") == "Left"
            rule = {"direction": "Right", "strategy": "LongestFirst", "stride": 0} | truncation
            self._cut, self._whole = (
                tokenizers.Tokenizer.from_str(
                    json.dumps(spec | {"padding": None, "truncation": limit})
                )
                for limit in (rule | {"max_length": self.longest}, None)
            )
        except Exception as error:  # the library raises plain exceptions
            raise InputError(f"{path} is not a tokenizer.json: {first_line(error)}") from None

    def ids_and_types(self, texts: Texts) -> list[tuple[list[int], list[int]]]:
        return [(own.ids, own.type_ids) for own in _encoded(self._cut, texts)]

    def tokens(self, texts: Texts) -> list[Tokens]:
        return [
            Tokens(
                np.array(own.ids, int),
                np.array(own.offsets, int).reshape(-1, 2),
                np.array([-1 if source is None else source for source in own.sequence_ids], int),
            )
            for own in _encoded(self._cut, texts)
        ]

    def count_truncated(self, texts: Texts) -> int:
        return sum(len(own.ids) > self.longest for own in _encoded(self._whole, texts))


def _encoded(tokenizer: Any, texts: Texts) -> Iterator[Any]:
    """A few at a time, since an encoding also holds all that was cut off."""
    for start in range(0, len(texts), _TEXTS_AT_ONCE):
        yield from tokenizer.encode_batch(texts[start : start + _TEXTS_AT_ONCE])


def _padding_id(spec: dict[str, Any]) -> int:
    added = spec.get("added_tokens") or ()
    return next((t["id"] for t in added if t["content"].lower() in ("[pad]", "<pad>")), 0)
