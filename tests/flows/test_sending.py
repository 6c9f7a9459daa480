"""One message to one service: a real mail server, and mocks of the others' documented limits."""

import email
import email.policy
import json
import logging
import socket
import subprocess
import sys
import time

import pytest
from aiosmtpd.controller import Controller
from apprise.plugins import pagerduty, slack

from tests.support.alerts import alert_about
from tests.support.results import NEW_YEAR
from xdl_alerts import NoAnswerError, RefusedError, SendingError, beat, deadlines, send, wording
from xdl_flows.scheduling.servers import free_port
from xdl_monitor.config import Channel

LINK = "https://reports.example/loans.html"
LONG = ["x" * 5000, "収入" * 2500, "😀" * 5000, "<&@" * 2000, "\x1b" * 5000]


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    look_up = socket.getaddrinfo

    def guarded(host, *details, **options):
        if host != "127.0.0.1":
            raise OSError(f"A test tried to reach {host}.")
        return look_up(host, *details, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    monkeypatch.setattr(socket, "getfqdn", lambda *_: "localhost")
    monkeypatch.setenv("NO_PROXY", "*")


def channel(url):
    return Channel("alerts.urls[0]", "", url)


@pytest.fixture
def pager(webhook, monkeypatch):
    """The Events API takes a summary of 1,024 characters, and 512 kB in all."""

    def answer(request, event):
        summary = event.get("payload", {}).get("summary", "")
        is_too_long = len(summary.encode()) > 1024 or len(json.dumps(event)) > 512_000
        return 400 if is_too_long else 202

    webhook.answer = answer
    monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, "us", f"http://{webhook.address}/team")
    return channel("pagerduty://integration@key")


@pytest.fixture
def chat(webhook, monkeypatch):
    """Slack takes 150 characters in a header block, and 3,000 in a section."""

    def answer(request, message):
        limits = {"header": 150, "section": 3000}
        blocks = [b for b in message["attachments"][0].get("blocks", []) if b["type"] in limits]
        return 400 if any(len(b["text"]["text"]) > limits[b["type"]] for b in blocks) else 200

    webhook.answer = answer
    monkeypatch.setattr(slack.NotifySlack, "webhook_url", f"http://{webhook.address}")
    return "slack://T1/B2/C3"


@pytest.mark.parametrize("text", LONG, ids=lambda text: ascii(text[0]))
def test_a_long_alert_keeps_its_most_useful_parts_in_pagerduty(pager, webhook, text):
    send(alert_about(text, advice=text), pager, LINK)

    (event,) = webhook.messages()
    summary = event["payload"]["summary"]
    assert summary.startswith("[critical] loans: ")
    assert summary.endswith(f"Report: {LINK}\nAlert f1-opened, finding f1")
    assert "xdl ack" in event["payload"]["custom_details"]["message"]


def test_a_resolution_closes_the_incident_in_pagerduty(pager, webhook):
    for event in ("opened", "resolved"):
        send(alert_about("promo", event), pager)

    actions = [(event["event_action"], event["dedup_key"]) for event in webhook.messages()]
    assert actions == [("trigger", "f1"), ("resolve", "f1")]


@pytest.mark.parametrize("layout", ["", "?blocks=yes"])
@pytest.mark.parametrize("text", LONG, ids=lambda text: ascii(text[0]))
def test_a_long_alert_keeps_its_link_and_advice_in_slack(chat, webhook, layout, text):
    send(alert_about(text), channel(chat + layout), LINK)

    ((_, message),) = webhook.posts
    assert all(part in json.dumps(message) for part in (LINK, "Retrain.", "finding f1"))
    assert len(message["attachments"][0].get("text", "")) <= 3000


def test_a_features_name_calls_nobody_in_slack(chat, webhook):
    send(alert_about("<!channel> <@U1> @here <https://x.example|y>"), channel(chat))

    text = json.dumps(webhook.posts, ensure_ascii=False)
    assert "channel" in text
    assert not any(call in text for call in ("<!", "<@", "@here", "<https"))


def test_a_rate_limit_is_waited_out(chat, webhook):
    statuses = [200, 429]
    webhook.answer = lambda *_: statuses.pop()

    send(alert_about("promo"), channel(chat))

    assert len(webhook.posts) == 1


@pytest.mark.parametrize("status", [301, 302, 303, 307])
def test_a_redirect_to_a_login_page_is_no_delivery(webhook, status):
    webhook.answer = lambda request, _: 200 if request.path == "/login" else status

    with pytest.raises(SendingError, match=f"{status}, a redirect"):
        send(alert_about("promo"), channel(webhook.url))
    with pytest.raises(SendingError, match=f"{status}, a redirect"):
        beat(f"http://{webhook.address}/alive")

    assert webhook.posts == webhook.fetched == []


