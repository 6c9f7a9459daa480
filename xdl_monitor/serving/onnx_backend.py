"""An ONNX file as a backend."""

from pathlib import Path
from typing import Any

import onnxruntime
from numpy.typing import NDArray

from xdl_monitor.config import ModelSettings
from xdl_monitor.errors import InputError, listing, suggestion
from xdl_monitor.results import Inputs
from xdl_monitor.serving.feeds import GraphInput, feeds
from xdl_monitor.serving.graph import load_graph
from xdl_monitor.serving.model import InputSlot
from xdl_monitor.serving.outputs import RawOutput
from xdl_monitor.serving.session import start_session

_FLOAT_TENSORS = ("tensor(float)", "tensor(double)", "tensor(float16)")


class OnnxBackend:
    def __init__(self, path: Path, settings: ModelSettings) -> None:
        graph = load_graph(path)
        session = start_session(graph, settings)
        self.sha256 = graph.sha256
        self.device = session.device
        self.warnings = session.warnings
        self._classes = graph.classes
        self._runtime = session.runtime
        self._inputs = [GraphInput.of(argument) for argument in self._runtime.get_inputs()]
        self._output = _score_output(self._runtime.get_outputs(), settings.output_name)

    @property
    def slots(self) -> tuple[InputSlot, ...] | None:
        if any(graph_input.width is None for graph_input in self._inputs):
            return None
        return tuple(slot for graph_input in self._inputs for slot in graph_input.slots())

    def run(self, inputs: Inputs) -> NDArray[Any]:
        output: NDArray[Any] = self._runtime.run([self._output], feeds(self._inputs, inputs))[0]
        return output.reshape(len(output), -1)

    def probe(self, inputs: Inputs) -> RawOutput:
        return RawOutput(self.run(inputs), classes=self._classes)


def _score_output(outputs: list[onnxruntime.NodeArg], chosen: str | None) -> str:
    names: list[str] = [output.name for output in outputs if output.type in _FLOAT_TENSORS]
    if chosen is not None and chosen not in names:
        raise InputError(
            f"model.output_name: the model has no scores named {chosen!r}. "
            + suggestion(chosen, names)
        )
    if not names:
        raise InputError("The model outputs no scores. Export it with its probabilities.")
    if chosen is None and len(names) > 1:
        raise InputError(
            f"The model has several outputs: {listing(names)}. Set model.output_name to the one "
            "that decides."
        )
    return chosen or names[0]
