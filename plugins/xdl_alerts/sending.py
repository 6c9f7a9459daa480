"""Sends one alert to one channel, in the form and size that its service accepts."""

import re
import time
from functools import partial
from http import HTTPStatus

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat, NotifyType, OverflowMode
from apprise.conversion import convert_between
from apprise.plugins.custom_json import NotifyJSON
from apprise.plugins.email import NotifyEmail
from apprise.plugins.pagerduty import NotifyPagerDuty
from apprise.plugins.slack import NotifySlack

from xdl_alerts import batch_wording, deadlines, wording
from xdl_alerts.apprise_log import failure_statuses
from xdl_alerts.errors import RefusedError, SendingError, describe_status
from xdl_alerts.truncation import Line, byte_size, clip, fit
from xdl_monitor.config import Channel, with_secrets
from xdl_monitor.errors import InputError
from xdl_monitor.results import Alert
from xdl_monitor.store.batches import Batch

# Services that interpret no markup and no mentions.
_PLAIN_TEXT_SERVICES = (NotifyJSON, NotifyEmail, NotifyPagerDuty)
# The HTTP and SMTP codes that blame the message itself.
_REFUSALS = {400, 413, 414, 422, 550, 552, 554}
# The seconds to wait after each rate-limited try. No try follows the last.
_RATE_LIMIT_PAUSES = (1, 2, 4, 8, 0)
# The sizes of Slack's header and section blocks. Its other layouts hide or drop any more than this.
_SLACK_MAX_TITLE, _SLACK_MAX_BODY = 150, 3000
# Room for Apprise's markup around a title that it puts in the body, and for a page count.
_TITLE_MARKUP_SIZE = 16
_MAX_CHARACTER_BYTES = 4
# The "=" that opens an RFC 2047 encoded word, such as "=?utf-8?b?...?=".
_ENCODED_WORD_START = re.compile(r"=(?=\?\S+\?[bq]\?)", re.IGNORECASE)
# A ">" that could close markup such as "<!channel>". The one in "age > 30" is left alone.
_CLOSING_BRACKET = re.compile(r"(?<! )>")
_ZERO_WIDTH_SPACE = "\u200b"


def check_channel(channel: Channel) -> None:
    """Check that Apprise can use a channel's URL, without sending anything.

    Raises
    ------
    InputError
        If the URL is not valid, or needs an environment variable that is not set.
    """
    _make_service(channel)


def send(
    alert: Alert, channel: Channel, report: str | None = None, *, is_brief: bool = False
) -> None:
    """Send an alert to a channel, shortened to fit the channel's service.

    Parameters
    ----------
    alert : Alert
        What to report.
    channel : Channel
        Where to send it, by an Apprise URL.
    report : str, optional
        The path or URL of the audit's report, to link to.
    is_brief : bool, default False
        Send only ids, without feature names or other free text. This is for a channel that
        refused the full message.

    Raises
    ------
    RefusedError
        If the service rejects this message.
    NoAnswerError
        If it does not answer in time. The message may still have arrived.
    SendingError
        If it fails in any other way.
    """
    send_batch(Batch.of(alert, report), channel, is_brief=is_brief)


def send_batch(batch: Batch, channel: Channel, *, is_brief: bool = False) -> None:
    """Send one or more alerts as one message. It raises as `send` does."""
    service = _make_service(channel)
    title, lines = _compose(batch, is_brief=is_brief)
    if isinstance(service, NotifyJSON):
        service.payload_extras |= _payload(batch, is_brief=is_brief)
    if isinstance(service, NotifyPagerDuty):
        service.action = "resolve" if batch.worst.event == "resolved" else "trigger"
        if not is_brief:
            service.details |= {"message": fit(lines, lambda _: True)}
    title, room = _fit_title(title, service)

    def fits_room(text: str) -> bool:
        return _size_as_sent(_escape(text, service), service) <= room

    body = fit(lines, fits_room)
    notify = partial(_notify, service, title, _escape(body, service), _tone(batch.worst))
    if not isinstance(service, NotifyPagerDuty):
        deadlines.within_deadline(notify, str(service.service_name))
        return
    for incident in batch.incidents:
        service.dedup = incident
        deadlines.within_deadline(notify, str(service.service_name))


def _compose(batch: Batch, *, is_brief: bool) -> tuple[str, list[Line]]:
    """Return a message's title, and the lines of its body."""
    alert, *others = batch.alerts
    if others and is_brief:
        return batch_wording.brief_title(batch), batch_wording.brief_lines(batch)
    if others:
        return batch_wording.title(batch), batch_wording.lines(batch)
    if is_brief:
        return wording.brief_title(alert), wording.brief_lines(alert)
    return wording.title(alert), wording.lines(alert, batch.reports.get(alert.id))


