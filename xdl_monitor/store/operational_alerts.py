"""Alerts about problems with the audits themselves, such as a failure or stopped traffic.

Each problem alerts once, and not again until it has cleared.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlmodel import Session

from xdl_monitor.results import Alert, AlertKind, AuditResult, Window, digest
from xdl_monitor.results.wording import count, percent
from xdl_monitor.store.blind_checks import blind_checks
from xdl_monitor.store.tables import ProblemRow
from xdl_monitor.store.timeline import window_date

MAX_LOST_SHARE = 0.1
_GRACE_PERIODS = {"inconclusive": timedelta(days=7)}
_WINDOW_PROBLEMS: tuple[AlertKind, ...] = ("no_traffic", "rejected", "failed")


def operational_alert(
    name: str,
    event: AlertKind,
    window: Window,
    reason: str,
    now: datetime,
    audit: str | None = None,
    check: str | None = None,
    *,
    key: str | None = None,
) -> Alert:
    """Build an operational alert, whose `reason` must quote no cell.

    `key` tells the problem apart from others of the same kind.
    """
    return Alert(
        id=digest([name, event, check or key, now.isoformat()])[:12],
        name=name,
        event=event,
        severity="warning",
        raised_at=now,
        window=window,
        audit=audit,
        check=check,
        reason=reason,
    )


def alerts_for_window(results: Sequence[AuditResult], now: datetime) -> list[Alert]:
    """Return an alert for each problem of one window: no traffic, rejected rows or failed steps."""
    main = results[-1]
    live = [result for result in results if not result.model.is_retired] or [main]
    worst = max(live, key=lambda result: result.rows.lost_share)
    failed = next((result for result in results if result.failures), main)
    failures = " ".join(f"The {f.step} step failed: {f.reason}" for f in failed.failures)
    problems: list[tuple[AlertKind, str | None, AuditResult]] = [
        ("no_traffic", _why_no_traffic(main, now), main),
        ("rejected", _why_rejected(worst), worst),
        ("failed", failures, failed),
    ]
    alerts = []
    for event, reason, result in problems:
        if reason:
            audit_id = result.id if result.rows.sampled else None
            alerts.append(
                operational_alert(result.name, event, result.window, reason, now, audit_id)
            )
    return alerts


def track_problems(session: Session, results: Sequence[AuditResult], now: datetime) -> list[Alert]:
    """Note and clear problems from the newest window's results, and return the alerts due.

    The main model's result comes last.
    """
    main, alerts = results[-1], alerts_for_window(results, now)
    if main.status != "no_traffic":  # an empty window cannot show that anything is fixed
        for event in {*_WINDOW_PROBLEMS, "store_lost"} - {alert.event for alert in alerts}:
            clear(session, main.name, event)
    if _window_ends_at_last_row(main):  # only the caller knows whether new rows are expected
        alerts = [alert for alert in alerts if alert.event != "no_traffic"]
    blind = {check.name: check.reason for check in blind_checks(session, results, now)}
    for check in main.checks:
        if check.name not in blind and check.status != "failed":
            clear(session, main.name, "inconclusive", check.name)
    unsure = [
        operational_alert(main.name, "inconclusive", main.window, reason, now, main.id, name)
        for name, reason in blind.items()
    ]
    unsure = [due for alert in unsure for due in note_problem(session, alert)]
    return [*(due for alert in alerts for due in note_problem(session, alert)), *_as_one(unsure)]


def _as_one(alerts: Sequence[Alert]) -> list[Alert]:
    """Join the alerts of checks that went blind together, as when outcomes stop arriving."""
    if not alerts:
        return []
    first, *others = alerts
    lines = [first.reason, *(f"The {a.check} check cannot tell either. {a.reason}" for a in others)]
    return [first.model_copy(update={"reason": "\n".join(lines)})]


def note_problem(session: Session, alert: Alert, key: str | None = None) -> list[Alert]:
    """Record a problem. Return its alert if it is past its grace period and was not announced."""
    moment = window_date(alert.window, alert.raised_at)
    key = key or alert.check or ""
    row = session.get(ProblemRow, (alert.name, alert.event, key))
    row = row or ProblemRow(name=alert.name, kind=alert.event, step=key, since=moment)
    row.since = min(row.since, moment)  # a misdated audit may have noted it first
    grace = _GRACE_PERIODS.get(alert.event)
    is_due = not row.is_announced and (grace is None or moment - row.since >= grace)
    row.is_announced |= is_due
    session.add(row)
    return [alert] if is_due else []


def clear(session: Session, name: str, kind: str, key: str = "") -> None:
    """Forget a problem, so that it alerts again if it returns."""
    if row := session.get(ProblemRow, (name, kind, key)):
        session.delete(row)


def _window_ends_at_last_row(result: AuditResult) -> bool:
    until, newest = result.window.until, result.rows.newest
    if result.status == "no_traffic":
        return False
    return until is None or (newest is not None and until - newest <= timedelta(minutes=1))


def _why_no_traffic(result: AuditResult, now: datetime) -> str | None:
    rows = result.rows
    if result.status == "no_traffic":
        is_usual_pause = rows.newest is not None and not rows.has_stopped
        return None if is_usual_pause else result.warnings[0]
    if not rows.has_stopped:
        return None
    if rows.newest is None:
        return "The log has given the same rows for over a week."
    age = now - rows.newest
    hours = age // timedelta(hours=1)
    old = count(age.days, "day") if age.days > 1 else count(hours, "hour")
    return (
        f"The log seems to have stopped. Its newest row, of {rows.newest:%Y-%m-%d %H:%M} UTC, is "
        f"{old} old."
    )


def _why_rejected(result: AuditResult) -> str | None:
    rows = result.rows
    if rows.lost_share <= MAX_LOST_SHARE:
        return None
    causes = (str(rejection.without_examples()) for rejection in rows.rejections)
    return " ".join([f"About {percent(rows.lost_share)} of the rows could not be used.", *causes])
