"""The content of a compliance report. Its JSON, HTML and PDF are all made from this alone."""

from datetime import datetime
from typing import Literal

from pydantic import JsonValue

from xdl_monitor.results import (
    AuditResult,
    Erasure,
    Integrity,
    Measure,
    Record,
    Sighting,
    TrackedFinding,
    Window,
)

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

    `checks_settled` is how many checks of the latest audit reached a verdict.
    """

    status: OverallStatus
    reasons: tuple[str, ...]
    checks_settled: int = 0

    @property
    def title(self) -> str:
        if self.status == "not_assessed" and self.checks_settled:
            return "Mostly not assessed"
        return _TITLES[self.status]


class ReportedFinding(TrackedFinding):
    """A finding at the period's end, with its check's question and its measure's meaning.

    Its severity and figures are those at `last_seen`. `first` holds those at `since`.
    """

    first: Sighting
    question: str
    meaning: str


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
    `settings_today` has those that the files set when the report was made.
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
