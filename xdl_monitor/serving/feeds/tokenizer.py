"""A Hugging Face `tokenizer.json`."""

import hashlib
import json
from typing import Any

import tokenizers

from xdl_monitor.errors import InputError, first_line
from xdl_monitor.locations import AnyPath

_USUAL_LIMIT = 512
_TEXTS_AT_ONCE = 64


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
                _built(spec | {"padding": None, "truncation": limit})
                for limit in (rule | {"max_length": self.longest}, None)
            )
        except Exception as error:  # the library raises plain exceptions
            raise InputError(f"{path} is not a tokenizer.json: {first_line(error)}") from None

    def encode(self, texts: list[str]) -> list[list[int]]:
        return _encoded(self._cut, texts)

    def count_truncated(self, texts: list[str]) -> int:
        return sum(len(self._whole.encode(text).ids) > self.longest for text in texts)


def _built(spec: dict[str, Any]) -> Any:
    tokenizer: Any = tokenizers.Tokenizer.from_str(json.dumps(spec))
    # From version 1, which transformers does not yet allow, a tokenizer must be compiled.
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


def _encoded(tokenizer: Any, texts: list[str]) -> list[list[int]]:
    """A few at a time, since an encoding also holds all that was cut off."""
    parts = (
        texts[start : start + _TEXTS_AT_ONCE] for start in range(0, len(texts), _TEXTS_AT_ONCE)
    )
    return [encoding.ids for part in parts for encoding in tokenizer.encode_batch(part)]


def _padding_id(spec: dict[str, Any]) -> int:
    added = spec.get("added_tokens") or ()
    return next((t["id"] for t in added if t["content"].lower() in ("[pad]", "<pad>")), 0)
