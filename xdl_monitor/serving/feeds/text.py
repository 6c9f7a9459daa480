"""Texts as strings, for a pipeline that splits them itself, or as token ids, for a transformer."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, Literal

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from xdl_monitor.config import Settings
from xdl_monitor.errors import InputError, listing
from xdl_monitor.results import Inputs, Ints
from xdl_monitor.results.wording import percent
from xdl_monitor.serving.feeds.feeder import Feeder, Tensors, dtype_of, in_steps, sizes_of
from xdl_monitor.serving.feeds.tokenizer import Texts, Tokenizer, Tokens
from xdl_monitor.serving.graph import Graph

# A TF-IDF model gets slower for each text as its batch grows, and a transformer gains nothing.
_STRINGS_A_BATCH = 64
_TOKENS_A_BATCH = 2048
_LENGTHS_A_BATCH = 4


def text_feeder(
    graph: Graph, arguments: Sequence[onnxruntime.NodeArg], settings: Settings
) -> Feeder:
    is_pair = settings.traffic.kind == "question"
    if len(arguments) == 1 and dtype_of(arguments[0]).kind == "O" and not is_pair:
        return StringFeeder(arguments[0])
    roles = [_role(argument.name) for argument in arguments]
    if roles.count("ids") != 1 or dtype_of(arguments[roles.index("ids")]).kind not in "iu":
        raise InputError(
            "A text model takes one input of strings, or token ids with a mask and types. This "
            f"one takes {listing(f'{a.name}: {a.type}' for a in arguments)}. Check traffic.kind."
        )
    named = settings.model.tokenizer
    path = (
        settings.resolve(settings.versioned(named))
        if named
        else graph.path.with_name("tokenizer.json")
    )
    width = [None, *sizes_of(arguments[roles.index("ids")])[1:]][-1]
    feeder = TokenFeeder(arguments, Tokenizer(path, width or settings.model.max_tokens), width)
    feeder.slots *= 1 + is_pair
    return feeder


class StringFeeder(Feeder):
    def __init__(self, argument: onnxruntime.NodeArg) -> None:
        self._name = argument.name
        self._shape = (-1, *[1] * (len(argument.shape) - 1))

    def batches(self, inputs: Inputs, scale: int, device: str) -> Iterator[tuple[Ints, Tensors]]:
        (column,) = inputs.values()
        texts = column.cells()
        by_length = np.argsort([len(text) for text in texts], kind="stable")
        for rows in in_steps(by_length, scale * _STRINGS_A_BATCH):
            yield rows, {self._name: texts[rows].reshape(self._shape)}


class TokenFeeder(Feeder):
    """`width` is the number of tokens, where the model takes no other."""

    def __init__(
        self, arguments: Sequence[onnxruntime.NodeArg], tokenizer: Tokenizer, width: int | None
    ) -> None:
        self._inputs = {a.name: (_role(a.name), dtype_of(a)) for a in arguments}
        self._tokenizer, self._width = tokenizer, width
        self.tokenizer_sha256, self.tokenizer_path = tokenizer.sha256, tokenizer.path
        # Without a mask, padding would change the answer.
        has_mask = any(role == "mask" for role, _ in self._inputs.values())
        self._lengths_together = _LENGTHS_A_BATCH if has_mask else 1

    def batches(self, inputs: Inputs, scale: int, device: str) -> Iterator[tuple[Ints, Tensors]]:
        encoded = self._tokenizer.ids_and_types(_texts(inputs))
        lengths = np.array([len(ids) for ids, _ in encoded])
        order = np.argsort(lengths, kind="stable")
        for _, group in groupby(order, key=lambda row: lengths[row] // self._lengths_together):
            alike = np.array(list(group))
            width = self._width or max(1, lengths[alike[-1]])
            for rows in in_steps(alike, max(1, scale * _TOKENS_A_BATCH // width)):
                mask = np.arange(width) < lengths[rows, None]
                mask = mask[:, ::-1] if self._tokenizer.pads_left else mask
                ids, types = np.full(mask.shape, self._tokenizer.padding), np.zeros(mask.shape, int)
                ids[mask], types[mask] = np.hstack([encoded[row] for row in rows])
                arrays = {"ids": ids, "mask": mask, "types": types}
                yield rows, {n: arrays[role].astype(t) for n, (role, t) in self._inputs.items()}

    def tokens(self, inputs: Inputs) -> list[Tokens]:
        return self._tokenizer.tokens(_texts(inputs))

    def unpadded(self, output: NDArray[Any], length: int) -> NDArray[Any]:
        """One row's output, which has a value for each token or matrices from token to token."""
        places = slice(-length, None) if self._tokenizer.pads_left else slice(length)
        output = output[..., 0] if output.ndim == 2 and output.shape[1] == 1 else output
        widest = self._width or length + self._lengths_together
        if not length <= output.shape[-1] <= widest:
            raise InputError(
                f"For a text of {length} tokens, an output has the shape {output.shape}. It must "
                "have the batch first, and the tokens last."
            )
        is_matrix = output.ndim > 1 and output.shape[-2] == output.shape[-1]
        return output[..., places, places] if is_matrix else output[..., places]

    def remarks(self, inputs: Inputs) -> tuple[str, ...]:
        if not (cut := self._tokenizer.count_truncated(texts := _texts(inputs))):
            return ()
        return (
            f"The model truncates {cut:,} of the sampled texts ({percent(cut / len(texts))}) to "
            f"{self._tokenizer.longest:,} tokens, and never sees the rest of them.",
        )


def _texts(inputs: Inputs) -> Texts:
    first, *second = (column.cells().tolist() for column in inputs.values())
    return list(zip(first, second[0], strict=True)) if second else list(first)


def _role(name: str) -> Literal["ids", "mask", "types"]:
    if "mask" in name.lower():
        return "mask"
    return "types" if "type" in name.lower() or "segment" in name.lower() else "ids"
