"""`xdl audit --require`, the release gate."""

import pytest

from tests.support.project import xdl
from tests.support.results import changed, night
from xdl_flows.cli.gate import unmet_requirements


@pytest.fixture
def project(project):
    """`forbidden` flags `promo`, `replay` has no logged answers, and the rest are switched off."""
    project.add('[policy]\nforbidden = ["promo"]\n[checks]\nonly = ["forbidden", "replay"]')
    return project


def test_each_check_that_did_not_pass_is_named_with_its_reason(project):
    run = project.audit("--json", "--require", "forbidden, replay", "--require", "drift")

    assert (run.status, run.json["status"]) == (1, "complete")
    assert "forbidden check is required, but it raised a finding. The model relies on" in run.err
    assert "replay check is required, but it was skipped." in run.err
    assert "drift check is required, but it is switched off" in run.err


def test_a_check_meets_the_requirement_by_passing_or_by_an_acceptance(project):
    assert project.audit("--require", "forbidden").status == 1
    xdl("accept", project.file, project.findings()[0]["id"], "--by", "risk", "--why", "Lawful.")
    assert project.audit("--require", "forbidden").status == 0

    project.mend_model()
    run = project.audit("--json", "--require", "forbidden")
    assert (run.status, run.json["findings"]) == (0, [])


@pytest.mark.parametrize(("names", "cause"), [("leak,shortcuts", "mean 'shortcut'?"), ("", "''")])
def test_an_unknown_check_is_refused_before_any_work(project, names, cause):
    run = project.audit("--require", names)

    assert (run.status, run.out) == (2, "")
    assert cause in run.err
    assert not (project.folder / ".xdl").exists()


@pytest.mark.parametrize("outcome", ["inconclusive", "skipped", "failed", "warning"])
def test_every_version_in_service_must_pass(outcome):
    def unmet(retired):
        old = night(0, outcome, version="1", retired=retired)
        return unmet_requirements([old, night(0, "passed", version="2")], ["shortcut"], ())

    (sentence,) = unmet(retired=False)
    assert "for version 1" in sentence
    assert unmet(retired=True) == []


def test_a_check_that_raised_only_notes_meets_the_requirement():
    noted = changed(night(0, "info"), checks=night(0, "warning").checks)

    assert (noted.checks[0].status, noted.shown_status(noted.checks[0])) == ("flagged", "noted")
    assert unmet_requirements([noted], ["shortcut"], ()) == []
