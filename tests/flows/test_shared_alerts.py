"""A column that breaks in several models makes one message, and so does its recovery."""

import time
from datetime import datetime, timedelta
from uuid import uuid4

import pytest
from apprise.plugins import pagerduty

from tests.support.postgres import new_database
from tests.support.prefect_api import list_records
from tests.support.results import NEW_YEAR, changed, found, night_of
from tests.support.services import eventually
from xdl_flows.delivery import held, sharing
from xdl_flows.delivery.outbox import deliver
from xdl_flows.scheduling import follow_up
from xdl_flows.scheduling.catch_up import catch_up
from xdl_monitor import load_settings
from xdl_monitor.config import channels_of
from xdl_monitor.errors import DeliveryError
from xdl_monitor.results import ModelInfo
from xdl_monitor.store import open_store
from xdl_monitor.store.outbox import Outbox

FEATURES = ("age", "debt", "income")


class Model:
    """An audit file in a folder whose models share a store. Its audits are hand-made."""

    def __init__(self, folder, name, urls, *, wait="10m", features=FEATURES, store=None):
        self.name, self.features, self.file = name, features, str(folder / f"{name}.toml")
        (folder / f"{name}.toml").write_text(
            f'name = "{name}"\nmodel.path = "m.onnx"\ntraffic = {{source = "t.csv", time = "at"}}\n'
            f'dashboard.enabled = false\nreport.url = "https://reports.example/{name}"\n'
            f'schedule.cron = "@daily"\nalerts = {{urls = {urls}, group_wait = "{wait}"}}\n'
            + (f'store.url = "{store}"' if store else "")
        )
        self.settings = load_settings(self.file)
        self.channels = channels_of(self.settings)
        with open_store(self.settings) as opened:
            opened.schedule.add_windows([NEW_YEAR], is_done=True)

    def record(self, day, *broken, also=()):
        def about(kind, column):
            return found(kind, column, id=f"{self.name}:{kind}:{column}")

        findings = [*(about("inputs", c) for c in broken), *(about(*pair) for pair in also)]
        passed = [about("inputs", column) for column in self.features if column not in broken]
        result = changed(night_of(day, *findings, passed=passed), name=self.name)
        model = ModelInfo(sha256="a", features=self.features)
        with open_store(self.settings) as store:
            store.add([changed(result, model=model)], channels=self.channels)

    def deliver(self):
        deliver(self.settings, self.channels)

    def run(self, day, *broken, also=()):
        """Do what the scheduled run of that night does."""

        def audit(_):
            self.record(day, *broken, also=also)
            self.deliver()
            return True

        with sharing.waiting_for(held.scheduled_alongside):
            catch_up(self.settings, NEW_YEAR + timedelta(days=day), audit, self.channels)


@pytest.fixture
def models(tmp_path, webhook):
    def make(names, urls=None, **options):
        return [Model(tmp_path, name, urls or [webhook.url], **options) for name in names]

    return make


def told(webhook, path="/team"):
    """Return each message's event, with the names of its models."""
    alerts = (message.get("alerts", [message["alert"]]) for message in webhook.messages(path))
    return [(each[0]["event"], "".join(alert["name"] for alert in each)) for each in alerts]


def test_an_outage_and_its_end_are_one_message_each(models, webhook, postgres):
    *affected, sound = models("abcd", store=new_database(postgres))

    for day, broken in ((1, ["income"]), (2, [])):
        for model in affected:
            model.run(day, *broken)
        sound.run(day)

    assert told(webhook) == [("opened", "abc"), ("resolved", "abc")]
    opening = webhook.messages()[0]
    assert opening["title"] == "[critical] 3 models: suspect values in income"
    assert all(f"https://reports.example/{name}/{name}-" in opening["message"] for name in "abc")


def test_other_news_does_not_wait(models, webhook):
    a, b = models("ab")

    a.run(1, "income", also=[("leak", "debt")])
    assert webhook.news() == [("opened", "debt")]
    b.run(1, "age")

    assert webhook.news() == [("opened", "debt"), ("opened", "age"), ("opened", "income")]
    assert "https://reports.example/a/a-" in webhook.messages()[2]["message"]


def test_an_alert_waits_for_no_model_that_lacks_its_column(models, webhook):
    (a,), (b,) = models("a"), models("b", features=("age",))
    b.record(0)

    a.run(1, "income")

    assert told(webhook) == [("opened", "a")]


def test_outages_are_joined_by_any_column_that_they_share(models, webhook):
    a, b = models("ab")

    a.run(1, "age", "income")
    b.run(1, "income")

    assert [message["title"] for message in webhook.messages()] == [
        "[critical] 2 models: suspect values in income"
    ]


def test_models_that_catch_up_in_turn_keep_their_news_in_order(models, webhook):
    for model in models("ab"):
        model.run(1, "income")
        model.run(2)

    assert told(webhook) == [("opened", "ab"), ("resolved", "ab")]


