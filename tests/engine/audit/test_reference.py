from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from tests.support.models import logistic, table_settings
from xdl_monitor.audit.in_memory import load_from_memory


def weeks(count, rows_per_week=200):
    rng, rows = np.random.default_rng(0), count * rows_per_week
    times = pd.Timestamp("2026-01-05") + pd.to_timedelta(np.arange(rows) * 7 / rows_per_week, "D")
    data = pd.DataFrame({"a": rng.normal(size=rows), "at": times})
    return data.assign(weather=rng.normal(size=366)[times.dayofyear], y=(data.a > 0).astype(int))


def load(reference):
    settings = table_settings(
        reference, features=["a", "weather"], label="y", traffic={"time": "at"}
    )
    return load_from_memory(logistic(a=1, weather=1), weeks(1), settings, reference=reference)


def test_a_reference_is_read_whole_with_its_outcomes_and_cut_into_windows():
    inputs = load(weeks(10))

    reference = inputs.labelled_reference.tested
    assert (reference.outcomes == (reference.sample.features["a"].cells() > 0)).all()
    assert [len(week.sample) for week in reference.windows(timedelta(days=7))] == [200] * 10
    assert [len(part.sample) for part in reference.windows(timedelta(days=1))][:2] == [115, 114]


def test_a_reference_may_lack_outcomes_and_times():
    inputs = load(weeks(3).drop(columns=["at", "y"]))

    assert (inputs.labelled_reference, inputs.warnings) == (None, ())
    assert inputs.reference.windows(timedelta(days=7)) == []


@pytest.mark.parametrize(
    ("column", "values", "warning"),
    [("at", [1, 2], "times are not used"), ("y", ["cat", "dog"], "outcomes are not used")],
)
def test_a_references_features_are_used_although_another_column_cannot_be(column, values, warning):
    inputs = load(weeks(3).assign(**{column: values * 300}))

    assert len(inputs.reference.sample) == 600
    assert any(warning in text for text in inputs.warnings)


def test_a_column_that_the_day_decides_has_the_error_of_so_many_days():
    traffic = load(weeks(1)).traffic
    weather = traffic.sample.features["weather"].cells()

    error = traffic.error((weather - weather.mean()) / len(weather))

    assert error == pytest.approx(np.unique(weather).std(ddof=1) / np.sqrt(7), rel=0.05)
    assert [traffic.follows_calendar(feature) for feature in (0, 1)] == [False, True]
