"""The dashboard's panels, as plain data. `xdl_evidently` defines the metrics that they name."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Panel:
    """`where` narrows the metric by its fields. `legend` may use `{{label}}` for a line a label."""

    kind: Literal["counter", "line", "bar"]
    title: str
    description: str
    metric: str
    where: Mapping[str, str] = field(default_factory=dict)
    legend: str = "{{label}}"
    size: Literal["half", "full"] = "half"


PANELS = (
    Panel("counter", "Checks passed", "In the latest audit.", "ChecksPassed", legend="checks"),
    Panel(
        "counter",
        "Rule book coverage",
        "The share of the latest traffic that the rule book describes.",
        "RuleBookCoverage",
        legend="of traffic",
    ),
    Panel(
        "bar",
        "Findings over time",
        "By the check that raised them.",
        "CheckFindings",
        legend="{{check}}",
    ),
    Panel(
        "line",
        "Confounding",
        "How one-sidedly decisions move with a protected attribute. 0 is not at all.",
        "CheckMeasure",
        {"check": "confounding", "measure": "directional"},
    ),
    Panel(
        "line",
        "Feature importance",
        "What the model relies on, by SP-LIME.",
        "FeatureImportance",
    ),
    Panel(
        "line",
        "Support",
        "How far outcomes bear out each feature: 1 is fully, and 0 is not at all.",
        "CheckMeasure",
        {"check": "shortcut", "measure": "support"},
    ),
)
