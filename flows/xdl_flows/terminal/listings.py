"""Prints the store's contents: past audits, the state of each finding, and verification."""

from collections.abc import Sequence

from xdl_dashboards.wording import consequences, measure_text, topics
from xdl_dashboards.wording.formatting import severity_name
from xdl_flows.terminal.console import STYLES, command, say, tell
from xdl_flows.terminal.table import Cell, cell, command_cell, print_table
from xdl_monitor.results import SEVERITIES, FindingEvent, TrackedFinding, Verification
from xdl_monitor.results.wording import count
from xdl_monitor.store import AuditSummary
from xdl_monitor.store.severity import pressing_first

_MAX_PROBLEMS = 20
_RERUN_MESSAGES = {
    "same": "It gives the same result.",
    "inputs_changed": "The inputs changed, so it cannot be repeated:",
    "result_differs": "The inputs are the same, but the result differs:",
}


def show_history(audits: Sequence[AuditSummary]) -> None:
    rows = []
    for audit in audits:
        model = audit.model_version or (audit.model_sha256 or "")[:6]
        row = (
            cell(f"{audit.window.until or audit.at:%Y-%m-%d %H:%M}"),
            cell(audit.id),
            cell(f"{model} new", "bold cyan") if audit.is_new_model else cell(model),
            _what_was_found(audit),
        )
        rows.append(row)
    print_table(rows, ("Data up to (UTC)", "Audit", "Model", "Found"))


def _what_was_found(audit: AuditSummary) -> Cell:
    found = cell("" if audit.status == "complete" else audit.status.replace("_", " "), "yellow")
    for finding in sorted(audit.findings, key=lambda f: -SEVERITIES.index(f.severity)):
        name = topics.name_by_subject(finding.kind, finding.subject)
        level = severity_name(finding.severity)
        found += cell(f"{level}: {name}", STYLES.get(level, ""))
    # If rows or steps are missing, "nothing" would read as a pass.
    found = found or cell("nothing", "dim")
    if audit.revision > 1:
        found += cell(f"(revision {audit.revision} of this window)", "dim")
    return found + cell("future window" if audit.is_premature else "", "yellow")


def show_findings(findings: Sequence[TrackedFinding]) -> None:
    rows = []
    for finding in sorted(findings, key=_undecided_first):
        is_over = finding.state == "resolved"
        details = cell(finding.title, "dim" if is_over else "")
        if finding.cause:
            details += cell(f"An effect of {finding.cause}.", "dim")
        elif not is_over:
            details += cell(consequences.at_a_glance(finding, finding.title), "dim")
        details += cell(_standing(finding), "dim")
        level = "resolved" if is_over else severity_name(finding.severity)
        rows.append((cell(finding.id), cell(level, STYLES.get(level, "")), details))
    print_table(rows, ("Id", "Status", "Finding"))


def _undecided_first(finding: TrackedFinding) -> tuple[float, ...]:
    decided = (finding.state == state for state in ("resolved", "accepted", "acknowledged"))
    return *decided, *pressing_first(finding)


def _standing(finding: TrackedFinding) -> str:
    """Say since when a finding has stood, and what has been decided about it."""
    first, last = consequences.onset(finding), f"{finding.last_seen:%Y-%m-%d}"
    if finding.state == "resolved":
        return f"Seen on {first}." if first == last else f"Seen from {first} to {last}."
    sentences = [f"{'Back' if finding.state == 'reopened' else 'Open'} since {first}."]
    if (opening := finding.opening) and opening.severity != finding.severity:
        sentences.append(f"At first: {severity_name(opening.severity)}.")
    if decision := finding.decision:
        sentences.append(f"{finding.state.capitalize()} {_author(decision)}. {decision.why or ''}")
    return " ".join(sentences).rstrip()


def show_finding(finding: TrackedFinding, file: str) -> None:
    is_over = finding.state == "resolved"
    level = "resolved" if is_over else severity_name(finding.severity)
    tell(f"{level.capitalize()}: {finding.title}", STYLES.get(level, "bold"))
    say()
    extent = consequences.extent(finding, f"{finding.summary} {finding.advice}")
    effects = (f"{effect.summary} ({severity_name(effect.severity)})" for effect in finding.effects)
    sections = {
        "Ended": cell((finding.history[-1].why or "") if is_over and finding.history else ""),
        "Last seen" if is_over else "What": cell(finding.body),
        "Caused by": command_cell(command("findings", file, finding.cause)) * bool(finding.cause),
        "Cost": cell(" ".join(extent)),
        "When": cell(consequences.since(finding)),
        "How sure": cell(consequences.certainty(finding)),
        "What to do": cell("Nothing.") if is_over else cell(finding.advice) + _next(finding, file),
        "Effects": [line for effect in effects for line in cell(effect)],
        "Details": cell(f"The {finding.kind} check. {measure_text.evidence(finding)}.", "dim"),
    }
    print_table([(cell(label, "dim"), text) for label, text in sections.items() if text])
    say()
    rows = [
        (cell(f"{event.at:%Y-%m-%d %H:%M}"), cell(event.event), cell(_describe_event(event)))
        for event in finding.history
    ]
    print_table(rows, ("Recorded (UTC)", "Event", "Details"))


def _next(finding: TrackedFinding, file: str) -> Cell:
    """Return the commands that record a decision, if the finding awaits one."""
    if finding.severity == "info" or not finding.is_open:
        return []
    accept = command_cell(f"{command('accept', file, finding.id)} --why REASON")
    if finding.state == "acknowledged":
        return cell("To accept the risk instead:", "dim") + accept
    ack = command_cell(command("ack", file, finding.id))
    return cell("To say that you are on it, or to accept the risk:", "dim") + ack + accept


def show_verification(verification: Verification) -> None:
    """Print whether the store's hash chain is intact, and the outcome of any rerun."""
    if problems := verification.problems:
        say(f"The record has been altered, in {count(len(problems), 'place')}:", "bold red")
        for problem in problems[:_MAX_PROBLEMS]:
            say(f"  {problem}")
    else:
        say("The record is intact: no stored audit or decision was altered.", "green")
        say(f"Head: {verification.head}")
    if rerun := verification.rerun:
        say(
            f"Audit {rerun.audit}: {_RERUN_MESSAGES[rerun.outcome]}",
            "red" if rerun.differences else "green",
        )
        for difference in rerun.differences:
            say(f"  {difference}")


def _describe_event(event: FindingEvent) -> str:
    """Say who or what caused an event, why, and what the audit measured at the time."""
    sentences = [f"{_author(event, 'By')}."] if event.by or event.audit else []
    if event.why:
        sentences.append(event.why)
    if event.seen:
        sentences.append(f"It stood at {measure_text.estimate_and_severity(event.seen)}.")
    return " ".join(sentences)


def _author(event: FindingEvent, by: str = "by") -> str:
    until = f", until {event.until:%Y-%m-%d}" if event.until else ""
    return f"{by} {event.by or f'audit {event.audit}'}{until}"
