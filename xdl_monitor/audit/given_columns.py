"""Works out which of the columns given to `assess` are features, outcomes and attributes."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import pandas as pd

from xdl_monitor.audit import frames
from xdl_monitor.config import Settings, override
from xdl_monitor.data.names import names_an_identifier, normalize
from xdl_monitor.errors import InputError, listing
from xdl_monitor.models.backends.base import Backend
from xdl_monitor.models.columns.binding import bind
from xdl_monitor.models.signature import InputSpec

_TARGETS = {"target", "label", "y", "outcome", "class"}
_MIN_WORDS = 3
_IF_WRONG = "If that is wrong, set traffic.features."


class GivenData:
    """The data as a `table`, and the `settings` that say what its columns are.

    An array's columns get the `input_names` of the model, unless `traffic.features` names them.
    """

    def __init__(self, data: frames.Data, settings: Settings, input_names: Sequence[str]) -> None:
        self.settings = settings
        self.warnings: list[str] = []
        self._data, self._names = data, settings.traffic.features or input_names
        self.table = frames.as_table(data, self._names)
        self._own_columns = frames.column_names(self.table)
        self._is_array = self.table is not data

    def add_outcomes(self, outcomes: Any) -> None:
        if outcomes is not None:
            label = outcomes if isinstance(outcomes, str) else self._add(outcomes, "outcomes")
            self.settings = override(self.settings, traffic={"label": label})

    def add_protected(self, protected: Any) -> None:
        if protected is None:
            return
        if isinstance(protected, pd.DataFrame):
            names = [self._add(column, "protected") for _, column in protected.items()]
        elif isinstance(protected, str):
            names = [protected]
        elif isinstance(protected, list | tuple | set) and len(protected) < len(self.table):
            names = sorted(protected) if isinstance(protected, set) else list(protected)
        else:
            names = [self._add(protected, "protected")]
        listed = dict.fromkeys([*self.settings.policy.protected, *names])
        self.settings = override(self.settings, policy={"protected": list(listed)})

    def choose_features(self, backend: Backend, *, is_estimator: bool) -> list[str]:
        """Return the columns that the model is fed, in its order. The loader reports any fault.

        A frame's columns are taken in their order only if the model `is_estimator`.
        Nothing suggests that a function or a file was made for a frame like this one.
        """
        traffic, roles = self.settings.traffic, self._roles()
        wanted = (*roles, *self.settings.policy.protected, *self._names)
        self.table = frames.with_index_levels(self.table, wanted)
        is_open = not (traffic.features or traffic.format or backend.signature.input_names)
        may_infer = is_estimator or self._is_array or traffic.kind == "text"
        if is_open and may_infer and not self._bound(backend):
            spare = [name for name in self._own_columns if name not in roles]
            if features := self._infer_features(backend, spare):
                self.settings = override(self.settings, traffic={"features": features})
        return self._bound(backend)

    def reference(self, data: frames.Data | None, outcomes: Any) -> frames.Table | None:
        """Return the reference as a table with the data's names. The features must be chosen."""
        if data is None:
            if outcomes is not None:
                raise InputError("reference_outcomes needs the reference that they belong to.")
            return None
        names = self.settings.traffic.features or self._names
        table = frames.as_table(data, names, "reference")
        table = frames.with_index_levels(table, (*self._roles(), *names))
        if outcomes is None:
            return table
        if self.settings.traffic.label is None:  # the data's own outcomes are not in yet
            self.add_outcomes([None] * len(self.table))
        label, argument = str(self.settings.traffic.label), "reference_outcomes"
        frames.require_same_index(data, outcomes, argument)
        return frames.with_column(table, label, outcomes, argument)

    def _roles(self) -> tuple[str | None, ...]:
        traffic = self.settings.traffic
        label = self.settings.labels.column or traffic.label
        return traffic.id, traffic.time, label, traffic.prediction, traffic.version, traffic.group

    def _add(self, values: Any, argument: str) -> str:
        frames.require_same_index(self._data, values, argument)
        usual = {"outcomes": "outcome", "protected": "group"}[argument]
        name = frames.name_for(self.table, values, usual)
        self.table = frames.with_column(self.table, name, values, argument)
        return name

    def _bound(self, backend: Backend) -> list[str]:
        specs, listed = backend.signature.inputs, self.settings.traffic.features
        try:
            return list(bind(specs, backend.input_format, listed, frames.column_names(self.table)))
        except InputError:
            return []

    def _infer_features(self, backend: Backend, spare: list[str]) -> list[str]:
        """Choose the features of a model that names none, from the columns without another role."""
        specs = backend.signature.inputs
        if specs[0].repeats or len(spare) == len(specs):
            return spare
        if self.settings.traffic.kind == "text":
            return self._texts(spare)
        return self._without_surplus(spare, specs) if backend.input_format.is_tabular else []

    def _texts(self, spare: list[str]) -> list[str]:
        """Return the only column of strings, or else the only one of sentences."""
        words = {n: mean for n, mean in frames.mean_words(self.table).items() if n in spare}
        if len(words) == 1:
            return list(words)
        if len(prose := [name for name in words if words[name] >= _MIN_WORDS]) != 1:
            return []
        self.warnings.append(f"The texts were taken to be in {prose[0]!r}. {_IF_WRONG}")
        return prose

    def _without_surplus(self, spare: list[str], specs: Sequence[InputSpec]) -> list[str]:
        """Leave out some kinds of column, if just one way of doing so leaves the right number."""
        kinds = [
            set(self.settings.policy.protected),
            {name for name in spare if normalize(name) in _TARGETS or names_an_identifier(name)},
        ]
        if all(spec.kind == "number" for spec in specs):
            kinds.append({*spare} - frames.numeric_columns(self.table))
        ways = (chosen for size in (1, 2, 3) for chosen in combinations(kinds, size))
        surpluses = {frozenset(spare) & set().union(*way) for way in ways}
        fitting = [surplus for surplus in surpluses if len(spare) - len(surplus) == len(specs)]
        if len(fitting) != 1:
            raise InputError(
                f"The model takes {len(specs)} columns and does not name them, but the data has "
                f"{len(spare)}. Pass only those that it was fitted on, name the true outcomes with "
                "outcomes=, or list the model's columns in traffic.features."
            )
        self.warnings.append(
            "The model does not name its columns, so it was given all but "
            f"{listing(sorted(fitting[0]))}, in the data's order. {_IF_WRONG}"
        )
        return [name for name in spare if name not in fitting[0]]
