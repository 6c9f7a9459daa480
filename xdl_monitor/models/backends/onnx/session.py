"""Starts an ONNX Runtime session on the GPU or the CPU, and explains any fallback."""

import contextlib
import ctypes
import io
import re
import sys
from dataclasses import dataclass
from importlib.metadata import distributions
from typing import Any, Literal

import onnxruntime

from xdl_monitor.config import ModelSettings
from xdl_monitor.errors import InputError, first_line
from xdl_monitor.models.backends.onnx.graph import Graph

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_CUDA_OPTIONS = {
    "use_tf32": 0,  # it would make the audit's numbers depend on the GPU
    # The default searches for a convolution's algorithm at length, whenever the batch size changes.
    "cudnn_conv_algo_search": "HEURISTIC",
}
_FATAL_ONLY = 4
# These operators do all of a model's work, and ONNX Runtime has no CUDA kernels for them.
_CPU_ONLY_MODELS = ("TreeEnsemble", "LinearClassifier", "LinearRegressor", "SVM")


class _NoCudaError(Exception):
    """Raised with the reason why ONNX Runtime cannot use the GPU that the machine has."""


@dataclass(frozen=True)
class Session:
    """An ONNX Runtime session, its device, and warnings on why that is not the GPU."""

    runtime: onnxruntime.InferenceSession
    device: Literal["cpu", "cuda"]
    warnings: tuple[str, ...] = ()


def start_session(graph: Graph, settings: ModelSettings) -> Session:
    if settings.device == "cpu":
        return Session(_cpu_runtime(graph, settings), "cpu")
    has_gpu = _has_cuda_device()
    if settings.device == "cuda" and not has_gpu:
        raise InputError('model.device is "cuda", but no NVIDIA GPU was found. Set it to "auto".')
    cpu_only = sorted(name for name in graph.operators if name.startswith(_CPU_ONLY_MODELS))
    if not has_gpu:
        return Session(_cpu_runtime(graph, settings), "cpu")
    if cpu_only:
        warning = f"The model ran on the CPU: {cpu_only[0]} has no CUDA kernel."
        return Session(_cpu_runtime(graph, settings), "cpu", (warning,))
    try:
        return Session(_cuda_runtime(graph, settings), "cuda")
    except _NoCudaError as error:
        # Load it first, so that a damaged model is reported as such and not as a fault of the GPU.
        runtime = _cpu_runtime(graph, settings)
        return Session(runtime, "cpu", (give_up_gpu(settings, str(error)),))


def give_up_gpu(settings: ModelSettings, problem: str) -> str:
    """Return the warning for falling back to the CPU, or raise if the settings demand the GPU."""
    if settings.device == "cuda":
        raise InputError(f'model.device is "cuda", but {problem}') from None
    return f"The model ran on the CPU: {problem}"


def _has_cuda_device() -> bool:
    """Ask the driver, since ONNX Runtime lists CUDA as available on machines without a GPU."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int(0)
    return not (driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)) or not count.value)


def _cuda_runtime(graph: Graph, settings: ModelSettings) -> onnxruntime.InferenceSession:
    if _CUDA not in onnxruntime.get_available_providers():
        raise _NoCudaError(_why_cpu_build())
    with contextlib.redirect_stdout(io.StringIO()) as printed:  # it prints what it cannot find
        onnxruntime.preload_dlls()
    try:
        runtime = _runtime(graph, settings, [(_CUDA, _CUDA_OPTIONS), _CPU])
        if _CUDA in runtime.get_providers():
            return runtime
        cause = printed.getvalue().strip().partition("\n")[0] or "its CUDA provider did not load"
    except Exception as error:  # ONNX Runtime's errors share no base class
        cause = first_line(error)
    raise _NoCudaError(
        f"ONNX Runtime cannot use the GPU ({cause}). The `cuda` extra installs what it needs."
    )


def _why_cpu_build() -> str:
    if all(list(distributions(name=name)) for name in ("onnxruntime", "onnxruntime-gpu")):
        return (
            "onnxruntime was installed over onnxruntime-gpu, whose files it shares. Run "
            "`pip uninstall onnxruntime onnxruntime-gpu`, and then "
            "`pip install 'onnxruntime-gpu[cuda,cudnn]'`."
        )
    return "this ONNX Runtime cannot use the GPU. Uninstall it, and install the `cuda` extra."


def _cpu_runtime(graph: Graph, settings: ModelSettings) -> onnxruntime.InferenceSession:
    try:
        return _runtime(graph, settings, [_CPU])
    except Exception as error:
        advice = _explain_load_error(graph, error)
        raise InputError(f"ONNX Runtime cannot load {graph.path}. {advice}") from None


def _explain_load_error(graph: Graph, error: Exception) -> str:
    message = str(error)
    if "locale" in message:
        return (
            "It needs a locale that this machine lacks. Install that, or export the model again "
            'with options={TfidfVectorizer: {"locale": "C"}}.'
        )
    if re.search(r"IR version|official support|under development", message):
        opset = max((o.version for o in graph.proto.opset_import), default=0)
        return (
            f"Its opset ({opset}) or IR version ({graph.proto.ir_version}) is newer than ONNX "
            f"Runtime {onnxruntime.__version__} supports. Export it again with an older one, such "
            "as target_opset=18 in skl2onnx, opset_version=18 in torch, or ir_version=9."
        )
    return f"It is damaged, or uses something unsupported: {first_line(error)}"


def _runtime(
    graph: Graph, settings: ModelSettings, providers: list[Any]
) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = settings.threads
    options.log_severity_level = _FATAL_ONLY  # what matters also arrives as an exception
    # Idle workers would spin on the cores that NumPy needs between batches.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", graph.weights_folder
    )
    return onnxruntime.InferenceSession(
        graph.proto.SerializeToString(), options, providers=providers, enable_fallback=0
    )
