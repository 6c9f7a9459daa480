"""Real tables in which each row has a `time`, and two ways to train a model on them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from benchmarks.real.tables import MAX_TRAINING_ROWS, Split, read, tidy

_LATE_MINUTES = 15
_FLIGHTS = 100_000
_MAX_REFERENCE_ROWS = 10_000
_TRAINING_SHARE, _REFERENCE_SHARE = 0.2, 0.3
_FIRST_MONTHS = pd.Timedelta(weeks=16)


def _flights() -> pd.DataFrame:
    """Predict a late arrival from the timetable and the weather at the airport."""
    weather = ["temp", "humid", "wind_speed", "precip", "pressure", "visib"]
    keys = ["origin", "time_hour"]
    rows = read("nycflights13", "flights").dropna(subset="arr_delay")
    rows = rows.merge(read("nycflights13", "weather")[keys + weather], on=keys)
    rows = rows.sample(_FLIGHTS, random_state=0)
    time = pd.to_datetime(rows[["year", "month", "day", "hour", "minute"]])
    rows = rows[["carrier", "origin", "distance", "hour", *weather]].assign(
        weekday=time.dt.day_name(),
        time=time,
        label=np.where(rows.arr_delay > _LATE_MINUTES, "late", "on_time"),
    )
    return tidy(rows, is_regression=False)


def _bike_sharing() -> pd.DataFrame:
    """Predict an hour's rentals from the calendar and the weather."""
    rows = read(None, "bike_sharing")
    rows["time"] = pd.to_datetime(rows.date) + pd.to_timedelta(rows.hour, unit="h")
    return tidy(rows.drop(columns=["date", "casual", "registered"]), is_regression=True)


def _hotel_rates() -> pd.DataFrame:
    """Predict a room's price from the booking."""
    rows = read("modeldata", "hotel_rates").rename(columns={"avg_price_per_room": "label"})
    rows["time"] = pd.to_datetime(rows.pop("arrival_date"))
    return tidy(rows.drop(columns=["arrival_date_num", "agent", "company"]), is_regression=True)


@dataclass(frozen=True)
class Calendar:
    """A dated table.

    Attributes
    ----------
    read
        Returns its rows.
    window_days
        The length of a window. A small table gives half of its rows to training and the
        reference, so that it takes two weeks to gather a real week's traffic.
    is_unseen
        Whether it was kept from all audits until the checks were frozen.
    """

    read: Callable[[], pd.DataFrame]
    window_days: int
    is_unseen: bool = False


CALENDARS = {
    "flights": Calendar(_flights, 7),
    "bike_sharing": Calendar(_bike_sharing, 14),
    "hotel_rates": Calendar(_hotel_rates, 14, is_unseen=True),
}


@cache
def load(name: str) -> pd.DataFrame:
    return CALENDARS[name].read()


def whole_period(name: str, seed: int = 0) -> Split:
    """Split the rows at random, so that the model and the reference know every season."""
    rows = _shuffled(name, seed)
    trained = min(int(_TRAINING_SHARE * len(rows)), MAX_TRAINING_ROWS)
    approved = trained + min(int(_REFERENCE_SHARE * len(rows)), _MAX_REFERENCE_ROWS)
    traffic = rows[approved:][: len(rows) // 2]
    return _in_order(rows[:trained], rows[trained:approved], traffic)


def first_months(name: str, seed: int = 0) -> Split:
    """Train and approve on the first 16 weeks. The traffic, which follows, brings new seasons."""
    rows = _shuffled(name, seed)
    is_early = rows.time < rows.time.min().normalize() + _FIRST_MONTHS
    early, later = rows[is_early], rows[~is_early]
    trained = min(len(early) // 2, MAX_TRAINING_ROWS)
    return _in_order(
        early[:trained], early[trained:][:_MAX_REFERENCE_ROWS], later[: len(later) // 2]
    )


def _shuffled(name: str, seed: int) -> pd.DataFrame:
    return load(name).sample(frac=1, random_state=np.random.default_rng(seed))


def _in_order(*parts: pd.DataFrame) -> Split:
    return Split(*(rows.sort_values("time", kind="stable", ignore_index=True) for rows in parts))
