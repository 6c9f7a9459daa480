"""An XGBoost model."""

import json
import re
import warnings
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from xdl_monitor.config import ModelSettings
from xdl_monitor.data.sample import Inputs
from xdl_monitor.errors import InputError, first_line, needs_extra
from xdl_monitor.models.backends.trees.ensemble import (
    DamagedModelError,
    Ensemble,
    class_names,
    own_names,
    wrapper_role,
)
from xdl_monitor.models.backends.trees.formats import LEGACY_XGBOOST
from xdl_monitor.models.backends.trees.matrix import MatrixBuilder, categorical_input
from xdl_monitor.models.backends.trees.xgboost_categories import stored_lists
from xdl_monitor.models.outputs.spec import OutputKind
from xdl_monitor.models.outputs.targets import numbered
from xdl_monitor.models.signature import InputSpec

with needs_extra("xgboost", "An XGBoost model"):
    import xgboost

_KINDS: dict[str, OutputKind] = {
    "binary:logistic": "probabilities",
    "reg:logistic": "probabilities",
    "multi:softprob": "probabilities",
    "multi:softmax": "probabilities",
    "binary:logitraw": "logits",
    "binary:hinge": "scores",
}
# These objectives predict a label, so the margin behind it is read instead.
_LABELS_ONLY = ("multi:softmax", "binary:hinge")
_CATEGORICAL = "c"
_TIME_AND_PLACE = re.compile(r"^\[[0-9:]+\] \S+ ")
_LEGACY = (
    "The model is in XGBoost's old binary format, which XGBoost 3.1 and later cannot read. Convert "
    "it where xgboost<3.1 is installed: xgboost.Booster(model_file=OLD).save_model('model.json')."
)


class XGBoostModel(Ensemble):
    """Scores with an `xgboost.Booster`, as its scikit-learn wrapper would if it had one.

    `wrapper` has that wrapper's attributes. A file keeps some of them, if the wrapper saved it.
    """

    library = "XGBoost"

    def __init__(
        self, content: bytes, settings: ModelSettings, wrapper: Mapping[str, Any] | None = None
    ) -> None:
        self._booster = booster = _load(content)
        booster.set_param({"nthread": settings.threads, "verbosity": 0})
        learner = json.loads(booster.save_raw("json"))["learner"]
        if wrapper is None:
            wrapper = json.loads(booster.attr("scikit_learn") or "{}")
        missing = wrapper.get("missing") if settings.missing is None else settings.missing
        self._missing = np.nan if missing is None else float(missing)
        self._is_linear = learner["gradient_booster"]["name"] == "gblinear"
        self._rounds = 0 if self._is_linear else self._rounds_to_use(has_wrapper=bool(wrapper))
        self._read_inputs(learner)
        self._read_outputs(learner, wrapper)

    @classmethod
    def from_bytes(cls, content: bytes, settings: ModelSettings) -> Self:
        return cls(content, settings)

    @classmethod
    def from_object(cls, model: Any, settings: ModelSettings) -> Self:
        if isinstance(model, xgboost.Booster):
            return cls(bytes(model.save_raw()), settings)
        wrapper = {"_estimator_type": wrapper_role(model), "missing": model.missing}
        return cls(bytes(model.get_booster().save_raw()), settings, wrapper)

    def _rounds_to_use(self, *, has_wrapper: bool) -> int:
        """Return the rounds to score with, or 0 for all. Only a wrapper stops at the best one."""
        best, rounds = self._booster.attr("best_iteration"), self._booster.num_boosted_rounds()
        if best is None or (kept := int(best) + 1) >= rounds:
            return 0
        if has_wrapper:
            return kept
        self.warnings = (
            f"Early stopping found the first {kept} of the model's {rounds} rounds best. All are "
            "used, as by Booster.predict. If production stops at the best, as XGBClassifier and "
            f"XGBRegressor do, save booster[:{kept}].",
        )
        return 0

    def _read_inputs(self, learner: Mapping[str, Any]) -> None:
        names = own_names(self._booster.feature_names, self._booster.num_features())
        types, lists = self._booster.feature_types or (), stored_lists(learner)
        certain = {position: found[0] for position, found in lists.items() if len(found) == 1}

        def input_at(position: int, name: str | None) -> InputSpec:
            if position in certain:
                return categorical_input(name, certain[position])
            possible = tuple(tuple(map(str, known)) for known in lists.get(position, ()))
            is_code = bool(types) and types[position] == _CATEGORICAL
            return InputSpec(name, "number", is_code=is_code, possible_names=possible)

        self.inputs = tuple(input_at(position, name) for position, name in enumerate(names))
        self._matrix = MatrixBuilder(certain, np.float32)

    def _read_outputs(self, learner: Mapping[str, Any], wrapper: Mapping[str, Any]) -> None:
        self._objective = objective = learner["objective"]["name"]
        self.kind = _KINDS.get(objective, "value")
        self.is_ranker = objective.startswith("rank:")
        if (count := int(learner["learner_model_param"].get("num_target", 1))) > 1:
            self.targets = numbered(count)
        role = wrapper.get("_estimator_type")
        if role == "regressor" and not objective.startswith("multi:"):
            self.kind = "value"
        elif role == "classifier" and self.kind == "value":
            self.kind = None  # the wrapper uses a regression's value as a probability
        if not self.targets:
            self.classes = class_names(wrapper.get("classes_", ()))  # saved before version 2
        if self.kind == "scores":
            self.classes = self.classes or ("0", "1")

    def predict(self, inputs: Inputs) -> NDArray[Any]:
        matrix = np.ascontiguousarray(self._matrix(inputs))
        if self._is_linear:  # which cannot predict in place
            rows = xgboost.DMatrix(matrix, missing=self._missing)
            wants_margin = self._objective in _LABELS_ONLY
            scores = self._booster.predict(
                rows, output_margin=wants_margin, validate_features=False
            )
        else:
            scores = self._booster.inplace_predict(
                matrix,
                iteration_range=(0, self._rounds),
                predict_type="margin" if self._objective in _LABELS_ONLY else "value",
                missing=self._missing,
                validate_features=False,
            )
        return np.asarray(softmax(scores, axis=1) if self._objective == "multi:softmax" else scores)


def _load(content: bytes) -> xgboost.Booster:
    # XGBoost reads past the end of a cut UBJSON file, and may crash. Its version comes last.
    if content.startswith(b"{L") and not (content.endswith(b"}") and b"version" in content[-64:]):
        raise DamagedModelError("it is cut short")
    booster = xgboost.Booster()
    try:
        with warnings.catch_warnings(action="ignore"):  # about the version that saved the file
            booster.load_model(bytearray(content))
    except ValueError as error:  # also when the library's message quotes bytes that are not text
        if LEGACY_XGBOOST.match(content):
            raise InputError(_LEGACY) from None
        raise DamagedModelError(_TIME_AND_PLACE.sub("", first_line(error))) from None
    return booster
