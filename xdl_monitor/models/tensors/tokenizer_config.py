"""Works out how a tokenizer pads and truncates, from the files that `save_pretrained` writes.

Beside those files, `tokenizer.json` only records the padding and truncation of the last call before
it was saved, so they take precedence. Alone, it is a file of the `tokenizers` library, and its own
settings apply.
"""

from dataclasses import dataclass
from typing import Any, Self

from xdl_monitor.locations import AnyPath
from xdl_monitor.models.tensors.pretrained import read_config

DEFAULT_MAX_LENGTH = 512
# transformers writes a huge number for a tokenizer without a limit.
_NO_LIMIT = 10**9
# How a pair is cut, as by `truncation=True` in transformers.
_LONGEST_FIRST = "LongestFirst"
_USUAL_PAD_TOKENS = ("[PAD]", "<pad>", "[pad]", "<PAD>")
# These classes' default side is not saved.
_PADDING_LEFT = ("Bloom", "CodeLlama", "Cohere", "Gemma", "Llama", "XLNet")
# These models' positions start at 2.
_TWO_POSITIONS_FEWER = ("roberta", "camembert", "mpnet", "longformer")


@dataclass(frozen=True)
class LengthRules:
    """How texts are truncated and padded. `pad_id` is None if no file names the pad token."""

    max_length: int
    cuts_left: bool
    pad_id: int | None
    pads_left: bool

    @classmethod
    def of(cls, spec: dict[str, Any]) -> Self:
        """Read the rules from a `tokenizer.json` alone."""
        truncation, padding = spec.get("truncation") or {}, spec.get("padding") or {}
        return cls(
            max_length=int(truncation.get("max_length", DEFAULT_MAX_LENGTH)),
            cuts_left=truncation.get("direction") == "Left",
            pad_id=_first_valid_id(
                padding.get("pad_id"), *(_token_id(spec, t) for t in _USUAL_PAD_TOKENS)
            ),
            pads_left=padding.get("direction") == "Left",
        )


def merge_saved_config(spec: dict[str, Any], folder: AnyPath, model: AnyPath) -> dict[str, Any]:
    """Return the `tokenizer.json` content `spec`, updated with what the files in `folder` say.

    `model` is the path of the model's `config.json`. If nothing changes, `spec` itself is returned.
    """
    saved = read_config(folder / "tokenizer_config.json")
    special = read_config(folder / "special_tokens_map.json")
    config = read_config(model) or read_config(folder / "config.json")
    original = LengthRules.of(spec)
    is_left_by_default = str(saved.get("tokenizer_class")).startswith(_PADDING_LEFT)
    pads_left = original.pads_left if spec.get("padding") else is_left_by_default
    rules = LengthRules(
        max_length=length_limit(saved, config)
        or (DEFAULT_MAX_LENGTH if saved else original.max_length),
        cuts_left=_is_left(saved.get("truncation_side"), otherwise=original.cuts_left),
        pad_id=_first_valid_id(
            _token_id(spec, saved.get("pad_token")),
            _token_id(spec, special.get("pad_token")),
            config.get("pad_token_id"),
            original.pad_id,
        ),
        pads_left=_is_left(saved.get("padding_side"), otherwise=pads_left),
    )
    strategy = (spec.get("truncation") or {}).get("strategy", _LONGEST_FIRST)
    if rules == original and (strategy == _LONGEST_FIRST or not saved):
        return spec
    padding = {
        "strategy": "BatchLongest",
        "direction": "Left" if rules.pads_left else "Right",
        "pad_id": rules.pad_id,
        "pad_type_id": 0,
        "pad_token": "",
    }
    return spec | {"truncation": truncation(rules, rules.max_length), "padding": padding}


def truncation(rules: LengthRules, max_length: int) -> dict[str, Any]:
    """Return the "truncation" entry of a `tokenizer.json`."""
    direction = "Left" if rules.cuts_left else "Right"
    return {
        "direction": direction,
        "max_length": max_length,
        "strategy": _LONGEST_FIRST,
        "stride": 0,
    }


def length_limit(saved: dict[str, Any], config: dict[str, Any]) -> int | None:
    """Return the most tokens that a tokenizer's `saved` config and the model's both allow."""
    positions = config.get("max_position_embeddings") or config.get("n_positions")
    if positions and any(name in str(config.get("model_type")) for name in _TWO_POSITIONS_FEWER):
        positions -= 2
    limits = (saved.get("model_max_length"), positions)
    return min((int(limit) for limit in limits if limit and 0 < limit < _NO_LIMIT), default=None)


def _is_left(side: object, *, otherwise: bool) -> bool:
    return otherwise if side is None else side == "left"


def _token_id(spec: dict[str, Any], token: str | dict[str, Any] | None) -> int | None:
    content = token["content"] if isinstance(token, dict) else token
    vocabulary = spec["model"].get("vocab", {})
    if isinstance(vocabulary, list):  # Unigram lists each piece with its score
        vocabulary = {piece: index for index, (piece, _) in enumerate(vocabulary)}
    added = {entry["content"]: entry["id"] for entry in spec.get("added_tokens") or ()}
    return _first_valid_id(added.get(content), vocabulary.get(content))


def _first_valid_id(*ids: object) -> int | None:
    return next((id_ for id_ in ids if isinstance(id_, int) and id_ >= 0), None)
