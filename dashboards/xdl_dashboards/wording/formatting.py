"""Words an audit as a whole: its verdict, its scope and its caveats."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import TypeVar

from xdl_monitor.results import (
    AuditResult,
    EventKind,
    Finding,
    Severity,
    TrackedFinding,
)
from xdl_monitor.results.wording import count, number, percent, printable

_FindingT = TypeVar("_FindingT", bound=Finding)

_SEVERITY_NOUNS: dict[Severity, str] = {
    "critical": "critical finding",
    "warning": "warning",
    "info": "note",
}
EVENT_NAMES: dict[EventKind, str] = {
    "opened": "Opened",
    "confirmed": "Confirmed",
    "worsened": "Worsened",
    "held": "Kept open",
    "acknowledged": "Acknowledged",
    "accepted": "Risk accepted",
    "lapsed": "Acceptance lapsed",
    "resolved": "Resolved",
    "reopened": "Opened again",
}
WEIGHTS_ARE_NOT_REASONS = (
    "Weights show how the model treats rows like this one. They do not add up to its score, and "
    "are not reasons for its decision."
)
UNRELIABLE = "Unreliable: the faithfulness check found these weights little better than random."
_MAX_REJECTED_SHARE = 0.01
_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z])|(?<=\?) ")
_TIME_UNITS = {"day": timedelta(days=1), "hour": timedelta(hours=1), "minute": timedelta(minutes=1)}


def headline(result: AuditResult) -> str:
    """Summarise an audit in one line: its verdict, and then any notes, which do not affect that."""
    notes = [finding for finding in result.findings if finding.severity == "info"]
    if notes and not faults(result.findings):
        return f"{verdict(result)}. {severity_counts(notes)}"
    return verdict(result)


def verdict(result: AuditResult) -> str:
    """Say in a few words whether anything is wrong.

    It is plain "No findings" only if some check passed, none was inconclusive, and the log was
    sound.
    """
    if result.status == "no_traffic":
        return "No traffic"
    statuses = Counter(check.status for check in result.checks if not check.is_untested)
    has_faults = bool(faults(result.findings))
    if has_faults:
        line = severity_counts(result.findings)
    elif statuses["inconclusive"]:
        line = f"No findings, but {count(statuses['inconclusive'], 'check')} could not tell"
    elif statuses["passed"] and has_lost_rows(result):
        line = f"No findings, but {count(_lost_rows(result), 'row')} could not be used"
    else:
        line = "No findings" if statuses["passed"] else "No check could be made"
    if has_faults and result.rows.lost_share > _MAX_REJECTED_SHARE:
        line += f". About {percent(result.rows.lost_share)} of the rows could not be used"
    if result.rows.has_stopped:
        joiner = ", but the" if line == "No findings" else ". The"
        line += f"{joiner} {staleness(result)}"
    return f"{line}. The audit is incomplete" if result.failures else line


def faults(findings: Iterable[_FindingT]) -> list[_FindingT]:
    """Return the findings that say that something is wrong: all but the notes."""
    return [finding for finding in findings if finding.is_at_least("warning")]


def features_at_fault(result: AuditResult) -> set[str]:
    return {name for finding in faults(result.findings) for name in finding.subjects}


def has_only_notes(result: AuditResult, check: str) -> bool:
    """Return whether a check raised notes, and nothing worse."""
    raised = [finding for finding in result.all_findings() if finding.kind == check]
    return bool(raised) and not faults(raised)


def first_sentence(text: str) -> str:
    return _SENTENCE_END.split(text)[0]


def staleness(result: AuditResult) -> str:
    """Describe a log that has stopped growing.

    This gives a date, since an age would soon be wrong in a stored report.
    """
    newest = result.rows.newest
    return "log is stale: " + (
        f"its newest row is from {newest:%Y-%m-%d}" if newest else "it is unchanged for a week"
    )


def old_figures(finding: TrackedFinding) -> str:
    """Say that a finding's figures are older than the audit that shows them."""
    seen = moment(finding.last_seen)
    return f"No audit has raised or cleared it since {seen}, so these figures are from then."


