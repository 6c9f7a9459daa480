"""Reads a dashboard's panel definitions from TOML. `xdl_evidently` defines their metrics."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Literal, Self

from pydantic import Field

from xdl_dashboards.wording import measure_text
from xdl_monitor.config import Line, Section, parse_section, read_toml
from xdl_monitor.errors import InputError, suggestion
from xdl_monitor.locations import AnyPath
from xdl_monitor.results import AuditResult, Finding
from xdl_monitor.results.wording import subject_label

MODEL_PANELS = Path(__file__).parents[1] / "panels.toml"
FLEET_PANELS = Path(__file__).parents[1] / "fleet.toml"
_SUBJECT = "{subject}"
_MAX_SUBJECTS = 3


class Series(Section):
    """One metric that a panel plots.

    `where` filters the metric by its fields. `legend` may refer to a field, as in `{{label}}`.
    """

    metric: str
    where: dict[str, str] = Field(default_factory=dict)
    legend: str = "{{label}}"

    def about(self, subject: str) -> Self:
        where = {key: value.replace(_SUBJECT, subject) for key, value in self.where.items()}
        return self.model_copy(update={"where": where})


class Panel(Section):
    """One `[[panel]]` table of a panels file.

    With `after_finding`, it is shown once that check, or "any", has found a fault. A title with
    `{subject}` makes it a template, repeated for a few subjects.
    """

    kind: Literal["counter", "line", "bar"]
    title: Line
    description: str = ""
    size: Literal["half", "full"] = "half"
    after_finding: str | None = None
    series: tuple[Series, ...] = Field(min_length=1)

    def about(self, subject: str, label: str | None = None) -> Self:
        """Return the panel with `subject` in its filters, and that or its `label` in its title."""
        series = tuple(one.about(subject) for one in self.series)
        title = self.title.replace(_SUBJECT, label or subject)
        return self.model_copy(update={"title": title, "series": series})


class _PanelsFile(Section):
    panel: tuple[dict[str, object], ...] = Field(min_length=1)


def read_panels(path: AnyPath, metrics: Collection[str]) -> list[Panel]:
    """Return a file's panels, in order.

    Raises `InputError` if two panels share a title, or if one names a metric outside `metrics`.
    """
    document = read_toml(path, "panels file")
    place = str(path)
    panels: list[Panel] = []
    try:
        for number, table in enumerate(parse_section(_PanelsFile, document).panel, 1):
            place = f"{path}, panel {number}"
            panel = parse_section(Panel, table)
            _validate(panel, panels, metrics)
            panels.append(panel)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    return panels


def panels_for(
    panels: Sequence[Panel], faults: Sequence[Finding], latest: AuditResult | None
) -> Iterator[Panel]:
    """Yield the panels that suit a model with these past and present faults.

    Evidently has few colours, and deals them anew in each panel. So a template gives each subject a
    panel of its own: the subjects of its check's faults, or else those that its measure has.
    """
    for panel in panels:
        found = [fault for fault in faults if panel.after_finding in ("any", fault.kind)]
        if panel.after_finding and not found:
            continue
        if _SUBJECT not in panel.title:
            yield panel
            continue
        labels = {measure_text.subject(fault): _label(fault) for fault in found}
        subjects = list(labels or dict.fromkeys(_measured(panel.series[0], latest)))
        yield from (panel.about(name, labels.get(name)) for name in subjects[:_MAX_SUBJECTS])


def _label(fault: Finding) -> str:
    """Name a subject for a title, in which a bare word such as "not" would mislead."""
    label = subject_label(fault.subject, fault.about)
    return measure_text.subject(fault.model_copy(update={"subject": label}))


def _measured(series: Series, audit: AuditResult | None) -> list[str]:
    """Return the subjects of a series' measure, the flagged ones first."""
    wanted = series.where.get("check"), series.where.get("measure")
    checks = audit.checks if audit else ()
    measures = [m for check in checks for m in check.measures if (check.name, m.name) == wanted]
    return [measure_text.subject(m) for m in sorted(measures, key=lambda m: m.verdict != "flagged")]


def _validate(panel: Panel, earlier: Collection[Panel], metrics: Collection[str]) -> None:
    if panel.title in {previous.title for previous in earlier}:
        raise InputError(f"an earlier panel has the title {panel.title!r}.")
    for series in panel.series:
        if series.metric not in metrics:
            hint = suggestion(series.metric, metrics)
            raise InputError(f"{series.metric!r} is not a metric. {hint}")
