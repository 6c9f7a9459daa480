"""Words what a period adds to a finding: its dates, its summed cost, and the response to it."""

from xdl_dashboards.report.blocks import Span, badge
from xdl_dashboards.report.compliance.cells import dates
from xdl_dashboards.report.content import Report, ReportedFinding
from xdl_dashboards.wording import consequences, measure_text
from xdl_monitor.results import Severity
from xdl_monitor.results.wording import with_interval

_SEVERITY_NAMES: dict[Severity, str] = {
    "info": "a note",
    "warning": "a warning",
    "critical": "critical",
}


def badges(finding: ReportedFinding, between: str | Span = " ") -> list[str | Span]:
    """Return its severity, which for a resolved one is its worst, and any state but open."""
    severity = finding.worst_severity if finding.state == "resolved" else finding.severity
    state = [between, badge(finding.state)] if finding.state in ("accepted", "resolved") else []
    return [badge(severity), *state, " "]


def body(finding: ReportedFinding) -> str:
    is_over = finding.state == "resolved"
    return f"As last seen: {finding.body}" if is_over else finding.body


def when(finding: ReportedFinding) -> str:
    first, window = finding.first, finding.windows.get(finding.first.audit)
    start = (
        f"in the audit of {dates(window)}" if window and window.until else f"on {first.at:%Y-%m-%d}"
    )
    has_changed = {first.severity, finding.worst_severity} != {finding.severity}

    def when_it_was(severity: Severity) -> str:
        return f", when it was {_SEVERITY_NAMES[severity]}" if has_changed else ""

    told = [f"First seen {start}{when_it_was(first.severity)}"]
    if finding.last_seen > finding.since:
        told.append(f"Last seen on {finding.last_seen:%Y-%m-%d}{when_it_was(finding.severity)}")
    if finding.state == "resolved":
        told.append(
            f"Resolved on {finding.resolved_at:%Y-%m-%d}" if finding.resolved_at else "Resolved"
        )
    return ". ".join(told) + "."


def certainty(finding: ReportedFinding, report: Report) -> str:
    """Say how sure it is, and whether the period's last audit failed to bear it out."""
    told = consequences.certainty(finding, finding.extent.windows)
    last = max((audit.at for audit in report.audits if audit.rows_sampled), default=None)
    if finding.is_open and not finding.cause and last and finding.last_seen < last:
        return f"{told} The latest audit neither found it again nor cleared it."
    return told


def cost(finding: ReportedFinding, in_last_window: str) -> str:
    """Add to the cost in the last window that saw it that in all of the period's."""
    extent = finding.extent
    if extent.windows < 2 or not extent.decisions:
        return in_last_window
    total = with_interval(extent.decisions, extent.decisions_interval, consequences.roughly)
    in_all = f"Over those {extent.windows} windows, about {total} answers were affected."
    return f"{in_all} In the last one: {in_last_window}" if in_last_window else in_all


def response(finding: ReportedFinding) -> str:
    """Say what was last done about a finding."""
    last = finding.decision or next(
        (event for event in finding.history[::-1] if event.event not in ("confirmed", "held")), None
    )
    by, why = (last.by, last.why or "") if last else ("", "")
    on = f"on {last.at:%Y-%m-%d}" if last else ""
    level = f", at {measure_text.estimate_and_severity(last.seen)}" if last and last.seen else ""
    if finding.state == "resolved":
        return why
    if finding.cause:
        return f"It is an effect of finding {finding.cause}."
    if finding.acceptance:
        return f"Risk accepted by {by} {on} until {finding.acceptance.until:%Y-%m-%d}{level}. {why}"
    if finding.state == "acknowledged":
        return f"Acknowledged by {by} {on}{level}. {why}"
    if last and last.event in ("accepted", "lapsed"):
        return f"Its acceptance lapsed. {why if last.event == 'lapsed' else ''}"
    if last and last.event == "worsened" and why:
        return f"No decision since it worsened. {why}"
    held = [event.why or "" for event in finding.history[-1:] if event.event == "held"]
    return "" if finding.severity == "info" else " ".join(["No decision yet.", *held])
