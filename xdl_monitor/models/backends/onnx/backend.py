"""The back end for ONNX files."""

import logging
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from xdl_monitor.config import ModelSettings, Settings
from xdl_monitor.data.sample import Inputs, Ints
from xdl_monitor.errors import InputError, first_line
from xdl_monitor.locations import AnyPath, locate
from xdl_monitor.models.backends.base import FileBackend, Identity
from xdl_monitor.models.backends.onnx.batching import ignores_padding, one_ahead
from xdl_monitor.models.backends.onnx.graph import Graph, load_graph
from xdl_monitor.models.backends.onnx.output_choice import (
    FLOAT_TENSORS,
    choose_from,
    with_problem_type,
)
from xdl_monitor.models.backends.onnx.runner import Runner
from xdl_monitor.models.backends.onnx.session import Session, give_up_gpu, start_session
from xdl_monitor.models.outputs.label_codes import as_numbers
from xdl_monitor.models.outputs.spec import RawOutput, as_matrix
from xdl_monitor.models.signature import InputFormat, Signature
from xdl_monitor.models.tensors.base import TensorBuilder, Tensors, TensorSpec
from xdl_monitor.models.tensors.tokens import ByToken

_MAX_CACHED_SESSIONS = 16

_log = logging.getLogger(__name__)
_loading = threading.Lock()


