"""The back ends that can load a model's file."""

from xdl_monitor.entry_points import installed_then_built_in
from xdl_monitor.locations import AnyPath
from xdl_monitor.models.backends.base import FileBackend
from xdl_monitor.models.backends.screening import BACKEND_GROUP, is_left_to_onnx

# ONNX comes last, since it accepts any file and explains why that is no model.
BACKENDS = [
    "xdl_monitor.models.backends.mlflow.backend:MlflowBackend",
    "xdl_monitor.models.backends.estimators.backend:EstimatorFileBackend",
    "xdl_monitor.models.backends.trees.backend:TreeFileBackend",
    "xdl_monitor.models.backends.exported.torch_models.backend:TorchFileBackend",
    "xdl_monitor.models.backends.exported.hugging_face.backend:HuggingFaceBackend",
    "xdl_monitor.models.backends.onnx.backend:OnnxBackend",
]


def backend_class_for(path: AnyPath) -> type[FileBackend]:
    """Return the first back end that accepts this file."""
    built_in = BACKENDS[-1:] if is_left_to_onnx(path) else BACKENDS
    candidates = installed_then_built_in(BACKEND_GROUP, built_in, FileBackend)
    chosen: type[FileBackend] = next(backend for backend in candidates if backend.accepts(path))
    return chosen
