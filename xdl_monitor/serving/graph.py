"""An ONNX file as a graph: its hash, its class names, and a form that is quick to query."""

import hashlib
import shutil
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper, numpy_helper
from onnx.external_data_helper import ExternalDataInfo, uses_external_data

from xdl_monitor.errors import InputError, first_line
from xdl_monitor.locations import AnyPath
from xdl_monitor.serving.outputs import OutputKind

_CLASS_ATTRIBUTES = ("classlabels_strings", "classlabels_ints", "classlabels_int64s")
_CATEGORY_ATTRIBUTES = ("cats_strings", "keys_strings", "classes_strings")
_RESHAPING = ("Identity", "Cast", "Reshape", "Squeeze", "Unsqueeze", "Flatten")


@dataclass(frozen=True)
class Graph:
    """`copies` holds the external weights of a remote file, which ONNX Runtime cannot reach."""

    path: AnyPath
    proto: onnx.ModelProto
    sha256: str
    classes: tuple[str, ...] | None
    weight_files: tuple[str, ...] = ()
    copies: TemporaryDirectory[str] | None = None

    @property
    def weights_folder(self) -> str:
        return self.copies.name if self.copies else str(self.path.parent)

    @property
    def operators(self) -> set[str]:
        return {node.op_type for node in self.proto.graph.node}

    def categories(self) -> list[tuple[str, ...]]:
        """The lists of strings that the graph's encoders look values up in."""
        lists = (
            tuple(map(label_text, attribute.strings))
            for node in self.proto.graph.node
            for attribute in node.attribute
            if attribute.name in _CATEGORY_ATTRIBUTES
        )
        return [known for known in lists if any(known)]

    def likely_kind(self, output: str) -> OutputKind | None:
        """What the output's name, and the operator that makes it, suggest that it holds."""
        makers = {name: node for node in self.proto.graph.node for name in node.output}
        maker = makers.pop(output, None)
        while maker is not None and maker.op_type in _RESHAPING and maker.input:
            maker = makers.pop(maker.input[0], None)
        operator = maker.op_type if maker else ""
        if operator in ("Sigmoid", "Softmax"):
            return "probabilities"
        if "logit" in output.lower():
            return "logits"
        # skl2onnx and onnxmltools call a regressor's output `variable`.
        return "value" if operator.endswith("Regressor") or output == "variable" else None


def load_graph(path: AnyPath) -> Graph:
    """Read the file, leaving its external weights on disk. The hash covers those too."""
    try:
        content = path.read_bytes()
        proto = onnx.load_model_from_string(content)
    except FileNotFoundError:
        raise InputError(f"There is no model at {path}. Check model.path.") from None
    except (IsADirectoryError, PermissionError) as error:
        reason = error.strerror or first_line(error)
        raise InputError(f"Cannot read the model {path}: {reason}.") from None
    except DecodeError:
        proto = onnx.ModelProto()
    if not proto.graph.output:
        raise InputError(
            f"{path} is not an ONNX model, or is damaged or cut short. Export or copy it again."
        )
    classes = _class_names(proto.graph)
    _drop_zip_maps(proto.graph)
    names = _weight_files(proto.graph, path)
    copies = _copied(names, path.parent) if names and not isinstance(path, Path) else None
    folder = Path(copies.name) if copies else path.parent
    sha256 = _hash(content, [folder / name for name in names])
    return Graph(path, proto, sha256, classes, tuple(names), copies)


def _weight_files(graph: onnx.GraphProto, path: AnyPath) -> list[str]:
    external = (tensor for tensor in graph.initializer if uses_external_data(tensor))
    names = sorted({ExternalDataInfo(tensor).location for tensor in external})
    for name in names:
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise InputError(f"{path} keeps its weights outside its own folder, in {name!r}.")
        if not (path.parent / name).is_file():
            raise InputError(f"{path} keeps its weights in {name!r}. Copy that file beside it.")
    return names


def _copied(names: list[str], folder: AnyPath) -> TemporaryDirectory[str]:
    copies = TemporaryDirectory(prefix="xdl-", ignore_cleanup_errors=True)
    for name in names:
        copy = Path(copies.name, name)
        copy.parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("rb") as source, copy.open("wb") as target:
            shutil.copyfileobj(source, target)
    return copies


def _hash(content: bytes, weight_files: list[AnyPath]) -> str:
    hasher = hashlib.sha256(content)
    for path in weight_files:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                hasher.update(block)
    return hasher.hexdigest()


def _class_names(graph: onnx.GraphProto) -> tuple[str, ...] | None:
    named = [
        helper.get_attribute_value(attribute)
        for node in reversed(graph.node)
        for attribute in node.attribute
        if attribute.name in _CLASS_ATTRIBUTES
    ]
    # skl2onnx looks the winner up in a tensor of this name when it composes a classifier itself.
    looked_up = [
        numpy_helper.to_array(tensor).ravel().tolist()
        for tensor in graph.initializer
        if tensor.name == "classes" and not uses_external_data(tensor)
    ]
    names = next(filter(None, looked_up + named), None)
    return None if names is None else tuple(map(label_text, names))


def label_text(label: object) -> str:
    """A class label or category from a graph, as text."""
    if isinstance(label, bytes):
        return label.decode(errors="replace")
    return str(int(label)) if isinstance(label, float) and label.is_integer() else str(label)


def _drop_zip_maps(graph: onnx.GraphProto) -> None:
    """Output the matrix that a ZipMap would turn into a dictionary a row, many times slower."""
    outputs = {output.name: output for output in graph.output}
    consumed = {name for node in graph.node for name in node.input}
    for node in list(graph.node):
        if node.op_type == "ZipMap" and node.output[0] in outputs.keys() - consumed:
            matrix, maps = node.input[0], node.output[0]
            graph.node.remove(node)
            graph.output.remove(outputs[maps])
            if matrix not in outputs:
                graph.output.append(helper.make_tensor_value_info(matrix, TensorProto.FLOAT, None))
