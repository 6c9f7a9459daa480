"""The transformers networks of texts and of images, as they are exported and checked."""

import inspect
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from xdl_monitor.errors import InputError
from xdl_monitor.models.backends.exported.hugging_face.folder import (
    CONFIG,
    PROCESSOR_CONFIG,
    HuggingFaceFolder,
)
from xdl_monitor.models.backends.exported.hugging_face.loading import Loader
from xdl_monitor.models.backends.exported.network import Network
from xdl_monitor.models.backends.exported.original import Arrays
from xdl_monitor.models.backends.exported.quiet import quietly
from xdl_monitor.models.tensors.tokenizer_config import DEFAULT_MAX_LENGTH, length_limit

_TOKEN_INPUTS = ("input_ids", "token_type_ids", "attention_mask")
_EXAMPLE_LENGTHS = (12, 7)
# Padded batches of these lengths are tried, and then one text as long as the model takes.
_TRIAL_LENGTHS = ((3,), (19, 4, 11))
_LONGEST_TRIAL = 1024
_EXAMPLE_SIZE, _OTHER_SIZE = (224, 224), (160, 256)


class _Transformer(Network):
    module: Any

    def __init__(self, folder: HuggingFaceFolder) -> None:
        self._folder, self._loader = folder, Loader(folder)
        self.module = self._loader.network()
        self.may_trace_branches = type(self.module).__module__.startswith("transformers.")
        is_question = folder.kind() == "question"
        self._outputs = ("start_logits", "end_logits") if is_question else ("logits",)
        if folder.config.get("problem_type") != "regression":
            has_classes = folder.is_single_label and self.module.config.num_labels > 1
            self.activation = "softmax" if has_classes else "sigmoid"

    def call(self, tensors: Mapping[str, torch.Tensor]) -> Any:
        output = self.module(**tensors, return_dict=True)
        return {name: output[name] for name in self._outputs}

    def write(self, folder: Path) -> None:
        super().write(folder)
        (folder / CONFIG).write_text(json.dumps(self._folder.config))


class TextNetwork(_Transformer):
    """A network that takes token ids. `max_tokens` replaces the tokenizer's own limit."""

    axes = {0: "rows", 1: "tokens"}  # noqa: RUF012 (never changed)

    def __init__(self, folder: HuggingFaceFolder, max_tokens: int | None) -> None:
        super().__init__(folder)
        self._tokenizer = tokenizer = self._loader.tokenizer()
        taken = inspect.signature(self.module.forward).parameters
        # The tokenizer decides whether the network gets token types, as it does in production.
        given = ["input_ids", "attention_mask"]
        if tokenizer is not None:
            given = tokenizer.model_input_names
        elif folder.config.get("type_vocab_size"):
            given.append("token_type_ids")
        self._inputs = [name for name in _TOKEN_INPUTS if name in taken and name in given]
        saved = {"model_max_length": getattr(tokenizer, "model_max_length", None)}
        self._limit = length_limit(saved, folder.config) or DEFAULT_MAX_LENGTH
        self._max_tokens = max_tokens or self._limit

    def example(self) -> Arrays:
        return self._batch(_EXAMPLE_LENGTHS)

    def trials(self) -> Iterator[Arrays]:
        return map(self._batch, (*_TRIAL_LENGTHS, (_LONGEST_TRIAL,)))

    def prepare(self, content: Sequence[Any]) -> Arrays | None:
        if self._tokenizer is None:
            return None
        # Outside a batch, transformers takes a pair whose second text is empty for a single text.
        batch = ([text] for text in content)
        with quietly():
            tokens = self._tokenizer(
                *batch, truncation=True, max_length=self._max_tokens, return_tensors="np"
            )
        return {name: tokens[name] for name in self._inputs}

    def write(self, folder: Path) -> None:
        super().write(folder)
        if self._tokenizer is not None:
            save_tokenizer(self._tokenizer, self._folder, folder)

    def _batch(self, lengths: Sequence[int]) -> Arrays:
        """Make up texts of these lengths, padded on the right."""
        config, sizes = self.module.config.get_text_config(), np.minimum(lengths, self._limit)
        mask = np.arange(sizes.max()) < sizes[:, None]
        ids = np.random.default_rng(0).integers(config.vocab_size, size=mask.shape)
        end = getattr(config, "eos_token_id", None)
        if isinstance(end, int) and 0 <= end < config.vocab_size:
            # BART and T5 classify by this token, and need exactly one in each text.
            ids[ids == end] = (end + 1) % config.vocab_size
            ids[np.arange(len(ids)), sizes - 1] = end
        ids[~mask] = max(0, getattr(config, "pad_token_id", None) or 0)
        has_types = getattr(config, "type_vocab_size", 0) > 1
        types = mask & (np.arange(sizes.max()) >= sizes[:, None] // 2) & has_types
        arrays = dict(zip(_TOKEN_INPUTS, (ids, types, mask), strict=True))
        return {name: arrays[name].astype(np.int64) for name in self._inputs}


class ImageNetwork(_Transformer):
    """A network that takes pixels, of one `size` or, if that is None, of any."""

    def __init__(self, folder: HuggingFaceFolder, size: tuple[int, int] | None) -> None:
        super().__init__(folder)
        self._size, self._processor = size, self._loader.image_processor()
        self._channels = getattr(self.module.config, "num_channels", 3)
        if size is None:
            self.axes = {0: "rows", 2: "height", 3: "width"}

    def example(self) -> Arrays:
        return self._batch(2, self._size or _EXAMPLE_SIZE)

    def trials(self) -> Iterator[Arrays]:
        return (self._batch(rows, self._size or _OTHER_SIZE) for rows in (1, 3))

    def prepare(self, content: Sequence[Any]) -> Arrays | None:
        if self._processor is None:
            return None
        (image,) = content
        with quietly():
            image = image.convert("RGB" if self._channels > 1 else "L")
            return {"pixel_values": self._processor(image, return_tensors="np")["pixel_values"]}

    def write(self, folder: Path) -> None:
        super().write(folder)
        # The processor's own account has the defaults of its class, which its file may leave out.
        own = self._processor and json.loads(self._processor.to_json_string())
        (folder / PROCESSOR_CONFIG).write_text(json.dumps(own or self._folder.processor_config()))

    def _batch(self, rows: int, size: tuple[int, int]) -> Arrays:
        shape = (rows, self._channels, *size)
        return {"pixel_values": np.random.default_rng(0).standard_normal(shape, np.float32)}


def save_tokenizer(tokenizer: Any, source: HuggingFaceFolder, folder: Path) -> None:
    """Write a tokenizer as a `tokenizer.json`, and beside it how it truncates and pads."""
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise InputError(
            f"The tokenizer in {source.path} is a {type(tokenizer).__name__}, which cannot be "
            "saved as a tokenizer.json. Pass xdl_monitor.assess a function that calls the model."
        )
    (folder / "tokenizer.json").write_text(tokenizer.backend_tokenizer.to_str(), "utf-8")
    keys = ("model_max_length", "truncation_side", "padding_side", "pad_token")
    config = {key: getattr(tokenizer, key) for key in keys}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
