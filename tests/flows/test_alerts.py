"""Alerts and the life of findings, through the command line."""

import numpy as np
import pytest

from tests.support.project import xdl
from xdl_monitor import run_audit

pytestmark = pytest.mark.slow

# The log's last window, named so that its age is no news.
END = "--until", "2026-03-14T23:55:01"


@pytest.fixture
def project(project, webhook):
    project.add(
        f"""[alerts]
        urls = ["{webhook.url}"]
        critical_urls = ["json://{webhook.address}/pager"]
        heartbeat_url = "http://{webhook.address}/alive"
        [checks]
        only = ["shortcut"]
        [report]
        url = "https://reports.example/loans/"
        """
    )
    return project


def test_an_alert_says_what_how_sure_since_when_what_to_do_and_where(project, webhook):
    result = project.audit("--json", *END).json

    (message,) = webhook.messages()
    (finding,) = result["findings"]
    (report,) = (project.folder / ".xdl/reports").iterdir()
    assert message["title"] == (
        "[critical] loans: promo does not predict the outcome as the model expects"
    )
    for part in (
        finding["summary"],
        "How sure: Very sure",
        "When: First seen in the data from 2026-03-07",
        finding["advice"],
        f"Report: https://reports.example/loans/{report.name}",
        f"Alert {message['id']}, finding {finding['id']}",
    ):
        assert part in message["message"]
    assert webhook.messages("/pager") == [message]
    assert webhook.fetched == ["/alive"]


def test_a_repeat_sends_nothing_and_an_outage_loses_nothing(project, webhook):
    webhook.is_down = True
    run = project.audit("--until", "2026-03-08")
    assert (run.status, "alerts.urls[0] was not delivered" in run.err) == (0, True)
    project.mend_model()
    project.audit(*END)
    webhook.is_down = False

    project.audit(*END)
    project.audit(*END)

    assert webhook.news() == webhook.news("/pager") == [("opened", "promo"), ("resolved", "promo")]
    assert len(project.history()) == 2


def test_a_rollback_to_a_faulty_model_alerts_again(project, webhook):
    faulty = (project.folder / "model.onnx").read_bytes()
    project.audit(*END)
    project.mend_model()
    project.audit(*END)

    (project.folder / "model.onnx").write_bytes(faulty)
    project.audit(*END)

    assert [event for event, _ in webhook.news()] == ["opened", "resolved", "opened"]
    assert len({message["id"] for message in webhook.messages()}) == 3


def test_a_password_that_breaks_the_stores_url_is_neither_used_nor_shown(project):
    project.add('[store]\nurl = "postgresql://xdl:s3@127.0.0.1/cret@127.0.0.1:1/audits"')

    run = project.audit(*END)

    assert (run.status, "%40" in run.err, "cret" in run.err) == (2, True, False)


def test_publish_sends_what_is_waiting_although_the_dashboard_is_off(project, webhook):
    run_audit(project.file, until=END[1])

    assert xdl("publish", project.file).status == 0

    assert webhook.news() == [("opened", "promo")]


def test_mending_a_url_sends_what_the_wrong_one_missed(project, webhook):
    project.edit(webhook.url, "${UNSET_URL}")
    assert "UNSET_URL" in project.audit(*END).err

    project.edit("${UNSET_URL}", webhook.url)
    project.audit(*END)

    assert webhook.news() == webhook.news("/pager") == [("opened", "promo")]


def test_a_failed_check_alerts_and_stops_the_heartbeat(project, webhook, monkeypatch):
    monkeypatch.setattr("xdl_monitor.checks.shortcut.check.judge_by_outcomes", None)

    assert [project.audit("--until", day).status for day in ("2026-03-08", "2026-03-09")] == [3, 3]

    assert (webhook.news(), webhook.news("/pager"), webhook.fetched) == ([("failed", None)], [], [])


def test_findings_can_be_listed_acknowledged_and_accepted(project):
    assert xdl("findings", project.file).out.startswith("No audit has finished")
    finding = project.audit("--json", *END).json["findings"][0]["id"]

    assert xdl("ack", project.file, finding[:4], "--by", "[red]on call").status == 0
    assert "[red]on call" in xdl("findings", project.file).out
    assert project.audit("--fail-on", "critical", *END).status == 1
    xdl("accept", project.file, finding, "--by", "risk", "--why", "Known.", "--until", "2100-01-01")

    (listed,) = project.findings()
    assert listed["acceptance"] == {"by": "risk", "why": "Known.", "until": "2100-01-01T00:00:00Z"}
    run = project.audit("--fail-on", "critical", *END)
    assert run.status == 0
    assert "1 critical finding (1 accepted)" in run.out
    assert "accepted misplaced reliance on promo" in " ".join(run.out.split())
    shown = " ".join(xdl("findings", project.file, finding).out.split())
    assert "By risk, until 2100-01-01. Known. It stood at " in shown
    project.mend_model()
    project.audit(*END)
    assert project.findings() == []
    events = [event["event"] for event in project.findings("--all")[0]["history"]]
    assert events == ["opened", "acknowledged", "accepted", "resolved"]
    assert [audit["is_new_model"] for audit in project.history()] == [True, False]


def test_every_kind_of_finding_is_resolved_by_a_model_that_ignores_its_feature(project):
    traffic = project.traffic
    project.save(
        traffic.assign(promo=np.where(traffic.outcome == "yes", 1, -1), sex=traffic.outcome)
    )
    project.edit('["shortcut"]', '["forbidden", "leak", "proxy"]')
    project.add('[policy]\nforbidden = ["promo"]\nprotected = ["sex"]')
    project.audit(*END)
    kinds = {finding["kind"] for finding in project.findings() if finding["subject"] == "promo"}
    assert kinds == {"forbidden", "leak", "proxy"}

    project.mend_model()
    project.audit(*END)

    assert [finding for finding in project.findings() if finding["subject"] == "promo"] == []


def test_the_trial_message_tells_which_channels_work(project, webhook):
    assert xdl("alerts", "test", project.file).status == 0
    assert webhook.news() == webhook.news("/pager") == [("test", None)]
    assert not (project.folder / ".xdl").exists()

    webhook.is_down = True
    assert xdl("alerts", "test", project.file).status == 3
    project.edit("json://", "https://")
    run = xdl("alerts", "test", project.file)
    assert (run.status, "jsons://" in run.err) == (2, True)
