"""Detects a model's kind of input."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod
from pathlib import Path

from onnx import TensorProto

from xdl_monitor.config import Settings
from xdl_monitor.errors import InputError
from xdl_monitor.locations import AnyPath
from xdl_monitor.models.backends.mlflow import flavours
from xdl_monitor.models.backends.mlflow.backend import MlflowBackend
from xdl_monitor.models.backends.mlflow.folder import ModelFolder
from xdl_monitor.models.backends.mlflow.uris import is_model_uri
from xdl_monitor.models.backends.onnx.backend import OnnxBackend
from xdl_monitor.models.backends.onnx.graph import Graph, load_graph
from xdl_monitor.models.backends.registry import backend_class_for
from xdl_monitor.traffic.source import is_file_location
from xdl_monitor.traffic.sources.image_folder import images_in
from xdl_monitor.traffic.sources.registry import open_source
from xdl_monitor.traffic.spec import SourceSpec


def kind_of(settings: Settings, traffic: str) -> str:
    """Guess `traffic.kind` from the model and, where that is ambiguous, from the traffic."""
    location = str(settings.model.path)
    if is_model_uri(location):
        return _kind_of_mlflow_model(ModelFolder.from_registry(location), settings, traffic)
    model = settings.resolve(location)
    backend = backend_class_for(model)
    if backend is MlflowBackend:
        return _kind_of_mlflow_model(ModelFolder.at(model), settings, traffic)
    if backend is OnnxBackend:
        return _kind_of_graph(model, traffic)
    return backend.kind_of(model, settings) or _kind_of_traffic(traffic, [])


def _kind_of_mlflow_model(folder: ModelFolder, settings: Settings, traffic: str) -> str:
    if folder.mlmodel.flavour == "onnx":
        return _kind_of_graph(folder.file, traffic)
    return flavours.kind_of(folder, settings) or _kind_of_traffic(traffic, [])


def _kind_of_graph(model: AnyPath, traffic: str) -> str:
    graph = load_graph(model)
    inputs = graph.proto.graph.input
    if {"start_logits", "end_logits"} <= {tensor.name for tensor in graph.proto.graph.output}:
        return "question"
    splits_words = bool(graph.operators & {"Tokenizer", "StringSplit", "StringNormalizer"})
    has_only_texts = len(inputs) == 1 or _takes_two_texts(graph)
    if any(tensor.name == "input_ids" for tensor in inputs) or (splits_words and has_only_texts):
        return "text"
    sizes = [size.dim_value for size in inputs[0].type.tensor_type.shape.dim] if inputs else []
    axes = [size for size in sizes[1:] if size != 1] if len(inputs) == 1 else []
    if len(axes) > 2 or axes.count(0) > 1:
        return "image"
    return _kind_of_traffic(traffic, axes)


def _takes_two_texts(graph: Graph) -> bool:
    """Tell a pair from a text beside a category, which is a table."""
    types = [tensor.type.tensor_type.elem_type for tensor in graph.proto.graph.input]
    return types == [TensorProto.STRING] * 2 and not graph.categories()


def _kind_of_traffic(traffic: str, axes: Sequence[int]) -> str:
    """Tell a table from images. `axes` are the sizes of one row of the model's input, if known."""
    # A flat input may be pixels too, if images are all that the traffic holds.
    try:
        columns = open_source(replace(SourceSpec.of_traffic(Settings()), location=traffic)).columns
    except InputError:
        is_folder = is_file_location(traffic) and images_in(traffic, Path.cwd())
        return "image" if len(axes) == 2 or is_folder else "table"
    # Two axes are a sequence's steps and features, if the log has a column for each.
    return "image" if len(axes) == 2 and len(columns) < prod(filter(None, axes)) else "table"
