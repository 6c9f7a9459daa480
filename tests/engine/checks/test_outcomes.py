"""Outcomes as they really come: late, rare, lopsided, repeated, or not yet at all."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

from tests.support.checks import flagged, run_check
from tests.support.models import assess_with, logistic, measure, measure_of
from xdl_monitor import InputError
from xdl_monitor.checks.shortcut import Shortcut

FEATURES = ["a", "b", "marker"]


def loans(rows, base=0.0, marker_effect=0.0, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(rows, 3)), columns=FEATURES).assign(one=1.0)
    truth = expit(base + data.a + data.b + marker_effect * data.marker)
    return data.assign(y=(rng.random(rows) < truth) * 1.0)


def audit(data, base=0.0, label="y", **sections):
    model = logistic(a=1, b=1, marker=1, one=base)
    return run_check(Shortcut, model, data, features=[*FEATURES, "one"], label=label, **sections)


def test_late_outcomes_are_joined_by_id_and_read_only_once_they_are_final(tmp_path):
    data = loans(8000, marker_effect=1).assign(
        id=[f"L{n}" for n in range(8000)], at=pd.date_range("2026-01-01", periods=8000, freq="5min")
    )
    # The newest loans are on record as repaid, but only because they have had no time to fail.
    recorded = data.assign(y=data.y.where(data.index < 5000, (data.a > 0) * 1.0))
    stale = recorded[:3000].assign(y=1 - recorded.y)
    pd.concat([stale, recorded[::-1]])[["y", "id"]].to_csv(tmp_path / "outcomes.csv", index=False)
    labels = {"source": tmp_path / "outcomes.csv", "column": "y"}

    def audited(**delay):
        return audit(
            data.drop(columns="y"),
            label=None,
            labels=labels | delay,
            traffic={"id": "id", "time": "at"},
        )

    assert "marker" in flagged(audited())
    matured = audited(delay="14d")
    assert (matured.status, "2,016 rows with outcomes from 2026-01-07" in matured.reason) == (
        "passed",
        True,
    )
    assert "old enough" in audited(delay="90d").reason
    with pytest.raises(InputError, match=r"traffic\.id"):
        audit(data, labels=labels)


def test_a_rare_outcome_is_sampled_by_outcome():
    data = loans(60_000, base=-5.5)

    result = assess_with(
        logistic(a=1, b=1, marker=1, one=-5.5),
        data,
        label="y",
        model_settings={"threshold": 0.01},
        traffic={"sample": 2000},
        checks={"only": ["shortcut"]},
    )

    assert data.y.mean() * 2000 < 30
    assert [finding.subject for finding in result.findings] == ["marker"]
    assert measure(result, "shortcut", "support", "a").verdict == "passed"
    assert result.rows.sampled == 2000


def test_too_few_events_say_roughly_how_many_are_needed():
    outcome = audit(
        loans(3000, base=-4.8, marker_effect=0.8), -4.8, model_settings={"threshold": 0.01}
    )

    assert outcome.status == "inconclusive"
    assert "rows with the outcome y = 1, and it takes about" in outcome.reason


def test_a_cut_off_that_no_row_is_near_is_inconclusive_with_a_hint():
    outcome = audit(loans(5000, base=-6, marker_effect=1), base=-6)

    assert (outcome.status, "set model.threshold" in outcome.reason) == ("inconclusive", True)


def test_outcomes_for_approved_rows_only_are_said_to_be_so():
    data = loans(8000, marker_effect=1)

    outcome = audit(data.assign(y=data.y.where(data.a + data.b + data.marker > 0)))

    assert outcome.status == "passed"
    assert (
        "0% of the rows for which the model predicts y = 0, and for 100% of the others"
        in outcome.reason
    )


def test_repeat_customers_count_once():
    once = loans(1000, marker_effect=1).reset_index(names="customer")
    repeated = once.loc[once.index.repeat(5)]

    def width(data, **traffic):
        return np.diff(measure_of(audit(data, traffic=traffic), "support", "a").interval)

    assert width(repeated, group="customer") == pytest.approx(width(once), rel=0.01)
    assert width(repeated) == pytest.approx(width(once), rel=0.01)
    requests = repeated.assign(request=range(len(repeated)))
    assert width(requests, id="request") == pytest.approx(width(once) / 5**0.5, rel=0.1)


def population(classes, holds, seed):
    """Three features that are each a noisy sign of the class."""
    rng = np.random.default_rng(seed)
    signs = rng.integers(classes, size=(4000, 1)) + rng.normal(size=(4000, 3))
    data = pd.DataFrame(signs, columns=FEATURES)
    return data if holds else data.assign(marker=rng.permutation(data.marker))


@pytest.mark.parametrize("classes", [1, 2, 3], ids=["regression", "two classes", "three classes"])
@pytest.mark.parametrize("holds", [True, False])
def test_without_outcomes_a_reference_gives_early_warning(classes, holds):
    def model(frame):
        total, centres = frame.sum(axis=1).to_numpy()[:, None], np.arange(classes)
        return total if classes == 1 else softmax(total * centres - 1.5 * centres**2, axis=1)

    outcome = run_check(
        Shortcut,
        model,
        population(max(2, classes), holds, seed=1),
        reference=population(max(2, classes), True, seed=2),
        model_settings={"output": "value" if classes == 1 else "auto"},
    )

    assert [(flag.measure.subject, flag.severity) for flag in outcome.flags] == [
        ("marker", "warning")
    ] * (not holds)
    agreement = measure_of(outcome, "agreement", "marker").value
    assert agreement == pytest.approx(int(holds), abs=0.2)


def warn_early(traffic, reference, **settings):
    def model(frame):
        return logistic(a=1, b=1, marker=1)(frame[FEATURES] - 0.5)

    return run_check(Shortcut, model, traffic, reference=reference, **settings)


def test_the_early_warning_needs_features_that_agreed_in_the_reference():
    traffic, reference = (loans(4000, seed=seed)[FEATURES] for seed in (1, 2))

    outcome = warn_early(traffic, reference)

    assert outcome.status == "skipped"
    assert "say too little about each other" in outcome.reason


def test_the_early_warning_needs_thirty_rows_in_the_reference():
    outcome = warn_early(population(2, False, seed=1), population(2, True, seed=2)[:29])

    assert (outcome.status, flagged(outcome)) == ("inconclusive", [])
    assert "at least 30 independent rows" in outcome.reason


def test_the_early_warning_counts_the_features_that_it_cannot_test():
    rng = np.random.default_rng(0)
    traffic, reference = (
        population(2, True, seed).assign(marker=rng.normal(size=4000)) for seed in (1, 2)
    )

    outcome = warn_early(traffic, reference)

    assert [m.subject for m in outcome.measures if m.name == "agreement"] == ["a", "b"]
    assert "1 more can be tested only against outcomes" in outcome.reason


def test_outcomes_that_bear_a_feature_out_overrule_the_early_warning():
    traffic, reference = population(2, False, seed=1), population(2, True, seed=2)
    is_positive = np.random.default_rng(0).random(4000) < expit(traffic.sum(axis=1) - 1.5)

    unlabelled = warn_early(traffic, reference)
    labelled = warn_early(traffic.assign(y=is_positive), reference, label="y")

    assert (flagged(unlabelled), flagged(labelled)) == (["marker"], [])
    assert "marker" in labelled.exempt["agreement"]
