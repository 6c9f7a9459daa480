"""An audit file that is still being worked out."""

import json
import tomllib
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from xdl_flows.init.columns.roles import Roles
from xdl_monitor.audit.inputs import AuditInputs
from xdl_monitor.audit.loading import InputLoader
from xdl_monitor.config import override
from xdl_monitor.config.extends import layers
from xdl_monitor.config.loading import parse_settings
from xdl_monitor.modalities.registry import modality_class
from xdl_monitor.models.backends.endpoints.meter import DEFAULT_QUERIES

WINDOWS = ("7d", "30d", "90d", "365d")
_TRIAL_ROWS = 200
_ENDPOINT_TRIAL_ROWS = 500


@dataclass(frozen=True)
class Draft:
    """The values that `audit.toml.jinja` renders into the audit file at `out`."""

    out: Path
    name: str
    model: str
    source: str
    table: str | None
    label: str | None
    roles: Roles
    kind: str
    extends: str | None = None
    inherited: dict[str, Any] = field(default_factory=dict)  # by dotted key
    trust_code: bool = False
    is_endpoint: bool = False
    headers: dict[str, str] = field(default_factory=dict)
    packing: dict[str, str] = field(default_factory=dict)  # traffic.format and its columns
    window: str = WINDOWS[0]
    delay: str | None = None
    reference: str | None = None
    output: str | None = None
    output_name: str | None = None
    targets: tuple[str, ...] = ()
    classes: list[str] | None = None
    threshold: float | None = None
    own_cut_off: float | None = None
    favourable: str | None = None
    decisions: tuple[str, ...] = ()
    one_hot: dict[str, list[str]] = field(default_factory=dict)
    categories: dict[str, dict[int, str]] = field(default_factory=dict)
    on_trial: tuple[str, ...] = ()  # the columns whose `categories` are still a guess
    proposed_categories: dict[str, dict[int, str]] = field(default_factory=dict)

    def with_roles(self, **roles: Any) -> Self:
        return replace(self, roles=replace(self.roles, **roles))

    def text(self) -> str:
        return _template().render(vars(self))

    def load_inputs(self) -> AuditInputs:
        """Load the inputs that this file would give an audit. Raise `InputError` if it cannot."""
        folder = self.out.parent
        settings = parse_settings(layers(tomllib.loads(self.text()), folder), folder)
        if modality_class(self.kind).has_query_budget():  # a trial needs few of the costly queries
            settings = override(settings, traffic={"sample": _TRIAL_ROWS})
        elif self.is_endpoint:
            settings = override(settings, traffic={"sample": _ENDPOINT_TRIAL_ROWS})
        if self.is_endpoint:  # so that it is not timed
            settings = override(settings, budget={"queries": DEFAULT_QUERIES})
        return InputLoader.open(settings).load()


@cache
def _template() -> Template:
    """Compile it once, since every trial of a draft renders it."""
    environment = Environment(
        loader=PackageLoader("xdl_flows.init", "."),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["toml"] = _to_toml
    environment.filters["code_names"] = _code_names
    return environment.get_template("audit.toml.jinja")


def _code_names(names: dict[int, str]) -> str:
    """Format the names of codes on one line: as a list if the codes count from 0."""
    if list(names) == list(range(len(names))):
        return f"[{', '.join(map(_to_toml, names.values()))}]"
    return f"{{ {', '.join(f'{code} = {_to_toml(name)}' for code, name in names.items())} }}"


def _to_toml(value: str | float | list[str]) -> str:
    """Format a value as TOML. JSON's syntax is valid there, except for the delete character."""
    text = json.dumps(value, ensure_ascii=False)
    if isinstance(value, list) and len(text) > 80:
        text = json.dumps(value, ensure_ascii=False, indent=4)
    return text.replace("\x7f", "\\u007f")
