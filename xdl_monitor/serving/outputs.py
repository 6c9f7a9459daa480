"""Works out what a model's output means, from its answers on real rows."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from xdl_monitor.config import ModelSettings
from xdl_monitor.errors import InputError, listing
from xdl_monitor.results import Floats
from xdl_monitor.serving.task import Classification, Task

OutputKind = Literal["probabilities", "logits", "scores", "value"]

# Half-precision and quantised probabilities miss 1 by this much.
_SUM_TOLERANCE = 0.02
_RANGE_TOLERANCE = 1e-3


@dataclass(frozen=True)
class RawOutput:
    """A model's answers for some rows, and what its file says about them."""

    values: Floats
    labels: tuple[str, ...] | None = None
    classes: tuple[str, ...] | None = None
    likely_kind: OutputKind | None = None


@dataclass(frozen=True)
class OutputReading:
    """How raw output becomes scores. `own_classes` are the names that the model file uses."""

    kind: OutputKind
    task: Task
    classes: tuple[str, ...] = ()
    own_classes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def scores(self, raw: NDArray[Any]) -> Floats:
        return _probabilities(np.asarray(raw, np.float64), self.kind)


def read_output(output: RawOutput, settings: ModelSettings) -> OutputReading:
    """Settle the output's kind and classes, or refuse it and name the setting to change."""
    kind = _guess_kind(output, settings) if settings.output == "auto" else settings.output
    _check_kind(output, kind)
    classes = _class_names(output, settings)
    if settings.threshold is not None and len(classes) != 2:
        raise InputError(
            f"model.threshold is for two classes, and this model has {len(classes)}. Remove it."
        )
    task = Classification(classes, settings.threshold)
    return OutputReading(kind, task, classes, output.classes or ())


def _probabilities(raw: Floats, kind: OutputKind) -> Floats:
    if kind == "probabilities":
        return np.clip(np.hstack([1 - raw, raw]) if raw.shape[1] == 1 else raw, 0, 1)
    logits = np.hstack([np.zeros_like(raw), raw]) if raw.shape[1] == 1 else raw
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def _within_unit_range(values: Floats) -> bool:
    return bool(values.min() >= -_RANGE_TOLERANCE and values.max() <= 1 + _RANGE_TOLERANCE)


def _are_probabilities(values: Floats) -> bool:
    sums_to_one = values.shape[1] == 1 or np.abs(values.sum(axis=1) - 1).max() <= _SUM_TOLERANCE
    return _within_unit_range(values) and bool(sums_to_one)


def _guess_kind(output: RawOutput, settings: ModelSettings) -> OutputKind:
    return "probabilities" if _are_probabilities(output.values) else "logits"


def _check_kind(output: RawOutput, kind: OutputKind) -> None:
    values = output.values
    if kind == "probabilities" and not _are_probabilities(values):
        raise InputError(
            f'model.output is "probabilities", but the output runs from {values.min():.3g} to '
            f'{values.max():.3g} and its rows do not sum to 1. Set it to "logits" or "scores".'
        )


def _class_names(output: RawOutput, settings: ModelSettings) -> tuple[str, ...]:
    width = max(2, output.values.shape[1])
    own, given = output.classes, settings.classes
    if given is not None and len(given) != width:
        raise InputError(
            f"model.classes names {len(given)} classes, but the model's output has {width}."
        )
    if own and given and any(name in own and own[at] != name for at, name in enumerate(given)):
        raise InputError(
            f"model.classes is in another order than the model's own: {listing(own)}. "
            "Remove the setting, or follow that order."
        )
    return given or own or tuple(str(index) for index in range(width))
