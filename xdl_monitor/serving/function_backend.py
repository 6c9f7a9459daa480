"""A Python function of a data frame, such as `pipeline.predict_proba`, as a backend."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd
import sklearn.base
from numpy.typing import ArrayLike, NDArray

from xdl_monitor.results import Column, Inputs
from xdl_monitor.serving.graph import label_text
from xdl_monitor.serving.model import InputSlot
from xdl_monitor.serving.outputs import RawOutput

ModelFunction = Callable[[pd.DataFrame], ArrayLike]


class FunctionBackend:
    slots = (InputSlot(None, "any", repeats=True),)
    categories = ()
    sha256 = None
    device: Literal["cpu"] = "cpu"
    warnings = ()

    def __init__(self, function: ModelFunction, dtypes: Mapping[str, object]) -> None:
        """`dtypes` are those of the user's own frame, which the function gets back."""
        self._function = function
        self._dtypes = dtypes

    def run(self, inputs: Inputs) -> NDArray[Any]:
        frame = pd.DataFrame({name: self._array(name, column) for name, column in inputs.items()})
        return np.asarray(self._function(frame), np.float64).reshape(len(frame), -1)

    def probe(self, inputs: Inputs) -> RawOutput:
        # scikit-learn's conventions, where the function is an estimator's method.
        estimator = getattr(self._function, "__self__", None)
        classes = getattr(estimator, "classes_", None)
        if classes is None:
            is_regressor = hasattr(estimator, "__sklearn_tags__") and sklearn.base.is_regressor(
                estimator
            )
            return RawOutput(self.run(inputs), likely_kind="value" if is_regressor else None)
        names = tuple(map(label_text, np.asarray(classes).tolist()))
        return RawOutput(self.run(inputs), classes=names)

    def _array(self, name: str, column: Column) -> object:
        dtype = self._dtypes.get(name)
        # An object column of numbers or truth values was read as floats, and stays so.
        values = pd.Series(
            column.values,
            dtype=None if pd.api.types.is_object_dtype(dtype) and column.is_numeric else dtype,
        )
        return values.array.take(column.codes)
