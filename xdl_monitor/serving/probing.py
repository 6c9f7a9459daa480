"""Tries a model on the sampled rows before anything relies on it."""

from dataclasses import replace

import numpy as np

from xdl_monitor.config import ModelSettings
from xdl_monitor.errors import InputError, first_line, listing
from xdl_monitor.results import Inputs, Mask, Sample
from xdl_monitor.serving.model import Backend, Model, batches
from xdl_monitor.serving.outputs import RawOutput, read_output


def probe(backend: Backend, sample: Sample, settings: ModelSettings) -> tuple[Model, Sample]:
    """The model, ready to score, and the sample less the rows that it cannot answer."""
    output = _answers(backend, sample.features, settings.batch_size)
    unanswered = np.asarray(~np.isfinite(output.values).all(axis=1))
    if unanswered.any():
        sample = sample.without(unanswered, _why_unanswered(sample.features, unanswered))
        sample.rows.require_most_usable()
        output = _answers(backend, sample.features, settings.batch_size)
    return Model(backend, read_output(output, settings), settings.batch_size), sample


def _answers(backend: Backend, inputs: Inputs, batch_size: int) -> RawOutput:
    try:
        parts = [backend.probe(batch) for batch in batches(inputs, batch_size)]
    except InputError:
        raise
    except Exception as error:  # the model is the user's code, and may raise anything
        raise InputError(f"The model cannot score the traffic: {first_line(error)}") from error
    return replace(parts[0], values=np.concatenate([part.values for part in parts]).astype(float))


def _why_unanswered(inputs: Inputs, unanswered: Mask) -> str:
    suspects = [
        name
        for name, column in inputs.items()
        if column.is_numeric and not np.isfinite(column.cells()[unanswered]).all()
    ]
    cause = f" where {listing(suspects, 4)} is missing or infinite" if suspects else ""
    return f"the model answers NaN or infinity{cause}"
