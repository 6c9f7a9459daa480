"""Writes stored audits to their two views: HTML reports and the Evidently dashboard."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from itertools import takewhile

from xdl_dashboards.board.overview import Overview
from xdl_dashboards.status import ModelStatus
from xdl_monitor.config import Settings, with_secrets
from xdl_monitor.errors import AuditError, DeliveryError, first_line, public_text
from xdl_monitor.locations import AnyPath, is_web, write_atomically
from xdl_monitor.results import Window
from xdl_monitor.store import AuditSummary, Store

_MAX_NAME_LENGTH = 40
_Writer = Callable[[str], None]


def report_path(audit_id: str, window: Window, settings: Settings) -> AnyPath:
    day = f"{window.until:%Y-%m-%d}" if window.until else ""
    stem = "-".join(filter(None, [_file_prefix(settings), day, audit_id]))
    return settings.resolve(settings.report.folder) / f"{stem}.html"


def has_reports(settings: Settings) -> bool:
    """Return whether the report folder holds reports of this audit.

    The answer is False when it cannot be known, as when a shortened name may match another audit's
    files.
    """
    name = _file_prefix(settings)
    if not name or len(settings.name) > _MAX_NAME_LENGTH:
        return False
    pattern = re.compile(rf"{re.escape(name)}(-\d{{4}}-\d\d-\d\d)?-[0-9a-f]{{12}}\.html")
    try:
        return any(
            pattern.fullmatch(path.name)
            for path in settings.resolve(settings.report.folder).iterdir()
        )
    except Exception:  # each file system has errors of its own, which delivering will report
        return False


def workspace_of(settings: Settings) -> str:
    """Return the Evidently workspace's folder, or the URL of its service."""
    workspace = with_secrets(settings.dashboard.workspace, "dashboard.workspace")
    return workspace if is_web(workspace) else str(settings.resolve(workspace))


def open_dashboard(settings: Settings, store: Store) -> _Writer:
    """Update the status on the model's dashboard. Return a function that adds an audit."""
    from xdl_evidently.publisher import Publisher  # late, so that the verdict does not wait

    history = store.history()[::-1]
    audited = [audit for audit in history if audit.rows_sampled]
    overview = Overview.from_store(settings, history, store)
    panels = settings.resolve(settings.dashboard.panels) if settings.dashboard.panels else None
    publisher = Publisher(workspace_of(settings), overview, panels)
    # Panels show the snapshot with the latest date. So once a normal audit follows an audit of a
    # future window, the latter's snapshot must go.
    superseded = {audit.id for audit in audited if audit.is_premature}
    superseded -= {audit.id for audit in takewhile(lambda audit: audit.is_premature, audited[::-1])}
    for audit_id in superseded:
        publisher.remove(audit_id)

    dates, events = _distinct_dates(audited), store.findings.histories()

    def add(audit_id: str) -> None:
        if audit_id not in superseded:
            (record,) = store.records([audit_id])
            status = ModelStatus.from_store(audit_id, history, store, events)
            publisher.add(record, status, dates[audit_id])

    return add


def _distinct_dates(audits: Sequence[AuditSummary]) -> dict[str, datetime]:
    """Date a window's revisions and versions a second apart.

    Evidently's charts give equal dates one place, and then show tooltips for the wrong audit.
    """
    dates, taken = {}, set()
    for audit in audits:
        date = audit.at.replace(microsecond=0)
        while date in taken:
            date += timedelta(seconds=1)
        taken.add(date)
        dates[audit.id] = date
    return dates


def update_view(store: Store, view: str, settings: Settings) -> DeliveryError | None:
    """Write a view's pending audits, and return the first failure, if any.

    An audit that cannot be written does not hold up later ones.
    """
    label, open_view = {
        "report": ("The report", _open_reports),
        "dashboard": ("The snapshot", open_dashboard),
    }[view]
    errors = []
    try:
        pending = store.outbox.audits_for(view)
        if not pending:
            return None
        write = open_view(settings, store)
        for audit_id in pending:
            try:
                write(audit_id)
            except OSError:  # the destination is at fault, so the other audits would fail too
                raise
            except Exception as error:
                errors.append(error)
            else:
                store.outbox.mark_delivered(audit_id, view)
    except Exception as error:  # the audit is safe in the store, whatever a recipient does
        errors.append(error)
    if not errors:
        return None
    first = errors[0]
    return DeliveryError(
        f"{label} was not delivered: {public_text(first).rstrip('.')}.",
        detail=first.detail if isinstance(first, AuditError) else first_line(first),
    )


def _file_prefix(settings: Settings) -> str:
    return re.sub(r"[^\w-]+", "-", settings.name)[:_MAX_NAME_LENGTH].strip("-")


def _open_reports(settings: Settings, store: Store) -> _Writer:
    # Imported late, so that the verdict does not wait for them.
    from xdl_dashboards.report.html import as_html
    from xdl_dashboards.report.outline import audit_document

    history = store.history()[::-1]

    def write(audit_id: str) -> None:
        result = store.get(audit_id)
        status = ModelStatus.from_store(result.id, history, store) if result.rows.sampled else None
        page = as_html(audit_document(result, status))
        write_atomically(report_path(result.id, result.window, settings), page)

    return write
