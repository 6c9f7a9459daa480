"""Audits every window that a schedule has called for and that has no complete audit yet."""

from collections.abc import Callable, Sequence
from datetime import datetime
from itertools import takewhile

from xdl_flows.delivery.held import send_due
from xdl_flows.failures import report_failure
from xdl_monitor.config import Channel, Settings
from xdl_monitor.config.sections.operations import NIGHTLY
from xdl_monitor.config.ticks import last_tick, ticks_after
from xdl_monitor.errors import public_text
from xdl_monitor.store import open_store
from xdl_monitor.store.schedule import Schedule

_INTERRUPTED = "Two audits were stopped midway. The machine may be running out of memory."
_MAX_ATTEMPTS = 3

AuditWindow = Callable[[datetime | None], bool]
"""A function that audits the window with that end, and returns whether every step finished."""


def cron_of(settings: Settings) -> tuple[str, str]:
    """Return the schedule's cron expression and time zone."""
    return settings.schedule.cron or NIGHTLY, settings.schedule.timezone


def begin_schedule(settings: Settings, now: datetime) -> bool:
    """Start tracking missed windows, if that has not begun. Return whether any is overdue."""
    with open_store(settings) as store:
        if store.schedule.latest(now) is None:
            store.schedule.add_windows([last_tick(*cron_of(settings), now)], is_done=True)
        store.schedule.add_windows(_missed_ticks(store.schedule, settings, now))
        return bool(store.schedule.owed())


def catch_up(
    settings: Settings,
    moment: datetime,
    audit: AuditWindow,
    channels: Sequence[Channel],
    window_ends: Sequence[datetime] = (),
) -> None:
    """Audit the windows that are overdue at `moment`, and those that end at `window_ends`.

    Every window is tried, and then the first error is raised.
    """
    try:
        errors = _audit_owed(settings, moment, audit, channels, window_ends)
    except Exception as error:  # the schedule itself cannot be read or kept
        report_failure(settings, None, public_text(error), channels)
        raise
    if errors:
        raise errors[0]


def _audit_owed(
    settings: Settings,
    moment: datetime,
    audit: AuditWindow,
    channels: Sequence[Channel],
    window_ends: Sequence[datetime],
) -> list[Exception]:
    errors = []
    with open_store(settings) as store, store.exclusive("catching up"):
        schedule = store.schedule
        schedule.add_windows([*_missed_ticks(schedule, settings, moment), *window_ends])
        owed = schedule.owed()
        # A killed process cannot report its failure, but it leaves an unfinished attempt behind.
        interrupted = [window for window in owed if window.attempts and not window.has_failed]
        if sum(window.attempts for window in interrupted) >= 2:
            report_failure(
                settings, _window_end(interrupted[0].until, settings), _INTERRUPTED, channels
            )
            for window in interrupted:
                schedule.update(window, has_failed=True)
        # A window that keeps killing its process must not hold up the others.
        for window in sorted(owed, key=lambda window: window.attempts - window.errors >= 2):
            until = _window_end(window.until, settings)
            schedule.update(window, attempts=window.attempts + 1)
            try:
                is_complete = audit(until)
            except Exception as error:
                errors.append(error)
                if not window.has_failed:
                    report_failure(settings, until, public_text(error), channels)
                schedule.update(window, has_failed=True, errors=window.errors + 1)
            except BaseException:  # someone stopped it, which is no fault of the window's
                schedule.update(window, attempts=window.attempts - 1)
                raise
            else:
                is_done = is_complete or window.attempts >= _MAX_ATTEMPTS
                schedule.update(window, is_done=is_done, has_failed=not is_complete)
            send_due(settings, channels)  # other models' alerts may have waited for this window
    return errors


def _missed_ticks(schedule: Schedule, settings: Settings, moment: datetime) -> list[datetime]:
    """Return the ticks since the last recorded one, or only the newest for an undated log."""
    latest = schedule.latest(moment)
    if latest is None:
        return []
    ticks = list(takewhile(lambda tick: tick <= moment, ticks_after(*cron_of(settings), latest)))
    return ticks if settings.traffic.is_dated else ticks[-1:]


def _window_end(tick: datetime, settings: Settings) -> datetime | None:
    """Return a tick's window end. A log without times is one window, which has none."""
    return tick if settings.traffic.is_dated else None
