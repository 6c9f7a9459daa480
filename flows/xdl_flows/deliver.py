"""Drains the store's outbox into the views: HTML reports and the Evidently workspace."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from uuid import uuid4

from xdl_dashboards.report import render_report
from xdl_monitor.config import Settings
from xdl_monitor.errors import first_line
from xdl_monitor.results import AuditResult
from xdl_monitor.steps import Progress, silent
from xdl_monitor.store import open_store


class DeliveryError(Exception):
    """A view could not be written. Its audits stay queued for the next delivery."""


@dataclass(frozen=True)
class Delivered:
    """An audit that is recorded, and why a view of it is missing, if one is."""

    result: AuditResult
    problem: str | None = None


def deliver(settings: Settings, progress: Progress = silent) -> None:
    """Bring every view up to date. One that fails does not hold up the others."""
    targets: dict[str, Callable[[AuditResult, datetime, Settings], None]] = {"report": _report}
    if settings.dashboard.enabled:
        targets["dashboard"] = _dashboard
    problems = []
    with open_store(settings) as store:
        for target, write in targets.items():
            progress(target)
            try:
                for audit_id, recorded_at in store.undelivered(settings.name, target):
                    write(store.get(audit_id), recorded_at, settings)
                    store.mark_delivered(audit_id, target)
            except Exception as error:  # the audit is safe in the store, whatever a view does
                problems.append(f"The {target} could not be written: {first_line(error)}.")
    if problems:
        raise DeliveryError(" ".join([*problems, "The next audit will try again."]))


def report_path(result: AuditResult, settings: Settings) -> Path:
    name = re.sub(r"[^\w-]+", "-", result.name)[:40].strip("-")
    day = f"{result.window.until:%Y-%m-%d}" if result.window.until else ""
    return (
        settings.resolve(".xdl/reports") / f"{'-'.join(filter(None, [name, day, result.id]))}.html"
    )


def _report(result: AuditResult, recorded_at: datetime, settings: Settings) -> None:
    path = report_path(result, settings)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid4().hex}.tmp")  # a reader never sees half a report
    draft.write_text(render_report(result), encoding="utf-8")
    draft.replace(path)


def _dashboard(result: AuditResult, recorded_at: datetime, settings: Settings) -> None:
    from xdl_evidently import publish  # importing Evidently takes seconds

    publish(result, settings.resolve(settings.dashboard.workspace), recorded_at=recorded_at)
