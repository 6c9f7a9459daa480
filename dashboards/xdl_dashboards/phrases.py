"""Sentences that the terminal, the report and the dashboard share."""

import math
from collections import Counter
from datetime import datetime

from xdl_monitor.results import Anchor, AuditResult, Condition, Finding, Measure, Severity
from xdl_monitor.results.wording import count, number, printable

_NOUNS: dict[Severity, str] = {"critical": "critical finding", "warning": "warning", "info": "note"}


def headline(result: AuditResult) -> str:
    """The audit in a line. It says "No findings" alone only if the checks could tell."""
    if result.status == "no_traffic":
        return "No traffic"
    severities = Counter(finding.severity for finding in result.findings)
    statuses = Counter(check.status for check in result.checks)
    if result.findings:
        line = ", ".join(count(severities[s], noun) for s, noun in _NOUNS.items() if severities[s])
    elif statuses["inconclusive"]:
        line = f"No findings, but {count(statuses['inconclusive'], 'check')} could not tell"
    else:
        line = "No findings" if statuses["passed"] else "No check could be made"
    return f"{line}. The audit is incomplete" if result.failures else line


def scope(result: AuditResult) -> str:
    rows = result.rows
    rejected = f" ({rows.rejected:,} rejected)" if rows.rejected else ""
    return (
        f"{rows.sampled:,} of {count(rows.in_window, 'row')}{rejected}{_version(result)} from "
        f"{result.window}"
    )


def in_a_line(result: AuditResult) -> str:
    return printable(f"{result.name}{_version(result)}, {result.window}: {headline(result)}")


def _version(result: AuditResult) -> str:
    retired = " (since retired)" if result.model.is_retired else ""
    return f" of version {result.model.version}{retired}" if result.model.version else ""


def moment(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"


def evidence(finding: Finding) -> str:
    """The measure that raised it, such as "Support 0.03 (interval −0.1 to 0.2) against…"."""
    parts = [f"{measure_name(finding.measure)} {figure(finding.estimate)}"]
    if finding.interval:
        parts.append(f"(interval {interval(finding)})")
    if finding.threshold is not None:
        parts.append(f"against a threshold of {figure(finding.threshold)}")
    return " ".join(parts)


def caveats(result: AuditResult) -> list[str]:
    """What a reader should know before trusting the rest."""
    return [
        *(f"The {failure.step} step failed: {failure.reason}" for failure in result.failures),
        *result.warnings,
        *(f"Rows were left out. {rejection}" for rejection in result.rows.rejections),
    ]


def anchor_outcomes(result: AuditResult) -> str:
    outcomes = Counter(anchor.outcome for anchor in result.anchors)
    wordings = {
        "rule": "{:,} have a certified rule",
        "empty": "for {:,} the empty rule suffices, as the model nearly always answers so",
        "not_reached": "for {:,} no rule reached the precision",
        "budget": "for {:,} the search ran out of queries",
    }
    parts = [wordings[outcome].format(rows) for outcome, rows in outcomes.most_common()]
    return f"Of {count(len(result.anchors), 'row')} searched, {'; '.join(parts)}."


def premise(anchor: Anchor) -> list[str]:
    return Condition.phrases(anchor.conditions) or ["any row"]


def answer(anchor: Anchor) -> str:
    if anchor.band is None:
        return str(anchor.prediction)
    return " to ".join(number(end, 4) for end in anchor.band)


def figure(value: float | None) -> str:
    """A measure, to the precision that it deserves."""
    if value is None:
        return "–"
    return (f"{value:.2g}" if abs(value) < 0.1 else f"{value:.2f}").replace("-", "−")


def interval(measure: Measure | Finding) -> str:
    if measure.interval is None:
        return ""
    low, high = measure.interval
    return "unbounded" if low is None and high is None else f"{figure(low)} to {figure(high)}"


def subject(measure: Measure | Finding) -> str:
    return f"{measure.subject} ({measure.qualifier})" if measure.qualifier else measure.subject


def measure_name(name: str) -> str:
    return name.replace("_", " ").capitalize().replace("ndcg", "nDCG")


def signed(weight: float, largest: float) -> str:
    """A weight, with the decimals that show three digits of the largest one beside it."""
    decimals = max(0, 2 - math.floor(math.log10(largest)))
    return f"{weight:+.{decimals}f}".replace("-", "−")
