"""The picture of a shortcut: outcomes against predictions by its value, then and now."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

from tests.support.checks import run_check
from tests.support.models import assess_with, two_classes
from xdl_monitor.checks.shortcut import Shortcut

ROWS = 4000


def referrals(seed, *, holds=True):
    """The outcome is 1 for 80% of partners' rows and 20% of the web's or, later, half of each."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=ROWS)
    is_partner = rng.random(ROWS) < (0.2 + 0.6 * y if holds else 0.5)
    data = pd.DataFrame(y[:, None] - 0.5 + rng.normal(size=(ROWS, 5)), columns=list("abcde"))
    data["channel"] = np.where(is_partner, "partner", "web")
    data.loc[:8, "channel"] = "rare"
    return data.assign(y=y)


def model(frame):
    push = np.where(frame.channel == "partner", 1, -1) * np.log(4)
    return two_classes(expit(frame[list("abcde")].sum(axis=1) + push))


def actual(period):
    return [point.actual for point in period.points]


@pytest.mark.parametrize("baseline", ["reference", "audit", None])
def test_outcomes_followed_the_values_then_and_do_not_now(baseline):
    options = {"reference": referrals(1)} if baseline == "reference" else {}
    if baseline == "audit":
        options["history"] = [
            assess_with(model, referrals(1), label="y", checks={"only": ["shortcut"]})
        ]
    data = referrals(2, holds=False)

    (picture,) = run_check(Shortcut, model, data, label="y", **options).evidence

    *then, now = picture.periods
    assert (picture.subject, picture.outcome) == ("channel", "y = 1")
    assert picture.values == ("web", "partner")  # nine rows are too few to be named
    assert [actual(p) for p in then] == [pytest.approx([0.2, 0.8], abs=0.03)] * bool(baseline)
    web = data[data.channel == "web"]
    assert now.points[0].actual == pytest.approx(web.y.mean())
    assert now.points[0].predicted == pytest.approx(model(web)[:, 1].mean())
    assert np.ptp(now.points[0].interval) == pytest.approx(2 * 0.98 / len(web) ** 0.5, rel=0.05)


def test_without_outcomes_the_other_features_stand_in():
    now, then = (referrals(s, holds=s == 1).drop(columns="y") for s in (2, 1))

    (picture,) = run_check(Shortcut, model, now, reference=then).evidence

    gaps = [np.diff(actual(period)).item() for period in picture.periods]
    assert picture.against == "other_features"
    assert gaps[0] > 0.1
    assert gaps[1] == pytest.approx(0, abs=0.03)


def test_a_regression_is_shown_in_round_ranges_that_the_first_audit_chose():
    def prices(seed, effect):
        rng = np.random.default_rng(seed)
        data = pd.DataFrame({"a": rng.normal(0, 30, ROWS), "area": rng.uniform(0, 100, ROWS)})
        y = data.a + effect * data.area + rng.normal(0, 5, ROWS)
        return data.assign(y=y, area=data.area.where(data.index % 20 > 0))

    def price(frame):
        return (frame.a + frame.area.fillna(50)).to_numpy()

    first = assess_with(price, prices(1, 1), label="y", checks={"only": ["shortcut"]})

    (picture,) = run_check(Shortcut, price, prices(2, 0), label="y", history=[first]).evidence

    then, now = picture.periods
    assert (picture.outcome, picture.is_share) == ("y", False)
    assert (picture.values[0], picture.values[-1]) == ("up to 20", "(missing)")
    assert "." not in "".join(picture.values)
    assert actual(then) == pytest.approx([10, 30, 50, 70, 90, 50], abs=6)
    assert actual(now) == pytest.approx([0] * 6, abs=6)


def test_of_many_classes_the_one_that_the_feature_moves_is_shown_and_no_id_is_named():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"a": rng.normal(size=ROWS), "shop": rng.integers(40, size=ROWS)})
    chances = softmax(np.outer(data.a, [1.5, -1.5, 0]), axis=1)
    data["y"] = (chances.cumsum(axis=1) < rng.random((ROWS, 1))).sum(axis=1)
    data["shop"] = "shop " + data.shop.astype(str)

    def scores(frame):
        push = np.where(frame.shop.str[-1].astype(int) % 2, 3, -3)
        return softmax(np.outer(frame.a, [1.5, -1.5, 0]) + np.outer(push, [0, 0, 1]), axis=1)

    (picture,) = run_check(Shortcut, scores, data, label="y").evidence

    assert picture.values == ("it points away from y = 2", "it points to y = 2")
