"""Opens the model and the sources that the settings name."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from xdl_monitor.checks.registry import all_checks
from xdl_monitor.config import Settings, override
from xdl_monitor.data.names import match_columns
from xdl_monitor.errors import InputError
from xdl_monitor.modalities.registry import modality_class
from xdl_monitor.models.backends.base import Backend
from xdl_monitor.models.backends.mlflow.uris import is_model_uri
from xdl_monitor.traffic.label_join import LabelJoin
from xdl_monitor.traffic.requests.ground_truth import GroundTruth, is_ground_truth, spec_of_records
from xdl_monitor.traffic.source import TrafficSource
from xdl_monitor.traffic.sources.registry import open_source
from xdl_monitor.traffic.spec import SourceSpec


def open_model(settings: Settings) -> Backend:
    if url := settings.model.url:
        from xdl_monitor.models.backends.endpoints.backend import EndpointBackend  # brings requests

        input_format = modality_class(settings.traffic.kind).input_format
        # The version may be a cell of the log, which must not read as a query or a ${VARIABLE}.
        version = settings.model.version and quote(settings.model.version, safe="")
        url = override(settings, model={"version": version}).versioned(url)
        return EndpointBackend(url, settings, input_format)
    if settings.model.path is None:
        raise InputError("An audit needs model.path or model.url.")
    location = settings.versioned(settings.model.path)
    modality = modality_class(settings.traffic.kind)
    if is_model_uri(location):
        # Imported late, since its flavours bring in the libraries of every other back end.
        from xdl_monitor.models.backends.mlflow.backend import MlflowBackend
        from xdl_monitor.models.backends.mlflow.folder import ModelFolder

        return MlflowBackend(ModelFolder.from_registry(location), settings, modality.input_format)
    return modality.open_model(settings.resolve(location), settings)


def traffic_spec(settings: Settings, input_names: tuple[str, ...] = ()) -> SourceSpec:
    """Describe the traffic. The model's `input_names` help a reader to find a file's header."""
    holds_images = modality_class(settings.traffic.kind).has_image_files
    return SourceSpec.of_traffic(settings, input_names, holds_images=holds_images)


def settings_in_force(
    settings: Settings, implied_by_model: Mapping[str, Any], traffic: TrafficSource
) -> Settings:
    """Complete the audit file with what the model's files and the traffic's columns decide."""
    return override(
        settings,
        model=implied_by_model,
        traffic={"label": settings.labels.column or settings.traffic.label},
        policy=_protected_columns(settings, traffic),
    )


def join_labels(traffic: TrafficSource, spec: SourceSpec, settings: Settings) -> TrafficSource:
    """Add the outcomes of `[labels]` to the traffic, if they are kept in a source of their own."""
    if settings.labels.delay is not None and spec.time is None:
        raise InputError("labels.delay needs traffic.time, the column that dates each row.")
    if settings.labels.source is None:
        return traffic
    if spec.id is None or spec.label is None:
        raise InputError("labels.source needs labels.column, and traffic.id to join by.")
    outcome_id = settings.labels.id or spec.id
    try:
        late, is_capture = spec.for_labels(settings.labels, spec.label), spec.format == "sagemaker"
        outcomes = open_source(spec_of_records(late) if is_capture else late)
        if is_ground_truth(outcomes):
            outcomes = GroundTruth(outcomes, outcome_id, spec.label)
        elif is_capture:
            outcomes = open_source(late)
        return LabelJoin(traffic, outcomes, spec.id, spec.label, outcome_id)
    except InputError as error:
        raise error.prefixed("[labels]: ") from None


def _protected_columns(settings: Settings, traffic: TrafficSource) -> dict[str, Any]:
    """Return the change to `[policy]` for attributes that a check can test without a column.

    An attribute with a supplied oracle is protected if the traffic has it, and not otherwise.
    """
    optional = {name for check in all_checks(settings) for name in check.spare_columns}
    if not (optional := optional - settings.traffic.one_hot.keys()):
        return {}
    absent = optional - match_columns(optional, traffic.columns, traffic.name).keys()
    listed = [name for name in settings.policy.protected if name not in absent]
    return {"protected": (*listed, *sorted(optional - absent - set(listed)))}
