"""The back end for a model that is a Python object: a function, or a fitted estimator."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

import cloudpickle
import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from xdl_monitor.config import Settings
from xdl_monitor.data.sample import Inputs, count_rows
from xdl_monitor.errors import InputError, describe_error
from xdl_monitor.models.backends.base import Backend
from xdl_monitor.models.backends.estimators import structure
from xdl_monitor.models.backends.estimators.arguments import (
    Argument,
    Content,
    FlatPixels,
    TextSeries,
)
from xdl_monitor.models.backends.estimators.predictors import (
    EstimatorPredictor,
    Predictor,
    require_fitted,
)
from xdl_monitor.models.backends.estimators.tables import FittedTable, KnownInputs, Table
from xdl_monitor.models.backends.estimators.tracing import takes_pair
from xdl_monitor.models.backends.trees.backend import LoadedTreeBackend, is_tree_model
from xdl_monitor.models.model import batches
from xdl_monitor.models.outputs.spec import RawOutput
from xdl_monitor.models.signature import InputFormat, name_inputs

ModelFunction = Callable[[Any], ArrayLike]

_UNREADABLE = "The model's steps cannot be read. One of them may not have been fitted."


class Estimator(Protocol):
    """A fitted model in the manner of scikit-learn, or a booster."""

    def predict(self, *arguments: Any, **options: Any) -> Any: ...


def backend_for(
    model: object, settings: Settings, input_format: InputFormat, known: KnownInputs | None = None
) -> Backend:
    """Make a back end of a function, a fitted estimator or a booster. It has no identity.

    `known` has the names and types of the model's inputs, where they were recorded beside it. What
    the model itself says of them comes first.
    """
    if not is_tree_model(model):
        return PythonBackend(model, settings, input_format, known)
    backend = LoadedTreeBackend(model, settings, input_format)
    backend.signature = name_inputs(backend.signature, known or ())
    return backend


def kind_of(model: object) -> str | None:
    """Return the `traffic.kind` that a model takes, or None if it may be a table or images."""
    if not structure.is_estimator(model) or is_tree_model(model):
        return "table"
    with _reading(model):
        if structure.takes_texts(model) or takes_pair(model):
            return "text"
        return "table" if structure.input_names(model) else None


class PythonBackend(Backend):
    """Calls a function or an estimator.

    A function gets each column in the type that the user's data frame had. An estimator gets it in
    the type that it was fitted on.
    """

    def __init__(
        self,
        model: Any,
        settings: Settings,
        input_format: InputFormat,
        known: KnownInputs | None = None,
    ) -> None:
        super().__init__(input_format)
        if structure.is_estimator(model):
            self.format = "scikit-learn"
            with _reading(model):
                self._predictor: Predictor = EstimatorPredictor(model, None, settings)
                self._argument = _fitted_argument(model, settings, input_format, known or {})
        else:
            self._predictor, self._argument = _wrap_function(model, settings, input_format)
        self._notes: tuple[str, ...] = ()
        cut_off = self._predictor.threshold
        implied = {"threshold": settings.model.threshold or cut_off} if cut_off else {}
        self.signature = replace(self._argument.signature, implied_settings=implied)

    def adapt_data(self, data: object, features: Sequence[str]) -> object:
        if not isinstance(self._argument, Table):
            return data
        frame = data.to_pandas() if isinstance(data, pa.Table) else data
        return self._argument.adapt(frame, features) if isinstance(frame, pd.DataFrame) else data

    def predict(self, inputs: Inputs) -> NDArray[Any]:
        return np.concatenate([self._predictor.predict(*call) for call in self._calls(inputs)])

    def probe(self, inputs: Inputs) -> RawOutput:
        return RawOutput.concatenate([self._predictor.probe(*call) for call in self._calls(inputs)])

    def input_warnings(self, inputs: Inputs) -> tuple[str, ...]:
        return (*self._notes, *self._predictor.input_warnings())

    def score_rows_alone(self) -> None:
        raise InputError(
            "The function's scores depend on the other rows of a batch. Make it score each row by "
            "itself, or set model.batch_size to 1, which is slow."
        )

    def __getstate__(self) -> bytes:
        # Plain pickle cannot send a lambda, nor a class that a worker cannot import.
        return bytes(cloudpickle.dumps(vars(self)))

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(cloudpickle.loads(state))

    def _calls(self, inputs: Inputs) -> list[tuple[Callable[[], Any], int]]:
        """Split a batch into calls: for each, a function that builds its argument, and its size."""
        if isinstance(self._argument, Table):
            self._notes += self._argument.infer_types(inputs, self.predict)
        parts = batches(inputs, self._argument.max_rows or count_rows(inputs))
        return [(partial(self._argument, part), count_rows(part)) for part in parts]


@contextmanager
def _reading(estimator: object) -> Iterator[None]:
    """Refuse an estimator that lacks what fitting gives it."""
    try:
        require_fitted(estimator)
        yield
    except (AttributeError, LookupError, ValueError) as error:
        raise InputError(_UNREADABLE, detail=describe_error(error)) from error


def _fitted_argument(
    model: object, settings: Settings, input_format: InputFormat, known: KnownInputs
) -> Argument:
    takes_texts, kind = structure.takes_texts(model), settings.traffic.kind
    if input_format.is_tabular and not takes_texts:
        return FittedTable(model, known, settings)
    if takes_texts and kind != "text":
        raise InputError('The model takes a list of texts. Set traffic.kind to "text".')
    if kind == "image":
        return FlatPixels(structure.input_width(model), settings.model)
    if kind == "text" and (len(structure.input_names(model)) == 2 or takes_pair(model)):
        return FittedTable(model, known, settings)
    if structure.input_width(model):
        raise InputError('The model takes columns. Set traffic.kind to "table".')
    return TextSeries()


def _wrap_function(
    function: ModelFunction, settings: Settings, input_format: InputFormat
) -> tuple[Predictor, Argument]:
    """Wrap a function. If it is an estimator's method, scikit-learn's conventions apply."""
    owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
    predictor = Predictor(function, settings)
    if name in structure.METHODS and structure.is_estimator(owner):
        with _reading(owner):
            predictor = EstimatorPredictor(owner, name, settings)
    if not input_format.is_tabular:
        return predictor, Content(settings.model)
    return predictor, Table(structure.input_names(owner))
