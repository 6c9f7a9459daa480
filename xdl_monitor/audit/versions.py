"""Pairs a window's rows with the versions of the model that scored them."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from xdl_monitor.audit.inputs import AuditInputs
from xdl_monitor.audit.loading import InputLoader
from xdl_monitor.audit.opening import traffic_spec
from xdl_monitor.audit.request_logs import with_implied_columns
from xdl_monitor.config import VERSION_FIELD, Settings, override
from xdl_monitor.errors import InputError
from xdl_monitor.results import OTHER_VERSIONS, Failure
from xdl_monitor.results.history import AuditHistory
from xdl_monitor.traffic.sources.registry import open_source
from xdl_monitor.traffic.versions import Version, versions_in, versions_of_rows


def load_each_version(
    settings: Settings, until: datetime | None, history: AuditHistory
) -> list[AuditInputs]:
    """Load the inputs of each version in the window. The main one, the newest in service, is last.

    A fault in another version leaves the main one's audit incomplete. In a retired version it is
    only a warning, so that an old model's file may be deleted.
    """
    if not _traffic_decides_version(settings):
        return [InputLoader.open(settings, history).load(until)]
    *others, main = _versions(settings, until)
    notes = []
    key = "url" if settings.model.url else "path"
    if others and VERSION_FIELD not in str(getattr(settings.model, key)):
        notes.append(
            f"Only version {main.name} was audited, as model.{key} has no {VERSION_FIELD}."
        )
        others = []
    main_inputs = _load_version(settings, main, until, history)
    until = main_inputs.traffic.sample.window.until
    loaded, faults = [], []
    for version in others:
        try:
            loaded.append(_load_version(settings, version, until, history))
        except InputError as error:
            fault = error.prefixed(f"Version {version.name} was not audited. ")
            if version.is_retired:
                notes.append(fault.message)
            else:
                faults.append(fault)
    warnings = (*main_inputs.warnings, *notes)
    return [*loaded, replace(main_inputs, warnings=warnings, failure=_failure(faults))]


def with_main_model(settings: Settings, until: datetime | None) -> Settings:
    """Return settings under which the main version's model scores every row of the window."""
    if not _traffic_decides_version(settings):
        return _for_all_rows(settings, settings.model.version)
    return _for_all_rows(settings, _versions(settings, until)[-1].name)


def with_models_of_rows(
    settings: Settings, ids: Sequence[str], until: datetime | None
) -> list[tuple[Settings, list[str]]]:
    """Group ids by the version that scored them, with settings under which it scores every row."""
    versions: dict[str, str] = {}
    if _traffic_decides_version(settings):
        spec = traffic_spec(with_implied_columns(settings))
        versions = versions_of_rows(open_source(spec), spec, ids)
    groups: dict[str | None, list[str]] = {}
    for row_id in ids:
        groups.setdefault(versions.get(row_id), []).append(row_id)
    return [
        (_for_all_rows(settings, version) if version else with_main_model(settings, until), group)
        for version, group in groups.items()
    ]


def _traffic_decides_version(settings: Settings) -> bool:
    return settings.traffic.version is not None and settings.model.version is None


def _versions(settings: Settings, until: datetime | None) -> list[Version]:
    spec = traffic_spec(with_implied_columns(settings))
    return versions_in(open_source(spec), spec, until)


def _load_version(
    settings: Settings, version: Version, until: datetime | None, history: AuditHistory
) -> AuditInputs:
    loader = InputLoader.open(override(settings, model={"version": version.name}), history)
    return replace(loader.load(until), is_retired=version.is_retired)


def _failure(faults: list[InputError]) -> Failure | None:
    if not faults:
        return None
    reason = " ".join(fault.message for fault in faults)
    detail = " ".join(fault.detail for fault in faults).strip()
    return Failure(step=OTHER_VERSIONS, reason=reason, detail=detail)


def _for_all_rows(settings: Settings, version: str | None) -> Settings:
    return override(settings, model={"version": version}, traffic={"version": None})
