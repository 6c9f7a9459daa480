"""Works out the start and end of the window to audit."""

from datetime import datetime, timedelta
from itertools import takewhile

import numpy as np

from xdl_monitor.config.ticks import last_tick, ticks_after
from xdl_monitor.config.times import in_utc
from xdl_monitor.data.sample import Mask
from xdl_monitor.errors import InputError
from xdl_monitor.results import Window
from xdl_monitor.traffic.log_end import find_end
from xdl_monitor.traffic.parse.times import TimeColumn, Times
from xdl_monitor.traffic.source import TimeRange, TrafficSource
from xdl_monitor.traffic.spec import SourceSpec

_CLOCK_CHANGE = timedelta(hours=1)


def period_ending(until: datetime, column: str, spec: SourceSpec) -> TimeRange:
    """Return the range of times to read for the window that ends at `until`."""
    until = in_utc(until)
    if not 1700 <= until.year < 2200:
        raise InputError(f"A window cannot end in the year {until.year}.")
    return TimeRange(column, _window_start(until, spec), until)


def window_ending(until: datetime | None, spec: SourceSpec) -> Window:
    """Return the window that ends at `until`, as a result records it."""
    return Window(since=_window_start(until, spec), until=until) if until else Window()


def _window_start(until: datetime, spec: SourceSpec) -> datetime:
    """Return the start of the window that ends at `until`.

    A scheduled window of whole days starts on a tick of the schedule. Otherwise a clock change
    would skip an hour of rows, or audit it twice.
    """
    window, cron, zone = spec.window, spec.schedule.cron, spec.schedule.timezone
    since = until - window
    if cron is None or window % timedelta(days=1) or last_tick(cron, zone, until) != until:
        return since
    later = ticks_after(cron, zone, since - _CLOCK_CHANGE - timedelta(seconds=1))
    near = takewhile(lambda tick: tick <= since + _CLOCK_CHANGE, later)
    return min(near, key=lambda tick: abs(tick - since), default=since)


def within(times: Times, period: TimeRange) -> Mask:
    return np.asarray((times >= as_time(period.since)) & (times < as_time(period.until)))


def as_time(moment: datetime) -> np.datetime64:
    """Convert a time in UTC to NumPy's type, which has no zones."""
    return np.datetime64(moment.replace(tzinfo=None))


def just_after_newest(source: TrafficSource, spec: SourceSpec) -> datetime:
    """Return the end of the default window: the first whole second after the newest row."""
    column = str(spec.time)
    return find_end(source, column, TimeColumn(source, column, spec), spec.window).time
