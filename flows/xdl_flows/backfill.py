"""Which past windows a backfill audits."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import count, takewhile

from xdl_monitor.audit import Request
from xdl_monitor.case import traffic_log
from xdl_monitor.config import Settings
from xdl_monitor.config.ticks import ticks_after
from xdl_monitor.errors import InputError
from xdl_monitor.store import stored_audits
from xdl_monitor.traffic.windows import just_after_newest


def past_windows(
    settings: Settings, since: datetime, until: datetime | None, *, again: bool
) -> list[Request]:
    """Those that end after `since` and no later than `until`, oldest first.

    They end at the schedule's ticks or, without a schedule, follow one another from `since`. Those
    with a complete audit are left out, unless they are wanted `again`.
    """
    if settings.traffic.time is None:
        raise InputError("A backfill needs traffic.time, the column that dates each row.")
    ends: Iterator[datetime] = (since + n * settings.traffic.window for n in count(1))
    if settings.schedule.cron:
        ends = ticks_after(settings.schedule.cron, settings.schedule.timezone, since)
    wanted = list(takewhile(lambda end: end <= until, ends)) if until else _logged(ends, settings)
    if not wanted:
        raise InputError(f"No window ends between {since:%Y-%m-%d %H:%M} and the backfill's end.")
    done = {audit.window.until for audit in stored_audits(settings) if audit.status == "complete"}
    wanted = [end for end in wanted if again or end not in done]
    return [Request(end, is_unattended=True, is_quiet=end != wanted[-1]) for end in wanted]


def _logged(ends: Iterator[datetime], settings: Settings) -> list[datetime]:
    """Up to the first window that holds the newest row, but none that has yet to end."""
    newest, now = just_after_newest(traffic_log(settings), settings.traffic), datetime.now(UTC)
    wanted = []
    for end in takewhile(lambda end: end <= now, ends):
        if end - settings.traffic.window < newest:
            wanted.append(end)
        if end >= newest:
            break
    return wanted
