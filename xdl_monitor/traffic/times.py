"""Reads times, and works out which window to audit."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from xdl_monitor.errors import InputError
from xdl_monitor.results import Mask, Window

Times = NDArray[np.datetime64]


def read_times(array: pa.ChunkedArray) -> Times:
    """UTC times to the microsecond, with NaT where a cell is no time. No zone means UTC."""
    times = pd.to_datetime(array.to_pandas(), utc=True, errors="coerce", format="ISO8601")
    return np.asarray(times.dt.tz_localize(None), "datetime64[us]")


def parse_time(text: str) -> datetime:
    """A time that the user typed, in ISO 8601."""
    try:
        return in_utc(datetime.fromisoformat(text))
    except (ValueError, OverflowError):
        raise InputError(
            f"{text!r} is not a time. Write 2026-03-08 or 2026-03-08T12:00:00Z."
        ) from None


def in_utc(time: datetime) -> datetime:
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def as_datetime(time: np.datetime64) -> datetime:
    return in_utc(time.astype("datetime64[us]").item())


def window_ending(until: datetime, length: timedelta) -> Window:
    until = in_utc(until)
    try:
        return Window(since=until - length, until=until)
    except OverflowError:
        raise InputError(f"The window that ends at {until} starts before the year 1.") from None


def just_after(newest: np.datetime64) -> datetime:
    """The next whole second, so that a window ending there holds the newest row."""
    return as_datetime(newest.astype("datetime64[s]") + np.timedelta64(1, "s"))


def within(times: Times, window: Window) -> Mask:
    assert window.since is not None
    assert window.until is not None
    since, until = (np.datetime64(end.replace(tzinfo=None)) for end in (window.since, window.until))
    return np.asarray((times >= since) & (times < until))
