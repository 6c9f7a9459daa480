"""Reads the times that a user gives to a command or a function."""

from datetime import UTC, date, datetime

from xdl_monitor.errors import InputError

TimeLike = datetime | date | str


def parse_time(text: TimeLike | None) -> datetime | None:
    """Read a time, a date or ISO 8601 text that the user gave. Without a zone it is in UTC."""
    try:
        time = None if text is None else in_utc(datetime.fromisoformat(str(text)))
    except (ValueError, OverflowError):
        raise InputError(
            f"{text!r} is not a time. Write 2026-03-08 or 2026-03-08T12:00:00Z."
        ) from None
    if time and not 1700 <= time.year < 9000:
        raise InputError(f"The year {time.year} is out of range.")
    return time


def in_utc(time: datetime) -> datetime:
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
