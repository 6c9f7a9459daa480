"""Follows each input column through a fitted pipeline, to learn what it was fitted on.

A pipeline does not record its columns' types. The steps that a column reaches unchanged show them:
an encoder lists its categories, an imputer names its missing value, and the rest take numbers.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer

from xdl_monitor.models.backends.estimators.steps import (
    FittedColumn,
    Sources,
    impute,
    read_step,
    record_use,
)
from xdl_monitor.models.backends.estimators.structure import (
    active_steps,
    input_names,
    input_width,
    members,
)


class Trace:
    """The fitted columns of a model, by position. `by_name` also has those that only steps name."""

    def __init__(self, model: object, names: Sequence[str], width: int) -> None:
        self.columns = [FittedColumn() for _ in range(width)]
        self.by_name = dict(zip(names, self.columns, strict=False))
        self._intact, self._has_unknown_code = set(self.columns), False
        # Whatever leaves the last step was used by it, in a way that we do not know.
        record_use(self._visit(model, list(self.columns)), "code")

    def _visit(self, step: Any, sources: Sources) -> Sources:
        """Record what the step says of its input, and return the sources of its output."""
        if isinstance(step, str):
            return sources if step == "passthrough" else []
        if isinstance(step, FunctionTransformer) and step.func is None:
            return sources
        if isinstance(step, Pipeline):
            for inner in active_steps(step):
                sources = self._visit(inner, sources)
            return sources
        if isinstance(step, FeatureUnion):
            return self._visit_union(step, sources)
        if inner_models := members(step):
            outputs = [self._visit(model, sources) for model in inner_models]
            record_use(sources if getattr(step, "passthrough", False) is True else [], "number")
            return outputs[0]
        sources = self._aligned(step, sources)
        if isinstance(step, ColumnTransformer):
            return self._visit_branches(step, sources)
        if isinstance(step, SimpleImputer | MissingIndicator):
            return impute(step, sources)
        if getattr(step, "is_categorical_", None) is not None:  # HistGradientBoosting
            return self._visit(step._preprocessor, sources)[:0]
        if not read_step(step, sources):
            record_use(sources, "code")
            self._has_unknown_code = True
            return [source and source.after_unknown_code() for source in sources]
        return []

    def _aligned(self, step: Any, sources: Sources) -> Sources:
        """Return a source for each of the step's inputs, which unknown code may have reordered."""
        names, width = getattr(step, "feature_names_in_", None), input_width(step)
        is_intact = not self._intact.isdisjoint(sources)
        if self._has_unknown_code and not is_intact and names is not None:
            return [
                self.by_name.setdefault(str(n), FittedColumn()).after_unknown_code() for n in names
            ]
        if width is None or width == len(sources):
            return sources
        record_use(sources, "code")
        return [None] * width

    def _visit_branches(self, step: ColumnTransformer, sources: Sources) -> Sources:
        positions = pd.Series(range(len(sources)), getattr(step, "feature_names_in_", None))
        branches = []
        for name, branch, selection in step.transformers_:
            probe = selection.start or selection.stop if isinstance(selection, slice) else selection
            is_by_name = any(isinstance(key, str) for key in np.atleast_1d(np.array(probe, object)))
            chosen = (positions.loc if is_by_name else positions.iloc)[selection]
            if selected := [sources[position] for position in np.atleast_1d(chosen)]:
                span = step.output_indices_[name]
                branches.append((self._visit(branch, selected), span.stop - span.start))
        return [source for output, width in branches for source in _of_width(output, width)]

    def _visit_union(self, step: FeatureUnion, sources: Sources) -> Sources:
        for _, branch in step.transformer_list:
            record_use(self._visit(branch, sources), "code")
        return []


def takes_pair(model: object) -> bool:
    """Return whether the model reads just two of its columns, and both as texts."""
    names = input_names(model)
    columns = Trace(model, names, len(names) or input_width(model) or 0).columns
    read = [column for column in columns if column.is_read]
    return len(read) == 2 and all("text" in c.uses | c.after_unknown_code().uses for c in read)


def _of_width(sources: Sources, width: int) -> Sources:
    if len(sources) == width:
        return sources
    record_use(sources, "code")
    return [None] * width
