"""Feeds texts to a graph: as strings if it tokenizes them itself, or else as token ids."""

import re
from collections.abc import Iterator, Sequence
from copy import copy
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from xdl_monitor.config import Settings
from xdl_monitor.data.sample import Inputs, Ints, Mask
from xdl_monitor.errors import InputError, listing
from xdl_monitor.locations import locate
from xdl_monitor.models.backends.onnx.graph import Graph, beside
from xdl_monitor.models.signature import TEXT_OR_PAIR, InputSpec
from xdl_monitor.models.tensors.base import (
    TensorBuilder,
    Tensors,
    TensorSpec,
    dtype_of,
    sizes_of,
    split_rows,
)
from xdl_monitor.models.tensors.tokenizer import Texts, Tokenizer
from xdl_monitor.models.tensors.tokens import Tokens
from xdl_monitor.results.wording import percent

# A TF-IDF model gets slower for each text as its batch grows.
_STRINGS_PER_BATCH = 64
_TOKENS_PER_BATCH = {"cpu": 2048, "cuda": 16_384}
# Starting one more batch on a GPU takes about as long as this many tokens do.
_MAX_PADDING = 512
# An input's role is the first whose pattern its name matches. With no match, it takes token ids.
_ROLES = {
    "global": "global.*mask",
    "mask": "mask",
    "types": "type|segment",
    "positions": "position",
    "lengths": "len(gth)?s?$",
}


def text_tensor_builder(
    graph: Graph, arguments: Sequence[TensorSpec], settings: Settings
) -> TensorBuilder:
    """Choose between strings and token ids."""
    if len(arguments) in (1, 2) and all(dtype_of(argument).kind == "O" for argument in arguments):
        return StringTensors(arguments)
    roles = [_role(argument.name) for argument in arguments]
    if roles.count("ids") != 1 or dtype_of(arguments[roles.index("ids")]).kind not in "iu":
        raise InputError(
            "A text model takes one or two inputs of strings, or token ids with perhaps a mask, "
            "types, positions and lengths. This one takes "
            f"{listing(f'{a.name}: {a.type}' for a in arguments)}. Check traffic.kind."
        )
    named = settings.model.tokenizer
    # A link is not followed, since the tokenizer's other files are beside it.
    path = (
        locate(settings.versioned(named), settings.folder)
        if named
        else beside(graph.path, "tokenizer.json")
    )
    width = [None, *sizes_of(arguments[roles.index("ids")])[1:]][-1]
    config = beside(graph.path, "config.json")
    tokenizer = Tokenizer(path, config, width or settings.model.max_tokens)
    return TokenTensors(arguments, tokenizer, width)


class _TextTensors(TensorBuilder):
    def validate_output(self, scores: TensorSpec) -> None:
        if len(scores.shape) > 2:
            raise InputError(
                "The model answers for each token, and an audit needs one answer for each text. "
                "xdl_monitor.anchor_text explains any function of such an output."
            )


class StringTensors(_TextTensors):
    """Builds the inputs of a pipeline that takes raw strings.

    A pair comes as two inputs, which are matched to columns by name, or as one of width two.
    """

    def __init__(self, arguments: Sequence[TensorSpec]) -> None:
        self._ranks = {argument.name: len(argument.shape) for argument in arguments}
        if len(arguments) == 2:
            self.inputs = tuple(InputSpec(name, "text") for name in self._ranks)
        elif sizes_of(arguments[0])[1:] == [2]:
            self.inputs *= 2

    def batches(self, inputs: Inputs, device: str) -> Iterator[tuple[Ints, Tensors]]:
        texts = np.column_stack([column.cells() for column in inputs.values()])
        by_length = np.argsort([sum(map(len, row)) for row in texts], kind="stable")
        for rows in split_rows(by_length, _STRINGS_PER_BATCH):
            shares = zip(self._ranks.items(), np.hsplit(texts[rows], len(self._ranks)), strict=True)
            yield rows, {name: _with_rank(cells, rank) for (name, rank), cells in shares}