def test_a_channel_hears_only_of_the_models_that_name_it(models, webhook):
    other = webhook.url.replace("team", "other")
    a, b, c, d = *models("ab", [webhook.url, other]), *models("c"), *models("d", [other])

    for model in (a, b, c, d):
        model.run(1, "income")
    a.deliver()

    assert told(webhook) == [("opened", "abc")]
    assert told(webhook, "/other") == [("opened", "abd")]


def test_one_variable_may_stand_for_two_channels(models, webhook, monkeypatch):
    a, b = models("ab", ["${HOOK}"])

    for model in (a, b):
        monkeypatch.setenv("HOOK", webhook.url + model.name)
        model.run(1, "income")
    monkeypatch.setenv("HOOK", webhook.url + "a")
    a.deliver()

    assert (told(webhook, "/teama"), told(webhook, "/teamb")) == (
        [("opened", "a")],
        [("opened", "b")],
    )


def test_a_dead_model_holds_an_alert_only_for_the_wait(models, webhook, monkeypatch):
    monkeypatch.setattr(held, "_SECONDS_BETWEEN_LOOKS", 0.1)
    a, _ = models("ab", wait="1s")
    started = time.monotonic()
    a.run(1, "income")

    with sharing.waiting_for(held.scheduled_alongside), held.sending_when_due([a.file], print):
        eventually(webhook.messages, 60)

    assert time.monotonic() - started >= 1
    assert told(webhook) == [("opened", "a")]


def test_an_alert_is_sent_at_once_if_no_later_run_can_be_scheduled(models, webhook, monkeypatch):
    def refuse(**_):
        raise ConnectionError

    monkeypatch.setattr(follow_up, "get_client", refuse)
    a, _ = models("ab")
    a.run(1, "income")
    assert told(webhook) == []

    with sharing.waiting_for(held.scheduled_alongside):
        follow_up.follow_up(a.settings, uuid4())

    assert told(webhook) == [("opened", "a")]


def test_a_message_that_failed_is_sent_once_by_whichever_model_comes_next(models, webhook):
    a, b = models("ab")
    a.run(1, "income")
    b.record(1, "income")
    webhook.is_down = True
    with pytest.raises(DeliveryError):
        b.deliver()
    webhook.is_down = False

    a.deliver()
    b.deliver()

    assert told(webhook) == [("opened", "ab")]


def test_a_crash_after_sending_repeats_the_same_message(models, webhook, monkeypatch):
    def crash(*_):
        raise SystemExit

    a, b, c = models("abc")
    a.run(1, "income")
    b.record(1, "income")
    with monkeypatch.context() as patch:
        patch.setattr(Outbox, "mark_all_delivered", crash)
        with pytest.raises(SystemExit):
            b.deliver()

    c.record(1, "income")
    c.deliver()

    assert told(webhook) == [("opened", "ab"), ("opened", "ab"), ("opened", "c")]
    assert webhook.messages()[0]["id"] == webhook.messages()[1]["id"]


def test_an_incident_closes_with_the_last_of_its_models(models, webhook, monkeypatch):
    monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, "us", f"http://{webhook.address}/team")
    a, b = models("ab", ["pagerduty://integration@key"])

    for day, broken in enumerate([(a, b), (b,), ()], start=1):
        assert len(webhook.messages()) == min(day - 1, 1)
        for model in (a, b):
            model.run(day, *["income"] * (model in broken))

    trigger, resolve = webhook.messages()
    assert (trigger["event_action"], resolve["event_action"]) == ("trigger", "resolve")
    assert trigger["dedup_key"] == resolve["dedup_key"]


def test_files_that_are_audited_together_alert_even_if_the_command_is_stopped(models, webhook):
    by_file = {model.file: model for model in models("abc")}

    def audit_all():
        with held.audited_together(list(by_file), print) as files:
            for model in map(by_file.get, files):
                if model.name == "c":
                    raise KeyboardInterrupt
                model.record(1, "income")
                model.deliver()

    with pytest.raises(KeyboardInterrupt):
        audit_all()

    assert told(webhook) == [("opened", "ab")]


@pytest.mark.slow
def test_a_run_on_a_work_pool_schedules_another_to_send_what_it_holds(models, webhook, prefect_api):
    from prefect.settings import PREFECT_API_URL, temporary_settings

    from xdl_flows.flow import scheduled_flow
    from xdl_flows.scheduling.deployments import deployment_of

    a, _ = models("ab")
    a.run(1, "income")

    with temporary_settings({PREFECT_API_URL: prefect_api}):
        deployment = deployment_of(a.file, a.settings).model_copy(update={"schedules": []}).apply()
        for _ in range(2):
            follow_up.follow_up(a.settings, deployment)
        (run,) = list_records(
            prefect_api, "flow_runs", deployments={"id": {"any_": [str(deployment)]}}
        )
        assert datetime.fromisoformat(run["expected_start_time"]) == held.held_until(a.settings)
        assert told(webhook) == []
        scheduled_flow(**run["parameters"])

    assert told(webhook) == [("opened", "a")]
