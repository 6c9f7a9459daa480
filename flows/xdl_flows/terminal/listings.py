"""Prints the store's contents: past audits, the state of each finding, and verification."""

import textwrap
from collections.abc import Sequence
from itertools import zip_longest

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style

from xdl_dashboards import consequences, formatting
from xdl_flows.terminal.console import STYLES, plain, say
from xdl_monitor.results import FindingEvent, TrackedFinding, Verification
from xdl_monitor.results.wording import count, printable
from xdl_monitor.store import AuditSummary

_Cell = list[tuple[str, str]]
"""A table cell: the text and the Rich style of each of its lines."""

_MIN_LAST_COLUMN_WIDTH = 20
_COLUMN_GAP = 2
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
        status = _cell(audit.status.replace("_", " "))
        if audit.revision > 1:
            status += _cell(f"revision {audit.revision}")
        if audit.is_premature:
            status += _cell("future window", "yellow")
        findings = [(f"{f.kind}: {f.subject}", STYLES.get(f.severity, "")) for f in audit.findings]
        row = (
            _cell(f"{audit.window.until or audit.at:%Y-%m-%d %H:%M}"),
            _cell(audit.id),
            _cell(f"{model} new", "bold cyan") if audit.is_new_model else _cell(model),
            status,
            # With no rows, nothing was checked, and "none" would read as a pass.
            findings or _cell("none" if audit.rows_sampled else "", "dim"),
        )
        rows.append(row)
    _print_table(("Window ends", "Audit", "Model", "Status", "Findings"), rows)


def show_findings(findings: Sequence[TrackedFinding]) -> None:
    rows = []
    for finding in findings:
        details = _cell(f"{finding.kind}: {formatting.subject(finding)}")
        gist = ""
        if finding.cause:
            details += _cell(f"An effect of {finding.cause}.", "dim")
        elif finding.state != "resolved":
            gist = formatting.first_sentence(finding.summary)
            details += _cell(gist)
        if reach := consequences.at_a_glance(finding, gist):
            details += _cell(reach, "dim")
        if (last_opened := finding.opening) and last_opened.severity != finding.severity:
            details += _cell(f"First seen as {last_opened.severity}.", "dim")
        if decision := finding.decision:
            details += _cell(_describe_event(decision), "dim")
        severity = _cell(finding.severity, STYLES.get(finding.severity, ""))
        since = _cell(f"{finding.since:%Y-%m-%d}")
        rows.append((_cell(finding.id), severity, _cell(finding.state), since, details))
    _print_table(("Id", "Severity", "State", "First seen", "Finding"), rows)


def show_finding(finding: TrackedFinding) -> None:
    console = Console()
    heading = f"{finding.kind}: {formatting.subject(finding)} ({finding.severity}, {finding.state})"
    console.print(plain(heading, STYLES.get(finding.severity, "bold")))
    console.print(plain(finding.summary))
    for sentence in consequences.extent(finding, finding.summary):
        console.print(plain(sentence))
    if finding.cause:
        console.print(plain(f"It is an effect of finding {finding.cause}."))
    for effect in finding.effects:
        console.print(plain(f"Effect ({effect.kind}, {effect.severity}): {effect.summary}"))
    console.print(plain(f"Last seen: {formatting.timestamp(finding.last_seen)}."))
    console.print(plain(f"How sure: {formatting.evidence(finding)}."))
    console.print(plain(f"What to do: {finding.advice}"), end="\n\n")
    rows = [
        (_cell(f"{event.at:%Y-%m-%d %H:%M}"), _cell(event.event), _cell(_describe_event(event)))
        for event in finding.history
    ]
    _print_table(("Recorded (UTC)", "Event", "Details"), rows)


def show_verification(verification: Verification) -> None:
    """Print whether the store's hash chain is intact, and the outcome of any rerun."""
    if problems := verification.problems:
        say(f"The record has been altered, in {count(len(problems), 'place')}:", "bold red")
        for problem in problems[:_MAX_PROBLEMS]:
            say(f"  {problem}")
    else:
        say(f"The record is intact: {count(verification.records, 'link')}.", "green")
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
    sentences = []
    if event.by or event.audit:
        author = event.by or f"audit {event.audit}"
        until = f", until {event.until:%Y-%m-%d}" if event.until else ""
        sentences.append(f"By {author}{until}.")
    if event.why:
        sentences.append(event.why)
    if event.seen:
        sentences.append(f"It stood at {formatting.estimate_and_severity(event.seen)}.")
    return " ".join(sentences)


def _cell(text: str, style: str = "") -> _Cell:
    return [(text, style)]


def _print_table(headings: Sequence[str], rows: Sequence[Sequence[_Cell]]) -> None:
    """Print a table whose last column wraps.

    This does not use Rich's `Table`, which takes most of a second for a thousand rows.
    """
    console = Console()
    rows = [[_cell(heading, "dim") for heading in headings], *rows]
    rows = [[[(printable(text), style) for text, style in cell] for cell in row] for row in rows]
    *fixed_columns, _ = zip(*rows, strict=True)
    widths = [_column_width(column) for column in fixed_columns]
    room = max(_MIN_LAST_COLUMN_WIDTH, console.width - sum(widths))
    segments = []
    for *cells, last in rows:
        wrapped = [(part, style) for text, style in last for part in textwrap.wrap(text, room)]
        # A row takes as many lines of the screen as its tallest cell.
        for line in zip_longest(*cells, wrapped, fillvalue=("", "")):
            for (text, style), width in zip(line, [*widths, 0], strict=True):
                segments.append(Segment(text + " " * (width - cell_len(text)), Style.parse(style)))
            segments.append(Segment.line())
    console.print(Segments(segments), crop=False)


def _column_width(column: Sequence[_Cell]) -> int:
    return _COLUMN_GAP + max(cell_len(text) for cell in column for text, _ in cell)
