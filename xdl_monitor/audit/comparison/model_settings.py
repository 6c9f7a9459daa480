"""Puts the challenger into the audit file, without what describes only the current model."""

import os
from datetime import datetime

from xdl_monitor.audit.versions import with_main_model
from xdl_monitor.config import VERSION_FIELD, Settings, SettingsLike, as_settings, override
from xdl_monitor.locations import locate
from xdl_monitor.modalities.registry import modality_class
from xdl_monitor.models.backends.base import Backend
from xdl_monitor.models.backends.endpoints.address import Address, names_an_endpoint
from xdl_monitor.models.backends.mlflow.uris import is_model_uri
from xdl_monitor.results.wording import number, series

_COLUMN_KEYS = "features", "one_hot", "categories"
_PREPARATION_KEYS = (
    *("tokenizer", "max_tokens", "size", "layout", "channels", "resize", "resize_to"),
    *("interpolation", "pad_colour", "background", "exif_rotation", "mean", "std"),
)
_OWN_FILE = "give `xdl compare` its own audit file in place of the model."


def own_settings(model: SettingsLike, until: datetime | None) -> Settings | None:
    """Return the challenger's own settings, or None if it is given as a bare model."""
    if isinstance(model, str | os.PathLike) and not str(model).lower().endswith(".toml"):
        return None
    own = as_settings(model)
    return with_main_model(own, until) if VERSION_FIELD in _location(own) else own


def with_own_model(settings: Settings, own: Settings) -> Settings:
    """Take the model and its columns from `own`. The rows and the policy stay the same."""

    def resolved(location: str | None) -> str | None:
        if location is None or is_model_uri(location):
            return location
        return str(own.resolve(own.versioned(location)))

    files = {"path": resolved(own.model.path), "tokenizer": resolved(own.model.tokenizer)}
    model = override(own, model={key: path for key, path in files.items() if path}).model
    columns = {key: getattr(own.traffic, key) for key in _COLUMN_KEYS}
    # The names of a protected attribute's codes belong to the log, unless the model takes it.
    protected, names = settings.policy.protected, settings.traffic.categories
    columns["categories"] = {n: names[n] for n in protected if n in names} | own.traffic.categories
    settings = settings.model_copy(update={"model": model, "budget": own.budget})
    return _without_logged_answers(override(settings, traffic=columns))


def with_model(settings: Settings, model: str) -> Settings:
    """Return the settings for another model's file or endpoint."""
    version = settings.model.version if VERSION_FIELD in model else None
    settings = override(settings, model={"missing": None, "version": version})
    settings = _without_logged_answers(settings)
    if names_an_endpoint(model):
        # One server's credentials are not for another.
        url = settings.model.url
        is_same_server = url and Address.of(url).origin == Address.of(model).origin
        headers = settings.model.headers if is_same_server else {}
        return override(settings, model={"path": None, "url": model, "headers": headers})
    if not modality_class(settings.traffic.kind).has_query_budget():
        settings = settings.model_copy(update={"budget": Settings().budget})
    if is_model_uri(model):
        return override(settings, model={"path": model, "url": None})
    path = locate(model).resolve()
    if (path / "tokenizer.json").exists():  # a folder with its own
        settings = override(settings, model={"tokenizer": None, "max_tokens": None})
    return override(settings, model={"path": str(path), "url": None})


def assumptions(current: Settings, other: Settings, backend: Backend) -> list[str]:
    """Say what a bare model's file cannot tell, and was therefore assumed."""
    warnings = []
    if current.model.missing is not None and "XGBoost" in (backend.format or ""):
        warnings.append(
            f"model.missing = {number(current.model.missing)} describes the current model, and was "
            f"not applied to the challenger. If that needs it too, {_OWN_FILE}"
        )
    defaults = Settings().model
    if kept := [k for k in _PREPARATION_KEYS if getattr(other.model, k) != getattr(defaults, k)]:
        warnings.append(
            f"The challenger's inputs were prepared with the current model's {series(kept)}. "
            f"If it needs others, {_OWN_FILE}"
        )
    return warnings


def _location(settings: Settings) -> str:
    return str(settings.model.path or settings.model.url)


def _without_logged_answers(settings: Settings) -> Settings:
    """The logged answers are the current model's. In a log of requests, "" turns them off."""
    return override(settings, traffic={"prediction": "" if settings.traffic.format else None})
