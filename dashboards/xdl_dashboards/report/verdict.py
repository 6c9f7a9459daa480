"""Whether the model is in order, and why."""

from collections.abc import Sequence
from datetime import timedelta

from xdl_dashboards import phrases
from xdl_dashboards.report.content import Conclusion, Gap, ReportedFinding, Standing
from xdl_monitor.results import AuditResult, Integrity
from xdl_monitor.results.wording import count, series

_GRAVEST_FIRST: tuple[Standing, ...] = (
    "not_in_order",
    "needs_attention",
    "not_assessed",
    "reservations",
    "in_order",
)
_Reason = tuple[Standing, str]


def conclusion(
    findings: Sequence[ReportedFinding],
    live: Sequence[AuditResult],
    gaps: Sequence[Gap] = (),
    record: Integrity | None = None,
) -> Conclusion:
    """The gravest reason decides. Silence is never enough: some check must have passed."""
    reasons = [*_from_findings(findings), *_from_checks(live)]
    if record and record.problems:
        reasons.insert(0, ("not_in_order", "The stored record has been altered."))
    if gaps:
        ends = ((gap.window.since, gap.window.until) for gap in gaps)
        missed = sum((until - since for since, until in ends if since and until), timedelta())
        reasons.append(("reservations", f"No audit covers {phrases.days(missed)} of the period."))
    reasons.sort(key=lambda reason: _GRAVEST_FIRST.index(reason[0]))
    return Conclusion(status=reasons[0][0], reasons=tuple(text for _, text in reasons))


def _from_findings(findings: Sequence[ReportedFinding]) -> list[_Reason]:
    reasons: list[_Reason] = [("in_order", "No finding is open.")]
    if still_open := [finding for finding in findings if finding.is_open]:
        gravity: dict[str, Standing] = {"critical": "not_in_order", "warning": "needs_attention"}
        status = gravity.get(still_open[0].severity, "reservations")
        reasons = [(status, f"Still open: {phrases.by_severity(still_open)}.")]
    if accepted := [finding for finding in findings if finding.state == "accepted"]:
        reasons.append(("reservations", f"Accepted as a risk: {phrases.by_severity(accepted)}."))
    return reasons


def _from_checks(live: Sequence[AuditResult]) -> list[_Reason]:
    if not live:
        return [("not_assessed", "No traffic was audited in this period.")]
    latest = live[-1]
    passed, unsure, skipped = (
        [check.name for check in latest.checks if check.status == status]
        for status in ("passed", "inconclusive", "skipped")
    )
    of_all = f"{len(passed)} of the {count(len(latest.checks) - len(skipped), 'check')} made"
    is_settled = bool(passed or latest.findings)
    reasons: list[_Reason] = [
        ("in_order" if is_settled else "not_assessed", f"The latest audit passed {of_all}.")
    ]
    if failed := [*dict.fromkeys(failure.step for own in live for failure in own.failures)]:
        reasons.append(("needs_attention", f"Failed to run: {series(failed)}."))
    if unsure:
        reasons.append(("reservations", f"Too little evidence to tell: {series(unsure)}."))
    if skipped:
        status: Standing = "reservations" if len(skipped) > len(passed) else "in_order"
        reasons.append((status, f"Not assessed: {series(skipped)}."))
    if latest.switched_off:
        reasons.append(("reservations", f"Switched off: {series(latest.switched_off)}."))
    return reasons
