"""A Python function of a data frame, such as `pipeline.predict_proba`, as a backend."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from xdl_monitor.results import Inputs
from xdl_monitor.serving.graph import label_text
from xdl_monitor.serving.outputs import RawOutput

ModelFunction = Callable[[pd.DataFrame], ArrayLike]


class FunctionBackend:
    slots = None
    sha256 = None
    device: Literal["cpu"] = "cpu"
    warnings = ()

    def __init__(self, function: ModelFunction, dtypes: Mapping[str, object]) -> None:
        """`dtypes` are those of the user's own frame, which the function gets back."""
        self._function = function
        self._dtypes = dtypes

    def run(self, inputs: Inputs) -> NDArray[Any]:
        frame = pd.DataFrame(
            {
                name: pd.Series(column.values, dtype=self._dtypes.get(name)).array.take(
                    column.codes
                )
                for name, column in inputs.items()
            }
        )
        return np.asarray(self._function(frame), np.float64).reshape(len(frame), -1)

    def probe(self, inputs: Inputs) -> RawOutput:
        # scikit-learn's convention, where the function is an estimator's method.
        classes = getattr(getattr(self._function, "__self__", None), "classes_", None)
        names = None if classes is None else tuple(map(label_text, np.asarray(classes).tolist()))
        return RawOutput(self.run(inputs), classes=names)
