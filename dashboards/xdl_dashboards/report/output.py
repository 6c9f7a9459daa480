"""Writes a report in the format that its file's suffix names."""

import os
import warnings
from datetime import UTC, datetime
from pathlib import Path

from xdl_dashboards.report.blocks import Document
from xdl_dashboards.report.compliance.outline import report_document
from xdl_dashboards.report.content import Report
from xdl_dashboards.report.fonts import Fonts
from xdl_dashboards.report.html import as_html
from xdl_dashboards.report.many import ManyReports, many_document
from xdl_dashboards.report.outline import audit_document
from xdl_dashboards.report.pdf import as_pdf
from xdl_monitor.config import Settings
from xdl_monitor.errors import InputError, first_line
from xdl_monitor.locations import AnyPath, locate, write_atomically
from xdl_monitor.results import AuditResult

Reportable = Report | ManyReports | AuditResult


def save_audit(result: AuditResult, path: str | os.PathLike[str]) -> None:
    """Write one audit's report, with no store. This is the `report` view of a result."""
    if warning := save_report(result, locate(path), Settings()):
        warnings.warn(warning, stacklevel=3)


def save_report(report: Reportable, path: AnyPath, settings: Settings) -> str | None:
    """Write a report as JSON, HTML or PDF. Return a warning if a font is missing."""
    content: str | bytes
    warning = None
    match path.suffix.lower():
        case ".json":
            content = report.model_dump_json(indent=1)
        case ".html":
            content = as_html(_document(report))
        case ".pdf":
            fonts = Fonts(_font_folder(settings))
            made_at = datetime.now(UTC) if isinstance(report, AuditResult) else report.made_at
            content = as_pdf(_document(report), fonts, made_at)
            warning = fonts.warning()
        case _:
            raise InputError(f"{path} must end in .pdf, .html or .json.")
    try:
        write_atomically(path, content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or first_line(error)}.") from None
    return warning


def _document(report: Reportable) -> Document:
    if isinstance(report, AuditResult):
        return audit_document(report)
    return report_document(report) if isinstance(report, Report) else many_document(report)


def _font_folder(settings: Settings) -> Path | None:
    if settings.report.fonts is None:
        return None
    folder = settings.resolve(settings.report.fonts)
    if not isinstance(folder, Path) or not folder.is_dir():
        raise InputError(f"report.fonts: {folder} is not a folder on this machine.")
    return folder
