"""No alert and no channel holds up another, and whatever is stuck is reported."""

import shlex
import threading
from datetime import timedelta

import pytest

from tests.support.alerts import alert_about
from tests.support.results import night
from xdl_alerts import deadlines
from xdl_flows.delivery.outbox import deliver
from xdl_monitor import load_settings
from xdl_monitor.config import channels_of
from xdl_monitor.errors import DeliveryError
from xdl_monitor.store import open_store


class AlertProject:
    """An audit file whose channels are paths of one webhook."""

    def __init__(self, folder, webhook, urls=("team",), critical_urls=()):
        general, critical = (
            [path if "$" in path else f"json://{webhook.address}/{path}" for path in paths]
            for paths in (urls, critical_urls)
        )
        (folder / "audit.toml").write_text(
            'name = "loans"\n[model]\npath = "m.onnx"\n[traffic]\nsource = "t.csv"\n'
            f"[dashboard]\nenabled = false\n[alerts]\nurls = {general}\ncritical_urls = {critical}"
        )
        self.settings = load_settings(folder / "audit.toml")
        self.channels = channels_of(self.settings)

    def deliver(self, *alerts):
        """Queue the alerts, deliver the queue, and return the error's text, if any."""
        with open_store(self.settings) as store:
            for alert in alerts:
                store.outbox.report(alert, self.channels, key=alert.id)
        try:
            deliver(self.settings, self.channels)
        except DeliveryError as error:
            return str(error)
        return ""


def delivered_ids(webhook, path="/team"):
    alerts = [message["alert"] for message in webhook.messages(path)]
    return [alert["event"] if alert["event"] == "undelivered" else alert["id"] for alert in alerts]


def fail_with(status, when):
    return lambda request, message: status if when(request.path, message) else 200


def test_an_alert_whose_text_is_refused_arrives_in_brief(tmp_path, webhook):
    webhook.answer = fail_with(400, lambda _, message: "DROP TABLE" in str(message))

    problem = AlertProject(tmp_path, webhook).deliver(
        alert_about("DROP TABLE"), alert_about("promo", "resolved")
    )

    assert (problem, delivered_ids(webhook)) == ("", ["f1-opened", "f1-resolved"])
    assert "xdl findings FILE f1" in webhook.messages()[0]["message"]
    assert str(tmp_path) not in str(webhook.messages()[0])


def test_an_alerts_command_can_be_pasted_whatever_the_folder_is_called(tmp_path, webhook):
    folder = tmp_path / "Ann's $HOME; why?"
    folder.mkdir()

    AlertProject(folder, webhook).deliver(alert_about("promo"))

    command = webhook.messages()[0]["message"].partition("To see more: ")[2].splitlines()[0]
    assert shlex.split(command) == ["xdl", "findings", str(folder / "audit.toml"), "f1"]


def test_an_alert_that_is_refused_for_good_blocks_none_and_is_reported(tmp_path, webhook):
    alerting = AlertProject(tmp_path, webhook, critical_urls=["pager"])
    webhook.answer = fail_with(
        400, lambda path, message: (path, message["id"]) == ("/pager", "f1-opened")
    )

    problem = alerting.deliver(
        alert_about("promo"), alert_about("debt", finding="f2"), alert_about("promo", "resolved")
    )
    webhook.answer = lambda *_: 200

    assert "alerts.critical_urls[0] refused the alert f1-opened" in problem
    assert alerting.deliver() == ""
    assert delivered_ids(webhook, "/pager") == ["f2-opened", "f1-resolved"]
    assert delivered_ids(webhook) == ["f1-opened", "f2-opened", "f1-resolved", "undelivered"]
    assert "[critical] loans: promo" in webhook.messages()[-1]["message"]


def test_a_channel_that_refuses_everything_loses_nothing(tmp_path, webhook):
    alerting = AlertProject(tmp_path, webhook)
    webhook.answer = lambda *_: 400  # as PagerDuty answers a wrong key

    assert "400" in alerting.deliver(alert_about("promo"), alert_about("promo", "resolved"))
    webhook.answer = lambda *_: 200

    assert (alerting.deliver(), delivered_ids(webhook)) == ("", ["f1-opened", "f1-resolved"])


def test_a_passing_failure_holds_back_only_its_own_finding(tmp_path, webhook):
    alerting = AlertProject(tmp_path, webhook)
    webhook.answer = fail_with(500, lambda _, message: message["id"] == "f1-opened")

    alerting.deliver(
        alert_about("promo"), alert_about("promo", "resolved"), alert_about("debt", finding="f2")
    )
    webhook.answer = lambda *_: 200
    alerting.deliver()

    assert delivered_ids(webhook) == ["f2-opened", "f1-opened", "f1-resolved"]


