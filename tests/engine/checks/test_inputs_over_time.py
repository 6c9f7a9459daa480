"""The inputs check over a year of weeks: seasons are no fault, and slow drift is."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tests.support.checks import flagged, run_check
from tests.support.models import assess_with, two_classes
from xdl_monitor.checks.inputs import InputFaults

pytestmark = pytest.mark.slow

NEW_YEAR = pd.Timestamp("2025-01-01")
FEATURES = ["warmth", "m", "doy", "rate", "order", "price"]


def week(number, rows=420):
    """Return a week's orders. Only `price` ignores the calendar, and no name gives that away."""
    rng = np.random.default_rng(number)
    days = 7 * number + np.arange(rows) * 7 / rows
    time = NEW_YEAR + pd.to_timedelta(days, unit="D")
    weather = rng.normal(0, 3, 7).repeat(rows // 7) + rng.normal(0, 2, rows)
    return pd.DataFrame(
        {
            "time": time,
            "warmth": 55 - 25 * np.cos(2 * np.pi * days / 365) + weather,
            "m": time.month.astype(float),
            "doy": time.dayofyear.astype(float),
            "rate": np.round(5 * 0.8 ** (days // 30), 2),
            "order": np.round(days * 60),
            "price": rng.lognormal(3, 0.4, rows),
        }
    )


def model(frame):
    log_odds = (frame.warmth - 50) / 20 + frame.price.fillna(20) / 5 - 4 + frame.m / 12
    return two_classes(expit(log_odds - frame.rate / 10))


def inputs(data, **baseline):
    return run_check(
        InputFaults, model, data, features=FEATURES, traffic={"time": "time"}, **baseline
    )


def audit(data):
    settings = {"features": FEATURES, "traffic": {"time": "time"}, "checks": {"only": ["inputs"]}}
    return assess_with(model, data, **settings)


JANUARY = pd.concat([week(number) for number in range(4)], ignore_index=True)


@pytest.fixture(scope="module")
def year():
    return [audit(week(number)) for number in range(46)]


@pytest.fixture(params=["dated reference", "undated reference", "audits"])
def baseline_before(request, year):
    """Return a function that gives the baseline of a week, which is January in one of its forms."""
    references = {"dated reference": JANUARY, "undated reference": JANUARY.drop(columns="time")}
    if request.param in references:
        return lambda number: {"reference": references[request.param]}
    return lambda number: {"history": year[:number]}


def test_a_change_of_season_is_no_fault(baseline_before):
    outcomes = [inputs(week(number), **baseline_before(number)) for number in range(4, 47, 7)]

    assert [flag.summary for outcome in outcomes for flag in outcome.flags] == []
    assert {outcome.status for outcome in outcomes} == {"passed"}


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("warmth", lambda column: column * 100),
        ("warmth", lambda column: column.mask(column.index % 5 == 0, 0)),
        ("warmth", lambda column: column * 0),
        ("price", lambda column: column * 12),
    ],
    ids=["times 100", "zero in a fifth", "zero", "times 12"],
)
def test_a_fault_in_summer_is_found_against_january(baseline_before, name, fault):
    july = week(28)

    outcome = inputs(july.assign(**{name: fault(july[name])}), **baseline_before(28))

    assert flagged(outcome) == [name]


def test_a_seasonal_column_that_leaps_from_the_last_weeks_is_a_fault(year):
    july = week(28)

    (flag,) = inputs(july.assign(warmth=july.warmth * 1.8 + 32), history=year[:28]).flags

    assert "warmth has jumped" in flag.summary


def test_a_fault_that_began_two_days_ago_is_not_taken_for_a_season(year):
    rows = week(10)
    rows.loc[300:, "price"] = 0

    assert flagged(inputs(rows, history=year[:10])) == ["price"]


@pytest.mark.parametrize(
    ("weeks", "drift"),
    [
        (20, lambda price, done: price * 0.2**done),
        (10, lambda price, done: price.mask(price.index % 100 < 40 * done)),
    ],
    ids=["shrinking to a fifth", "going missing"],
)
def test_slow_drift_is_measured_against_the_first_audits(weeks, drift):
    def drifted(number):
        return (rows := week(number)).assign(price=drift(rows.price, number / weeks))

    history = [audit(drifted(number)) for number in range(weeks)]

    assert flagged(inputs(drifted(weeks), history=history)) == ["price"]
