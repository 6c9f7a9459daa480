"""Decides a report's overall verdict, and gives the reasons for it."""

from collections.abc import Sequence
from datetime import timedelta

from xdl_dashboards.report.content import Conclusion, Gap, OverallStatus
from xdl_dashboards.wording import formatting, topics
from xdl_monitor.results import AuditResult, CheckResult, Integrity, TrackedFinding
from xdl_monitor.results.wording import count, series

_WORST_FIRST: tuple[OverallStatus, ...] = (
    "not_in_order",
    "needs_attention",
    "not_assessed",
    "reservations",
    "in_order",
)
_MAX_NAMED = 4
# A sentence, with the best overall status that it allows.
_Reason = tuple[OverallStatus, str]


def conclude(
    findings: Sequence[TrackedFinding],
    live: Sequence[AuditResult],
    gaps: Sequence[Gap] = (),
    record: Integrity | None = None,
    *,
    earlier: Sequence[AuditResult] = (),
    misdated: int = 0,
) -> Conclusion:
    """Return the verdict that the most serious reason calls for.

    An absence of findings is not enough for "In order": half the checks must have been settled.
    `live` holds the last window's audit of each model version in service, and `earlier` the
    period's other windows. `misdated` counts the audits that were ignored for their dates.
    """
    main = [*_finding_reasons(findings), *map(_extent_reason, live[-1:])]
    reasons = [*main, *_check_reasons(live), *_omission_reasons(live, earlier)]
    if misdated:
        reasons.append(("in_order", f"Ignored: {count(misdated, 'audit')} of a future window."))
    if record and record.problems:
        reasons.insert(0, ("not_in_order", "The stored record has been altered."))
    if gaps:
        ends = ((gap.window.since, gap.window.until) for gap in gaps)
        missed = sum((until - since for since, until in ends if since and until), timedelta())
        reasons.append(
            ("reservations", f"No audit covers {formatting.duration(missed)} of the period.")
        )
    reasons.sort(key=lambda reason: _WORST_FIRST.index(reason[0]))
    status = reasons[0][0]
    caveats = (reason for reason in reasons if reason not in main and _is_caveat(reason[0], status))
    return Conclusion(
        status=status,
        caveats=tuple(text for _, text in caveats),
        reasons=tuple(text for _, text in reasons),
        checks_settled=_settled_checks(live[-1]) if live else 0,
    )


def counted_checks(result: AuditResult) -> list[CheckResult]:
    """Return the checks that a tally counts: those that apply, and had something to test."""
    return [check for check in result.applicable_checks if not check.is_untested]


def _is_caveat(allowed: OverallStatus, verdict: OverallStatus) -> bool:
    """Return whether a reason is a mild one, and did not decide the verdict."""
    return allowed == "in_order" or (allowed == "reservations" and verdict != allowed)


def _finding_reasons(findings: Sequence[TrackedFinding]) -> list[_Reason]:
    faults, counted = formatting.faults(findings), formatting.severity_counts
    reasons: list[_Reason] = [("in_order", "No finding is open.")]
    if still_open := [finding for finding in faults if finding.is_open]:
        is_critical = any(finding.severity == "critical" for finding in still_open)
        status: OverallStatus = "not_in_order" if is_critical else "needs_attention"
        reasons = [(status, f"Open: {counted(still_open)}.")]
    if accepted := [finding for finding in faults if finding.state == "accepted"]:
        reasons.append(("reservations", f"Accepted as a risk: {counted(accepted)}."))
    if resolved := [finding for finding in faults if finding.state == "resolved"]:
        reasons.append(("in_order", f"Resolved: {counted(resolved)}."))
    if notes := [f for f in findings if f.severity == "info" and f.is_open]:
        reasons.append(("in_order", f"For information: {counted(notes)}."))
    return reasons


