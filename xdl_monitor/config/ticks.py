"""The moments at which a cron schedule fires."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
}
_MARGIN = timedelta(hours=3)


def five_fields(cron: str) -> str:
    cron = _NICKNAMES.get(cron.strip(), " ".join(cron.split()))
    try:
        if len(cron.split()) == 5 and next(CronSim(cron, datetime.now(UTC)), None):
            return cron
    except CronSimError:
        pass
    raise ValueError('must be minute, hour, day, month and weekday, such as "0 3 * * *"')


def ticks_after(cron: str, timezone: str, moment: datetime) -> Iterator[datetime]:
    """In UTC. A time of day that a clock change skips or repeats still fires once."""
    return (tick.astimezone(UTC) for tick in CronSim(cron, moment.astimezone(ZoneInfo(timezone))))


def last_tick(cron: str, timezone: str, moment: datetime) -> datetime:
    """The latest tick that is not after the moment."""
    # Going backwards is unreliable in the hour that a clock change repeats, so it ends forwards.
    start = (moment - _MARGIN).astimezone(ZoneInfo(timezone))
    earlier = next(CronSim(cron, start, reverse=True)).astimezone(UTC)
    later = takewhile(lambda tick: tick <= moment, ticks_after(cron, timezone, earlier))
    return max(later, default=earlier)
