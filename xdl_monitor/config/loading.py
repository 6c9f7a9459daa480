"""Reads an audit file, and explains what is wrong with a faulty one."""

import os
import re
from collections.abc import Iterable, Sequence
from typing import TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from xdl_monitor.config.extends import Layer, Table, layers, merge, readable_layers
from xdl_monitor.config.origins import Origins
from xdl_monitor.config.sections.base import Section
from xdl_monitor.config.settings import Settings
from xdl_monitor.config.toml import read_toml, salvage_toml
from xdl_monitor.errors import InputError, nearest, suggestion
from xdl_monitor.locations import AnyPath, locate

SectionT = TypeVar("SectionT", bound=Section)

_FOR_ALERTS = ("name", "alerts", "store")
_EXPECTED = {
    "tuple_type": 'must be a list, such as ["a", "b"]',
    "model_type": "must be a table, headed by its name in [brackets]",
    "string_type": "must be text in quotes",
}


def load_settings(path: str | os.PathLike[str]) -> Settings:
    """Read and validate an audit file, with the files that it extends.

    Parameters
    ----------
    path
        A path or an fsspec URL. A relative path in a file starts at that file's folder.

    Raises
    ------
    InputError
        If the file cannot be read or a key is wrong. The message names the key.

    Examples
    --------
    >>> load_settings("audit.toml").traffic.window
    datetime.timedelta(days=7)
    """
    file = locate(path)
    document = _read_audit_file(file)
    try:
        settings = parse_settings(layers(document, file.parent, file), file.parent)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    required = {
        "name": document.get("name"),
        "model.path": settings.model.path or settings.model.url,
        "traffic.source": settings.traffic.source,
    }
    if absent := [key for key, value in required.items() if value is None]:
        raise InputError(f"{path}: set {' and '.join(absent)}. `xdl init` writes a whole file.")
    return settings.read_from(file)


def load_alerting(path: str) -> Settings:
    """Read only the keys that are needed to report that the rest of the file is faulty."""
    file = locate(path)
    try:
        document = _read_audit_file(file)
    except InputError:
        if "name" not in (document := salvage_toml(file)):  # an alert must say whose it is
            raise
    layers = list(readable_layers(document, file))

    def parse(*keys: str) -> Settings:
        kept = [(source, {k: table[k] for k in keys if k in table}) for source, table in layers]
        nearest_first = [(None, {"dashboard": {"enabled": False}}), *kept]
        return parse_settings(nearest_first, file.parent).read_from(file)

    try:
        return parse(*_FOR_ALERTS, "metrics")
    except InputError:  # the fault may be in [metrics]
        return parse(*_FOR_ALERTS)


def parse_settings(nearest_first: Iterable[Layer], folder: AnyPath) -> Settings:
    """Merge and validate the keys of an audit file in `folder` and of the files that it extends."""
    document, origins = merge(nearest_first)
    document = origins.rebased(Settings, document, folder.resolve())
    return parse_section(Settings, document, origins=origins).located_in(folder, origins)


def parse_section(
    section: type[SectionT],
    values: object,
    prefix: Sequence[str] = (),
    origins: Origins | None = None,
) -> SectionT:
    """Validate one table, naming each faulty key by its dotted path after `prefix`."""
    try:
        return section.model_validate(values)
    except ValidationError as error:
        faults = [
            _describe(fault, section, prefix)
            + (origins.note((*prefix, *map(str, fault["loc"]))) if origins else "")
            for fault in error.errors()
        ]
        raise InputError("\n".join(faults[:10])) from None


def with_secrets(text: str, key: str) -> str:
    """Fill in `${NAME}` from the environment. Call it just before use, so no secret is kept."""

    def look_up(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise InputError(f"{key} needs the environment variable {match[1]}, which is not set.")
        return os.environ[match[1]]

    return re.sub(r"\$\{(\w+)\}", look_up, text)


def _read_audit_file(path: AnyPath) -> Table:
    return read_toml(path, "audit file", " `xdl init` writes one.")


def _describe(fault: ErrorDetails, root: type[Section], prefix: Sequence[str]) -> str:
    location = [str(part) for part in fault["loc"]]
    key = ".".join([*prefix, *location]) or "settings"
    if fault["type"] == "extra_forbidden":
        return f"{key} is not a setting. {_hint_for_unknown_key(location, root)}"
    problem = _EXPECTED.get(fault["type"]) or re.sub(
        r"^(Value error, |Input |String |Tuple )", "", fault["msg"]
    )
    return f"{key}: {problem}."


def _hint_for_unknown_key(location: Sequence[str], root: type[Section]) -> str:
    *parents, key = location
    section = root
    for parent in parents:
        section = _subsections(section).get(parent, section)
    if nearest(key, section.model_fields) is None:
        for name, other in _subsections(root).items():
            if key in other.model_fields:
                return f"It belongs under [{name}]."
        if key in root.model_fields:
            return "It belongs at the top of the file, before any [table]."
    return suggestion(key, section.model_fields)


def _subsections(section: type[Section]) -> dict[str, type[Section]]:
    annotations = {name: field.annotation for name, field in section.model_fields.items()}
    return {
        name: kind
        for name, kind in annotations.items()
        if isinstance(kind, type) and issubclass(kind, Section)
    }
