"""Loads and hashes an ONNX file, and rewrites its outputs to be quick to query."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
from google.protobuf.message import Message
from onnx.external_data_helper import ExternalDataInfo, uses_external_data

from xdl_monitor.errors import InputError
from xdl_monitor.locations import AnyPath, copy_file
from xdl_monitor.models.backends.onnx.graph_outputs import (
    class_names,
    drop_zip_maps,
    join_class_columns,
)
from xdl_monitor.models.backends.onnx.graph_targets import TargetOutput, unstack_targets
from xdl_monitor.models.backends.onnx.reading import not_a_model, parse_file
from xdl_monitor.models.outputs.label_codes import label_text

_CATEGORY_ATTRIBUTES = ("cats_strings", "keys_strings", "classes_strings")


@dataclass(frozen=True)
class Graph:
    """A loaded ONNX model.

    `weight_files` are its external weights by name, which ONNX Runtime reads from `weights_folder`.
    It cannot reach remote or linked files, so those are copied to the temporary folder `copies`.
    """

    path: AnyPath
    proto: onnx.ModelProto
    sha256: str
    classes: tuple[str, ...] | None
    targets: tuple[TargetOutput, ...]
    weight_files: Mapping[str, AnyPath]
    weights_folder: str
    copies: TemporaryDirectory[str] | None

    @property
    def operators(self) -> set[str]:
        return {node.op_type for node in self.proto.graph.node}

    def categories(self) -> list[tuple[str, ...]]:
        """Return the lists of strings that the graph's encoders look values up in."""
        lists = (
            tuple(map(label_text, attribute.strings))
            for node in self.proto.graph.node
            for attribute in node.attribute
            if attribute.name in _CATEGORY_ATTRIBUTES
        )
        return [known for known in lists if any(known)]


def load_graph(path: AnyPath) -> Graph:
    """Read the file, leaving its external weights on disk. The hash covers those too."""
    content, proto = parse_file(path, onnx.ModelProto)
    if not proto.graph.output:
        raise not_a_model(path)
    classes = class_names(proto.graph)
    drop_zip_maps(proto.graph)
    join_class_columns(proto.graph)
    targets = unstack_targets(proto.graph)
    files = _weight_files(proto, path)
    folder = path.resolve().parent
    # ONNX Runtime reads only local files that truly lie in the one folder that it is given.
    is_reachable = all(
        isinstance(file, Path) and file.resolve() == folder / name for name, file in files.items()
    )
    copies = None if is_reachable else _copy_to_temporary_folder(files)
    folder = Path(copies.name) if copies else folder
    sha256 = _hash(content, [folder / name for name in files])
    return Graph(path, proto, sha256, classes, targets, files, str(folder), copies)


def beside(model: AnyPath, name: str) -> AnyPath:
    """Return the file `name` in the model's folder. For a link, try its target's folder first."""
    by_target = model.resolve().parent / name
    return by_target if by_target.is_file() else model.parent / name


def _weight_files(proto: onnx.ModelProto, path: AnyPath) -> dict[str, AnyPath]:
    external = filter(uses_external_data, _all_tensors(proto))
    names = sorted({ExternalDataInfo(tensor).location for tensor in external})
    for name in names:
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise InputError(f"{path} keeps its weights outside its own folder, in {name!r}.")
        if not beside(path, name).is_file():
            raise InputError(f"{path} keeps its weights in {name!r}. Copy that file beside it.")
    return {name: beside(path, name) for name in names}


def _all_tensors(message: Message) -> Iterator[onnx.TensorProto]:
    """Yield every tensor: in initialisers, sparse ones, attributes, subgraphs and functions."""
    if isinstance(message, onnx.TensorProto):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type is not None:
            for part in [value] if isinstance(value, Message) else value:
                yield from _all_tensors(part)


def _copy_to_temporary_folder(files: Mapping[str, AnyPath]) -> TemporaryDirectory[str]:
    copies = TemporaryDirectory(prefix="xdl-", ignore_cleanup_errors=True)
    for name, file in files.items():
        copy_file(file, Path(copies.name, name))
    return copies


def _hash(content: bytes, weight_files: list[AnyPath]) -> str:
    hasher = hashlib.sha256(content)
    for path in weight_files:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                hasher.update(block)
    return hasher.hexdigest()
