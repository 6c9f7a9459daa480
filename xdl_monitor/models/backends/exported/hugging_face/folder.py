"""Reads what a Hugging Face folder holds, without loading any of it."""

import re
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, Literal, Self

from xdl_monitor.errors import InputError, listing, require_extra
from xdl_monitor.locations import AnyPath
from xdl_monitor.models.backends.onnx.graph import load_graph
from xdl_monitor.models.tensors.pretrained import read_config

Kind = Literal["text", "image", "question"]

CONFIG, PROCESSOR_CONFIG = "config.json", "preprocessor_config.json"
HEADS: dict[Kind, str] = {
    "text": "ForSequenceClassification",
    "image": "ForImageClassification",
    "question": "ForQuestionAnswering",
}
_ADAPTER_CONFIG = "adapter_config.json"
_CHECKPOINTS = "checkpoint-*"
# In order of preference, as in transformers.
_WEIGHTS = (
    *("model.safetensors", "model.safetensors.index.json"),
    *("pytorch_model.bin", "pytorch_model.bin.index.json"),
)
_VOCABULARY = re.compile(r"tokenizer\.json|vocab\.(json|txt)|.+\.(model|spm|tiktoken)")
_PREPARATION = re.compile(
    rf"{_VOCABULARY.pattern}|(merges|dict)\.txt|bpe\.codes"
    r"|((tokenizer|preprocessor|processor)_config|special_tokens_map|added_tokens)\.json"
)
# Before this version, a crafted file can run code despite `weights_only` (CVE-2026-24747).
_SAFE_TORCH = (2, 10)


def is_model_folder(path: AnyPath) -> bool:
    if not path.is_dir():
        return False
    marks = (CONFIG, _ADAPTER_CONFIG, "tokenizer.json", "refs/main")
    return any((path / mark).is_file() for mark in marks) or any(path.glob(_CHECKPOINTS))


@dataclass(frozen=True)
class HuggingFaceFolder:
    """A saved model. `weights` names its torch weights, or else `onnx` is its ONNX file."""

    path: AnyPath
    config: dict[str, Any]
    weights: tuple[str, ...]
    onnx: AnyPath | None

    @classmethod
    def read(cls, path: AnyPath) -> Self:
        if (branch := path / "refs" / "main").is_file():  # a model's folder in the hub's cache
            path = path / "snapshots" / branch.read_text().strip()
        if (path / _ADAPTER_CONFIG).is_file():
            raise InputError(
                f"{path} holds an adapter, which is only a part of a model. Save the whole with "
                "model.merge_and_unload().save_pretrained(folder), in a folder of its own."
            )
        config, weights = read_config(path / CONFIG), _weights(path)
        if weights and not config:
            raise InputError(f"{path} has no {CONFIG}. Save the model with save_pretrained.")
        return cls(path, config, weights, None if weights else _onnx_file(path))

    def files(self) -> dict[str, AnyPath]:
        """Return the files that decide the model's answers. A Trainer's state is not among them."""
        has_code = self._has_own_code()
        names = sorted(
            file.name
            for file in self.path.iterdir()
            if _PREPARATION.fullmatch(file.name) or (has_code and file.suffix == ".py")
        )
        files = {name: self.path / name for name in (CONFIG, *names, *self.weights)}
        if self.onnx:
            files |= {"model.onnx": self.onnx, **load_graph(self.onnx).weight_files}
        return {name: file for name, file in files.items() if file.is_file()}

    def why_it_runs_code(self) -> str | None:
        """Say what about the folder can run code, if anything."""
        if self._has_own_code():
            return f"{self.path} has Python code of its own (auto_map)"
        is_pickled = any(not name.endswith((".safetensors", ".json")) for name in self.weights)
        if not is_pickled:
            return None
        require_extra("export", "torch", "A Hugging Face model")
        if tuple(map(int, version("torch").split(".")[:2])) < _SAFE_TORCH:
            return f"{self.path} has pickled weights, which torch {version('torch')} loads unsafely"
        return None

    @property
    def architecture(self) -> str | None:
        """The name of the class that the model was saved from."""
        return next(map(str, self.config.get("architectures") or ()), None)

    def kind(self) -> Kind:
        """Return the kind of input, or raise if the model has no head that can be audited."""
        own_classes = " ".join(self.config.get("auto_map") or ())
        for names in (self.architecture or "", own_classes):
            if kind := next((kind for kind, head in HEADS.items() if head in names), None):
                return kind
        if self.architecture is None or self.onnx:
            return "image" if self.processor_config() else "text"
        raise InputError(
            f"{self.path} holds a {self.architecture}, which has no trained head that classifies "
            "a text or an image, or answers a question. Give the folder of the fine-tuned model."
        )

    def processor_config(self) -> dict[str, Any]:
        """Return the image processor's settings, which a whole processor saves inside its own."""
        nested = read_config(self.path / "processor_config.json").get("image_processor")
        return nested or read_config(self.path / PROCESSOR_CONFIG)

    @property
    def classes(self) -> tuple[str, ...] | None:
        """The names of the classes, unless they are placeholders or the model has no classes."""
        names = self.config.get("id2label") or {}
        if len(names) < 2 or not self.is_single_label:
            return None
        labels = [str(names.get(str(index), index)) for index in range(len(names))]
        if labels == [f"LABEL_{index}" for index in range(len(labels))]:
            return None
        # ImageNet has two classes named "crane".
        folded = [label.casefold() for label in labels]
        return tuple(
            label if folded.count(label.casefold()) == 1 else f"{label} ({index})"
            for index, label in enumerate(labels)
        )

    @property
    def has_tokenizer(self) -> bool:
        return any(_VOCABULARY.fullmatch(file.name) for file in self.path.iterdir())

    @property
    def is_single_label(self) -> bool:
        return self.config.get("problem_type") in (None, "single_label_classification")

    @property
    def stored_dtype(self) -> str:
        return str(self.config.get("dtype") or self.config.get("torch_dtype"))

    def _has_own_code(self) -> bool:
        others = read_config(self.path / "tokenizer_config.json"), self.processor_config()
        is_mapped = any(config.get("auto_map") for config in (self.config, *others))
        return is_mapped and self.onnx is None


def _weights(path: AnyPath) -> tuple[str, ...]:
    """Return the names of the weights' file, or of an index and its shards."""
    name = next((name for name in _WEIGHTS if (path / name).is_file()), None)
    if name is None or not name.endswith(".json"):
        return (name,) if name else ()
    shards = sorted(set(map(str, read_config(path / name).get("weight_map", {}).values())))
    present = {file.name for file in path.iterdir() if file.is_file()}
    if absent := [shard for shard in shards if shard not in present]:
        raise InputError(f"{path} lacks some of the model's weights: {listing(absent)}.")
    return (name, *shards)


def _onnx_file(path: AnyPath) -> AnyPath:
    found: list[AnyPath] = [*path.glob("*.onnx")] or [*path.glob("onnx/*.onnx")]
    found = [file for file in found if file.name == "model.onnx"] or found
    if len(found) == 1:
        return found[0]
    if choices := sorted(file.name for file in found or path.glob(_CHECKPOINTS)):
        raise InputError(f"{path} holds no one model. Name one of these: {listing(choices)}.")
    raise InputError(f"{path} holds no weights: there is no model.safetensors or ONNX file in it.")
