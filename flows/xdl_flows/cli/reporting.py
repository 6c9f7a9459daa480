"""The work of `xdl report`: reads the stores, and writes one file."""

from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version

from xdl_dashboards.inventory.content import tally, worst_first
from xdl_dashboards.inventory.lines import broken_line
from xdl_dashboards.report.build import compile_report
from xdl_dashboards.report.content import Report
from xdl_dashboards.report.many import ManyReports, as_reported
from xdl_dashboards.report.output import save_report
from xdl_flows.cli.many import WorstExit
from xdl_flows.cli.options import load_audited_settings
from xdl_flows.fleet import load_members, take_inventory
from xdl_flows.terminal import console
from xdl_flows.terminal.table import cell, print_table
from xdl_monitor.config import Settings
from xdl_monitor.errors import InputError, public_text
from xdl_monitor.locations import locate
from xdl_monitor.results.wording import count
from xdl_monitor.store import open_store


def report_on_one(
    file: str, out: str, audit: str | None, since: datetime | None, until: datetime | None
) -> None:
    settings = load_audited_settings(file)
    with open_store(settings) as store:
        report = compile_report(settings, store, audit=audit, since=since, until=until)
    _save(
        report, out, settings, f"{settings.name}: {report.verdict.title}.", report.verdict.reasons
    )


def report_on_many(
    locations: Sequence[str], out: str, since: datetime | None, until: datetime | None
) -> None:
    """Write the report even if some files are broken, and exit with the worst status."""
    members, worst, now = load_members(locations), WorstExit(), datetime.now(UTC)
    lines, reports = [], {}
    for member, line in zip(members, take_inventory(members), strict=True):
        lines.append(line)
        with worst.of(member.file):
            if line.verdict == "broken":
                raise InputError(line.reasons[0])
            if line.audited_at is None:
                continue
            settings = member.usable_settings()
            try:
                with open_store(settings) as store:
                    report = compile_report(settings, store, since=since, until=until)
            except Exception as error:
                lines[-1] = broken_line(member.file, public_text(error), settings)
                raise
            reports[member.file] = report
            lines[-1] = as_reported(line, report, is_past=until is not None and until < now)
    lines = worst_first(lines)
    files = tuple(line.file for line in lines if line.file in reports)
    content = ManyReports(
        made_at=now,
        version=version("xdl-monitor"),
        inventory=tuple(lines),
        files=files,
        reports=tuple(reports[file] for file in files),
    )
    with_fonts = (m.settings for m in members if m.settings and m.settings.report.fonts)
    summary = f"{count(len(lines), 'model')}: {tally(lines)}."
    _save(content, out, next(with_fonts, Settings()), summary)
    worst.exit()


def _save(
    content: Report | ManyReports,
    out: str,
    settings: Settings,
    summary: str,
    reasons: Sequence[str] = (),
) -> None:
    if warning := save_report(content, locate(out), settings):
        console.say(warning, "yellow", stderr=True)
    console.tell(summary, "bold")
    print_table([(cell("-"), cell(reason)) for reason in reasons])
    console.say(f"Report: {out}")