class OnnxBackend(FileBackend):
    """Runs an ONNX file with ONNX Runtime, on the GPU if there is one.

    Pickling leaves the session behind. Each worker loads the file once, on first use.
    """

    format = "ONNX"

    def __init__(self, path: AnyPath, settings: Settings, input_format: InputFormat) -> None:
        super().__init__(path, settings, input_format)
        self._settings, self._audit_settings = settings.model, settings
        try:
            self._load(load_graph(path), settings)
        except (ValueError, TypeError, LookupError) as error:  # such as a name that is not text
            raise InputError(f"{path} is damaged: {first_line(error)}") from None

    @classmethod
    def accepts(cls, path: AnyPath) -> bool:
        return True

    @classmethod
    def identify(cls, path: AnyPath) -> Identity:
        return _identity_of(load_graph(path), path)

    def _load(self, graph: Graph, settings: Settings) -> None:
        session = start_session(graph, settings.model)
        self.device, self.warnings = session.device, session.warnings
        self._runner = Runner(session)
        self._ignores_padding: bool | None = None
        self._scores_alone = False
        inputs = _tensor_specs(session.runtime.get_inputs())
        outputs = _tensor_specs(session.runtime.get_outputs())
        self._output_names = [output.name for output in outputs]
        self._builder = builder = self.input_format.tensor_builder(graph, inputs, settings)
        self.identity = replace(
            _identity_of(graph, self.path),
            tokenizer_sha256=builder.tokenizer_sha256,
            tokenizer_json=builder.tokenizer_json,
        )
        self.signature = Signature(
            inputs=builder.inputs,
            categories=graph.categories(),
            image_shape=builder.image_shape,
            outputs=tuple(output.name for output in outputs if output.type in FLOAT_TENSORS),
            implied_settings=builder.implied_settings,
        )
        self._choose_outputs(graph, outputs)

    def _choose_outputs(self, graph: Graph, outputs: list[TensorSpec]) -> None:
        """Find the output to audit, and the one that has the model's own labels, if any."""
        choice = choose_from(graph, outputs, self._audit_settings)
        is_tabular = self.input_format.is_tabular
        self._choice = (
            choice if is_tabular else with_problem_type(choice, graph, self._audit_settings)
        )
        self._scores = choice.name
        self._builder.validate_output(next(o for o in outputs if o.name == self._scores))
        if self._choice.likely_kind == "value" != choice.likely_kind:
            implied = {**self.signature.implied_settings, "output": "value"}
            self.signature = replace(self.signature, implied_settings=implied)
        if (fixed := self._runner.fixed_rows) and fixed < 256 and is_tabular:
            self.warnings += (
                f"The model was exported with a fixed batch size of {fixed}, which "
                "makes audits slow. Export it with a dynamic first dimension.",
            )

    def __getstate__(self) -> dict[str, Any]:
        return {n: value for n, value in vars(self).items() if n != "_runner"}

    @cached_property
    def _runner(self) -> Runner:
        with _loading:
            session = worker_session(str(self.path), self.identity.sha256, self._settings)
        self.device = session.device
        return Runner(session)

    def input_warnings(self, inputs: Inputs) -> tuple[str, ...]:
        return self._builder.input_warnings(inputs)

    def score_rows_alone(self) -> None:
        self._scores_alone = True

    def predict(self, inputs: Inputs) -> NDArray[Any]:
        return self._predict_with(self._quickest_builder(inputs), inputs)

    def _predict_with(self, builder: TensorBuilder, inputs: Inputs) -> NDArray[Any]:
        return self._choice.select(self._fetch(builder, [self._scores], inputs)[0])

    def _quickest_builder(self, inputs: Inputs) -> TensorBuilder:
        """A GPU needs large batches, so there texts of unlike length share one, if that is safe."""
        mixing = self._builder.with_mixed_lengths() if self.device == "cuda" else None
        if mixing is None or self._scores not in self.signature.outputs:
            return self._builder
        if self._ignores_padding is None:
            exact, padded = (partial(self._predict_with, each) for each in (self._builder, mixing))
            self._ignores_padding = ignores_padding(exact, padded, inputs)
        return mixing if self._ignores_padding else self._builder

    def probe(self, inputs: Inputs) -> RawOutput:
        choice = self._choice
        names = [self._scores, *filter(None, [choice.labels])]
        output, *labels = self._fetch(self._builder, names, inputs)
        output = choice.select(output)
        self._check_guessed_padding(inputs, as_numbers(output))
        return choice.read(output, as_matrix(labels[0]) if labels else None, self._audit_settings)

    def _check_guessed_padding(self, inputs: Inputs, scores: NDArray[Any]) -> None:
        """If the pad token had to be guessed, require that another one gives the same scores."""
        if (repadded := self._builder.with_other_padding()) is None:
            return
        rows, tensors = next(repadded.batches(inputs, self.device))  # the shortest texts
        (other_scores,) = self._runner.run([self._scores], tensors, alone=self._scores_alone)
        if not np.allclose(
            as_numbers(self._choice.select(other_scores)), scores[rows], 1e-3, 1e-3, equal_nan=True
        ):
            raise InputError(
                "The model's answers depend on the token that texts are padded with, and no file "
                "names it. Put the tokenizer_config.json that has its pad_token beside "
                "tokenizer.json. If the model is random, export it after model.eval()."
            )

    def by_token(self, names: list[str], inputs: Inputs) -> list[ByToken]:
        builder = self._builder
        if not (tokens := builder.tokens(inputs)):
            return []
        by_row = {
            row: [builder.unpadded(output[index], len(tokens[row].ids)) for output in outputs]
            for rows, outputs in (self._batches(builder, names, inputs) if names else ())
            for index, row in enumerate(rows.tolist())
        }
        return [(row_tokens, by_row.get(row, [])) for row, row_tokens in enumerate(tokens)]

    def raw_batches(self, inputs: Inputs) -> Iterator[tuple[Ints, Tensors, list[NDArray[Any]]]]:
        """Yield each batch's row numbers, its input arrays, and all of the graph's outputs."""
        for rows, tensors in self._builder.batches(inputs, "cpu"):
            arrays = {name: np.asarray(tensor) for name, tensor in tensors.items()}
            yield rows, arrays, self._runner.run(self._output_names, arrays)

    def _fetch(
        self, builder: TensorBuilder, names: list[str], inputs: Inputs
    ) -> list[NDArray[Any]]:
        """Run the model, and return each named output in the inputs' order."""
        rows, outputs = zip(*self._batches(builder, names, inputs), strict=True)
        order = np.argsort(np.concatenate(rows), kind="stable")
        by_output = zip(*outputs, strict=True)
        return [np.concatenate(batches)[order] for batches in by_output]

    def _batches(
        self, builder: TensorBuilder, names: list[str], inputs: Inputs
    ) -> list[tuple[Ints, list[NDArray[Any]]]]:
        """Return each batch's row numbers and outputs. If the GPU fails, move to the CPU."""
        runner = self._runner
        try:
            return self._run_batches(runner, builder, names, inputs)
        except Exception as error:  # ONNX Runtime's errors share no base class
            if runner.device == "cpu":
                raise
            problem = f"the GPU failed to run it ({first_line(error)})."
        # cuDNN and the kernels load on first use, so a GPU can fail this late. If the CPU fails
        # too, the GPU was not at fault, and the model stays on it.
        on_cpu = self._settings.model_copy(update={"device": "cpu"})
        runner = Runner(worker_session(str(self.path), self.identity.sha256, on_cpu))
        batches = self._run_batches(runner, builder, names, inputs)
        warning = give_up_gpu(self._settings, problem)
        self._runner, self.device = runner, runner.device
        self.warnings = tuple(dict.fromkeys((*self.warnings, warning)))
        return batches

    def _run_batches(
        self, runner: Runner, builder: TensorBuilder, names: list[str], inputs: Inputs
    ) -> list[tuple[Ints, list[NDArray[Any]]]]:
        built = builder.batches(inputs, runner.device)
        built = built if self._settings.threads == 1 else one_ahead(built)
        return [
            (rows, runner.run(names, tensors, alone=self._scores_alone)) for rows, tensors in built
        ]


def worker_session(location: str, sha256: str | None, settings: ModelSettings) -> Session:
    """Load a model once in this process, and check that it still has the hash `sha256`."""
    return _cached_session(location, sha256, settings.device, settings.threads)


@lru_cache(_MAX_CACHED_SESSIONS)
def _cached_session(location: str, sha256: str | None, device: Any, threads: int) -> Session:
    settings = ModelSettings(device=device, threads=threads)
    graph = load_graph(locate(location))
    if graph.sha256 != sha256:
        raise InputError(f"A worker found another model at {location} than the audit began with.")
    _log.info("Loading the model %s.", location)
    return start_session(graph, settings)


def _identity_of(graph: Graph, path: AnyPath) -> Identity:
    return Identity(graph.sha256, {"model.onnx": path, **graph.weight_files})


def _tensor_specs(arguments: Sequence[onnxruntime.NodeArg]) -> list[TensorSpec]:
    return [TensorSpec(argument.name, argument.type, argument.shape) for argument in arguments]