def test_an_alert_that_has_failed_for_days_is_tried_in_brief(tmp_path, webhook):
    webhook.answer = fail_with(500, lambda _, message: "promo" in str(message))
    alert = alert_about("promo")
    old = alert.model_copy(update={"raised_at": alert.raised_at - timedelta(days=3)})

    assert (AlertProject(tmp_path, webhook).deliver(old), delivered_ids(webhook)) == (
        "",
        ["f1-opened"],
    )


def test_a_channel_that_drips_holds_up_no_other(tmp_path, webhook, monkeypatch):
    monkeypatch.setattr(deadlines, "MAX_SECONDS", 3)
    both_are_called, dripped = threading.Barrier(2), []

    def answer(request, message):
        if message["id"] == "f1-opened":
            both_are_called.wait(60)
        if request.path == "/team":
            return 200
        dripped.append(message["id"])
        return request.drip()

    webhook.answer = answer
    problem = AlertProject(tmp_path, webhook, ["slow", "team"]).deliver(
        alert_about("promo"), alert_about("debt", finding="f2")
    )

    assert "alerts.urls[0] was not delivered: JSON did not answer within 3 seconds" in problem
    assert (dripped, delivered_ids(webhook)) == (
        ["f1-opened"],
        ["f1-opened", "f2-opened", "undelivered"],
    )


def test_a_stuck_channel_is_told_to_the_others_once_until_it_works(tmp_path, webhook):
    alerting = AlertProject(tmp_path, webhook, critical_urls=["pager"])
    is_down = fail_with(503, lambda path, _: path == "/pager")

    for number, answer in enumerate([is_down, is_down, lambda *_: 200, is_down]):
        webhook.answer = answer
        alerting.deliver(alert_about("promo", finding=f"f{number}"))

    events = [event for event, _ in webhook.news()]
    assert events == ["opened", "undelivered", "opened", "opened", "opened", "undelivered"]
    assert webhook.address not in str(webhook.posts)


@pytest.mark.parametrize(
    ("severity", "paged"), [("critical", "f1-opened"), ("warning", "undelivered")]
)
def test_the_pager_hears_of_a_stuck_channel_only_if_it_missed_the_news(
    tmp_path, webhook, severity, paged
):
    webhook.answer = fail_with(503, lambda path, _: path == "/team")

    AlertProject(tmp_path, webhook, critical_urls=["pager"]).deliver(
        alert_about("a", severity=severity)
    )

    assert delivered_ids(webhook, "/pager") == [paged]


def test_an_unusable_url_is_told_before_an_alert_needs_it(tmp_path, webhook):
    problem = AlertProject(tmp_path, webhook, critical_urls=["${UNSET_URL}"]).deliver()

    assert ("UNSET_URL" in problem, delivered_ids(webhook)) == (True, ["undelivered"])


def test_a_report_that_cannot_be_written_is_told_and_holds_up_no_alert(tmp_path, webhook):
    alerting = AlertProject(tmp_path, webhook)
    with open_store(alerting.settings) as store:
        store.add([night(0, "critical")], ["report"], alerting.channels)
    (tmp_path / ".xdl/reports").touch()

    assert all("The report was not delivered" in alerting.deliver() for _ in range(2))

    assert webhook.news() == [("opened", "promo"), ("undelivered", None)]


def test_an_operational_alert_reaches_a_pager_that_is_the_only_channel(tmp_path, webhook):
    alerting = AlertProject(tmp_path, webhook, [], ["pager"])
    with open_store(alerting.settings) as store:
        store.add([night(0, "failed")], [], alerting.channels)

    alerting.deliver()

    assert webhook.news("/pager") == [("failed", None)]


@pytest.mark.parametrize(
    ("first", "news"), [("passed", [("inconclusive", "shortcut")]), ("skipped", [])]
)
def test_a_check_that_has_stopped_being_made_is_told_after_a_week(tmp_path, webhook, first, news):
    alerting = AlertProject(tmp_path, webhook)
    with open_store(alerting.settings) as store:
        for day, outcome in [
            (0, first),
            (1, "skipped"),
            (5, "skipped"),
            (8, "skipped"),
            (9, "skipped"),
        ]:
            store.add([night(day, outcome)], [], alerting.channels)

    alerting.deliver()

    assert webhook.news() == news
