"""The shortcut check tells a feature that broke from one that never helped."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from tests.support.checks import flagged, run_check
from tests.support.models import assess_with, check_named, logistic, measure_of, two_classes
from xdl_monitor.checks.shortcut import Shortcut

MODEL = logistic(a=1, b=1, marker=1)
FEATURES = ["a", "b", "marker"]


def loans(seed, effect=1.0, rows=2000):
    """Independent features, of which the marker has this true effect on the log-odds."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(rows, 3)), columns=FEATURES)
    return data.assign(y=1 * (rng.random(rows) < expit(data.a + data.b + effect * data.marker)))


def signs(seed, rows=2000):
    """Features that are each a noisy sign of the outcome, so that `MODEL` is exact."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=rows)
    return pd.DataFrame(y[:, None] - 0.5 + rng.normal(size=(rows, 3)), columns=FEATURES).assign(y=y)


def misjoined(data, column):
    return data.assign(**{column: np.roll(data[column], 1)})


def audit(data, model=MODEL, **options):
    return run_check(Shortcut, model, data, label="y", **options)


def earlier(data, **options):
    return assess_with(MODEL, data, checks={"only": ["shortcut"]}, **options)


def severities(outcome):
    return {flag.measure.subject: flag.severity for flag in outcome.flags}


@pytest.mark.parametrize("rows", [150, 2000])
def test_a_marker_that_the_reference_bore_out_has_broken(rows):
    outcome = audit(loans(1, effect=0), reference=loans(2, rows=rows))

    assert severities(outcome) == {"marker": "critical"}
    assert outcome.flags[0].summary.startswith("marker has stopped predicting the outcome.")


@pytest.mark.parametrize("has_reference", [True, False])
def test_a_costly_marker_is_named_though_the_other_features_are_worth_even_less(has_reference):
    def rows(seed, share_flipped):
        rng = np.random.default_rng(seed)
        data = pd.DataFrame(rng.normal(size=(4000, 2)), columns=["a", "b"])
        y = rng.random(4000) < expit(0.15 * (data.a + data.b))
        return data.assign(marker=2.0 * (y ^ (rng.random(4000) < share_flipped)) - 1, y=1 * y)

    # Outcomes bear out 18% of the marker's weight and 15% of the others', so support is near 1.
    model = logistic(a=1, b=1, marker=np.log(9))
    outcome = audit(rows(1, 0.4), model, reference=rows(2, 0.1) if has_reference else None)

    assert severities(outcome)["marker"] == "critical"
    assert not has_reference or severities(outcome).get("a", "info") == "info"


@pytest.mark.parametrize(
    ("effect", "status", "named"), [(0, "flagged", ["marker"]), (1, "inconclusive", [])]
)
def test_a_marker_breaks_though_no_score_reaches_the_cut_off(effect, status, named):
    def rare(seed, effect):
        data = loans(seed, rows=5000)
        chances = expit(0.5 * (data.a + data.b + effect * data.marker) - 2.5)
        return data.assign(y=1 * (np.random.default_rng(seed + 10).random(5000) < chances))

    def model(frame):
        return two_classes(expit(0.5 * (frame.a + frame.b + frame.marker) - 2.5))

    outcome = audit(rare(1, effect), model, reference=rare(2, 1))

    assert (outcome.status, flagged(outcome)) == (status, named)


def test_a_marker_that_never_helped_is_only_information():
    outcome = audit(loans(1, effect=0), reference=loans(2, effect=0))

    assert (outcome.status, severities(outcome)) == ("passed", {"marker": "info"})


@pytest.mark.parametrize(("weight", "severity"), [(0.7, "warning"), (2, "critical")])
def test_with_no_baseline_a_shortcut_is_critical_only_if_it_clearly_costs(weight, severity):
    outcome = audit(loans(1, effect=0), logistic(a=1, b=1, marker=weight))

    assert severities(outcome) == {"marker": severity}


def test_the_harm_is_what_retraining_without_the_feature_would_save():
    data = loans(1, effect=0, rows=5000)

    (flag,) = audit(data).flags

    def brier(model):
        return np.mean((model(data)[:, 1] - data.y) ** 2)

    assert flag.impact.loss_added == pytest.approx(
        brier(MODEL) / brier(logistic(a=1, b=1)) - 1, abs=0.02
    )


def test_a_word_in_half_of_the_texts_is_named_though_removing_it_would_not_help():
    rng = np.random.default_rng(0)
    words = rng.choice(["good", "poor"], 1000), rng.choice(["promo", "plain"], 1000)
    texts = pd.DataFrame({"text": list(map(" ".join, zip(*words, strict=True)))})
    texts["y"] = 1 * (rng.random(1000) < np.where(words[0] == "good", 0.8, 0.2))

    def model(texts):
        return two_classes(expit([2.8 * ("good" in t) + 3 * ("promo" in t) - 2.9 for t in texts]))

    assert flagged(audit(texts, model, traffic={"kind": "text"})) == ["promo"]


def test_earlier_audits_are_a_baseline():
    outcome = audit(loans(1, effect=0), history=[earlier(loans(2), label="y")])

    assert severities(outcome) == {"marker": "critical"}


def test_earlier_audits_do_not_excuse_a_shortcut_that_was_broken_from_the_start():
    # Had the first audit had more rows, it would have raised the finding itself.
    first = earlier(loans(2, effect=0), label="y").model_copy(update={"findings": ()})

    assert severities(audit(loans(1, effect=0), history=[first])) == {"marker": "critical"}


def test_a_feature_between_broken_and_sound_neither_raises_a_finding_nor_resolves_one():
    outcome = audit(loans(1, effect=0.55, rows=5000), reference=loans(2, rows=5000))

    assert measure_of(outcome, "support", "marker").verdict == "inconclusive"
    assert (flagged(outcome), outcome.exempt["support"]) == ([], [])


@pytest.mark.parametrize(
    "estimator",
    [RandomForestClassifier(30, random_state=0), DecisionTreeClassifier(random_state=0)],
)
def test_fitting_noise_is_no_shortcut_even_against_the_training_rows(estimator):
    train, sound = loans(2, effect=0, rows=1500), loans(1, effect=0)
    model = estimator.fit(train[FEATURES], train.y).predict_proba

    assert flagged(audit(sound, model)) == flagged(audit(sound, model, reference=train)) == []


def test_a_tree_that_answers_only_0_or_1_has_its_broken_marker_named():
    train = signs(2)
    model = DecisionTreeClassifier(random_state=0).fit(train[FEATURES], train.y).predict_proba

    assert flagged(audit(misjoined(signs(1), "marker"), model, reference=train)) == ["marker"]


def offsetting(seed):
    """Charges grow with tenure, and their effect partly offsets that of tenure."""
    rng = np.random.default_rng(seed)
    tenure, other = rng.normal(size=(2, 3000))
    data = pd.DataFrame(
        {"tenure": tenure, "charges": tenure + rng.normal(0, 0.4, 3000), "b": other}
    )
    return data.assign(y=1 * (rng.random(3000) < expit(2.5 * tenure - data.charges + other)))


@pytest.mark.parametrize("reference", [None, offsetting(2)], ids=["no baseline", "reference"])
def test_a_correlated_feature_is_not_blamed_beside_the_culprit(reference):
    model = logistic(tenure=2.5, charges=-1, b=1)

    outcome = audit(misjoined(offsetting(1), "tenure"), model, reference=reference)

    assert measure_of(outcome, "support", "charges").interval[1] < 0.5
    assert flagged(outcome) == ["tenure"]


def test_a_feature_that_comes_loose_at_no_cost_is_only_information():
    model = logistic(a=1, b=1, marker=0.06)

    outcome = audit(misjoined(signs(1), "marker"), model, reference=signs(2))

    assert severities(outcome) == {"marker": "info"}
    assert "what the model expects" not in outcome.flags[0].summary


@pytest.mark.parametrize(("days", "subjects"), [(7, []), (100, ["marker"])])
def test_a_feature_that_follows_the_calendar_is_judged_only_over_many_days(days, subjects):
    data = loans(1, effect=0)
    day = np.arange(len(data)) % days
    data["marker"] = np.random.default_rng(0).normal(size=days)[day] * 1.5
    data["at"] = pd.Timestamp("2026-01-01") + pd.to_timedelta(day, unit="D")

    outcome = audit(data, features=FEATURES, traffic={"time": "at", "window": "100d"})

    assert flagged(outcome) == subjects


def test_nothing_is_tested_if_all_that_the_model_relies_on_needs_more_days():
    data = loans(1, effect=0)
    day = np.arange(len(data)) % 7
    data["marker"] = day - 3.0
    data["at"] = pd.Timestamp("2026-01-01") + pd.to_timedelta(day, unit="D")

    outcome = audit(data, logistic(marker=1), features=FEATURES, traffic={"time": "at"})

    assert outcome.reason.startswith("Nothing was tested: the window has too few days")


def test_the_early_warning_works_from_an_earlier_audit():
    first, traffic = earlier(signs(2)[FEATURES]), signs(1)[FEATURES]

    sound = run_check(Shortcut, MODEL, traffic, history=[first])
    broken = run_check(Shortcut, MODEL, misjoined(traffic, "marker"), history=[first])

    assert (check_named(first, "shortcut").status, sound.status) == ("skipped", "passed")
    assert severities(broken) == {"marker": "warning"}


def test_a_narrower_population_raises_no_early_warning():
    def customers(seed):
        rng = np.random.default_rng(seed)
        size, noise = rng.normal(size=20_000), rng.normal(size=(2, 20_000))
        return pd.DataFrame({"a": size, "b": size + noise[0], "marker": size + noise[1]})

    # Among customers of one size, the other two features have nothing in common.
    outcome = run_check(Shortcut, MODEL, customers(1).query("abs(a) < 0.1"), reference=customers(2))

    assert measure_of(outcome, "agreement", "marker").value < 0.2
    assert flagged(outcome) == []


def test_a_weak_tie_that_fades_is_a_change_of_season_however_many_rows_show_it():
    model, sample = logistic(a=1, b=1, marker=0.2), {"sample": 20_000}
    then, now = loans(2, effect=0.2, rows=20_000), loans(1, effect=0, rows=20_000)

    outcome = audit(now, model, reference=then, traffic=sample)

    assert measure_of(outcome, "support", "marker").interval[1] < 0.5
    assert (outcome.status, flagged(outcome)) == ("passed", [])
