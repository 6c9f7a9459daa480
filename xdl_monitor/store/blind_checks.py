"""Finds the checks that can no longer warn anyone, as opposed to those that are merely unsure."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlmodel import Session, col, select

from xdl_monitor.results import Alert, AuditResult, CheckResult, Record
from xdl_monitor.store.tables import AlertRow, AuditRow, ProblemRow
from xdl_monitor.store.timeline import timeline, window_date

# On a sound model these are inconclusive while a baseline is gathered, a change is too slight to
# call, or a question is unanswered. They would still flag a fault that mattered.
_OFTEN_UNSURE = ("inputs", "performance", "drift", "leak")
# These need only traffic, so they are skipped only until there is a baseline.
_NEVER_STOP = ("inputs", "drift")
_REMINDER_PERIOD = timedelta(days=365)
"""How soon people may be told again that one check has too little evidence."""


def blind_checks(
    session: Session, results: Sequence[AuditResult], now: datetime
) -> list[CheckResult]:
    """Return the main model's checks that have stopped running, or have too little evidence."""
    main, run_before = results[-1], _checks_run_last_time(session, results)
    blind, expects_outcomes = [], main.settings.get("traffic", {}).get("label") is not None
    for check in main.checks:
        if check.name == "shortcut" and not expects_outcomes:
            continue  # only its early warning runs, and that often cannot tell
        is_known = session.get(ProblemRow, (main.name, "inconclusive", check.name)) is not None
        # A check can stop running, for example when the outcomes that it needs stop arriving.
        has_stopped = check.status == "skipped" and (is_known or check.name in run_before)
        lacks_evidence = _lacks_evidence(check) and (
            is_known or not _was_reported_lately(session, main, check.name, now)
        )
        if (has_stopped and check.name not in _NEVER_STOP) or lacks_evidence:
            blind.append(check)
    return blind


def _lacks_evidence(check: CheckResult) -> bool:
    if check.status != "inconclusive" or check.name in _OFTEN_UNSURE:
        return False
    # `shortcut` tests every feature, and the weak ones often stay unsettled.
    return check.name != "shortcut" or all(m.verdict != "passed" for m in check.measures)


def _was_reported_lately(session: Session, result: AuditResult, check: str, now: datetime) -> bool:
    query = select(AlertRow.alert).where(
        AlertRow.name == result.name, AlertRow.event == "inconclusive"
    )
    since = window_date(result.window, now) - _REMINDER_PERIOD
    alerts = map(Alert.model_validate_json, session.exec(query))
    return any(a.check == check and window_date(a.window, a.raised_at) > since for a in alerts)


class _CheckStatus(Record):
    name: str
    status: str


class _CheckStatuses(Record):
    """The part of a stored `AuditResult` that has each check's status."""

    checks: tuple[_CheckStatus, ...] = ()


def _checks_run_last_time(session: Session, results: Sequence[AuditResult]) -> set[str]:
    """Return the names of the checks that the previous audit ran, if it was of this model."""
    main, current = results[-1], {result.id for result in results}
    if all(check.status != "skipped" for check in main.checks):
        return set()
    latest = [audit for audit in timeline(session, main.name) if audit.id not in current][-1:]
    previous = [audit.id for audit in latest if audit.model_sha256 == main.model.sha256]
    stored = session.exec(select(AuditRow.result).where(col(AuditRow.id).in_(previous))).first()
    try:
        checks = _CheckStatuses.model_validate_json(stored or "{}").checks
    except ValueError:  # a damaged record, which `xdl verify` reports
        return set()
    return {check.name for check in checks if check.status != "skipped"}
