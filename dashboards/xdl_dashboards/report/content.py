"""The content of a compliance report. Its JSON, HTML and PDF are all made from this alone."""

from datetime import datetime, timedelta
from typing import Literal

from pydantic import Field, JsonValue

from xdl_monitor.results import (
    SEVERITIES,
    AuditResult,
    Erasure,
    Integrity,
    Measure,
    ModelInfo,
    OutcomeEvidence,
    Record,
    Severity,
    Sighting,
    TrackedFinding,
    Window,
)
from xdl_monitor.results.validation import Validation

OverallStatus = Literal[
    "in_order", "reservations", "needs_attention", "not_in_order", "not_assessed"
]
_TITLES: dict[OverallStatus, str] = {
    "in_order": "In order",
    "reservations": "In order, with reservations",
    "needs_attention": "Needs attention",
    "not_in_order": "Not in order",
    "not_assessed": "Not assessed",
}


class Conclusion(Record):
    """The model's overall status at the period's end, going by the checks that were made.

    `caveats` are those of the `reasons` that only qualify the verdict. `checks_settled` is how many
    checks of the latest audit reached a verdict.
    """

    status: OverallStatus
    reasons: tuple[str, ...]
    caveats: tuple[str, ...] = ()
    checks_settled: int = 0

    @property
    def grounds(self) -> str:
        """The reasons that go beside the verdict: all but the caveats."""
        return " ".join(reason for reason in self.reasons if reason not in self.caveats)

    @property
    def title(self) -> str:
        if self.status == "not_assessed" and self.checks_settled:
            return "Mostly not assessed"
        return _TITLES[self.status]


class Extent(Record):
    """In how many of a period's `windows` a finding was seen, counting none that overlap.

    `decisions` is the sum of its impact's decisions over those windows, if each has that. Its
    interval runs from the sum of their lower ends to that of their upper ends.
    """

    windows: int = 0
    decisions: int | None = None
    decisions_interval: tuple[int, int] | None = None


class ReportedFinding(TrackedFinding):
    """A finding at the period's end, with its check's question and its measure's meaning.

    Its severity and figures are those at `last_seen`. `first` holds those at `since`.
    `resolved_at` is the end of the window that cleared it, if that is known. `windows` has the
    window of each audit that `first` or its history names. `picture` is a shortcut's or a
    segment's.
    """

    first: Sighting
    question: str
    meaning: str
    resolved_at: datetime | None = None
    windows: dict[str, Window] = Field(default_factory=dict)
    extent: Extent = Extent()
    picture: OutcomeEvidence | None = None

    @property
    def worst_severity(self) -> Severity:
        """The gravest severity that it has had."""
        had = self.severity, self.first.severity, *(event.severity for event in self.history)
        return max(had, key=SEVERITIES.index)


class ModelFigures(Record):
    """The validation figures of a `model` in service, from its last `audit` of the period.

    `outcome_window` ends `label_delay` before the audit's `window`. `recorded` is None if an
    earlier version stored the audit, which then has only its `accuracy`.
    """

    audit: str
    model: str
    info: ModelInfo
    window: Window
    rows_sampled: int
    label_delay: timedelta | None
    outcome_window: Window
    accuracy: tuple[Measure, ...]
    recorded: Validation | None


class WindowFigures(Record):
    """The `measures` of one `model` on one `window`, which rest on so many `rows`."""

    audit: str
    model: str
    window: Window
    rows: int | None
    measures: tuple[Measure, ...]


class ModelInService(Record):
    """A model file, and the ends of the `first` and the `last` window in which it was audited."""

    sha256: str | None
    tokenizer_sha256: str | None
    version: str | None
    first: datetime
    last: datetime
    audits: int


class AuditLine(Record):
    """One audit in brief: its checks' statuses, findings' ids and main measure of accuracy.

    `at` is its window's end or, if that is unknown or in the future, when it was recorded.
    `shown_checks` has only the checks that apply, with "noted" and "untested" as on a page.
    """

    id: str
    at: datetime
    window: Window
    status: str
    revision: int
    model_sha256: str | None
    rows_in_window: int
    rows_sampled: int
    rows_rejected: int
    checks: dict[str, str]
    shown_checks: dict[str, str] = Field(default_factory=dict)
    findings: tuple[str, ...]
    accuracy: Measure | None


class Gap(Record):
    """A span of time whose traffic was not audited, with the reason."""

    window: Window
    reason: str


class SettingInForce(Record):
    """A setting's dotted `key`, its `value` without secrets, and where that came from.

    `origin` is "this file", a file that it extends, "default", "the audit" for a value that the
    audit worked out, or "not recorded".
    """

    key: str
    value: JsonValue
    origin: str


class SettingChange(Record):
    """A setting whose value changed. `audit` is the first that ran with the new value."""

    audit: str
    at: datetime
    key: str
    before: JsonValue
    after: JsonValue


class Provision(Record):
    """A provision of a regulation, and the evidence that a report offers towards it.

    `asks` paraphrases it, `sections` names the evidence, and `lacks` says what must come from
    elsewhere.
    """

    framework: str
    provision: str
    asks: str
    sections: tuple[str, ...]
    lacks: str


class Report(Record):
    """A report on the audits whose windows ended in `period`, and on their findings.

    Findings are in the state that they had at `as_of`. `latest` is the period's last audit that had
    traffic, with only the explanations and anchors that the report shows. `changes` are measured
    from the audit `compared_with`. `record` is the state of the whole hash chain when the report
    was made. `settings` are those of `latest`. No audit records locations, channels or hardware, so
    `settings_today` has those that the files set when the report was made. `figures` has an entry
    for each model version in service, and the two series have windows that do not overlap.
    """

    format: Literal[1] = 1
    name: str
    owner: str | None
    purpose: str | None
    made_at: datetime
    version: str
    period: Window
    as_of: datetime
    verdict: Conclusion
    findings: tuple[ReportedFinding, ...]
    figures: tuple[ModelFigures, ...] = ()
    performance_over_time: tuple[WindowFigures, ...] = ()
    stability_over_time: tuple[WindowFigures, ...] = ()
    compared_with: str | None
    changes: tuple[str, ...]
    models: tuple[ModelInService, ...]
    sources: dict[str, str]
    audits: tuple[AuditLine, ...]
    not_audited: tuple[Gap, ...]
    settings: tuple[SettingInForce, ...] = ()
    settings_today: tuple[SettingInForce, ...] = ()
    setting_changes: tuple[SettingChange, ...]
    erasures: tuple[Erasure, ...]
    latest: AuditResult | None
    record: Integrity
    provisions: tuple[Provision, ...]