def _check_reasons(live: Sequence[AuditResult]) -> list[_Reason]:
    if not live:
        return [("not_assessed", "No traffic was audited in this period.")]
    latest, reasons = live[-1], list[_Reason]()
    if failed := dict.fromkeys(failure.step for result in live for failure in result.failures):
        reasons.append(("needs_attention", f"Failed to run: {series(failed)}."))
    asking = [check for result in live for check in result.checks if _is_asking(result, check)]
    if asking:
        reasons.append(("reservations", "A question of the leak check has no answer yet."))
    checks = (check for result in live for check in result.checks if check not in asking)
    if doubts := dict.fromkeys(filter(None, map(_describe_doubt, checks))):
        reasons.append(("reservations", f"Too little evidence to rule out {series(doubts)}."))
    if skipped := [check.name for check in latest.applicable_checks if check.status == "skipped"]:
        passed = sum(check.status == "passed" for check in counted_checks(latest))
        status: OverallStatus = "reservations" if len(skipped) > passed else "in_order"
        reasons.append((status, f"Not checked for {_looked_for(skipped, 'or')}."))
    if latest.switched_off:
        reasons.append(
            ("reservations", f"Switched off: the checks for {_looked_for(latest.switched_off)}.")
        )
    return reasons


def _extent_reason(latest: AuditResult) -> _Reason:
    """Say how much of the model was examined."""
    settled, checks = _settled_checks(latest), counted_checks(latest)
    total = len(checks) + len(latest.switched_off)
    if not settled:
        return "not_assessed", "No check reached a verdict, so the model went unexamined."
    if 2 * settled < total:
        only = f"only {settled} of the {total} checks that apply reached a verdict"
        return "not_assessed", f"Most of the model went unexamined: {only}."
    passed = sum(latest.shown_status(check) in ("passed", "noted") for check in checks)
    made = sum(check.status != "skipped" for check in checks)
    return "in_order", f"The latest audit passed {passed} of the {count(made, 'check')} made."


def _settled_checks(result: AuditResult) -> int:
    """Count the checks that reached a verdict. One that asks a person has done all that it can."""
    decided = sum(check.status in ("passed", "flagged") for check in counted_checks(result))
    undecided = (check.name for check in result.checks if check.status == "inconclusive")
    return decided and decided + sum(formatting.has_only_notes(result, name) for name in undecided)


def _looked_for(checks: Sequence[str], joiner: str = "and") -> str:
    """Say what some checks look for. The report's table of checks has any that are only counted."""
    named = [topics.looked_for(check) for check in checks]
    if len(named) > _MAX_NAMED + 1:
        named[_MAX_NAMED:] = [f"{len(named) - _MAX_NAMED} other kinds of fault"]
    return series(named, joiner)


def _is_asking(result: AuditResult, check: CheckResult) -> bool:
    """Return whether a check waits for a person's answer, which no evidence would give."""
    is_undecided = (check.name, check.status) == ("leak", "inconclusive")
    return is_undecided and formatting.has_only_notes(result, check.name)


def _describe_doubt(check: CheckResult) -> str | None:
    """Name a check if it was inconclusive about any of its subjects."""
    topic = topics.looked_for(check.name)
    if check.status == "inconclusive":
        return topic
    verdicts = [measure.verdict for measure in check.measures if measure.verdict]
    unsettled = verdicts.count("inconclusive")
    topic = f"further {topic}" if check.status == "flagged" else topic
    return f"{topic} ({unsettled} of {count(len(verdicts), 'test')})" if unsettled else None


def _omission_reasons(live: Sequence[AuditResult], earlier: Sequence[AuditResult]) -> list[_Reason]:
    """Give reasons from what the checks did not see, or had to assume."""
    reasons: list[_Reason] = []
    if live and live[-1].rows.has_stopped:
        reasons.append(("reservations", f"The {formatting.staleness(live[-1])}."))
    if rejected := max((result.rows.rejected for result in live), default=0):
        is_significant = any(map(formatting.has_lost_rows, live))
        text = f"The latest audit rejected {count(rejected, 'row')}."
        reasons.append(("reservations" if is_significant else "in_order", text))
    caveats = {text for result in live for check in result.checks for text in check.caveats}
    if caveats := caveats | {warning for result in live for warning in result.warnings}:
        text = f"See {count(len(caveats), 'caveat')} listed with the checks."
        reasons.append(("reservations", text))
    if partial := sum(
        bool(result.failures) or formatting.has_lost_rows(result) for result in earlier
    ):
        text = f"A step failed, or rows were rejected, in {count(partial, 'earlier audit')}."
        reasons.append(("reservations", text))
    return reasons
