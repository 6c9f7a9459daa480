"""Findings as a newcomer reads them: a title, then their own classes, groups and units."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tests.support.models import two_classes
from xdl_monitor import assess
from xdl_monitor.checks.registry import check_classes
from xdl_monitor.results.wording import class_label


def customers(seed, promo_effect):
    """The model's classes are 0 and 1, and the outcomes No and Yes."""
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"usage": rng.normal(size=3000), "promo. code": rng.integers(0, 2, 3000)})
    chances = expit(rows.usage + promo_effect * (2 * rows["promo. code"] - 1))
    gender, senior = rng.integers(0, 2, (2, 3000))
    rows["usage"] += 2 * (gender == senior) - 1  # each attribute is fair by itself
    churn = np.where(rng.random(3000) < chances, "Yes", "No")
    return rows.assign(churn=churn, gender=gender, senior=senior)


def model(rows):
    return two_classes(expit(rows.usage + 2 * (2 * rows["promo. code"] - 1)))


NOW, THEN = customers(0, promo_effect=0), customers(1, promo_effect=2)


@pytest.fixture(scope="module")
def findings():
    settings = {
        "traffic": {"features": ["usage", "promo. code"], "label": "churn"},
        "policy": {"protected": ["gender", "senior"]},
        "explain": {"rows": 0},
        "anchors": {"rows": 0},
        "checks": {"only": ["shortcut", "disparity"]},
    }
    return {f.kind: f for f in assess(model, NOW, settings, reference=THEN).all_findings()}


def test_a_shortcut_is_told_by_its_real_gap_now_and_then(findings):
    def gap(rows):
        rates = (rows.churn == "Yes").groupby(rows["promo. code"]).mean()
        return round(100 * (rates[1] - rates[0]))

    finding = findings["shortcut"]
    assert finding.title == "promo. code has stopped predicting churn."
    assert finding.body.startswith(
        f"In the reference, the rate of churn = Yes was {gap(THEN)} points higher in rows where "
        "promo. code is 1 than in rows where promo. code is 0. Now there is no clear gap"
    )


def test_a_regression_says_what_counts_as_a_changed_prediction():
    def predict(rows):
        return (1000 * rows.usage + 4000 * rows.promo).to_numpy()

    rows = promoted(0, 0, 0, is_regression=True)
    settings = {
        "model": {"output": "value"},
        "traffic": {"features": ["usage", "promo"]},
        "policy": {"forbidden": ["promo"]},
        "explain": {"rows": 0},
        "anchors": {"rows": 0},
        "checks": {"only": ["forbidden"]},
    }
    (finding,) = assess(predict, rows, settings).findings

    assert f"would change by more than {predict(rows).std() / 20:.0f}" in finding.summary


def promoted(seed, effect, offset, is_regression):
    """Return rows in which `promo` has this effect, and lowers `usage` by `offset`."""
    rng = np.random.default_rng(seed)
    promo = rng.integers(0, 2, 1500)
    usage = rng.normal(size=len(promo)) - offset * (promo - 0.5)
    margin = usage + effect * (promo - 0.5)
    y = margin + rng.logistic(size=len(promo))
    return pd.DataFrame({"usage": usage, "promo": promo, "y": y if is_regression else y > 0})


@pytest.mark.parametrize("is_regression", [False, True])
@pytest.mark.parametrize(
    ("effect", "offset", "has_reference", "title", "words"),
    [
        (1.2, 0, True, "predicts the outcome less well", r"Now it is only [\d.]+( points)? higher"),
        # The model's mean prediction is then the same with and without promo.
        (
            -2,
            4,
            True,
            "now predicts the outcome the wrong way",
            r"Now it is [\d.]+( points)? lower",
        ),
        (-2, 0, False, "does not predict", r"In fact it is [\d.]+( points)? lower"),
    ],
)
def test_a_shortcuts_figures_agree_with_its_title(
    effect, offset, has_reference, title, words, is_regression
):
    def predict(rows):
        margin = (rows.usage + 4 * (rows.promo - 0.5)).to_numpy()
        return margin if is_regression else two_classes(expit(margin))

    settings = {
        "traffic": {"features": ["usage", "promo"], "label": "y"},
        "explain": {"rows": 0},
        "anchors": {"rows": 0},
        "checks": {"only": ["shortcut"]},
    }
    reference = promoted(1, 4, 0, is_regression) if has_reference else None
    rows = promoted(0, effect, offset, is_regression)

    (finding,) = assess(predict, rows, settings, reference=reference).findings

    assert finding.title.startswith(f"promo {title}")
    assert re.search(words, finding.body)
    assert "higher in rows where promo is 1 than" in finding.body
    assert not re.search(r"[-−]\d", finding.summary)


def test_the_decisions_that_rest_on_a_feature_are_one_figure(findings):
    finding = findings["shortcut"]
    assert f"Without it, {finding.impact.decisions:.0%} of decisions would" in finding.summary


def test_crossed_groups_are_named_by_their_columns(findings):
    finding = findings["disparity"]
    assert finding.subject == "gender × senior"
    assert "×" not in finding.summary
    assert re.search("with gender = [01] and senior = [01]", finding.body)


@pytest.mark.parametrize(
    ("name", "outcome", "label"),
    [("1", "default", "default = 1"), ("1", None, "class 1"), ("spam", "kind", "“spam”")],
)
def test_a_class_is_never_a_bare_number(name, outcome, label):
    assert class_label(name, outcome) == label


def test_every_measure_says_which_direction_is_bad():
    told = re.compile(r"(is|are) (bad|suspect|for information)|High means")
    checks = check_classes().values()
    untold = [m for check in checks for m, text in check.glossary.items() if not told.search(text)]
    assert untold == []
