"""Sends one message to one channel. A channel's URL is a secret, so no error or log repeats it."""

import logging
import re
from http import HTTPStatus

import requests
from apprise import Apprise, NotifyBase, NotifyFormat, NotifyType
from apprise.plugins.custom_json import NotifyJSON
from apprise.plugins.email import NotifyEmail
from apprise.plugins.pagerduty import NotifyPagerDuty

from xdl_alerts import wording
from xdl_monitor.config import Channel, with_secrets
from xdl_monitor.errors import InputError
from xdl_monitor.results import Alert

_TIMEOUT_SECONDS = 20
_SHOWN_AS_IS = (NotifyJSON, NotifyEmail, NotifyPagerDuty)

# Its messages quote URLs, and hide only the secrets that it can recognise.
logging.getLogger("apprise").propagate = False


class SendingError(Exception):
    """A channel did not take a message."""


def check_channel(channel: Channel) -> None:
    """Raises `InputError` unless its URL is one that Apprise can use."""
    _service(channel)


def send(alert: Alert, channel: Channel, report: str | None = None) -> None:
    """`report` is where the audit's report can be read."""
    service = _service(channel)
    title, body = wording.title(alert), wording.body(alert, report)
    if isinstance(service, NotifyJSON):
        service.payload_extras |= {"id": alert.id, "alert": alert.model_dump(mode="json")}
    if isinstance(service, NotifyPagerDuty):
        # One incident for each finding, which its resolution closes.
        service.dedup = alert.finding.id if alert.finding else alert.id
        service.action = "resolve" if alert.event == "resolved" else "trigger"
    if not isinstance(service, _SHOWN_AS_IS):
        title, body = _without_mentions(title), _without_mentions(body)
    if not Apprise(service).notify(body, title, _tone(alert), body_format=NotifyFormat.TEXT):
        raise SendingError(f"{service.service_name} could not be reached, or refused the message")


def beat(url: str) -> None:
    """Tell a dead man's switch that an audit was completed."""
    try:
        answer = requests.get(with_secrets(url, "alerts.heartbeat_url"), timeout=_TIMEOUT_SECONDS)
    except (requests.RequestException, ValueError):
        raise SendingError("it could not be reached") from None
    if answer.status_code >= HTTPStatus.BAD_REQUEST:
        raise SendingError(f"it answered with status {answer.status_code}")


def _service(channel: Channel) -> NotifyBase:
    service = Apprise.instantiate(with_secrets(channel.url, channel.label))
    if service is None:
        raise InputError(
            f"{channel.label} is not a URL that Apprise can use. A webhook at https://host/path is "
            "written jsons://host/path, or json:// without TLS."
        )
    return service


def _tone(alert: Alert) -> NotifyType:
    if alert.event == "resolved":
        return NotifyType.SUCCESS
    tones = {"critical": NotifyType.FAILURE, "warning": NotifyType.WARNING}
    return tones.get(alert.severity, NotifyType.INFO)


def _without_mentions(text: str) -> str:
    """A chat service would take a feature named `@channel` or `<!here>` for a call to everyone."""
    return re.sub(r"(?<! )>", "\N{FULLWIDTH GREATER-THAN SIGN}", text).replace("@", "@\u200b")
