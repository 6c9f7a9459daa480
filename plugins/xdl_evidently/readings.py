"""The numbers of an audit that a dashboard can plot. docs/dashboards.md describes each metric."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from xdl_dashboards.report.verdict import counted_checks
from xdl_dashboards.status import ModelStatus
from xdl_dashboards.wording import formatting, measure_text
from xdl_evidently.widgets import MAX_FEATURES
from xdl_monitor.results import SEVERITIES, AuditResult, CheckResult, Finding, Measure

METRICS = (
    *("OpenFindings", "StatusCount", "CheckFindings", "BrokenInputs", "CheckMeasure"),
    *("CheckThreshold", "FeatureImportance", "RuleBookCoverage", "SummaryMeasures"),
    *("ModelQuality", "AuditSeconds", "FleetFigure", "ValueDrift", "DriftedColumnsCount"),
)
_ALMOST_ZERO = 1e-9
_FLEET_FIGURES = {"passed": "checks_passed", "noted": "checks_passed", "flagged": "checks_flagged"}
# Doubts and mere notes are warnings.
_TEST_STATUS = {
    "passed": "SUCCESS",
    "flagged": "FAIL",
    "inconclusive": "WARNING",
    "noted": "WARNING",
    "failed": "ERROR",
    "skipped": "SKIPPED",
    "untested": "SKIPPED",
}


@dataclass(frozen=True)
class CheckTest:
    """A check's outcome, in the fields of an Evidently test."""

    id: str
    name: str
    description: str
    status: str


@dataclass(frozen=True)
class Reading:
    """A metric's value in one audit: a number, or one for each label.

    Evidently joins the readings with the same `metric` and `fields` into a series.
    """

    metric: str
    value: float | Mapping[str, float]
    fields: Mapping[str, str | float] = field(default_factory=dict)
    test: CheckTest | None = None

    @property
    def title(self) -> str:
        return f"Check {self.fields['check']}" if self.test else self.metric


def audit_readings(audit: AuditResult, status: ModelStatus) -> Iterator[Reading]:
    """Yield every reading for which the audit has data."""
    yield Reading("OpenFindings", _open_by_severity(status))
    if top := audit.importance[:MAX_FEATURES]:
        yield Reading("FeatureImportance", {item.feature: item.importance for item in top})
    if audit.anchors:
        yield Reading("RuleBookCoverage", audit.rule_book.coverage)
    for summary in audit.summaries:
        yield Reading("SummaryMeasures", _by_subject(summary.measures), {"summary": summary.name})
    # The first two are the model's main measure, and that of a constant answer.
    for measure in audit.accuracy[:2]:
        yield Reading("ModelQuality", measure.value or 0, {"measure": measure.name})
    for check in audit.applicable_checks:
        yield from _check_readings(check, audit)
    yield Reading("AuditSeconds", _slow_steps(audit))


def status_counts(audit: AuditResult, status: ModelStatus) -> list[Reading]:
    """Return the numbers of open findings, of passed checks, and of each severity's findings."""
    # A counter takes exactly 0 for a missing value.
    counts: dict[str, float] = {
        "open": len(formatting.faults(status.open_findings)) or _ALMOST_ZERO,
        "passed": sum(check.status == "passed" for check in counted_checks(audit)) or _ALMOST_ZERO,
    }
    # Evidently colours series in this order: teal for notes, blue, and magenta for critical ones.
    counts |= reversed(_open_by_severity(status).items())
    return [Reading("StatusCount", number, {"count": kind}) for kind, number in counts.items()]


def fleet_readings(audit: AuditResult) -> list[Reading]:
    """Return the shares of the checks made, in the order of the colours teal, blue and magenta."""
    statuses = map(audit.shown_status, counted_checks(audit))
    made = [_FLEET_FIGURES.get(s, "checks_unsure") for s in statuses if s != "skipped"]
    made = made or ["checks_unsure"]
    return [
        Reading("FleetFigure", {audit.name: made.count(figure) / len(made)}, {"figure": figure})
        for figure in ("checks_passed", "checks_unsure", "checks_flagged")
    ]


def _check_readings(check: CheckResult, audit: AuditResult) -> Iterator[Reading]:
    if check.name == "inputs" and check.status not in ("skipped", "failed"):
        yield from _broken_inputs([f for f in audit.all_findings() if f.kind == check.name])
    status = _TEST_STATUS[audit.shown_status(check)]
    test = CheckTest(f"check_{check.name}", check.question, check.reason, status)
    raised = sum(f.kind == check.name for f in formatting.faults(audit.all_findings()))
    yield Reading("CheckFindings", raised, {"check": check.name}, test)
    thresholds = {}
    for name in dict.fromkeys(measure.name for measure in check.measures):
        measures = [measure for measure in check.measures if measure.name == name]
        yield Reading("CheckMeasure", _by_subject(measures), {"check": check.name, "measure": name})
        if limits := [m.threshold for m in measures if m.threshold is not None]:
            thresholds[name] = limits[0]
    for name, threshold in thresholds.items():
        yield Reading("CheckThreshold", threshold, {"check": check.name, "measure": name})


def _broken_inputs(findings: Sequence[Finding]) -> Iterator[Reading]:
    """Leave a gap where a fault's harm is unknown, since 0 would read as a recovery."""
    harm = max((f.impact.decisions or 0 for f in findings if f.impact), default=0)
    if harm or not formatting.faults(findings):
        yield Reading("BrokenInputs", harm)


def _open_by_severity(status: ModelStatus) -> dict[str, float]:
    severities = [finding.severity for finding in status.open_findings]
    return {severity: severities.count(severity) for severity in SEVERITIES[::-1]}


def _slow_steps(audit: AuditResult) -> dict[str, float]:
    """Return how long each step took. The quick ones are pooled, as a panel has few colours."""
    seconds = {step: cost.seconds for step, cost in audit.cost.items()}
    total = sum(seconds.values())
    slow = {step: spent for step, spent in seconds.items() if spent > total / 10}
    return slow | {"other": total - sum(slow.values())}


def _by_subject(measures: Sequence[Measure]) -> dict[str, float]:
    return {measure_text.subject(m): m.value for m in measures if m.value is not None}
