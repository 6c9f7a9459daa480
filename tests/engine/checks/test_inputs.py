"""The inputs check on one window and a reference, in which time plays no part."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tests.support.checks import flagged, run_check
from tests.support.models import assess_with, check_named, logistic, two_classes
from tests.support.results import changed
from xdl_monitor.checks.inputs import InputFaults
from xdl_monitor.checks.inputs.ties import Ties
from xdl_monitor.data.sample import Column
from xdl_monitor.errors import InputError

PLANS = {"basic": -1.0, "plus": 0.0, "pro": 1.0}


def customers(seed, rows=1500):
    """Age goes with income, debt and plan. `score` and `region` go with nothing."""
    rng = np.random.default_rng(seed)
    maturity, *noise = rng.normal(size=(5, rows))
    return pd.DataFrame(
        {
            "age": np.round(45 + 10 * maturity),
            "income": np.exp(10 + 0.4 * maturity + 0.3 * noise[0]),
            "debt": 12 - 2 * maturity + 2 * noise[1],
            "plan": np.array(list(PLANS))[np.digitize(maturity + noise[2], [-0.3, 1])],
            "score": 3 + noise[3],
            "region": rng.choice(["east", "north", "west"], rows, p=[0.5, 0.3, 0.2]),
        }
    )


def model(frame):
    """Ignores `score`, and takes what is missing or unknown as typical."""
    numbers = (frame.age - 45) / 10, frame.income / 25_000 - 1, (12 - frame.debt) / 3
    plan = frame.plan.map(PLANS).astype(float).fillna(0)
    log_odds = sum(number.fillna(0) for number in numbers) + plan + (frame.region == "east")
    return two_classes(expit(log_odds))


REFERENCE, SOUND = customers(0), customers(1)
FIFTH = np.arange(len(SOUND)) % 5 == 0


def inputs(data, options=None, *, reference=REFERENCE, model=model, **settings):
    return run_check(InputFaults, model, data, options, reference=reference, **settings)


def really_changed(traffic):
    return np.mean(model(traffic).argmax(axis=1) != model(SOUND).argmax(axis=1))


def shuffled(*names):
    return {name: np.roll(SOUND[name], 7) for name in names}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"income": SOUND.income * 100}, "income is about 100 times its size"),
        ({"income": SOUND.income / 100}, "1/100 of its size"),
        ({"income": SOUND.income * 2.2}, "2.2 times"),
        ({"age": SOUND.age * 12}, "12 times"),
        ({"age": SOUND.age + 20}, "age is about 20 higher"),
        ({"debt": SOUND.debt * 1.8 + 32}, "1.8 times its size, plus 3"),
        ({"debt": -SOUND.debt}, "opposite sign"),
        ({"debt": SOUND.debt.mask(FIFTH, SOUND.debt * 100)}, "In 20% of rows, debt is about 100"),
        ({"age": SOUND.age.mask(FIFTH, 0)}, "age is 0 in 20% of rows"),
        ({"age": SOUND.age.mask(~FIFTH, 0)}, "age is 0 in 80% of rows"),
        ({"age": SOUND.age.mask(FIFTH, -1)}, "age is -1 in 20% of rows"),
        ({"debt": SOUND.debt.mask(FIFTH, 999)}, "debt is 999 in 20% of rows"),
        ({"debt": SOUND.debt.mask(FIFTH, 12.01)}, "debt is 12.01 in 20% of rows"),
        ({"age": 45.0}, "age is 45 in 100% of rows"),
        ({"plan": "basic"}, "plan is 'basic' in 100% of rows"),
        ({"debt": np.nan}, "debt is missing in 100% of rows, against none"),
        ({"plan": None}, "plan is missing in 100% of rows"),
        ({"debt": SOUND.debt.mask(FIFTH)}, "debt is missing in 20% of rows"),
        ({"debt": SOUND.debt.round(-1)}, "debt is rounded to the nearest 10"),
        (
            {"plan": SOUND.plan.replace("basic", "B")},
            "'basic' has gone since the reference, and 'B'",
        ),
        ({"plan": SOUND.plan.str.upper()}, "'BASIC'"),
        ({"plan": SOUND.plan + " "}, "'basic '"),
        ({"plan": SOUND.index.map("plan {}".format)}, "plan holds none of the categories"),
        ({"age": SOUND.debt, "debt": SOUND.age}, "age and debt seem to be swapped"),
        (shuffled("debt"), "debt no longer goes with age"),
        (shuffled("plan"), "plan no longer goes with age"),
        ({"income": np.nan, "debt": 0.0}, "a default, in 'debt'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_one_finding_that_says_what_happened_and_what_it_changed(changes, words):
    traffic = SOUND.assign(**changes)

    outcome = inputs(traffic)

    (flag,) = outcome.flags
    assert (outcome.status, {flag.measure.subject, *flag.related}) == ("flagged", set(changes))
    assert words in flag.summary
    # Values that were lost can only be drawn anew, so this is rough.
    assert flag.impact.decisions == pytest.approx(really_changed(traffic), rel=0.3, abs=0.01)


def test_the_harm_of_a_fault_that_can_be_undone_is_exact():
    traffic = SOUND.assign(income=SOUND.income * 100)

    (flag,) = inputs(traffic).flags

    assert (flag.severity, flag.impact.decisions) == ("critical", really_changed(traffic))


@pytest.mark.parametrize(("column", "is_doubtful"), [("income", True), ("score", False)])
def test_a_fault_that_changes_answers_puts_the_other_checks_in_doubt(column, is_doubtful):
    broken = SOUND.assign(**{column: SOUND[column] * 100})

    result = assess_with(model, broken, reference=REFERENCE, checks={"only": ["inputs"]})

    assert any("may not pass on sound rows" in text for text in result.warnings) == is_doubtful


def test_a_fault_that_changes_no_decision_is_only_information():
    outcome = inputs(SOUND.assign(score=SOUND.score * 100))

    (flag,) = outcome.flags
    assert (outcome.status, flag.severity, flag.impact.decisions) == ("passed", "info", 0)
    assert "score" not in outcome.exempt["changed_units"]


@pytest.mark.parametrize(
    "rows",
    ["age > 0", "age > 52", "age < 38", "income > 35000", "plan == 'basic'", "plan != 'basic'"],
)
def test_a_choice_of_real_rows_is_no_fault(rows):
    outcome = inputs(customers(2, 5000).query(rows))

    assert (outcome.status, outcome.flags) == ("passed", [])


def test_one_category_of_a_column_that_goes_with_nothing_is_only_information():
    (flag,) = inputs(customers(2, 3000).query("region == 'east'")).flags

    assert (flag.measure.subject, flag.severity) == ("region", "info")
    assert "Either it is stuck" in flag.summary


def normals(seed, **ties):
    """Return standard normal columns, each the scaled sum of its shared factors and some noise."""
    rng = np.random.default_rng(seed)
    factors = dict(zip("uv", rng.normal(size=(2, 1500)), strict=True))
    return pd.DataFrame(
        {name: 0.8 * factors[tie] + 0.6 * rng.normal(size=1500) for name, tie in ties.items()}
    )


def test_counts_that_are_seldom_over_one_are_not_tied_by_chance():
    rng = np.random.default_rng(0)
    counts = {f"item{number}": Column.of(1.0 * rng.poisson(0.08, 2000)) for number in range(60)}

    ties = Ties(counts, np.arange(2000))

    assert max(ties.strength(*pair) for pair in combinations(counts, 2)) < 0.12


def guests(seed, *, is_winter, is_misjoined=False):
    """Winter brings fewer children, more regulars and other rooms. Nights go with the price."""
    rng = np.random.default_rng(seed)
    nights = rng.normal(size=1500)
    children, visits = (0.05, 0.35) if is_winter else (0.35, 0.05)
    columns = {
        "children": rng.poisson(children, 1500),
        "visits": rng.poisson(visits, 1500),
        "is_regular": 1 * (rng.random(1500) < (0.18 if is_winter else 0.015)),
        "room": rng.choice([1, 2, 3], 1500, p=[0.6, 0.2, 0.2] if is_winter else [0.3, 0.3, 0.4]),
        "floor": rng.choice([1, 2, 3], 1500, p=[0.6, 0.2, 0.2] if is_winter else [0.3, 0.3, 0.4]),
        "nights": np.roll(nights, is_misjoined),
        "price": nights + rng.normal(0, 0.5, 1500),
    }
    return pd.DataFrame(columns)


@pytest.mark.parametrize(("is_misjoined", "raised"), [(False, []), (True, [("nights", "warning")])])
def test_a_season_is_no_swap_and_makes_lost_ties_wait_for_a_second_window(is_misjoined, raised):
    winter = guests(1, is_winter=True, is_misjoined=is_misjoined)
    model = logistic(children=2, visits=-2, is_regular=3, nights=2)

    outcome = inputs(winter, reference=guests(0, is_winter=False), model=model)

    assert [(flag.measure.subject, flag.severity) for flag in outcome.flags] == raised


def test_a_swap_of_columns_with_like_values_is_told_by_their_ties():
    ties = dict(zip("abcdef", "uuuvvv", strict=True))
    traffic = normals(1, **ties).rename(columns={"a": "d", "d": "a"})

    outcome = inputs(traffic, reference=normals(0, **ties), model=logistic(a=1, d=-1))

    assert [(flag.measure.name, flag.measure.subject, flag.related) for flag in outcome.flags] == [
        ("swapped_values", "a", ["d"])
    ]


def test_a_column_whose_ties_are_all_fading_gets_none_of_its_partners_blamed():
    def rows(seed, **weights):
        rng = np.random.default_rng(seed)
        data = pd.DataFrame(rng.normal(size=(1500, 3)), columns=list(weights))
        rest = np.sqrt(1 - sum(weight**2 for weight in weights.values()))
        return data.assign(hub=data @ pd.Series(weights) + rest * rng.normal(size=1500))

    reference, model = rows(0, a=0.5, b=0.5, c=0.5), logistic(a=1, b=1, c=1, hub=1)
    fading, sound = rows(1, a=0.15, b=0.3, c=0.3), rows(1, a=0.5, b=0.5, c=0.5)
    misjoined = sound.assign(a=np.roll(sound.a, 1))

    assert flagged(inputs(fading, reference=reference, model=model)) == []
    assert flagged(inputs(misjoined, reference=reference, model=model)) == ["a"]


@pytest.mark.parametrize(("shift", "named"), [(1, ["a"]), (0, [])])
def test_a_new_model_clears_a_misjoined_column_only_if_it_is_mended(shift, named):
    ties = dict.fromkeys("abcd", "u")
    early = assess_with(logistic(a=1), normals(0, **ties), checks={"only": ["inputs"]})
    early = changed(early, model=early.model.model_copy(update={"sha256": "the old model"}))
    traffic = normals(1, **ties).assign(a=lambda rows: np.roll(rows.a, shift))

    outcome = inputs(traffic, reference=None, model=logistic(a=1), history=[early], broken=["a"])

    assert flagged(outcome) == named
    assert ("a" in outcome.exempt["broken_ties"]) == (not named)


def test_columns_that_are_misjoined_together_are_one_finding():
    ties = dict.fromkeys("abcde", "u")
    traffic = normals(1, **ties)
    traffic[["b", "c"]] = np.roll(traffic[["b", "c"]], 1, axis=0)

    (flag,) = inputs(traffic, reference=normals(0, **ties), model=logistic(a=1, b=1)).flags

    assert "b and c no longer go with" in flag.summary


@pytest.mark.parametrize("blank", [0.0, np.nan])
def test_a_column_that_is_only_filled_in_after_the_decision_is_found_blank(blank):
    rng = np.random.default_rng(0)
    recovered = (rng.random(2000) < 0.1) * rng.random(2000)
    reference = pd.DataFrame({"risk": rng.normal(size=2000), "recovered": recovered})

    def lender(frame):
        return logistic(risk=2, recovered=9)(frame.fillna(0))

    outcome = inputs(reference.assign(recovered=blank), reference=reference, model=lender)

    assert (outcome.status, flagged(outcome)) == ("flagged", ["recovered"])
    assert inputs(reference[::2], reference=reference, model=lender).status == "passed"


@pytest.mark.parametrize(
    ("options", "severities"),
    [
        ({}, ["warning"]),
        ({"max_missing_shift": 0.3}, []),
        ({"max_decisions_changed": 0.2}, ["info"]),
    ],
)
def test_the_options_decide_whether_missing_values_matter(options, severities):
    outcome = inputs(SOUND.assign(debt=SOUND.debt.mask(FIFTH)), options)

    assert [flag.severity for flag in outcome.flags] == severities


def coded(frame):
    return frame.assign(plan=frame.plan.map({"basic": 0.0, "plus": 1.0, "pro": 2.0}))


def one_hot(frame):
    return pd.get_dummies(frame, columns=["plan"], dtype=float)


@pytest.mark.parametrize("names", [{}, {"plan": dict(enumerate(PLANS))}], ids=["bare", "named"])
@pytest.mark.parametrize("recoding", [{0: 7}, {1: 0, 2: 0}, {0: np.nan}], ids=str)
def test_a_fault_is_found_in_integer_codes(names, recoding):
    def by_code(frame):
        return model(frame.assign(plan=frame.plan.map(dict(enumerate(PLANS)))))

    traffic = coded(SOUND).replace({"plan": recoding})

    outcome = inputs(
        traffic, reference=coded(REFERENCE), model=by_code, traffic={"categories": names}
    )

    assert (outcome.status, flagged(outcome)) == ("flagged", ["plan"])


@pytest.mark.parametrize(("is_declared", "subject"), [(True, "plan"), (False, "plan_basic")])
def test_a_category_that_its_one_hot_encoder_no_longer_knows_is_found(is_declared, subject):
    groups = {"plan": [f"plan_{plan}" for plan in PLANS]} if is_declared else {}

    outcome = inputs(
        one_hot(SOUND).assign(plan_basic=0.0),
        reference=one_hot(REFERENCE),
        model=logistic(plan_basic=-3, score=0.3),
        traffic={"one_hot": groups},
    )

    assert (outcome.status, flagged(outcome)) == ("flagged", [subject])


def strict_model(frame):
    if frame.debt.isna().any() or not frame.plan.isin(list(PLANS)).all():
        raise ValueError("Bad input.")
    return model(frame)


@pytest.mark.parametrize("reference", [REFERENCE, None], ids=["reference", "no baseline"])
@pytest.mark.parametrize(
    ("name", "value", "words"),
    [("debt", np.nan, "'debt' is missing"), ("plan", "gold", "does not accept ('gold')")],
)
def test_rows_that_the_model_refuses_are_a_finding_on_their_column(name, value, words, reference):
    traffic = SOUND[:200].copy()
    traffic.loc[:39, name] = value

    (flag,) = inputs(traffic, reference=reference, model=strict_model).flags

    assert (flag.measure.subject, flag.severity, flag.impact.decisions) == (name, "critical", 0.2)
    assert words in flag.summary


def test_rows_that_were_refused_in_the_reference_too_are_only_information():
    traffic = SOUND.assign(debt=SOUND.debt.mask(FIFTH))[:150]

    (flag,) = inputs(traffic, reference=traffic, model=strict_model).flags

    assert flag.severity == "info"


@pytest.mark.parametrize("rows", [70, 100])
def test_an_audit_that_fails_for_refused_rows_names_their_column(rows):
    traffic = SOUND[:100].copy()
    traffic.loc[: rows - 1, "debt"] = np.nan

    with pytest.raises(InputError, match="'debt'"):
        inputs(traffic, model=strict_model)


def test_a_column_that_held_text_in_earlier_audits_and_now_holds_codes_is_a_fault():
    earlier = assess_with(model, REFERENCE, checks={"only": ["inputs"]})

    (flag,) = inputs(coded(SOUND), reference=None, history=[earlier]).flags

    assert "plan holds numbers, and held text" in flag.summary


@pytest.mark.parametrize(("missing", "is_resolved"), [(0.0, True), (0.066, False)])
def test_an_open_finding_resolves_only_once_no_hint_of_it_is_left(missing, is_resolved):
    traffic = SOUND.assign(debt=SOUND.debt.mask(SOUND.index < missing * len(SOUND)))

    outcome = inputs(traffic, broken=["debt"])

    assert (outcome.flags, "debt" in outcome.exempt["missing_values"]) == ([], is_resolved)


def test_another_checks_open_finding_casts_no_doubt_on_a_columns_values():
    traffic = SOUND.assign(debt=SOUND.debt.mask(SOUND.index < 0.066 * len(SOUND)))

    assert inputs(traffic, unresolved=["debt"]).status == "passed"


def test_the_profile_holds_no_value_of_a_single_row_or_customer():
    traffic = SOUND.assign(customer=np.arange(len(SOUND)).clip(min=99).astype(str))
    traffic.loc[:99, ["region", "income"]] = "one customer's village", 23_456.0

    result = assess_with(
        model,
        traffic,
        features=list(SOUND),
        traffic={"group": "customer"},
        checks={"only": ["inputs"]},
    )

    profile = check_named(result, "inputs").profile
    assert "text east" in profile["region"]
    assert not any("village" in statistic for statistic in profile["region"])
    stored = np.float32([estimate.value for estimate in profile["income"].values()])
    assert not np.isin(stored, np.float32(traffic.income)).any()
