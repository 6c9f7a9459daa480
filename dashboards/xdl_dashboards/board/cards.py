"""Words the cards that open a model's dashboard: what is wrong now, and what has been."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from xdl_dashboards.wording import consequences, formatting
from xdl_monitor.results import Finding, FindingEvent, TrackedFinding, Window
from xdl_monitor.results.tracking import ONSETS
from xdl_monitor.results.wording import count

# Evidently cannot colour a card. These marks need no emoji font.
MARKS = {"critical": "✖", "failed": "✖", "warning": "⚠", "passed": "✔"}
_MAX_OPEN = 4
_MAX_PAST = 8
_MAX_EVENTS = 6


@dataclass(frozen=True)
class Card:
    """A title and a paragraph, both plain text. `key` is unique in its dashboard."""

    key: str
    title: str
    text: str
    size: Literal["half", "full"] = "half"


def heading(finding: Finding) -> str:
    """Say how bad a finding is, since when, and what happened."""
    severity = formatting.severity_name(finding.severity)
    label = f"{MARKS.get(finding.severity, '')} {severity.capitalize()}".lstrip()
    if isinstance(finding, TrackedFinding):
        label = f"Accepted {severity}" if finding.state == "accepted" else label
        label += f" since {consequences.onset(finding)}"
    return f"{label}: {finding.title}"


def open_cards(
    findings: Sequence[Finding], latest: datetime | None = None, file: str | None = None
) -> Iterator[Card]:
    """Yield each of the most pressing open faults, with its cost and what to do.

    `latest` is the end of the latest audit's window, and `file` is the audit file.
    """
    faults = formatting.faults(findings)
    for finding in faults[:_MAX_OPEN]:
        cost, advice = consequences.at_a_glance(finding, finding.summary), finding.advice
        body, sure = finding.body, ""
        if isinstance(finding, TrackedFinding):
            sure = consequences.certainty(finding)
            command = shlex.join(["xdl", "accept", file or "FILE", finding.id, "--why", "REASON"])
            advice += f" To accept the risk, run: {command}"
            if latest and finding.last_seen < latest:
                body = f"{body} {formatting.old_figures(finding)}".lstrip()
        yield Card(f"open:{finding.id}", heading(finding), body, "full")
        topics = " and ".join(filter(None, [sure and "how sure it is", cost and "what it costs"]))
        if topics:
            yield Card(f"cost:{finding.id}", topics.capitalize(), f"{sure} {cost}".strip())
        yield Card(f"advice:{finding.id}", "What to do", advice, "half" if topics else "full")
    if rest := faults[_MAX_OPEN:]:
        text = " ".join(finding.title for finding in rest[:_MAX_PAST])
        title = count(len(rest), "more open finding")
        yield Card("open", title, f"{text} The latest report has them all.", "full")


def history_cards(
    findings: Sequence[TrackedFinding], windows: Mapping[str, Window]
) -> Iterator[Card]:
    """Yield the story of each fault, the last seen first. `windows` is by audit id."""
    faults = [finding for finding in findings if _was_a_fault(finding)]
    faults.sort(key=lambda finding: (finding.last_seen, finding.since), reverse=True)
    for finding in faults[:_MAX_PAST]:
        events = [event for event in finding.history if event.event != "confirmed"]
        told = [_tell(event, windows) for event in events]
        if len(told) > _MAX_EVENTS:
            told[1 : 1 - _MAX_EVENTS] = ["…"]
        # Audits of past windows, made after later ones, leave no events.
        if not told:
            told = [consequences.since(finding)]
        elif finding.state != "resolved" and finding.last_seen > finding.since:
            told.append(f"Last seen in the data up to {formatting.moment(finding.last_seen)}.")
        title = f"History, {_state(finding)}: {finding.title}"
        yield Card(f"past:{finding.id}", title, " ".join(told), "full")
    if rest := faults[_MAX_PAST:]:
        title = count(len(rest), "earlier finding")
        yield Card("history", title, "“xdl findings --all” lists every one.", "full")


def _was_a_fault(finding: TrackedFinding) -> bool:
    return finding.severity != "info" or any(event.severity != "info" for event in finding.history)


def _state(finding: TrackedFinding) -> str:
    if finding.is_open:
        return "now only a note" if finding.severity == "info" else "still open"
    if finding.state in ("accepted", "resolved"):
        return finding.state
    return "now an effect of another finding"


def _tell(event: FindingEvent, windows: Mapping[str, Window]) -> str:
    is_dated_by_window = event.by is None and event.event != "lapsed"
    window = windows.get(event.audit or "") if is_dated_by_window else None
    when = f"by the audit of {window}" if window and window.until else f"on {event.at:%Y-%m-%d}"
    told = f"{formatting.EVENT_NAMES[event.event]} {when}"
    if event.event in ONSETS:
        return f"{told} ({formatting.severity_name(event.severity)})."
    if event.by:
        told += f" by {event.by}" + (f", until {event.until:%Y-%m-%d}" if event.until else "")
    return f"{told}. {event.why.rstrip('.')}." if event.why else f"{told}."
