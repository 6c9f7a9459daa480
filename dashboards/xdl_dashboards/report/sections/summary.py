"""The first page: the verdict, what was found, and what was done about it."""

import textwrap
from datetime import datetime

from xdl_dashboards import consequences, formatting
from xdl_dashboards.report.blocks import (
    BREAK,
    Banner,
    Block,
    Facts,
    Paragraph,
    Span,
    Table,
    Text,
    badge,
)
from xdl_dashboards.report.content import OverallStatus, Report, ReportedFinding
from xdl_monitor.results import SEVERITIES, AuditResult, Severity
from xdl_monitor.results.wording import count

_TONES: dict[OverallStatus, str] = {
    "in_order": "passed",
    "reservations": "passed",
    "needs_attention": "warning",
    "not_in_order": "critical",
    "not_assessed": "skipped",
}
_MAX_FINDINGS = 5


def headline(result: AuditResult) -> Banner:
    """Return the banner of a single audit's report, coloured by its worst finding."""
    usual_tone = "passed" if formatting.verdict(result) == "No findings" else "skipped"
    severities = (finding.severity for finding in formatting.faults(result.findings))
    tone = max(severities, key=SEVERITIES.index, default=usual_tone)
    return Banner(formatting.headline(result), "", tone)


def subtitle(report: Report) -> str:
    period = "all of the log" if report.period.since == report.period.until else str(report.period)
    return f"{period[0].upper()}{period[1:]}. Made on {report.made_at:%Y-%m-%d}."


def first_page(report: Report) -> list[Block]:
    verdict = report.verdict
    blocks: list[Block] = [
        Banner(verdict.title, " ".join(verdict.reasons), _TONES[verdict.status]),
        Facts(
            [
                ("Purpose", _shorten(report.purpose or "Not stated", 220)),
                ("Owner", _shorten(report.owner or "Not stated", 100)),
                ("Evidence", _describe_evidence(report)),
            ]
        ),
        Paragraph("What was found, and what was done", "heading"),
        *_findings_table(report),
    ]
    if report.changes:
        is_within = any(audit.id == report.compared_with for audit in report.audits)
        since = "the first audit" if is_within else "the last audit before this period"
        blocks.append(Paragraph(f"Changes since {since}", "heading"))
        blocks += [Paragraph(_shorten(change, 240), "point") for change in report.changes]
    limit = "The verdict is that of the checks in this report. It is not a finding of compliance."
    return [*blocks, Paragraph(limit, "quiet")]


def _describe_evidence(report: Report) -> str:
    audited = [audit for audit in report.audits if audit.rows_sampled]
    if not report.latest:
        return "None"
    return f"{count(len(audited), 'audit')}. The latest sampled {formatting.scope(report.latest)}."


def _findings_table(report: Report) -> list[Block]:
    if not report.findings:
        return [Paragraph("Nothing was found." if report.latest else "Nothing was audited.")]
    rows: list[list[Text]] = [
        [
            _severity_and_date(finding.first.severity, finding.since),
            _severity_and_date(finding.severity, finding.last_seen),
            _summary(finding),
            _describe_response(finding),
        ]
        for finding in report.findings[:_MAX_FINDINGS]
    ]
    columns = ["First seen", "Last seen", "Finding, as last seen", "What was done"]
    blocks: list[Block] = [Table(columns, rows)]
    if rest := report.findings[_MAX_FINDINGS:]:
        still_open = formatting.severity_counts(finding for finding in rest if finding.is_open)
        where = Span("Findings and decisions", "link", "findings")
        blocks.append(Paragraph([where, f" has {len(rest)} more. Open: {still_open or 'none'}."]))
    return blocks


def _summary(finding: ReportedFinding) -> Text:
    summary = _shorten(finding.summary, 280)
    reach = consequences.at_a_glance(finding, summary)
    return [summary, BREAK, Span(_shorten(reach, 200), "quiet")] if reach else summary


def _severity_and_date(severity: Severity, date: datetime) -> Text:
    return [badge(severity), BREAK, Span(f"{date:%Y-%m-%d}", "quiet")]


def _describe_response(finding: ReportedFinding) -> Text:
    """Say what was last done about a finding."""
    last = finding.decision or next(
        (event for event in finding.history[::-1] if event.event != "confirmed"), None
    )
    by = _shorten(last.by or "", 110) if last else ""
    why = _shorten(last.why or "", 110) if last else ""
    level = f", at {formatting.estimate_and_severity(last.seen)}" if last and last.seen else ""
    if finding.state == "resolved":
        return [Span("Resolved. ", "bold"), why]
    if finding.cause:
        return [Span("Explained. ", "bold"), f"It is an effect of finding {finding.cause}."]
    if finding.acceptance:
        until = f"{finding.acceptance.until:%Y-%m-%d}"
        return [Span("Risk accepted ", "bold"), f"by {by} until {until}{level}. {why}"]
    if finding.state == "acknowledged":
        return [Span("Open. ", "bold"), f"Acknowledged by {by}{level}. {why}"]
    if last and last.event in ("accepted", "lapsed"):
        cause = why if last.event == "lapsed" else ""
        return [Span("Open. ", "bold"), f"Its acceptance lapsed. {cause}"]
    if last and last.event == "worsened" and why:
        return [Span("Open. ", "bold"), f"It has worsened. {why}"]
    if finding.severity == "info":
        return [Span("For information.", "bold")]
    return [Span("Open. ", "bold"), "No decision yet."]


def _shorten(text: str, max_length: int) -> str:
    """Shorten at a word boundary or, if the first word is too long, within it."""
    short = textwrap.shorten(text, max_length, placeholder=" …")
    return f"{text[: max_length - 1]}…" if short == "…" else short
