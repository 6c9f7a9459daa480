"""Reads the declarations of a dashboard's panels. `xdl_evidently` defines the metrics named."""

from collections.abc import Collection
from pathlib import Path
from typing import Literal

from pydantic import Field

from xdl_monitor.config import Line, Section, parse_section, read_toml
from xdl_monitor.errors import InputError, suggestion
from xdl_monitor.locations import AnyPath

MODEL_PANELS = Path(__file__).with_name("panels.toml")
FLEET_PANELS = Path(__file__).with_name("fleet.toml")


class Series(Section):
    """`where` narrows the metric by its fields, and `legend` may name one, as in `{{label}}`."""

    metric: str
    where: dict[str, str] = Field(default_factory=dict)
    legend: str = "{{label}}"


class Panel(Section):
    kind: Literal["counter", "line", "bar"]
    title: Line
    description: str = ""
    size: Literal["half", "full"] = "half"
    series: tuple[Series, ...] = Field(min_length=1)


class _Declarations(Section):
    panel: tuple[dict[str, object], ...] = Field(min_length=1)


def read_panels(path: AnyPath, metrics: Collection[str]) -> list[Panel]:
    """In the file's order. Each has a title of its own, and names only these metrics."""
    document = read_toml(path, "panels file")
    place, panels = str(path), []
    try:
        for number, table in enumerate(parse_section(_Declarations, document).panel, 1):
            place = f"{path}, panel {number}"
            panels.append(parse_section(Panel, table))
            _check(panels, metrics)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    return panels


def _check(panels: list[Panel], metrics: Collection[str]) -> None:
    *others, panel = panels
    if any(other.title == panel.title for other in others):
        raise InputError(f"an earlier panel has the title {panel.title!r}.")
    for series in panel.series:
        if series.metric not in metrics:
            hint = suggestion(series.metric, metrics)
            raise InputError(f"{series.metric!r} is not a metric. {hint}")
