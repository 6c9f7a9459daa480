import numpy as np
import pandas as pd
import pytest

from tests.support.models import assess_with, draws_meeting, measure
from xdl_dashboards.report.html import as_html
from xdl_dashboards.report.outline import audit_document

RNG = np.random.default_rng(0)
HOUSES = pd.DataFrame(
    {
        "garden": RNG.integers(2, size=3000),
        "size": RNG.normal(size=3000),
        "promo": RNG.normal(size=3000),
    }
)


def price(frame):
    return 300_000 + 80_000 * frame.garden + 20_000 * frame["size"] + 6000 * frame.promo


def audit(data=HOUSES, **sections):
    return assess_with(price, data, model_settings={"output": "value"}, **sections)


def test_lime_explains_the_value_in_its_own_units():
    for explanation in audit(explain={"rows": 20}).explanations:
        house = HOUSES.loc[int(explanation.row)]
        assert explanation.prediction == pytest.approx(price(house))
        assert explanation.weights[0].weight == pytest.approx(
            80_000 * (2 * house.garden - 1), rel=0.02
        )


def test_anchors_hold_the_value_within_their_band():
    result = audit(anchors={"rows": 40, "band": 25_000})

    certified = [anchor for anchor in result.anchors if anchor.is_certified]
    assert len(certified) >= 36
    for anchor in certified:
        low, high = anchor.band
        assert high - low == pytest.approx(50_000)
        assert low <= anchor.prediction <= high
        draws = draws_meeting(HOUSES, anchor.conditions, 10_000, np.random.default_rng(1))
        assert price(draws).between(low, high).mean() >= 0.95
    assert "raises the value" in as_html(audit_document(result))


def test_a_shortcut_in_a_regression():
    sold = HOUSES.assign(y=price(HOUSES.assign(promo=0)) + RNG.normal(0, 10_000, 3000))

    result = audit(sold, label="y", checks={}, policy={"protected": ["garden"]})

    assert [(finding.kind, finding.subject) for finding in result.findings] == [
        ("shortcut", "promo"),
        ("confounding", "garden"),
        ("disparity", "garden"),
        ("leak", "garden"),
    ]
    assert measure(result, "shortcut", "support", "size").value == pytest.approx(1, abs=0.05)
