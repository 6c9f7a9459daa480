"""`xdl explain` and `xdl compare`."""

import numpy as np
import pytest

from tests.support.models import linear_model
from tests.support.project import xdl


def log_odds(row):
    return 2 * row["income"] - row["debt"] + 2 * row["promo"]


def test_explain_gives_reasons_a_rule_and_a_counterfactual_that_works(project):
    # From before the window, which is where a complaint's row usually is.
    row = project.traffic[:1000].query("income < -1 and promo == -1 and abs(debt) < 0.5").iloc[0]

    account = xdl("explain", project.file, "--row", row.request_id, "--json").json

    assert (account["row"], account["prediction"]) == (row.request_id, "no")
    assert account["score"] == pytest.approx(1 / (1 + np.exp(log_odds(row))), abs=1e-5)
    reasons = {reason.split(", which adds ")[0] for reason in account["reasons"][:2]}
    assert reasons == {f"income is {row.income}", "promo is -1"}
    assert account["anchor"]["outcome"] == "rule"
    changes = {
        change["feature"]: float(change["after"]) for change in account["counterfactual"]["changes"]
    }
    assert len(changes) == 1
    assert 0 < log_odds(dict(row) | changes) < 0.5
    shown = xdl("explain", project.file, "--row", row.request_id).out
    assert "1. income is" in shown
    assert "the model would predict outcome = yes" in shown
    assert not (project.folder / ".xdl").exists()


def test_explain_says_when_nothing_would_change_the_answer_or_there_is_no_such_row(project):
    linear_model(project.folder / "model.onnx", np.zeros((3, 2)))

    assert xdl("explain", project.file, "--row", "r1", "--json").json["counterfactual"] is None
    assert "No small set of changes" in xdl("explain", project.file, "--row", "r1").out
    absent = xdl("explain", project.file, "--row", "r99999")
    assert (absent.status, "no row whose request_id is 'r99999'" in absent.err) == (2, True)


@pytest.mark.parametrize(("promo", "preferred"), [(0.2, "other"), (4, "current"), (2, None)])
def test_compare_prefers_the_model_that_rests_less_on_the_shortcut(project, promo, preferred):
    other = linear_model(project.folder / "other.onnx", [[0, 2], [0, -1], [0, promo]])

    comparison = xdl("compare", project.file, other, "--json").json

    assert (comparison["preferred"], comparison["untrustworthy"]) == (preferred, ["promo"])
    week = project.traffic[2016:]
    flips = np.mean(np.abs(2 * week.income - week.debt) < promo) / 2
    assert comparison["other"]["resting_share"] == pytest.approx(flips, abs=0.01)
    assert "promo (untrustworthy)" in xdl("compare", project.file, other).out
    assert not (project.folder / ".xdl").exists()


def test_compare_prefers_neither_when_nothing_is_untrustworthy(project):
    project.edit('label = "outcome"', "")

    run = xdl("compare", project.file, project.folder / "model.onnx")

    assert "neither is preferred" in run.out
    assert "Shortcuts were not ruled out" in run.out


def test_compare_does_not_hold_one_models_mistake_against_the_other(project):
    linear_model(project.folder / "model.onnx", [[0, 2], [0, -1], [0, 0]])
    backwards = linear_model(project.folder / "other.onnx", [[0, -0.3], [0, -1]])

    comparison = xdl("compare", project.file, backwards, "--features", "income,debt", "--json").json

    assert (comparison["preferred"], comparison["untrustworthy"]) == ("current", ["income"])
    assert comparison["current"]["error"] < comparison["other"]["error"]
