"""Reads one model's line of the inventory from its store."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from xdl_dashboards.inventory.content import InventoryLine, Verdict, in_brief, rank
from xdl_dashboards.inventory.freshness import GRACE, due_at
from xdl_dashboards.report.verdict import conclude
from xdl_dashboards.wording import formatting
from xdl_monitor.config import VERSION_FIELD, Settings
from xdl_monitor.results import AuditResult
from xdl_monitor.store import Store
from xdl_monitor.store.last_audits import LastAudits
from xdl_monitor.store.operational_alerts import alerts_for_window

_HASH_LENGTH = 8
# A sentence, with the best verdict that it allows.
_Reason = tuple[Verdict, str]


def broken_line(file: str, reason: str, settings: Settings | None = None) -> InventoryLine:
    """Return the line of a model whose audit file or store cannot be used."""
    reason = reason.removeprefix(f"{file}: ")
    if settings is None:
        return InventoryLine(name=file, file=file, verdict="broken", reasons=(reason,))
    return _line(file, settings, [("broken", reason)])


def read_line(file: str, settings: Settings, store: Store | None, now: datetime) -> InventoryLine:
    """Return a model's state at `now`. `store` is None if there is none yet."""
    last = store.last_audits() if store else LastAudits()
    reasons = [*_missing_model(settings), *(_failures(last, store) if store else ())]
    if store is None or last.newest is None:
        return _line(file, settings, [*reasons, ("never_audited", "There are no audits yet.")])
    findings = store.findings.all()
    conclusion = conclude(findings, last.live)
    reasons += [(conclusion.status, reason) for reason in conclusion.reasons]
    due = due_at(last.newest, settings, store.schedule, now)
    if is_overdue := now > due + GRACE:
        reasons.append(("overdue", f"An audit was due on {formatting.timestamp(due)}."))
    if last.empty:
        alerts = alerts_for_window([last.empty], now)  # none for a pause that is usual
        reasons += [("no_traffic", alert.reason) for alert in alerts]
    newest = last.empty or next(reversed(last.live), None)
    details = {
        "open_findings": in_brief(finding for finding in findings if finding.is_open),
        "last_window": last.newest.window,
        "last_audit": newest and newest.id,
        "audited_at": last.newest.recorded_at,
        "freshness": "overdue" if is_overdue else "fresh",
        "due_at": due,
        "version": versions(last.live),
    }
    return _line(file, settings, reasons).model_copy(update=details)


def versions(results: Sequence[AuditResult]) -> str | None:
    """Name the audited versions. A model without one goes by the start of its hash."""
    names = (r.model.version or (r.model.sha256 or "")[:_HASH_LENGTH] for r in results)
    return ", ".join(filter(None, names)) or None


def _missing_model(settings: Settings) -> Iterator[_Reason]:
    """Yield a reason if the model should be on this machine, and is not. No server is asked."""
    path = settings.model.path or ""
    is_local = isinstance(settings.folder, Path) and ":/" not in path  # no URL or registry's URI
    if path and is_local and VERSION_FIELD not in path:
        with suppress(OSError):  # a folder that this user may not enter says nothing of the model
            if not settings.resolve(path).exists():
                yield "failed", f"There is no model at {path}, so audits fail. Check model.path."


def _failures(last: LastAudits, store: Store) -> Iterator[_Reason]:
    """Yield a reason if the newest attempt at an audit failed, wholly or in part."""
    unfinished = [window.until for window in store.schedule.owed() if window.has_failed]
    if last.failing_since:
        since = formatting.timestamp(last.failing_since)
        yield "failed", f"Audits have failed since {since}. `xdl audit` shows why."
    elif failures := [failure for result in last.live for failure in result.failures]:
        yield "failed", f"The {failures[0].step} step failed: {failures[0].reason}"
    elif unfinished and (last.newest is None or unfinished[-1] > last.newest.at):
        yield "failed", "The last scheduled audit did not finish."


def _line(file: str, settings: Settings, reasons: Sequence[_Reason]) -> InventoryLine:
    ordered = sorted(reasons, key=lambda reason: rank(reason[0]))
    return InventoryLine(
        name=settings.name,
        file=file,
        verdict=ordered[0][0],
        reasons=tuple(text for _, text in ordered),
        owner=settings.report.owner,
        purpose=settings.report.purpose,
    )
