"""Sends each channel its alerts, so that no failing alert or channel holds up another."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from heapq import merge
from urllib.parse import quote

from xdl_alerts import NoAnswerError, RefusedError, SendingError, check_channel, deadlines
from xdl_alerts.sending import send_batch
from xdl_flows.delivery.sharing import SharedChannel
from xdl_flows.delivery.views import report_path
from xdl_monitor.config import PREFECT_EVENTS, Channel, Settings, with_secrets
from xdl_monitor.errors import InputError
from xdl_monitor.results import Alert
from xdl_monitor.store import Store
from xdl_monitor.store.batches import Batch, broken_columns, topic
from xdl_monitor.store.outbox import Outbox

# Not every server refuses a message clearly, so failing for this long counts as a refusal.
_MAX_WAIT_FOR_FULL_MESSAGE = timedelta(days=2)


@dataclass
class ChannelOutcome:
    """The alerts that one channel did not accept. The channel is failing if there is an `error`.

    Alerts that are `waiting` stay in the outbox. Those that were `dropped` have been removed from
    it.
    """

    error: Exception | None = None
    waiting: list[Alert] = field(default_factory=list)
    dropped: list[Alert] = field(default_factory=list)


ChannelOutcomes = dict[Channel, ChannelOutcome]


def dispatch(store: Store, settings: Settings, channels: Sequence[Channel]) -> ChannelOutcomes:
    """Send the waiting alerts to all channels in parallel."""
    futures = {
        channel: deadlines.in_background(partial(_drain, store, settings, channel))
        for channel in channels
    }
    return {channel: future.result() for channel, future in futures.items()}


def send_directly(alert: Alert, channels: Sequence[Channel]) -> list[Channel]:
    """Send an alert without the outbox. Return the channels that accepted it."""
    futures = {
        channel: deadlines.in_background(partial(_send, Batch.of(alert), channel))
        for channel in channels
    }
    return [channel for channel, future in futures.items() if future.exception() is None]


def with_file(alert: Alert, settings: Settings) -> Alert:
    """Return the alert with its audit file, so that its message can give whole commands."""
    return alert.model_copy(update={"file": settings.file})


def _drain(store: Store, settings: Settings, channel: Channel) -> ChannelOutcome:
    """Send one channel this model's waiting alerts, and any model's shared ones that are due."""
    alerts = [with_file(alert, settings) for alert in store.outbox.alerts_for(channel)]
    send_all = partial(_send_in_order, store.outbox, channel, settings.name)
    if channel == PREFECT_EVENTS:
        return send_all([Batch.of(alert) for alert in alerts])
    try:
        check_channel(channel)
    except InputError as error:
        return ChannelOutcome(error, alerts)
    links = {alert.id: _report_link(alert, settings) for alert in alerts}
    batches = [Batch.of(alert, links[alert.id]) for alert in alerts if not broken_columns(alert)]
    shared = SharedChannel(settings, store, channel)
    if to_share := {alert.id: links[alert.id] for alert in alerts if broken_columns(alert)}:
        shared.queue.add(to_share, settings.file)
    shared.release_due()
    if not shared.queue.released():
        return send_all(batches)
    with shared.queue.exclusive():  # read again, as another model may have sent them meanwhile
        by_age = merge(shared.queue.released(), batches, key=lambda b: b.alerts[0].raised_at)
        return send_all(list(by_age))


def _send_in_order(
    outbox: Outbox, channel: Channel, name: str, batches: Sequence[Batch]
) -> ChannelOutcome:
    """Send the batches, and return what became of the alerts of the model with this `name`.

    An alert that fails holds back only later alerts about the same finding, to keep their order. A
    refused alert holds back none. It is dropped only once the channel accepts another, since until
    then the fault may be the channel's, such as a wrong key. Each model drops only its own alerts,
    so that it can say so.
    """
    outcome = ChannelOutcome()
    held_topics: set[str] = set()
    refused: list[Alert] = []
    errors: dict[str, Exception] = {}
    seconds_lost, is_working = 0.0, False
    for batch in batches:
        topics, started = set(map(topic, batch.alerts)), time.monotonic()
        own = [alert for alert in batch.alerts if alert.name == name]
        if topics & held_topics or seconds_lost >= deadlines.MAX_SECONDS:
            held_topics |= topics
            outcome.waiting += own
            continue
        try:
            _send(batch, channel)
        except Exception as error:  # whatever a recipient does, the other alerts must be tried
            seconds_lost += time.monotonic() - started
            errors |= {alert.id: error for alert in batch.alerts}
            outcome.waiting += own
            if isinstance(error, RefusedError):
                refused += own
            else:
                held_topics |= topics
        else:
            outbox.mark_all_delivered([alert.id for alert in batch.alerts], channel.target)
            is_working = True
        while is_working and refused:
            lost = refused.pop(0)
            outbox.drop(lost.id, channel.target)
            outcome.waiting.remove(lost)
            outcome.dropped.append(lost)
            del errors[lost.id]
    if outcome.waiting:  # if no error is left, then refusals used up the time
        outcome.error = next(iter(errors.values()), SendingError("it was too slow"))
    return outcome


def _send(batch: Batch, channel: Channel) -> None:
    """Send one message, falling back on its brief form if the channel refuses the full one."""
    first = batch.alerts[0]
    if channel == PREFECT_EVENTS:
        from xdl_flows.delivery.events import emit  # importing Prefect takes seconds

        deadlines.within_deadline(partial(emit, first), channel.label)
        return
    links = {alert_id: _filled_in(link) for alert_id, link in batch.reports.items()}
    try:
        send_batch(replace(batch, reports=links), channel)
    except NoAnswerError:
        raise
    except SendingError as error:
        is_overdue = datetime.now(UTC) - first.raised_at > _MAX_WAIT_FOR_FULL_MESSAGE
        if not (isinstance(error, RefusedError) or is_overdue):
            raise
        send_batch(batch, channel, is_brief=True)


def _report_link(alert: Alert, settings: Settings) -> str | None:
    """Return the link to an alert's report. It may be stored, so any `${NAME}` is left in it."""
    if alert.audit is None or alert.event == "no_traffic":
        return None
    path = report_path(alert.audit, alert.window, settings)
    if settings.report.url is None:
        return str(path)
    return f"{settings.report.url.rstrip('/')}/{quote(path.name)}"


def _filled_in(link: str | None) -> str | None:
    """Return a link with its variables filled in. The alert goes without it if one is not set."""
    try:
        return link and re.sub(r"/+(?=/[^/]*$)", "", with_secrets(link, "report.url"))
    except InputError:
        return None