def _payload(batch: Batch, *, is_brief: bool) -> dict[str, object]:
    """Return the fields that a webhook gets beside the title and the body."""

    def as_json(alert: Alert) -> object:
        withheld = {"finding": None, "reason": "", "file": None} if is_brief else {}
        return alert.model_copy(update=withheld).model_dump(mode="json")

    several = {"alerts": list(map(as_json, batch.alerts))} if len(batch.alerts) > 1 else {}
    return {"id": batch.id, "alert": as_json(batch.worst), **several}


def _notify(service: NotifyBase, title: str, body: str, tone: NotifyType) -> None:
    """Send a message, pausing and trying again while the service limits the rate."""
    for pause in _RATE_LIMIT_PAUSES:
        with failure_statuses() as statuses:
            if Apprise(service).notify(body, title, tone, body_format=NotifyFormat.TEXT):
                return
        if HTTPStatus.TOO_MANY_REQUESTS not in statuses:
            break
        time.sleep(pause)
    if not statuses:
        raise SendingError(f"{service.service_name} could not be reached, or refused the message")
    error_type = RefusedError if _REFUSALS.issuperset(statuses) else SendingError
    raise error_type(f"{service.service_name} {describe_status(statuses[-1])}")


def _make_service(channel: Channel) -> NotifyBase:
    # Apprise's timeout is off, since it leaves a thread that delays the exit. `send` sets its own.
    asset = AppriseAsset(http_redirects=False, service_timeout=0)
    service = Apprise.instantiate(with_secrets(channel.url, channel.label), asset=asset)
    if service is None:
        raise InputError(
            f"{channel.label} is not a URL that Apprise can use. A webhook at https://host/path is "
            "written jsons://host/path, or json:// without TLS."
        )
    # By default Apprise gives up after 4 seconds, on a message that may well have arrived.
    service.socket_read_timeout = deadlines.MAX_SECONDS
    if isinstance(service, NotifyEmail):  # which uses the connect timeout for everything
        service.socket_connect_timeout = deadlines.MAX_SECONDS
    return service


def _fit_title(title: str, service: NotifyBase) -> tuple[str, float]:
    """Clip a title to the service's limit. Return it, and the room left for the body."""
    max_title, max_body = service.title_maxlen, service.body_maxlen
    if isinstance(service, NotifySlack):
        max_title, max_body = _SLACK_MAX_TITLE, _SLACK_MAX_BODY
    title = _escape(title, service)
    if max_title > 0 and not service.overflow_amalgamate_title:
        title = clip(title, max_title)
    else:  # the title counts against the body's limit, so it gets at most half
        limit = min(max_title or max_body, max_body // 2)
        while title and _size_as_sent(title, service) > limit:
            title = clip(title, byte_size(title) - _MAX_CHARACTER_BYTES)
        max_body -= _size_as_sent(title, service) + _TITLE_MARKUP_SIZE
    return title, float("inf") if service.overflow_mode == OverflowMode.SPLIT else max_body


def _size_as_sent(text: str, service: NotifyBase) -> int:
    """Return the size of a text after Apprise has escaped it for the service's markup."""
    markup = service.resolve_format(NotifyFormat.TEXT)
    converted = convert_between(NotifyFormat.TEXT, markup, text)  # type: ignore[no-untyped-call]
    return byte_size(service.dialect_convert(converted, markup))


def _escape(text: str, service: NotifyBase) -> str:
    """Neutralise what a service would interpret in users' text.

    A feature named `@channel` must notify nobody, and one named `=?…?=` must not be decoded in an
    email.
    """
    if isinstance(service, NotifyEmail):
        return _ENCODED_WORD_START.sub("=" + _ZERO_WIDTH_SPACE, text)
    if isinstance(service, _PLAIN_TEXT_SERVICES):
        return text
    text = _CLOSING_BRACKET.sub("\N{FULLWIDTH GREATER-THAN SIGN}", text)
    return text.replace("@", "@" + _ZERO_WIDTH_SPACE)


def _tone(alert: Alert) -> NotifyType:
    if alert.event == "resolved":
        return NotifyType.SUCCESS
    tones = {"critical": NotifyType.FAILURE, "warning": NotifyType.WARNING}
    return tones.get(alert.severity, NotifyType.INFO)
