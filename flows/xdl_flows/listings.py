"""The store's contents in the terminal: past audits, and where each finding stands."""

from collections.abc import Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from xdl_dashboards import phrases
from xdl_flows.terminal import STYLES, plain
from xdl_monitor.results import FindingEvent, TrackedFinding
from xdl_monitor.store import AuditSummary


def show_history(audits: Sequence[AuditSummary]) -> None:
    table = _table("Window ends", "Audit", "Model", "Status", wrapped="Findings")
    for audit in audits:
        findings = (
            plain(f"{f.kind}: {f.subject}", STYLES.get(f.severity, "")) for f in audit.findings
        )
        model = plain(audit.model_version or (audit.model_sha256 or "")[:6])
        status = audit.status.replace("_", " ")
        table.add_row(
            f"{audit.window.until or audit.recorded_at:%Y-%m-%d %H:%M}",
            audit.id,
            model + plain(" new", "bold cyan") if audit.is_new_model else model,
            status + (f"\nrevision {audit.revision}" if audit.revision > 1 else ""),
            Text("\n").join(findings) or plain("none" if audit.rows_sampled else "", "dim"),
        )
    Console().print(table)


def show_findings(findings: Sequence[TrackedFinding]) -> None:
    table = _table("Id", "Severity", "State", "Since", wrapped="Finding")
    for finding in findings:
        lines = [plain(f"{finding.kind}: {phrases.subject(finding)}")]
        if finding.state in ("acknowledged", "accepted"):
            decision = next(event for event in reversed(finding.history) if event.by)
            lines.append(plain(_details(decision), "dim"))
        table.add_row(
            finding.id,
            plain(finding.severity, STYLES.get(finding.severity, "")),
            finding.state,
            f"{finding.since:%Y-%m-%d}",
            Text("\n").join(lines),
        )
    Console().print(table)


def show_finding(finding: TrackedFinding) -> None:
    console = Console()
    heading = f"{finding.kind}: {phrases.subject(finding)} ({finding.severity}, {finding.state})"
    console.print(plain(heading, STYLES.get(finding.severity, "bold")))
    console.print(plain(finding.summary))
    console.print(plain(f"How sure: {phrases.evidence(finding)}."))
    console.print(plain(f"What to do: {finding.advice}"), end="\n\n")
    table = _table("When (UTC)", "Event", "Severity", wrapped="Details")
    for event in finding.history:
        when = f"{event.at:%Y-%m-%d %H:%M}"
        table.add_row(when, event.event, event.severity, plain(_details(event)))
    console.print(table)


def _details(event: FindingEvent) -> str:
    agent = f"By {event.by}" if event.by else event.audit and f"By audit {event.audit}"
    until = f", until {event.until:%Y-%m-%d}" if event.until else ""
    return " ".join(filter(None, [agent and f"{agent}{until}.", event.why]))


def _table(*headings: str, wrapped: str) -> Table:
    table = Table(box=None, header_style="dim", pad_edge=False)
    for heading in headings:
        table.add_column(heading, no_wrap=True)
    table.add_column(wrapped, overflow="fold")
    return table
