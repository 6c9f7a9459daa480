"""Production's logged answers, where they are written another way or are not the file's."""

import numpy as np
import pandas as pd
import pytest

from tests.support.models import assess_with, measure, two_classes
from xdl_dashboards.report.sections.checks import overview
from xdl_flows.terminal.verdict import show_verdict
from xdl_monitor import InputError
from xdl_monitor.data.sample import Column
from xdl_monitor.models.outputs.cut_off import logged_answers
from xdl_monitor.models.outputs.spec import OutputSpec
from xdl_monitor.models.outputs.task import Classification

P = (np.arange(4000) // 2 + 0.5) / 2000
SEX = np.tile(["f", "m"], 2000)
OVERRIDDEN = np.arange(4000) % 100 < 2


def audit(served, threshold=None, rows=slice(None), sex=SEX, **checks):
    return assess_with(
        lambda frame: two_classes(frame.p),
        pd.DataFrame({"p": P, "unused": P[::-1], "sex": sex, "served": served})[rows],
        features=["p", "unused"],
        model_settings={"threshold": threshold},
        traffic={"prediction": "served"},
        policy={"protected": ["sex"], "forbidden": ["unused"]},
        checks={"only": ["replay", "forbidden", "disparity"], "disparity": {"favourable": "1"}}
        | checks,
    )


def statuses(result):
    return [check.status for check in result.checks]


def test_a_cut_off_for_each_group_is_named_and_is_a_disparity():
    result = audit(np.where(SEX == "f", 0.6, 0.3) <= P, threshold=0.3)

    assert statuses(result) == ["flagged", "inconclusive", "flagged"]
    assert "0.6 for sex = f and 0.3 for sex = m" in result.findings[0].summary
    ratio = measure(result, "disparity", "logged_impact_ratio", "sex")
    assert ratio.value == pytest.approx(0.4 / 0.7)


def test_tolerated_overrides_of_one_group_are_still_a_disparity():
    sex = np.where(np.arange(4000) % 25 == 0, "x", SEX)

    result = audit((P >= 0.5) & (sex != "x"), 0.5, sex=sex, replay={"tolerance": 0.05})

    assert statuses(result) == ["passed", "passed", "flagged"]


@pytest.mark.parametrize(
    ("served", "cause"),
    [
        (np.where(abs(P - 0.5) < 0.1, "manual_review", 1 * (P > 0.5)), "classes ('manual_review')"),
        ((P >= 0.3) ^ OVERRIDDEN, "A cut-off of 0.3 gives 98%"),
        (P < 0.25, "the other way round, at a cut-off of 0.25"),
    ],
    ids=["a third value", "overrides", "reversed"],
)
def test_the_cause_is_named_and_nothing_passes(served, cause):
    result = audit(served)

    assert statuses(result) == ["flagged", "inconclusive", "inconclusive"]
    assert cause in result.findings[0].summary


def test_a_flawless_match_passes_or_says_how_many_rows_it_takes():
    # The fewest rows for which 0.995 ** rows is under 2.5%.
    enough, too_few = (audit(P >= 0.1, 0.1, slice(rows)).checks[0] for rows in (736, 735))

    assert (enough.status, too_few.status) == ("passed", "inconclusive")
    assert "It takes 736" in too_few.reason


@pytest.mark.parametrize("places", [0, 1])
def test_scores_out_of_100_replay(places):
    assert audit((100 * P).round(places)).checks[0].status == "passed"
    assert audit((100 * P**2).round(places)).checks[0].status == "flagged"


@pytest.mark.parametrize("served", [P >= 0.3, P < 0.3])
def test_named_classes_may_be_logged_as_0_and_1(served):
    names = ("low", "high")
    reading = OutputSpec("probabilities", Classification(names), names, names)
    scores = np.column_stack([1 - P, P])

    assert (logged_answers(Column.of(1.0 * served), reading, scores) == (P >= 0.3)).all()


def test_answers_that_cannot_be_read_are_not_taken_for_labels():
    with pytest.raises(InputError, match="a probability out of 1 or 100") as refusal:
        audit(300 + 500 * P)

    assert "unknown_labels" not in str(refusal.value)


def test_views_say_why_a_check_was_skipped_and_whose_a_caveat_is(capsys):
    result = audit(np.nan)

    show_verdict(result)

    assert "with production: No sampled row has a logged prediction." in " ".join(
        capsys.readouterr().out.split()
    )
    assert "(forbidden, disparity)" in repr(overview(result))
