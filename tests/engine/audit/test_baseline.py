"""The baseline that a model's own audits make, seen through the checks that compare with it."""

import numpy as np
import pandas as pd
import pytest

from tests.support.models import check_named, linear_model
from tests.support.project import xdl
from tests.support.results import changed, night
from xdl_monitor import run_audit
from xdl_monitor.checks.baseline import Baseline
from xdl_monitor.results import CheckResult, Estimate, InputHashes
from xdl_monitor.results.history import AuditHistory

pytestmark = pytest.mark.slow

START = pd.Timestamp("2026-03-01", tz="UTC")
ROWS_PER_WEEK = 1400


@pytest.fixture
def project(project):
    project.edit("rows = 20", "rows = 0")
    project.edit('label = "outcome"\n', "")
    return project


def write_weeks(project, debt_scales, checks="drift"):
    rng, rows = np.random.default_rng(0), len(debt_scales) * ROWS_PER_WEEK
    days = np.arange(rows) * 7 / ROWS_PER_WEEK
    traffic = {
        "request_id": np.arange(rows),
        "received_at": START + pd.to_timedelta(days, "D"),
        "income": rng.normal(size=rows),
        "debt": rng.normal(size=rows) * np.repeat(debt_scales, ROWS_PER_WEEK),
        "promo": rng.choice([-1, 1], rows),
    }
    project.save(pd.DataFrame(traffic))
    project.add(f'[checks]\nonly = ["{checks}"]')


def audit(project, week):
    return run_audit(project.file, until=START + pd.Timedelta(weeks=week))


def subjects(result):
    return [finding.subject for finding in result.findings]


def test_a_drift_too_slow_to_show_from_week_to_week_is_found(project):
    write_weeks(project, np.geomspace(1, 0.2, 12))

    results = [audit(project, week) for week in range(1, 13)]

    assert (subjects(results[1]), subjects(results[-1])) == ([], ["debt"])
    assert "the audits of 2026-03-01 to 2026-03-29" in results[-1].findings[0].summary


def test_nightly_audits_hand_on_only_windows_that_do_not_overlap(project):
    write_weeks(project, [1, 1, 1])

    results = [audit(project, night / 7) for night in range(7, 22)]

    assert results[1].inputs.history == (results[0].id,)
    assert results[-2].inputs.history == (results[0].id,)
    assert results[-1].inputs.history == (results[0].id, results[7].id)


def test_a_window_is_not_its_own_baseline(project):
    write_weeks(project, [1])
    audit(project, 1)
    project.edit("samples = 2000", "samples = 3000")

    assert check_named(audit(project, 1), "drift").status == "skipped"


def test_seasons_that_a_dated_reference_shows_are_no_drift(project):
    write_weeks(project, [0.3, 3, 1, 0.3, 3, 0.3])
    log = pd.read_parquet(project.folder / "traffic.parquet")[: 5 * ROWS_PER_WEEK]
    project.add('[reference]\nsource = "reference.parquet"')

    log.to_parquet(project.folder / "reference.parquet")
    assert subjects(audit(project, 6)) == []
    log.drop(columns="received_at").to_parquet(project.folder / "reference.parquet")
    assert subjects(audit(project, 6)) == ["debt"]


def test_accepted_drift_becomes_that_features_baseline(project):
    write_weeks(project, [1, 3, 3, 1])
    audit(project, 1)
    (finding,) = audit(project, 2).findings

    decision = "--by", "Ada", "--why", "intended", "--until", "2199-01-01"
    assert xdl("accept", project.file, finding.id, *decision).status == 0

    assert [subjects(audit(project, week)) for week in (3, 4)] == [[], ["debt"]]


def test_a_person_can_start_a_new_baseline_from_a_past_day(project):
    write_weeks(project, [1, 3, 3, 3])
    assert [subjects(audit(project, week)) for week in (1, 2, 3)] == [[], ["debt"], ["debt"]]

    project.add("[reference]\nsince = 2026-03-08")

    result = audit(project, 4)
    assert check_named(result, "drift").status == "passed"
    assert xdl("verify", project.file, "--rerun", result.id).status == 0


def test_a_new_model_starts_its_own_baseline(project):
    write_weeks(project, [1, 1, 1])
    audit(project, 1)
    linear_model(project.folder / "model.onnx", [[0, 2], [0, -1], [0, 0]])

    first, second = audit(project, 2), audit(project, 3)

    assert [(f.subject, f.severity) for f in first.findings] == [("promo", "info")]
    assert (second.findings, second.baseline) == ((), first.id)


def test_an_unsettled_feature_leaves_the_models_own_history_whole():
    def audit_of(day, unresolved):
        profile = {"model": {"loss": Estimate(1)}, "promo": {"loss": Estimate(1)}}
        check = CheckResult(name="toy", question="?", status="passed", reason="", profile=profile)
        hashes = {"traffic": "", "labelled": None, "reference": None, "watched": ()}
        inputs = InputHashes(**hashes, unresolved=unresolved)
        return changed(night(day, "passed"), checks=(check,), inputs=inputs)

    history = AuditHistory(audits=(audit_of(7, ()), audit_of(14, ("promo",))))
    baseline = Baseline("toy", {}, [], history, "a", None)

    assert [len(baseline.ordinary(subject)) for subject in ("model", "promo")] == [2, 1]
