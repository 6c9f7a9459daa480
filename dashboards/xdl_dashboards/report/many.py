"""The report on many models: an inventory, and then each model's own report."""

import textwrap
from datetime import datetime
from typing import Literal

from xdl_dashboards.inventory.content import TONES, InventoryLine, in_brief, rank, tally
from xdl_dashboards.inventory.lines import versions
from xdl_dashboards.report.blocks import (
    BREAK,
    Banner,
    Block,
    Document,
    Paragraph,
    Span,
    Table,
    Text,
    part_id,
)
from xdl_dashboards.report.compliance.outline import report_document
from xdl_dashboards.report.content import Report
from xdl_dashboards.wording import formatting
from xdl_monitor.results import Record
from xdl_monitor.results.wording import count

_COLUMNS = ("Model and purpose", "Owner", "Version", "Verdict", "Open findings", "Last window")
_MAX_PURPOSE_LENGTH = 120
_MAX_FINDINGS = 3
_LAPSED = ("overdue", "never_audited")


class ManyReports(Record):
    """An `inventory` of models, worst first, and in that order the `reports` of those audited.

    `files` has the audit file of each report, since a name may recur in another store.
    """

    format: Literal[1] = 1
    made_at: datetime
    version: str
    inventory: tuple[InventoryLine, ...]
    files: tuple[str, ...]
    reports: tuple[Report, ...]


def as_reported(today: InventoryLine, report: Report, *, is_past: bool) -> InventoryLine:
    """Bring a model's line into agreement with its report.

    The line of a past period says nothing of today. Otherwise it keeps today's verdict if that is
    the worse, as when audits have stopped.
    """
    changes: dict[str, object] = {}
    if is_past or rank(report.verdict.status) <= rank(today.verdict):
        changes |= {"verdict": report.verdict.status, "reasons": report.verdict.reasons}
    if is_past:
        last = report.audits[-1] if report.audits else None
        changes |= {
            "open_findings": in_brief(finding for finding in report.findings if finding.is_open),
            "last_window": last and last.window,
            "last_audit": last and last.id,
            "version": versions([report.latest] if report.latest else []),
            "freshness": "unknown",
            "audited_at": None,
            "due_at": None,
        }
    return today.model_copy(update=changes)


def many_document(content: ManyReports) -> Document:
    lines = content.inventory
    links = {file: part_id(number) for number, file in enumerate(content.files, 1)}
    opening: list[Block] = [
        Banner(count(len(lines), "model"), f"{tally(lines)}.", TONES[lines[0].verdict]),
        Paragraph("Inventory", "heading"),
        Table(_COLUMNS, [_row(line, links.get(line.file)) for line in lines]),
    ]
    if explained := [line for line in lines if line.needs_explaining or line.verdict in _LAPSED]:
        rows: list[list[Text]] = [[line.name, line.reasons[0]] for line in explained]
        opening += [Paragraph("Gaps in monitoring", "heading"), Table(["Model", "Why"], rows)]
    return Document(
        kind_of_report="Model monitoring report",
        title="Model inventory",
        subtitle=f"Made on {content.made_at:%Y-%m-%d}. Each audited model's own report follows.",
        opening=opening,
        sections=[],
        footer=f"Made by xdl-monitor {content.version}, {formatting.timestamp(content.made_at)}.",
        parts=[report_document(report) for report in content.reports],
    )


def _row(line: InventoryLine, link: str | None) -> list[Text]:
    name: list[str | Span] = [Span(line.name, "link", link) if link else line.name]
    if line.purpose:
        purpose = textwrap.shorten(line.purpose, _MAX_PURPOSE_LENGTH, placeholder="…")
        name += [BREAK, Span(purpose, "quiet")]
    last: list[str | Span] = [f"{line.last_date:%Y-%m-%d}" if line.last_date else "–"]
    if line.freshness == "overdue":
        last += [BREAK, Span("overdue", "bold")]
    verdict = Span(line.verdict.replace("_", " "), "badge", TONES[line.verdict])
    return [name, line.owner or "–", line.version or "–", verdict, _findings(line), last]


def _findings(line: InventoryLine) -> str:
    if line.last_audit is None:  # nothing was checked, and "none" would read as a pass
        return "–"
    names = [f"{finding.kind}: {finding.shown_subject}" for finding in line.open_findings]
    if len(names) > _MAX_FINDINGS:
        names[_MAX_FINDINGS:] = [f"and {len(names) - _MAX_FINDINGS} more"]
    return ", ".join(names) or "none"
