"""The commands, run on an endpoint."""

import tomllib
from contextlib import suppress

import numpy as np
import pytest

from tests.support.endpoints import FakeEndpoint, lender
from tests.support.project import xdl
from xdl_monitor import load_settings
from xdl_monitor.audit import loading
from xdl_monitor.audit.request import Request
from xdl_monitor.audit.run import audit_window
from xdl_monitor.errors import InputError, UnreachableError

QUERIES = 40_000


@pytest.fixture
def served(project, endpoint):
    project.edit('path = "model.onnx"', f'url = "{endpoint.url}"')
    project.add(f"[budget]\nqueries = {QUERIES}")
    return project


def rerun(project, result):
    return xdl("verify", project.file, "--rerun", result["id"], "--json").json["rerun"]["outcome"]


def shortcuts(project):
    return [finding["subject"] for finding in project.findings() if finding["kind"] == "shortcut"]


def test_an_audit_shrinks_to_the_cap_names_the_shortcut_and_can_be_repeated(served, endpoint):
    result = served.audit("--json").json

    assert result["status"] == "complete"
    assert not any("budget.queries" in check["reason"] for check in result["checks"])
    assert QUERIES / 2 < endpoint.rows <= QUERIES
    assert shortcuts(served) == ["promo"]
    assert rerun(served, result) == "same"

    endpoint.model = lender(promo=0)
    assert rerun(served, result) == "inputs_changed"


def test_a_change_midway_leaves_the_audit_incomplete_and_without_findings(served, endpoint):
    # By then, `shortcut` has run.
    endpoint.model = lambda frame: lender(2 if endpoint.rows < 0.65 * QUERIES else 0)(frame)

    run = served.audit("--json")

    assert (run.json["status"], run.json["findings"]) == ("incomplete", [])
    (failure,) = run.json["failures"]
    assert "changed its answers" in failure["reason"]
    assert run.status
    assert not served.findings()


class RetriesAndWorkers:
    """An executor that keeps retrying a step, and whose workers must stay idle."""

    def run(self, step, work):
        for _ in range(20):
            with suppress(UnreachableError):
                return work()
        return work()

    def submit(self, step, work):
        pytest.fail("A worker would have a count of its own.")


def test_retries_and_workers_share_one_cap(served, endpoint, monkeypatch):
    def unreachable(*arguments):
        raise UnreachableError("The reference's database is down.")

    served.edit(f"queries = {QUERIES}", "queries = 2000")
    served.add('[checks]\nonly = ["shortcut"]')
    settings = load_settings(served.file)
    audit_window(settings, Request(), RetriesAndWorkers(), [])
    assert endpoint.rows <= 2000

    endpoint.requests.clear()
    monkeypatch.setattr(loading, "load_reference", unreachable)
    with pytest.raises(InputError, match=r"budget\.queries"):
        audit_window(settings, Request(), RetriesAndWorkers(), [])
    assert endpoint.rows <= 2000


def test_init_finds_the_columns_of_a_server_without_metadata(project, endpoint):
    def model(frame):
        return lender()(frame.assign(promo=frame.promo * (frame.sex == "f")))

    endpoint.model, log, out = model, project.folder / "log.csv", project.folder / "new.toml"
    extra = {
        name: np.resize(values, 4032) for name, values in (("sex", ["f", "m"]), ("app", [1, 2, 3]))
    }
    project.traffic.assign(**extra).to_csv(log, index=False)

    run = xdl("init", f"{endpoint.url}/infer", log, "--label", "outcome", "--out", out)

    assert run.status == 0, run.err
    written = tomllib.loads(out.read_text())
    assert written["name"] == "credit"
    assert written["traffic"]["features"] == ["income", "debt", "promo", "sex"]
    assert endpoint.rows < 10_000
    assert "order" not in run.out


def test_init_keeps_the_feature_beside_the_label_for_a_server_of_two_outputs(project, endpoint):
    endpoint.model = lambda frame: {"limit": frame.debt.to_numpy(), "risk": lender()(frame)[:, 1]}
    log, out = project.folder / "log.csv", project.folder / "new.toml"
    project.traffic[["income", "debt", "promo", "outcome"]].to_csv(log, index=False)

    options = "--label", "outcome", "--output-name", "risk", "--out", out
    run = xdl("init", endpoint.url, log, *options)

    assert run.status == 0, run.out
    assert tomllib.loads(out.read_text())["traffic"]["features"] == ["income", "debt", "promo"]


def test_an_endpoint_is_compared_with_a_file_and_explained(served, endpoint):
    served.mend_model()

    comparison = xdl("compare", served.file, served.folder / "model.onnx", "--json").json
    explanation = xdl("explain", served.file, "--row", "r4000", "--json").json

    assert comparison["preferred"] == "other"
    assert explanation["weights"]
    assert len(explanation["contributions"]) == 3
    too_many = xdl("explain", served.file, *(f"r{row}" for row in range(30)))
    assert (too_many.status, "raise budget.queries" in too_many.err) == (2, True)


def test_an_endpoint_can_challenge_a_file(project, endpoint):
    project.edit('label = "outcome"', 'label = "outcome"\nsample = 600')
    endpoint.model = lender(promo=0)

    comparison = xdl("compare", project.file, endpoint.url, "--json").json

    assert (comparison["preferred"], comparison["other"]["path"]) == ("other", endpoint.url)


def test_a_challenger_on_another_host_is_not_sent_the_headers(served, endpoint, monkeypatch):
    monkeypatch.setenv("KEY", "s3cret")
    served.edit("[model]", '[model]\nheaders = { X-Api-Key = "${KEY}" }')
    served.edit(f"queries = {QUERIES}", "queries = 4000")

    with FakeEndpoint(endpoint.clock) as other:
        run = xdl("compare", served.file, other.url)

    assert run.status == 0, run.err
    assert {request.headers.get("X-Api-Key") for request in endpoint.requests} == {"s3cret"}
    assert {request.headers.get("X-Api-Key") for request in other.requests} == {None}


def test_serve_refuses_to_start_without_a_variable_that_the_endpoint_needs(served):
    served.edit("[model]", '[model]\nheaders = { X-Api-Key = "${XDL_TEST_UNSET}" }')

    assert "XDL_TEST_UNSET" in xdl("serve", served.file).err
