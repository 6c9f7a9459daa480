"""Fits the sample to the model, and tries the model on it, before anything relies on either."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from xdl_monitor.config import Settings
from xdl_monitor.errors import InputError, first_line, listing
from xdl_monitor.results import Column, Floats, Inputs, Ints, Sample, Unusable
from xdl_monitor.serving.categories import respell
from xdl_monitor.serving.encoding import Encoder, Source, decode
from xdl_monitor.serving.model import Backend, InputSlot, Model, batches
from xdl_monitor.serving.outputs import OutputReading, RawOutput, read_output
from xdl_monitor.spelling import Vocabulary

_ROWS_TRIED_ALONE = 16
_SAME_SCORE = 1e-3


@dataclass(frozen=True)
class Fitted:
    """A sample in which the model answers every row, and those answers."""

    sample: Sample
    output: RawOutput


class Fitter:
    """Makes each of an audit's samples fit the model, with one encoding for them all."""

    def __init__(
        self, backend: Backend, slots: Mapping[str, InputSlot], settings: Settings
    ) -> None:
        self._backend, self._slots, self._settings = backend, slots, settings
        self._encode = Encoder()

    def fit(self, sample: Sample) -> Fitted:
        """The sample in the features' own terms, less the rows that the model cannot answer."""
        if self._settings.traffic.kind == "table":
            sample = self._in_own_terms(sample)
        else:
            self._encode.learn({name: Source(name) for name in sample.features})
        inputs = self._encode(sample.features)
        output, unanswered = _attempt(self._backend, inputs, self._settings.model.batch_size)
        sample = sample.without(unanswered).warned(*self._backend.remarks(inputs))
        return Fitted(sample, output)

    def probe(self, fitted: Fitted, labels: Column | None) -> Model:
        """The model, with its output read from its answers."""
        reading = read_output(fitted.output, labels, self._settings)
        inputs = self._encode(fitted.sample.features)
        warnings = _batch_dependence(self._backend, inputs, fitted.output, reading)
        reading = replace(reading, warnings=(*reading.warnings, *warnings))
        return Model(self._backend, self._encode, reading, self._settings.model.batch_size)

    def _in_own_terms(self, sample: Sample) -> Sample:
        sample = sample.without(_not_whole(sample.features, self._slots))
        sample, sources = decode(sample, self._slots, self._settings)
        vocabularies = [Vocabulary(known) for known in self._backend.categories]
        for name in (name for name, slot in self._slots.items() if slot.kind == "text"):
            respelled = respell(name, sample.features[name], vocabularies)
            sample = replace(sample, features={**sample.features, name: respelled.column})
            if self._slots[name].is_read:
                sample = sample.warned(*respelled.warnings)
            if respelled.for_missing:
                sources[name] = Source(name, {None: respelled.for_missing})
        self._encode.learn(sources)
        return sample


def _not_whole(features: Inputs, slots: Mapping[str, InputSlot]) -> list[Unusable]:
    """Rows that an integer input would silently truncate or wrap."""
    unusable = []
    for name, slot in slots.items():
        if slot.whole_range:
            cells, (low, high) = features[name].cells(), slot.whole_range
            fits = (cells == np.floor(cells)) & (cells >= low) & (cells <= high)
            reason = f"{name!r} is not a whole number that the model's input can hold"
            unusable.append(Unusable(~fits, reason, cells))
    return unusable


def _answers(backend: Backend, inputs: Inputs, batch_size: int) -> RawOutput:
    return RawOutput.joined([backend.probe(batch) for batch in batches(inputs, batch_size)])


def _attempt(backend: Backend, inputs: Inputs, batch_size: int) -> tuple[RawOutput, list[Unusable]]:
    """The model's answers, and the rows where it fails, found by halving, or gives no number."""
    count = len(next(iter(inputs.values())))
    fails, is_nan = np.zeros(count, bool), np.zeros(count, bool)
    outputs: list[RawOutput] = []
    errors: list[Exception] = []

    def attempt(rows: Ints) -> None:
        try:
            output = _answers(backend, _rows(inputs, rows), batch_size)
            is_nan[rows] = ~np.isfinite(output.values).all(axis=1)
            outputs.append(output.take(~is_nan[rows]))
        except InputError:
            raise
        except Exception as error:  # the model is the user's code, and may raise anything
            errors.append(error)
            if len(rows) > 1:
                attempt(rows[: len(rows) // 2])
                attempt(rows[len(rows) // 2 :])
                return
            fails[rows] = True
            if fails[: 4 * _ROWS_TRIED_ALONE].all():
                raise InputError(f"The model cannot score the traffic: {_gist(error)}") from error

    attempt(np.arange(count))
    if errors and not fails.any():
        raise InputError(
            f"The model scores single rows, but not a batch: {_gist(errors[0])} Export it with a "
            "dynamic first dimension, or lower model.batch_size."
        )
    gaps = [
        name
        for name, column in inputs.items()
        if column.is_numeric and not np.isfinite(column.take(is_nan).cells()).all()
    ]
    cause = f", where {listing(gaps, 4)} is missing or infinite" if gaps else ""
    return RawOutput.joined(outputs), [
        Unusable(fails, f"the model fails: {_gist(errors[-1]) if errors else ''}"),
        Unusable(is_nan, f"the model answers NaN or infinity{cause}"),
    ]


def _gist(error: Exception) -> str:
    """ONNX Runtime puts the cause last, after the node's name."""
    return first_line(Exception(str(error).rpartition("Status Message: ")[2] or repr(error)))


def _batch_dependence(
    backend: Backend, inputs: Inputs, output: RawOutput, reading: OutputReading
) -> list[str]:
    rows = np.arange(min(_ROWS_TRIED_ALONE, len(output.values)))
    alone = reading.scores(_answers(backend, _rows(inputs, rows), 1).values)
    together: Floats = reading.scores(output.values)
    gap = np.abs(alone - together[rows]).max()
    if gap <= _SAME_SCORE * np.abs(together).max():
        return []
    return [
        f"The model's scores move by up to {gap:.2g} with the other rows of a batch, as a "
        "dynamically quantised model's do. Set model.batch_size to what production uses."
    ]


def _rows(inputs: Inputs, rows: Ints) -> Inputs:
    return {name: column.take(rows) for name, column in inputs.items()}
