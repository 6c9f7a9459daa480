"""Every key of the audit file, with its type, range and default."""

import re
from collections import Counter
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PrivateAttr

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_LONGEST = timedelta(days=36_500)


def _duration(text: object) -> timedelta:
    if isinstance(text, timedelta):
        span = text
    elif match := re.fullmatch(r"\s*([0-9]{1,8}(?:\.[0-9]+)?)\s*([smhdw])\s*", str(text)):
        span = timedelta(**{_UNITS[match[2]]: float(match[1])})
    else:
        raise ValueError('write a number and a unit (s, m, h, d or w), such as "7d"')
    if not timedelta(0) < span <= _LONGEST:
        raise ValueError("must be longer than nothing and at most 100 years")
    return span


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{name!r} is listed more than once")
    return names


def _printable(text: str) -> str:
    if not text.strip() or re.search(r"[\x00-\x1f\x7f]", text):
        raise ValueError("must be one line of text, and not empty")
    return text


def _local(location: str) -> str:
    if "://" in location:
        raise ValueError("must be a folder on this machine")
    return location


def _path_as_text(value: object) -> object:
    return str(value) if isinstance(value, Path) else value


def _booleans_as_text(values: object) -> object:
    if not isinstance(values, list | tuple):
        return values
    return [str(value) if isinstance(value, bool) else value for value in values]


Duration = Annotated[timedelta, BeforeValidator(_duration)]
Line = Annotated[str, AfterValidator(_printable)]
Location = Annotated[Line, BeforeValidator(_path_as_text)]
Names = Annotated[tuple[str, ...], BeforeValidator(_booleans_as_text), AfterValidator(_distinct)]


class Section(BaseModel):
    """A table of the audit file. Unknown keys are errors."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False
    )


class ModelSettings(Section):
    path: Location | None = None
    classes: Names | None = Field(None, min_length=2)
    output: Literal["auto", "probabilities", "logits", "scores", "value"] = "auto"
    output_name: str | None = None
    threshold: float | None = Field(None, gt=0, lt=1)
    device: Literal["auto", "cpu", "cuda"] = "auto"
    threads: int = Field(0, ge=0, le=1024)
    batch_size: int = Field(8192, ge=1, le=10_000_000)


class TrafficSettings(Section):
    kind: Literal["table"] = "table"
    source: Location | None = None
    features: Names | None = Field(None, min_length=1)
    id: str | None = None
    time: str | None = None
    label: str | None = None
    window: Duration = timedelta(days=7)
    sample: int = Field(5000, ge=1, le=1_000_000)


class PolicySettings(Section):
    forbidden: Names = ()
    protected: Names = ()
    false_alarm_rate: float = Field(0.05, gt=0, le=0.5)


class ExplainSettings(Section):
    method: Literal["lime"] = "lime"
    rows: int = Field(500, ge=0)
    features: int = Field(10, ge=1)
    picks: int = Field(10, ge=0)
    samples: int = Field(30_000, ge=100, le=1_000_000)
    kernel_width: float | None = Field(None, ge=0.05)


class AnchorSettings(Section):
    rows: int = Field(500, ge=0)
    precision: float = Field(0.95, gt=0, lt=1)
    delta: float = Field(0.05, gt=0, lt=1)
    beam: int = Field(2, ge=1, le=50)
    max_conditions: int = Field(8, ge=1, le=50)
    rule_book: int = Field(10, ge=0)
    budget: int = Field(10_000_000, ge=1)


class CheckSettings(Section):
    """Which checks run. Any other key is a check's own table, which that check validates."""

    model_config = ConfigDict(extra="allow")

    only: Names | None = None

    @property
    def tables(self) -> dict[str, Any]:
        return self.model_extra or {}


class StoreSettings(Section):
    url: Line = "sqlite:///.xdl/xdl.db"


class DashboardSettings(Section):
    workspace: Annotated[Location, AfterValidator(_local)] = ".xdl/evidently"
    enabled: bool = True


class Settings(Section):
    """One audit's settings; `docs/audit-file.md` describes each key."""

    name: Line = Field("audit", max_length=200)
    seed: int = Field(0, ge=0, lt=2**63)
    model: ModelSettings = ModelSettings()
    traffic: TrafficSettings = TrafficSettings()
    policy: PolicySettings = PolicySettings()
    explain: ExplainSettings = ExplainSettings()
    anchors: AnchorSettings = AnchorSettings()
    checks: CheckSettings = CheckSettings()
    store: StoreSettings = StoreSettings()
    dashboard: DashboardSettings = DashboardSettings()

    _folder: Path | None = PrivateAttr(None)

    @property
    def folder(self) -> Path:
        """Where relative paths start: beside the audit file, or else the working directory."""
        return self._folder or Path.cwd()

    def located_in(self, folder: Path) -> Self:
        """These settings, with relative paths starting at `folder`."""
        copy = self.model_copy()
        copy._folder = folder.resolve()
        return copy

    def resolve(self, location: str) -> Path:
        return (self.folder / Path(location).expanduser()).resolve()

    def for_the_record(self) -> dict[str, Any]:
        """The settings that shape a result: no locations, secrets or hardware."""
        return self.model_dump(
            mode="json",
            exclude={
                "model": {"path", "device", "threads", "batch_size"},
                "traffic": {"source"},
                "store": True,
                "dashboard": True,
            },
        )
