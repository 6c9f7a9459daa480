"""Too little to go on makes a check inconclusive: it neither passes nor fails."""

import numpy as np
import pandas as pd
import pytest

from tests.support.models import assess_with, counting, logistic, reviews
from xdl_monitor import InputError

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(RNG.normal(size=(1000, 1)) + RNG.normal(size=(1000, 2)), columns=["a", "b"])
DATA = DATA.assign(y=DATA.a > 0, sex=DATA.b > 0, branch=1)


def statuses(data, reference, model=None, **sections):
    only = {"only": ["shortcut", "leak", "proxy", "drift"]}
    result = assess_with(
        model or logistic(a=1, b=1),
        data,
        features=["a", "b"],
        label="y",
        reference=reference,
        policy={"protected": ["sex"]},
        checks=only,
        **sections,
    )
    return {check.name: check.status for check in result.checks}


def test_a_reference_of_one_row():
    assert statuses(DATA, DATA[:1])["drift"] == "inconclusive"


def test_rows_that_are_all_one_group():
    assert set(statuses(DATA, DATA, traffic={"group": "branch"}).values()) == {"inconclusive"}


def test_a_quiet_reference_does_not_make_up_for_too_few_outcomes():
    few = statuses(DATA.assign(y=DATA.y.where(DATA.index < 20)), DATA.drop(columns="sex"))

    assert (few["shortcut"], few["leak"], few["drift"]) == (
        "inconclusive",
        "inconclusive",
        "passed",
    )


def test_many_classes_with_few_rows_each():
    data = DATA[:300].assign(y=np.arange(300) % 26)

    assert (
        statuses(data, None, lambda f: np.outer(f.a, np.arange(26) - 13))["leak"] == "inconclusive"
    )


def test_a_text_feature_may_be_null_throughout_the_traffic_but_not_numeric():
    reference = DATA[["a"]].assign(word=np.where(DATA.b > 0, "up", "down"))

    def audit(traffic, reference):
        def model(frame):
            return logistic(a=1, up=2)(frame.assign(up=frame.word == "up"))

        return assess_with(model, traffic, reference=reference, checks={})

    assert audit(reference.assign(word=None), reference).status == "complete"
    with pytest.raises(InputError, match="'word' holds numbers in only one"):
        audit(reference, reference.assign(word=1.5))


def test_no_pass_with_most_subjects_unsettled():
    rng = np.random.default_rng(0)
    weights = {f"x{number}": float(number < 9) for number in range(12)}
    traffic, reference = (pd.DataFrame(rng.normal(size=(60, 12)), columns=weights) for _ in "ab")

    result = assess_with(
        logistic(**weights), traffic, reference=reference, checks={"only": ["drift"]}
    )

    verdicts = [m.verdict for m in result.checks[0].measures if m.name == "reliance_shift"]
    assert verdicts == ["inconclusive"] * 9 + ["passed"] * 3
    assert result.checks[0].status == "inconclusive"


def test_proxy_does_not_clear_an_attribute_that_is_mostly_unknown():
    sex = pd.Series(np.arange(1000) % 2).where(DATA.index < 450)

    assert (
        statuses(DATA.assign(sex=sex.fillna(DATA.index.to_series() % 2)), None)["proxy"] == "passed"
    )
    assert statuses(DATA.assign(sex=sex), None)["proxy"] == "inconclusive"


def test_confounding_does_not_clear_a_model_that_reads_free_text():
    data = DATA.assign(note=reviews(1000, np.random.default_rng(0)))

    (check,) = assess_with(
        lambda frame: counting(good=2, bad=-2)(frame.note),
        data,
        features=["b", "note"],
        policy={"protected": ["sex"]},
        checks={"only": ["confounding"]},
    ).checks

    assert (check.status, "the text in 'note'" in check.reason) == ("inconclusive", True)
