"""Judges a model's file without importing any back end, which takes seconds."""

from pathlib import Path

from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

from xdl_monitor.config import VERSION_FIELD, Settings
from xdl_monitor.entry_points import declared
from xdl_monitor.locations import AnyPath
from xdl_monitor.models.backends.estimators.formats import format_of
from xdl_monitor.models.backends.exported.torch_models.formats import is_torch_file
from xdl_monitor.models.backends.onnx.reading import not_a_model, parse_file
from xdl_monitor.models.backends.trees.formats import is_tree_file

BACKEND_GROUP = "xdl_monitor.backends"
_GRAPH_FIELD = 7  # of ONNX's ModelProto


def is_left_to_onnx(path: AnyPath) -> bool:
    """Tell whether a file is named as an ONNX model, and no other back end could accept it."""
    if path.suffix != ".onnx" or path.is_dir() or declared(BACKEND_GROUP):
        return False
    return not (format_of(path) or is_tree_file(path) or is_torch_file(path))


def screen_model(settings: Settings) -> None:
    """Raise `InputError` for a local ONNX file that is missing or damaged, as loading would."""
    location = settings.model.path
    if settings.model.url or not location or ":/" in location or VERSION_FIELD in location:
        return
    if isinstance(path := settings.resolve(location), Path) and is_left_to_onnx(path):
        _, message = parse_file(path, Empty)  # it knows no field, so only the framing is checked
        if all(field.field_number != _GRAPH_FIELD for field in UnknownFieldSet(message)):
            raise not_a_model(path)
