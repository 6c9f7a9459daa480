"""Audits a model on data in memory, with no store."""

import os
from collections.abc import Sequence
from dataclasses import replace
from hashlib import sha256

import numpy as np
from numpy.typing import ArrayLike

from xdl_monitor.audit.assessment import assess_inputs
from xdl_monitor.audit.frames import Data, holds_texts
from xdl_monitor.audit.given_columns import GivenData
from xdl_monitor.audit.inputs import AuditInputs
from xdl_monitor.audit.loading import InputLoader
from xdl_monitor.audit.opening import open_model, traffic_spec
from xdl_monitor.audit.steps import InProcess
from xdl_monitor.config import Settings, SettingsLike, as_settings, override
from xdl_monitor.errors import InputError
from xdl_monitor.locations import locate
from xdl_monitor.modalities.registry import modality_class
from xdl_monitor.models.backends.base import Backend
from xdl_monitor.models.backends.estimators.structure import input_names, is_estimator
from xdl_monitor.models.backends.exported.torch_models.backend import is_exportable
from xdl_monitor.models.backends.mlflow.uris import is_model_uri
from xdl_monitor.models.backends.python import Estimator, ModelFunction, kind_of
from xdl_monitor.results import AuditResult, digest
from xdl_monitor.traffic.requests.source import RequestLog
from xdl_monitor.traffic.source import TrafficSource
from xdl_monitor.traffic.sources.memory import MemorySource

ModelLike = str | os.PathLike[str] | Estimator | ModelFunction


def assess(
    model: ModelLike,
    data: Data,
    settings: SettingsLike | None = None,
    *,
    outcomes: str | ArrayLike | None = None,
    protected: str | Sequence[str] | ArrayLike | None = None,
    reference: Data | None = None,
    reference_outcomes: ArrayLike | None = None,
) -> AuditResult:
    """Audit a model on data in memory, and store nothing. See docs/notebooks.md.

    Parameters
    ----------
    model
        The path of a saved model; a fitted estimator, pipeline or booster; a torch module; or a
        function that gives scores. The function gets a data frame, a list of texts or an array of
        images. If `data` is a NumPy table, it gets one too.
    data
        Rows that the model was not fitted on: a data frame, an Arrow table, an array or texts. A
        frame's index gives the rows' ids, unless `traffic.id` is set.
    settings
        A dictionary shaped like the audit file, a `Settings`, or an audit file's path. The model's
        path and the traffic's source are ignored.
    outcomes
        The true outcomes: a column's name, or a value for each row. It sets `traffic.label`.
    protected
        The attributes whose groups must be treated alike: the names of columns, or a series or a
        frame with a value for each row. It adds to `policy.protected`.
    reference
        Data from when the model was approved, to compare the traffic with.
    reference_outcomes
        The reference's true outcomes, if they are not one of its columns.

    Returns
    -------
    AuditResult
        The explanations, each check's verdict and the findings.

    Raises
    ------
    InputError
        If the model, the data or a setting cannot be used.

    Examples
    --------
    >>> result = assess(pipeline, X_test, outcomes=y_test)
    >>> [finding.summary for finding in result.findings]
    """
    inputs = load_from_memory(
        model,
        data,
        settings,
        outcomes=outcomes,
        protected=protected,
        reference=reference,
        reference_outcomes=reference_outcomes,
    )
    result = assess_inputs(inputs, InProcess())
    result = result.model_copy(update={"index_labels": inputs.index_labels})
    if isinstance(model, str | os.PathLike):
        return result
    # A model in memory has no file to hash, so it is known by how it answered.
    behaviour = result.model_dump(mode="json", include={"explanations", "anchors", "checks"})
    answers = sha256(inputs.traffic.space.scores.tobytes()).hexdigest()
    return result.model_copy(update={"id": digest([result.id, answers, behaviour])[:12]})


def load_from_memory(
    model: ModelLike,
    data: Data,
    settings: SettingsLike | None = None,
    *,
    outcomes: str | ArrayLike | None = None,
    protected: str | Sequence[str] | ArrayLike | None = None,
    reference: Data | None = None,
    reference_outcomes: ArrayLike | None = None,
) -> AuditInputs:
    """Run only the first stage of `assess`, which takes the same arguments."""
    if hasattr(settings, "__array__") or isinstance(settings, list):
        raise InputError("The third argument is the settings. Pass true outcomes as outcomes=y.")
    settings = as_settings(settings or Settings())
    owner = model if is_estimator(model) else getattr(model, "__self__", None)
    estimator = owner if is_estimator(owner) else None
    settings = _with_kind(settings, estimator, data)
    is_fitted = estimator is not None or is_exportable(model, settings)
    is_matrix = isinstance(data, np.ndarray) and settings.traffic.kind == "table"
    if is_matrix and callable(model) and not is_fitted:
        model = _taking_arrays(model)
    backend = _open(model, settings)

    # A pipeline also needs the columns that it drops, which its signature leaves out.
    names = () if estimator is None else input_names(estimator)
    given = GivenData(data, settings, names or backend.signature.input_names)
    given.add_outcomes(outcomes)
    given.add_protected(protected)
    features = given.choose_features(backend, is_estimator=is_fitted)
    reference = given.reference(reference, reference_outcomes)
    settings = given.settings

    rows = MemorySource(
        backend.adapt_data(given.table, features),
        is_indexed=not (settings.traffic.id or settings.traffic.format),
    )
    traffic: TrafficSource = rows
    if settings.traffic.format:
        traffic = RequestLog(lambda _: rows, traffic_spec(settings, backend.signature.input_names))
    approved = None if reference is None else MemorySource(backend.adapt_data(reference, features))
    inputs = InputLoader(backend, traffic, settings).load(reference=approved)
    return replace(inputs, index_labels=rows.labels, warnings=(*given.warnings, *inputs.warnings))


def _open(model: ModelLike, settings: Settings) -> Backend:
    modality = modality_class(settings.traffic.kind)
    if isinstance(model, str) and is_model_uri(model):
        return open_model(override(settings, model={"path": model, "url": None}))
    if isinstance(model, str | os.PathLike):
        return modality.open_model(locate(model), settings)
    if is_estimator(model) or callable(model):
        return modality.wrap_model(model, settings)
    raise InputError(
        "The model must be a file's path, a fitted estimator, or a function like predict_proba."
    )


def _with_kind(settings: Settings, estimator: object, data: Data) -> Settings:
    """Audit a model that takes texts as such, unless the settings name a kind."""
    if "kind" in settings.traffic.model_fields_set:
        return settings
    kind = None if estimator is None else kind_of(estimator)
    is_text = kind == "text" or (kind is None and holds_texts(data))
    return override(settings, traffic={"kind": "text"}) if is_text else settings


def _taking_arrays(function: ModelFunction) -> ModelFunction:
    return lambda frame: function(frame.to_numpy())