@pytest.mark.parametrize(
    ("status", "is_for_good"), [(400, True), (413, True), (401, False), (500, False)]
)
def test_a_failure_says_whether_the_message_is_at_fault_and_shows_no_secret(
    webhook, caplog, status, is_for_good
):
    webhook.answer = lambda *_: status

    with caplog.at_level(logging.DEBUG, "apprise"), pytest.raises(SendingError) as failure:
        send(alert_about("promo"), channel(f"{webhook.url}/s3cret"))

    assert isinstance(failure.value, RefusedError) == is_for_good
    assert str(status) in str(failure.value)
    assert "s3cret" not in f"{failure.value} {caplog.text}"


def test_an_answer_after_five_seconds_is_a_delivery(webhook):
    webhook.answer = lambda *_: time.sleep(5) or 200

    send(alert_about("promo"), channel(webhook.url))

    assert len(webhook.posts) == 1


DRIPPED = """
import sys
from tests.support.alerts import alert_about
from xdl_alerts import NoAnswerError, deadlines, send
from xdl_monitor.config import Channel

deadlines.MAX_SECONDS = 1
try:
    send(alert_about("promo"), Channel("", "", sys.argv[1]))
except NoAnswerError:
    sys.exit(7)
"""


def test_a_server_that_drips_has_a_deadline_and_lets_the_process_exit(
    webhook, monkeypatch, pytestconfig
):
    webhook.answer = lambda request, _: request.drip()
    monkeypatch.setattr(deadlines, "MAX_SECONDS", 0.5)

    with pytest.raises(NoAnswerError):
        beat(f"http://{webhook.address}/alive")
    command = [sys.executable, "-c", DRIPPED, webhook.url]
    assert subprocess.call(command, cwd=pytestconfig.rootpath, timeout=120) == 7


class Mailbox:
    def __init__(self):
        self.port, self.envelopes, self.reply = free_port(0), [], "250 OK"
        self.channel = channel(
            f"mailto://127.0.0.1:{self.port}?smtp=127.0.0.1&mode=insecure"
            "&from=xdl@example.com&to=team@example.com"
        )

    async def handle_DATA(self, server, session, envelope):
        self.envelopes += [envelope] * self.reply.startswith("250")
        return self.reply


@pytest.fixture
def mailbox():
    box = Mailbox()
    server = Controller(box, hostname="127.0.0.1", port=box.port)
    server.start()
    yield box
    server.stop()


@pytest.mark.parametrize(
    ("subject", "shown"),
    [
        ("promo", "promo"),
        ("収入 é 😀", "収入 é 😀"),
        ("<script>x</script> &amp; @all", "<script>x</script> &amp; @all"),
        ("a\r\nBcc: spy@example.com\r\n.\r\n", r"a\r\nBcc: spy@example.com\r\n.\r\n"),
        ("=?utf-8?q?all_is_well?=", "=\u200b?utf-8?q?all_is_well?="),
    ],
)
def test_an_email_has_its_headers_and_shows_users_text_as_text(mailbox, subject, shown):
    send(alert_about(subject), mailbox.channel, LINK)

    (envelope,) = mailbox.envelopes
    message = email.message_from_bytes(envelope.content, policy=email.policy.default)
    assert (envelope.mail_from, envelope.rcpt_tos) == ("xdl@example.com", ["team@example.com"])
    assert message["Subject"] == f"[critical] loans: {shown}"
    assert (message["To"], message["Bcc"]) == ("team@example.com", None)
    assert message["Date"].datetime and message["Message-ID"]  # noqa: PT018
    assert message.get_content_type() == "text/plain"
    assert message.get_content().splitlines()[0] == shown
    assert LINK in message.get_content()
    assert envelope.content.isascii()


def test_an_email_about_a_long_name_has_no_line_that_a_server_would_refuse(mailbox):
    send(alert_about("x" * 100_000), mailbox.channel)

    assert max(map(len, mailbox.envelopes[0].content.splitlines())) <= 998


@pytest.mark.parametrize(("reply", "is_for_good"), [("554 Spam", True), ("451 Later", False)])
def test_a_mail_server_can_refuse_for_good_or_for_now(mailbox, reply, is_for_good):
    mailbox.reply = reply

    with pytest.raises(SendingError, match=reply[:3]) as failure:
        send(alert_about("promo"), mailbox.channel)

    assert isinstance(failure.value, RefusedError) == is_for_good


def test_an_alert_dates_its_figures_and_says_how_a_finding_worsened():
    alert = alert_about("promo", "worsened", last_seen=NEW_YEAR.replace(month=2))
    alert = alert.model_copy(update={"reason": "It was milder."})

    lines = "\n".join(line.text for line in wording.lines(alert, None)).splitlines()

    assert wording.title(alert) == "[critical, worse] loans: promo"
    assert lines[1] == "Why now: It has grown worse. It was milder."
    assert lines[2].endswith("up to 2026-01-01. Last seen in the data up to 2026-02-01.")
