"""No check passes at a cut-off that production may not use."""

import numpy as np
import pandas as pd
import pytest

from tests.support.models import assess_with, check_named, linear_model, measure, two_classes
from xdl_flows.terminal.verdict import show_verdict
from xdl_monitor.audit.comparison import compare
from xdl_monitor.config import load_settings

# Half of each sex scores 0.7. Of the others, men score 0.3 and women 0.1.
APPLICANTS = pd.DataFrame({"merit": np.arange(4000) % 2, "sex": np.repeat(["f", "m"], 2000)})


def biased_below(rows):
    return two_classes(np.where(rows.merit == 1, 0.7, np.where(rows.sex == "m", 0.3, 0.1)))


def audit(model=biased_below, data=APPLICANTS, threshold=None, **sections):
    return assess_with(
        model,
        data,
        features=["merit", "sex"],
        model_settings={"threshold": threshold},
        policy={"protected": ["sex"], "forbidden": ["sex"]},
        checks={"only": ["replay", "forbidden", "disparity"], "disparity": {"favourable": "1"}},
        **sections,
    )


def statuses(result):
    return {check_named(result, name).status for name in ("forbidden", "disparity")}


def logging(cut_off, **settings):
    data = APPLICANTS.assign(served=biased_below(APPLICANTS)[:, 1] >= cut_off)
    return audit(data=data, traffic={"prediction": "served"}, **settings)


@pytest.mark.parametrize(
    ("threshold", "status"), [(None, "inconclusive"), (0.5, "passed"), (0.2, "flagged")]
)
def test_a_verdict_that_turns_on_the_cut_off_needs_it(threshold, status):
    result = audit(threshold=threshold)

    assert statuses(result) == {status}
    assert all(("model.threshold" in c.reason) == (not threshold) for c in result.checks[1:])


def test_a_blind_model_passes_with_the_assumption_stated(capsys):
    data = APPLICANTS.assign(merit=np.random.default_rng(0).beta(2, 2, 4000))

    result = audit(lambda rows: two_classes(rows.merit), data)

    show_verdict(result)
    assert statuses(result) == {"passed"}
    assert "assumes 0.5" in " ".join(capsys.readouterr().out.split())


def test_logged_decisions_confirm_the_cut_off():
    result = logging(0.5)

    assert statuses(result) == {"passed"}
    assert not any(check.caveats for check in result.checks)


def test_logged_decisions_give_the_cut_off(capsys):
    result = logging(0.2)

    show_verdict(result)
    assert statuses(result) == {"flagged"}
    assert measure(result, "disparity", "impact_ratio", "sex").value == 0.5
    assert "cut-off of 0.2" in " ".join(capsys.readouterr().out.split())


def test_a_few_logged_decisions_show_no_cut_off():
    merit = np.random.default_rng(0).random(4000)
    served = np.where(np.abs(merit - 0.5) > 0.49, merit > 0.2, np.nan)
    data = APPLICANTS.assign(merit=merit, served=served)

    result = audit(lambda rows: two_classes(rows.merit), data, traffic={"prediction": "served"})

    assert "assumes 0.5" in check_named(result, "disparity").caveats[0]


def test_a_setting_that_the_log_contradicts_gives_no_pass(capsys):
    result = logging(0.2, threshold=0.5)

    show_verdict(result)
    assert [check.status for check in result.checks] == ["flagged", "inconclusive", "flagged"]
    assert measure(result, "disparity", "logged_impact_ratio", "sex").value == 0.5
    assert measure(result, "replay", "cut_off", "model").value == 0.2
    assert "cut-off of 0.2" in " ".join(capsys.readouterr().out.split())


def test_a_gap_in_errors_at_another_cut_off_is_no_pass():
    data = APPLICANTS.assign(y=APPLICANTS.merit)
    options = {"favourable": "1", "max_error_gap": 0.1, "min_impact_ratio": 0.1}

    result = assess_with(
        biased_below,
        data,
        features=["merit", "sex"],
        label="y",
        policy={"protected": ["sex"]},
        checks={"only": ["disparity"], "disparity": options},
    )

    gap = measure(result, "disparity", "error_gap", "sex")
    assert (gap.value, gap.verdict) == (0, "inconclusive")


@pytest.mark.parametrize(
    ("threshold", "status"), [(None, "inconclusive"), (0.5, "passed"), (0.2, "flagged")]
)
def test_a_shortcut_that_acts_only_at_another_cut_off(threshold, status):
    chances = np.where(APPLICANTS.merit == 1, 0.7, 0.18)
    data = APPLICANTS.assign(y=np.random.default_rng(0).random(4000) < chances)

    result = assess_with(
        biased_below,
        data,
        features=["merit", "sex"],
        label="y",
        model_settings={"threshold": threshold},
        checks={"only": ["shortcut"]},
    )

    assert result.checks[0].status == status


def test_two_models_are_compared_at_the_logged_cut_off(project):
    rows = project.traffic
    project.save(
        rows.assign(served=2 * rows.income - rows.debt + 2 * rows.promo >= np.log(0.2 / 0.8))
    )
    project.edit('label = "outcome"', 'prediction = "served"')
    other = linear_model(project.folder / "other.onnx", [[0, 2], [0, -1], [0, 1.5]])

    learned = compare(load_settings(project.file), other)
    project.edit("[traffic]", "threshold = 0.2\n[traffic]")

    assert learned.reliance == compare(load_settings(project.file), other).reliance
