"""One cause gives one finding, with its effects under it."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tests.support.models import assess_with, logistic
from tests.support.results import found
from xdl_monitor import InputError
from xdl_monitor.results import AuditResult, Condition, Impact
from xdl_monitor.results.causes import fold_effects

UNITS = found("inputs", "income", decisions=0.2, measure="changed_units")
LOOSE = found("inputs", "promo", decisions=0.1, measure="broken_ties")
SHORTCUT = found("shortcut", "promo", decisions=0.1, loss=0.1)
DROP = found("performance", "model", loss=0.5)


def tree(*findings):
    """Return the ids of each cause's effects, which must not depend on the findings' order."""
    trees = [
        {cause.id: [effect.id for effect in cause.effects] for cause in fold_effects(order)}
        for order in permutations(findings)
    ]
    assert all(other == trees[0] for other in trees)
    return trees[0]


def segment(column, loss):
    conditions = (Condition(feature=column, op=">", value=1),)
    return found("segments", f"high {column}", loss=loss, about="segment", conditions=conditions)


@pytest.mark.parametrize(
    ("cause", "effect"),
    [
        (UNITS, segment("income", 0.3)),
        (SHORTCUT, segment("promo", 0.1)),
        (segment("promo", 0.4), SHORTCUT),
        (segment("age", 0.4), DROP),
        (found("inputs", "image", decisions=0.01, about="input"), segment("image brightness", 0.4)),
        (segment("image brightness", 0.4), found("shortcut", "top", loss=0.3, about="region")),
    ],
)
def test_a_segment_is_a_cause_or_an_effect_by_which_accounts_for_more(cause, effect):
    assert tree(cause, effect) == {cause.id: [effect.id]}


@pytest.mark.parametrize("pair", [(segment("age", 0.05), DROP), (segment("age", 0.4), SHORTCUT)])
def test_a_segment_stays_apart_from_what_is_of_another_size(pair):
    assert tree(*pair) == {finding.id: [] for finding in pair}


def test_a_broken_column_explains_what_follows_from_it():
    swapped = UNITS.model_copy(update={"related": ("debt",)})
    effects = [
        found("shortcut", "debt"),
        DROP,
        found("shortcut", "promo", "warning", decisions=0.015),
        found("drift", "age", "info"),
    ]

    assert tree(swapped, *effects) == {UNITS.id: [effect.id for effect in effects]}


@pytest.mark.parametrize(
    "findings",
    [
        (UNITS, SHORTCUT),  # too large to be collateral
        (UNITS, found("inputs", "debt", decisions=0.2, measure="filled_values")),
        (SHORTCUT, found("shortcut", "debt", decisions=0.01)),
        (found("inputs", "income", "warning", decisions=0.01), DROP),
        (found("inputs", "income", "warning"), found("performance", "model")),
        (found("leak", "promo", "info"), SHORTCUT),
        (found("shortcut", "promo", "info", decisions=0.5), DROP),
        (found("leak", "income"), SHORTCUT),
        *((UNITS, found(kind, "income")) for kind in ("forbidden", "proxy", "leak")),
        *((UNITS, found(kind, "model")) for kind in ("replay", "faithfulness", "disparity")),
        (found("forbidden", "promo"), found("proxy", "promo", qualifier="sex")),
    ],
)
def test_what_another_does_not_explain_stays_a_finding(findings):
    assert tree(*findings) == {finding.id: [] for finding in findings}


@pytest.mark.parametrize("forbidden", [[], ["race"]])
def test_an_attribute_whose_dummies_are_inputs_is_one_finding(forbidden):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=300), "race": rng.choice(list("abc"), 300)})
    data = data.join(pd.get_dummies(data.race, prefix="race", dtype=float))

    def model(rows):
        favoured = expit(rows.x + 3 * (rows.race_a - rows.race_b))
        return np.column_stack([1 - favoured, favoured])

    result = assess_with(
        model,
        data,
        features=["x", "race_a", "race_b", "race_c"],
        policy={"protected": ["race"], "forbidden": forbidden},
        checks={"only": ["forbidden", "proxy", "confounding"]},
    )

    (finding,) = result.findings
    assert finding.kind == ("forbidden" if forbidden else "confounding")
    assert sum("one of the model's inputs" in f.summary for f in result.all_findings()) == 1


def test_a_large_fault_explains_any_loss_of_a_very_accurate_model():
    assert tree(UNITS, found("performance", "model", loss=800)) == {UNITS.id: [DROP.id]}


def test_a_critical_column_explains_a_loss_out_of_proportion_to_the_decisions_changed():
    column = found("inputs", "income", decisions=0.051)

    assert tree(column, found("performance", "model", loss=0.9)) == {column.id: [DROP.id]}


def test_a_collapse_is_not_put_down_to_segments_or_words_that_hold_little_of_it():
    collapse = found("performance", "model", loss=1.9, interval=(1.4, 2.4))
    pocket = segment("age", 0.1).model_copy(
        update={"impact": Impact(decisions=0.11, loss_added=0.1)}
    )
    words = [found("shortcut", word, "warning", decisions=0.04, about="word") for word in "abc"]

    assert tree(collapse, pocket)[DROP.id] == []
    assert tree(collapse, *words)[DROP.id] == []


def test_a_fault_need_explain_only_the_loss_that_is_certain():
    slight = found("inputs", "income", "warning", decisions=0.03)
    rough = found("performance", "model", loss=0.5, interval=(0.1, 1.0))

    assert tree(slight, rough) == {slight.id: [DROP.id]}
    assert tree(slight, DROP) == {slight.id: [], DROP.id: []}


def test_a_column_that_changes_most_decisions_explains_a_shortcut_that_sways_half_as_many():
    stuck = found("inputs", "age", decisions=0.9)
    bystander = found("shortcut", "job", "warning", decisions=0.45, loss=0.02)

    assert tree(stuck, bystander) == {stuck.id: [bystander.id]}


def test_effects_of_an_effect_are_listed_under_the_first_cause():
    assert tree(found("leak", "promo"), SHORTCUT, DROP) == {"leak:promo": [DROP.id, SHORTCUT.id]}


def test_columns_that_break_alike_are_one_outage_whose_harms_add_up():
    names = "age", "debt", "income"
    columns = [found("inputs", name, "warning", loss=0.1) for name in names]
    effects = [DROP, found("shortcut", "income", "warning")]

    assert tree(columns[0], DROP) == {"inputs:age": [], DROP.id: []}
    assert list(tree(*columns, *effects)) == ["inputs:age"]
    (outage,) = fold_effects([*columns, *effects])
    assert (outage.related, outage.severity) == (("debt", "income"), "critical")


def test_a_marker_that_came_loose_is_a_shortcut_once_outcomes_show_it():
    assert tree(LOOSE, SHORTCUT, DROP) == {SHORTCUT.id: [DROP.id, LOOSE.id]}
    assert tree(LOOSE, found("shortcut", "promo", "info")) == {LOOSE.id: [SHORTCUT.id]}


def test_an_attribute_that_is_an_input_is_reported_once():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"income": rng.normal(size=400), "sex": rng.choice([-1, 1], 400)})

    result = assess_with(
        logistic(income=1, sex=1),
        data,
        features=["income", "sex"],
        policy={"forbidden": ["sex"], "protected": ["sex"]},
        checks={"only": ["forbidden", "proxy", "confounding"], "confounding": {"generators": 3}},
    )

    (finding,) = AuditResult.model_validate_json(result.canonical_json()).findings
    assert (finding.kind, [e.kind for e in finding.effects]) == ("forbidden", ["confounding"])
    assert {check.name: check.status for check in result.checks}["confounding"] == "flagged"


def test_an_unknown_severity_is_refused():
    with pytest.raises(InputError, match=r"'warn' is not a severity. .*'warning'"):
        UNITS.is_at_least("warn")


@pytest.mark.parametrize(
    ("break_in", "expected"),
    [
        (lambda rows: rows.assign(income=100 * rows.income), {"inputs": "income"}),
        (
            lambda rows: rows.assign(income=100 * rows.income, debt=100 * rows.debt),
            {"inputs": "debt"},
        ),
        (lambda rows: rows.assign(income=rows.income[::-1].to_numpy()), {"shortcut": "income"}),
    ],
    ids=["units", "outage", "came loose"],
)
def test_one_fault_in_real_traffic_is_one_finding(break_in, expected):
    rng = np.random.default_rng(0)
    wealth = rng.normal(size=3000)
    rows = pd.DataFrame(
        {name: wealth + rng.normal(size=3000) for name in ("income", "debt", "age")}
    )
    rows["y"] = (rng.random(3000) < expit(2 * rows.income - rows.debt)).astype(int)

    result = assess_with(
        logistic(income=2, debt=-1, age=0),
        break_in(rows[:1500]),
        reference=rows[1500:],
        label="y",
        checks={"only": ["inputs", "shortcut", "performance"]},
    )

    (finding,) = result.findings
    assert {finding.kind: finding.subject} == expected
    assert "performance" in [effect.kind for effect in finding.effects]
    is_misjoined = finding.kind == "shortcut"
    assert finding.title.endswith("may be on the wrong rows.") == is_misjoined
    assert finding.advice.startswith("Check the join that gives rows their income") == is_misjoined
