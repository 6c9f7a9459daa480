"""Baselines of texts and images: ordinary weeks and other mixes of classes are no fault."""

import numpy as np
import pandas as pd
import pytest

from tests.support.models import check_named, counting, reviews
from xdl_monitor import assess

START = pd.Timestamp("2026-03-01", tz="UTC")
MODEL = counting(good=1.5, bad=-1.5, offer=2)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def audit(traffic, reference, check, model=MODEL):
    columns = {"label": "y" if "y" in traffic else None, "time": "at", "window": "7d"}
    settings = {
        "traffic": {"kind": "text", "features": ["text"], **columns},
        "checks": {"only": [check]},
        "explain": {"rows": 0},
        "anchors": {"rows": 0},
        "summaries": {"prototypes": 0},
    }
    result = assess(model, traffic, settings, reference=reference)
    assert not result.failures
    return result


def weeks(rng, offer_rates, size=300):
    """Return a week of reviews for each rate, which is the share that mention an offer."""
    has_offer = rng.random(size * len(offer_rates)) < np.repeat(offer_rates, size)
    texts = reviews(len(has_offer), rng, length=2)
    times = START + pd.to_timedelta(np.arange(len(texts)) / size * 7, "D")
    return pd.DataFrame(
        {"text": np.char.add(texts, np.where(has_offer, " offer", "")), "at": times}
    )


def test_the_weeks_of_a_reference_show_what_is_ordinary_and_cost_no_queries(rng):
    reference, traffic = weeks(rng, [0, 0, 0, 0.9] * 2), weeks(rng, [0.9])

    with_weeks = audit(traffic, reference, "drift")
    as_one = audit(traffic, reference.drop(columns="at"), "drift")

    assert [finding.subject for finding in as_one.findings] == ["offer"]
    assert check_named(with_weeks, "drift").status != "flagged"
    assert with_weeks.cost["drift"].queries == as_one.cost["drift"].queries
