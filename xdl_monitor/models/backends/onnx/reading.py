"""Parses an ONNX file, without importing `onnx`, which takes most of a second."""

from typing import TypeVar

from google.protobuf.message import DecodeError, Message

from xdl_monitor.errors import InputError, first_line
from xdl_monitor.locations import AnyPath

_MessageT = TypeVar("_MessageT", bound=Message)


def parse_file(path: AnyPath, kind: type[_MessageT]) -> tuple[bytes, _MessageT]:
    """Return the file's content, and that as a Protobuf message of this kind."""
    try:
        content = path.read_bytes()
        return content, kind.FromString(content)
    except FileNotFoundError:
        raise InputError(f"There is no model at {path}.") from None
    except (IsADirectoryError, PermissionError) as error:
        reason = error.strerror or first_line(error)
        raise InputError(f"Cannot read the model {path}: {reason}.") from None
    except DecodeError:
        raise not_a_model(path) from None


def not_a_model(path: AnyPath) -> InputError:
    return InputError(
        f"{path} is not an ONNX model, or is damaged or cut short. Export or copy it again."
    )