class TokenTensors(_TextTensors):
    """Builds a transformer's inputs. `width` is the number of tokens, if the model fixes it."""

    inputs = (TEXT_OR_PAIR,)

    def __init__(
        self, arguments: Sequence[TensorSpec], tokenizer: Tokenizer, width: int | None
    ) -> None:
        self._inputs = {a.name: (_role(a.name), dtype_of(a), len(a.shape)) for a in arguments}
        self._tokenizer, self._width = tokenizer, width
        self.tokenizer_sha256, self.tokenizer_json = tokenizer.sha256, tokenizer.content
        self._pad_id = tokenizer.pad_id or 0
        self._max_padding = 0

    def with_mixed_lengths(self) -> Self | None:
        if self._width or all(role != "mask" for role, _, _ in self._inputs.values()):
            return None
        other = copy(self)
        other._max_padding = _MAX_PADDING
        return other

    def with_other_padding(self) -> Self | None:
        if self._width is None or self._tokenizer.pad_id is not None:
            return None
        other = copy(self)
        other._pad_id = 1
        return other

    def batches(self, inputs: Inputs, device: str) -> Iterator[tuple[Ints, Tensors]]:
        encoded = self._tokenizer.ids_and_types(_texts(inputs))
        lengths = np.array([len(ids) for ids, _ in encoded])
        widths = np.maximum(lengths, self._width or 1)
        for alike in _alike_in_width(widths, np.argsort(lengths, kind="stable"), self._max_padding):
            width = int(widths[alike[-1]])
            for rows in split_rows(alike, max(1, _TOKENS_PER_BATCH[device] // width)):
                mask = np.arange(width) < lengths[rows, None]
                mask = mask[:, ::-1] if self._tokenizer.pads_left else mask
                ids, types = np.full(mask.shape, self._pad_id), np.zeros(mask.shape, int)
                for tensor, values in zip(
                    (ids, types), zip(*(encoded[row] for row in rows), strict=True), strict=True
                ):
                    tensor[mask] = np.fromiter(chain.from_iterable(values), int)
                yield rows, self._tensors(ids, types, mask)

    def _tensors(self, ids: Ints, types: Ints, mask: Mask) -> Tensors:
        positions = (mask.cumsum(axis=1) - 1).clip(min=0)
        arrays: dict[str, NDArray[Any]] = {
            "ids": ids,
            "types": types,
            "mask": mask,
            "positions": positions,
            "global": mask & (positions == 0),  # as Longformer's classifier sets it
            "lengths": mask.sum(axis=1, keepdims=True),
        }
        tensors = {}
        for name, (role, dtype, rank) in self._inputs.items():
            is_flat = role == "lengths" and rank == 1
            tensors[name] = (arrays[role].ravel() if is_flat else arrays[role]).astype(dtype)
        return tensors

    def tokens(self, inputs: Inputs) -> list[Tokens]:
        return self._tokenizer.tokens(_texts(inputs))

    def unpadded(self, output: NDArray[Any], length: int) -> NDArray[Any]:
        """Cut the padding from a row's value per token, or from its token-to-token matrices."""
        places = slice(-length, None) if self._tokenizer.pads_left else slice(length)
        output = output[..., 0] if output.ndim == 2 and output.shape[1] == 1 else output
        if not length <= output.shape[-1] <= (self._width or max(1, length)):
            raise InputError(
                f"For a text of {length} tokens, an output has the shape {output.shape}. It must "
                "have the batch first, and the tokens last."
            )
        is_matrix = output.ndim > 1 and output.shape[-2] == output.shape[-1]
        return output[..., places, places] if is_matrix else output[..., places]

    def input_warnings(self, inputs: Inputs) -> tuple[str, ...]:
        if not (cut := self._tokenizer.count_truncated(texts := _texts(inputs))):
            return ()
        return (
            f"The model truncates {cut:,} of the sampled texts ({percent(cut / len(texts))}) to "
            f"{self._tokenizer.max_tokens:,} tokens, and never sees the rest of them."
            + ("" if self._width else " If production cuts elsewhere, set model.max_tokens."),
        )


def _alike_in_width(widths: Ints, order: Ints, max_padding: int) -> Iterator[Ints]:
    """Cut `order`, whose widths ascend, into runs that need at most `max_padding` in all."""
    ascending, start = widths[order], 0
    for step in (np.flatnonzero(np.diff(ascending)) + 1).tolist():
        if (ascending[step] - ascending[start:step]).sum() > max_padding:
            yield order[start:step]
            start = step
    yield order[start:]


def _with_rank(cells: NDArray[Any], rank: int) -> NDArray[Any]:
    return cells.ravel() if rank < 2 else cells.reshape(*cells.shape, *[1] * (rank - 2)).copy()


def _texts(inputs: Inputs) -> Texts:
    first, *second = (column.cells().tolist() for column in inputs.values())
    return list(zip(first, second[0], strict=True)) if second else list(first)


def _role(name: str) -> str:
    return next((role for role, pattern in _ROLES.items() if re.search(pattern, name, re.I)), "ids")