def has_lost_rows(result: AuditResult) -> bool:
    """Return whether enough rows were rejected to qualify the verdict.

    The share is taken of the sample, since some faults are looked for only in sampled rows.
    """
    lost = _lost_rows(result)
    return lost > _MAX_REJECTED_SHARE * (result.rows.sampled + lost)


def _lost_rows(result: AuditResult) -> int:
    """Count the rejected rows, except duplicates, whose rejection loses nothing."""
    duplicates = (
        rejection.count
        for rejection in result.rows.rejections
        if rejection.reason.endswith("is a repeat")
    )
    return result.rows.rejected - sum(duplicates)


def severity_name(severity: str) -> str:
    """Return a severity as readers see it. Any other word, such as a status, is unchanged."""
    return "note" if severity == "info" else severity


def severity_counts(findings: Iterable[Finding]) -> str:
    """Count findings by severity, as in "1 critical finding, 2 warnings"."""
    counts = Counter(finding.severity for finding in findings)
    return ", ".join(
        count(counts[severity], noun)
        for severity, noun in _SEVERITY_NOUNS.items()
        if counts[severity]
    )


def scope(result: AuditResult) -> str:
    """Say which rows were audited: how many, of which model version, and from which window."""
    rows = result.rows
    rejected = f" ({rows.rejected:,} rejected)" if rows.rejected else ""
    outside = (
        f", with {rows.outside_window:,} more outside that window" if rows.outside_window else ""
    )
    tables = "".join(f"; {role} at {version}" for role, version in sorted(result.tables.items()))
    return (
        f"{rows.sampled:,} of {count(rows.in_window, 'row')}{rejected}"
        f"{_model_phrase(result)} from {result.window}{outside}{tables}"
    )


def summary_line(result: AuditResult) -> str:
    """Return the audit's name, window and headline as one line for a log."""
    return printable(f"{result.name}{_model_phrase(result)}, {result.window}: {headline(result)}")


def _model_phrase(result: AuditResult) -> str:
    retired = " (since retired)" if result.model.is_retired else ""
    version = f" of version {result.model.version}{retired}" if result.model.version else ""
    return version + (f" for target {result.model.target!r}" if result.model.target else "")


def timestamp(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"


def moment(time: datetime) -> str:
    """Return a `timestamp`, or only the date if it is midnight."""
    return timestamp(time).removesuffix(" 00:00 UTC")


def audit_caveats(result: AuditResult) -> list[str]:
    """List the audit's failed steps, warnings and rejected rows."""
    return [
        *(
            f"The {failure.step} step failed: {failure.reason} {failure.detail}".strip()
            for failure in result.failures
        ),
        *result.warnings,
        *(f"Rows were left out. {rejection}" for rejection in result.rows.rejections),
    ]


def all_caveats(result: AuditResult) -> list[str]:
    """List the audit's caveats, then each caveat of its checks once, naming those checks."""
    check_names: dict[str, list[str]] = {}
    for check in result.checks:
        for caveat in check.caveats:
            names = check_names.setdefault(caveat, [])
            if check.status != "skipped":
                names.append(check.name)
    from_checks = (
        f"{caveat} ({', '.join(names)})" if names else caveat
        for caveat, names in check_names.items()
    )
    return list(dict.fromkeys([*audit_caveats(result), *from_checks]))


def signed_weight(weight: float, largest: float) -> str:
    """Format a weight with enough decimals to show three digits of the `largest` weight."""
    decimals = max(0, 2 - math.floor(math.log10(largest)))
    return f"{weight:+.{decimals}f}".replace("-", "−")


def duration(length: timedelta) -> str:
    """Write a length of time in days or, if it is under one, in hours or minutes."""
    unit = next((name for name, size in _TIME_UNITS.items() if length >= size), "minute")
    amount = number(length / _TIME_UNITS[unit], 3)
    return f"{amount} {unit}{'s' * (amount != '1')}"
