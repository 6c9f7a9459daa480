"""Chooses the past windows that a backfill audits."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import count, takewhile

from xdl_monitor.audit.opening import traffic_spec
from xdl_monitor.audit.request import Request
from xdl_monitor.audit.request_logs import with_implied_columns
from xdl_monitor.config import Settings
from xdl_monitor.config.ticks import ticks_after
from xdl_monitor.errors import InputError
from xdl_monitor.store import open_store, store_exists, stored_audits
from xdl_monitor.traffic.sources.registry import open_source
from xdl_monitor.traffic.windows import just_after_newest


def past_windows(
    settings: Settings, since: datetime, until: datetime | None, *, again: bool
) -> list[Request]:
    """Return a request for each window that ends after `since` and by `until`, oldest first.

    Windows end at the schedule's ticks or, without a schedule, follow one another from `since`.
    None ends in the future. Overdue scheduled windows are added. Those with a complete audit are
    left out, unless they are wanted `again`.
    """
    if not settings.traffic.is_dated:
        raise InputError("A backfill needs traffic.time, the column that dates each row.")
    ends: Iterator[datetime] = (since + n * settings.traffic.window for n in count(1))
    if settings.schedule.cron:
        ends = ticks_after(settings.schedule.cron, settings.schedule.timezone, since)
    last = min(filter(None, [until, datetime.now(UTC)]))
    ends = takewhile(lambda end: end <= last, ends)
    wanted: list[datetime] = []
    if since < last:
        wanted = list(ends) if until else _ends_within_log(ends, settings)
    if store_exists(settings):
        with open_store(settings) as store:
            owed = {
                window.until for window in store.schedule.owed() if since < window.until <= last
            }
        wanted = sorted({*wanted, *owed})
    if not wanted:
        raise InputError(f"No window ends between {since:%Y-%m-%d %H:%M} and the backfill's end.")
    audits = (audit for audit in stored_audits(settings) if not audit.is_premature)
    done = {audit.window.until for audit in audits if audit.status == "complete"}
    wanted = [end for end in wanted if again or end not in done]
    return [Request(end, is_unattended=True, is_quiet=end != wanted[-1]) for end in wanted]


def _ends_within_log(ends: Iterator[datetime], settings: Settings) -> list[datetime]:
    """Return the window ends up to the first one after the log's newest row."""
    spec = traffic_spec(with_implied_columns(settings))
    newest = just_after_newest(open_source(spec), spec)
    wanted = []
    for end in ends:
        if end - settings.traffic.window < newest:
            wanted.append(end)
        if end >= newest:
            break
    return wanted
