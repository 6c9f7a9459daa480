"""The whole audit file as one object, and the paths that it names."""

import re
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import Field, PrivateAttr

from xdl_monitor.config.endpoints import without_secrets
from xdl_monitor.config.origins import Origins
from xdl_monitor.config.sections.analysis import (
    AnchorSettings,
    BudgetSettings,
    CheckSettings,
    ExplainSettings,
    PolicySettings,
    SummarySettings,
)
from xdl_monitor.config.sections.base import Section
from xdl_monitor.config.sections.inputs import (
    LabelSettings,
    ModelSettings,
    ReferenceSettings,
    TrafficSettings,
)
from xdl_monitor.config.sections.operations import (
    AlertSettings,
    DashboardSettings,
    MetricSettings,
    ReportSettings,
    ScheduleSettings,
    StoreSettings,
    WorkerSettings,
)
from xdl_monitor.config.values import Line, Location
from xdl_monitor.errors import InputError
from xdl_monitor.locations import AnyPath, locate

VERSION_FIELD = "{version}"


class Settings(Section):
    """One audit's settings: the audit file as a frozen object. See docs/settings.md."""

    # Locations, secrets and hardware, which do not shape a result and are left out of its record.
    UNRECORDED: ClassVar[dict[str, Any]] = {
        "model": {"path", "trust_code", "tokenizer", "device", "threads", "batch_size"}
        | {"url", "headers", "requests_per_second", "timeout"},
        **{section: {"source"} for section in ("traffic", "labels", "reference")},
        **dict.fromkeys(["store", "dashboard", "report", "alerts", "metrics"], True),
        **dict.fromkeys(["schedule", "workers"], True),
        "extends": True,
    }

    name: Line = Field("audit", max_length=200)
    """The name under which the audit's history and dashboard are kept."""
    extends: Location | None = None
    """A file of settings to start from. This file's own win.
    See docs/many-models.md#shared-settings.
    """
    seed: int = Field(0, ge=0, lt=2**63)
    """The seed of all the audit's randomness."""
    model: ModelSettings = ModelSettings()
    traffic: TrafficSettings = TrafficSettings()
    labels: LabelSettings = LabelSettings()
    reference: ReferenceSettings = ReferenceSettings()
    policy: PolicySettings = PolicySettings()
    explain: ExplainSettings = ExplainSettings()
    anchors: AnchorSettings = AnchorSettings()
    summaries: SummarySettings = SummarySettings()
    budget: BudgetSettings = BudgetSettings()
    checks: CheckSettings = CheckSettings()
    store: StoreSettings = StoreSettings()
    dashboard: DashboardSettings = DashboardSettings()
    report: ReportSettings = ReportSettings()
    alerts: AlertSettings = AlertSettings()
    metrics: MetricSettings = MetricSettings()
    schedule: ScheduleSettings = ScheduleSettings()
    workers: WorkerSettings = WorkerSettings()

    _folder: AnyPath | None = PrivateAttr(None)
    _file: str | None = PrivateAttr(None)
    _origins: Origins = PrivateAttr(default_factory=Origins)

    @property
    def folder(self) -> AnyPath:
        """Where relative paths start: beside the audit file, or else the working directory."""
        return self._folder or Path.cwd()

    @property
    def origins(self) -> Origins:
        """Which file wrote each key."""
        return self._origins

    def located_in(self, folder: AnyPath, origins: Origins | None = None) -> Self:
        """Return a copy of these settings with relative paths starting at `folder`."""
        copy = self.model_copy()
        copy._folder = folder.resolve()
        copy._origins = origins or self._origins
        return copy

    @property
    def file(self) -> str | None:
        """The audit file's full location, without secrets, if the settings came from one."""
        return self._file

    def read_from(self, file: AnyPath) -> Self:
        """Return a copy of these settings that knows its audit file."""
        copy = self.model_copy()
        # In a local path, a `?` starts no query.
        copy._file = str(file.absolute()) if isinstance(file, Path) else without_secrets(str(file))
        return copy

    def check_table(self, name: str, options: type[Section]) -> Any:
        """Return a check's own table, with the paths among its `options` starting at `folder`."""
        table = self.checks.tables.get(name, {})
        return self.origins.rebased(options, table, self.folder, ("checks", name))

    def resolve(self, location: str) -> AnyPath:
        """Return the full path of a location in the audit file."""
        path = locate(location, self.folder)
        # A link to a model is not followed, since its tokenizer or weights may be beside the link.
        return path.parent.resolve() / path.name if path.suffix == ".onnx" else path.resolve()

    def versioned(self, location: str) -> str:
        """Return the location with the model's version filled in."""
        name = self.model.version
        if VERSION_FIELD not in location:
            return location
        if name is None:
            raise InputError(f"{location} needs a version. Set traffic.version, or model.version.")
        # A cell of the log must not lead outside the folder of models.
        if re.search(r"[/\\\x00-\x1f]|\.\.|^[.~]$", name):
            raise InputError(f"The version {name!r:.60} cannot be part of a file's name.")
        return location.replace(VERSION_FIELD, name)

    @property
    def views(self) -> list[str]:
        """Where each audit is shown."""
        return ["report", *(["dashboard"] if self.dashboard.enabled else [])]

    def for_the_record(self) -> dict[str, Any]:
        """Return as JSON the settings that shape a result."""
        return self.model_dump(mode="json", exclude=self.UNRECORDED)

    def origins_for_the_record(self) -> dict[str, str]:
        """Return the file that wrote each key of `for_the_record`, by its dotted name."""
        labels = self.origins.labels(self.folder)
        return {".".join(key): label for key, label in labels.items() if self.is_recorded(key)}

    @classmethod
    def is_recorded(cls, key: tuple[str, ...]) -> bool:
        """Return whether an audit's record keeps the value of this key."""
        left_out = cls.UNRECORDED.get(key[0], set())
        return left_out is not True and left_out.isdisjoint(key[1:2])
