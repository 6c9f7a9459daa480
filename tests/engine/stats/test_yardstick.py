import numpy as np
import pytest

from xdl_monitor.results import Estimate
from xdl_monitor.stats.yardstick import Scatter, Yardstick, mean_of


def yardstick_of(values, error):
    windows = [Estimate(value, error) for value in values]
    scatter = Scatter.over_time(windows, range(len(windows)))
    return Yardstick(mean_of(windows[:4]), 4, [scatter], "", is_reference=False)


def test_without_other_windows_the_interval_is_the_normal_one():
    yardstick = Yardstick(Estimate(1, 0.3), 1, [], "", is_reference=True)

    change, interval = yardstick.change(Estimate(3, 0.4), 0.05)

    assert (change, *interval) == pytest.approx((2, 2 - 1.96 * 0.5, 2 + 1.96 * 0.5), abs=1e-3)


@pytest.mark.parametrize("spread", [0, 1, 5])
def test_an_ordinary_window_is_seldom_outside_however_much_windows_vary(spread):
    rng, misses = np.random.default_rng(0), 0
    for _ in range(2000):
        *earlier, now = rng.normal(0, np.hypot(1, spread), 21)
        _, (low, high) = yardstick_of(earlier, 1).change(Estimate(now, 1), 0.05)
        misses += not low <= 0 <= high

    assert 0.02 < misses / 2000 < 0.07


def test_a_steady_drift_does_not_widen_the_yardstick():
    yardstick = yardstick_of(np.arange(20.0), 1)

    assert yardstick.spread == 0
    assert yardstick.change(Estimate(20, 1), 0.001)[1][0] > 14


def test_the_seasons_of_a_reference_are_ordinary():
    year = [Estimate(np.sin(week / 52 * 2 * np.pi), 0.01) for week in range(52)]
    level = Estimate(0, 0.01)

    yardstick = Yardstick(level, 52, [Scatter.around(level, year)], "", is_reference=True)

    assert yardstick.spread == pytest.approx(np.sqrt(0.5), abs=0.01)
