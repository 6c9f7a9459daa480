"""Sees that alerts which wait for other models are sent, however those models' audits end."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import copy_context
from datetime import datetime
from threading import Event, Thread

from xdl_flows.delivery.outbox import deliver
from xdl_flows.delivery.sharing import SharedChannel, shared_channels, waiting_for
from xdl_monitor.config import Channel, Settings, channels_of, load_settings
from xdl_monitor.errors import DeliveryError, InputError, public_text
from xdl_monitor.results import Alert
from xdl_monitor.store import open_store, store_exists
from xdl_monitor.store.location import store_url

TIMER_VARIABLE = "XDL_HAS_ALERT_TIMER"
"""The environment variable by which `xdl serve` tells its runs that it sends what they hold."""

_SECONDS_BETWEEN_LOOKS = 15.0


def scheduled_alongside(shared: SharedChannel, alert: Alert) -> set[str]:
    """Name the models whose scheduled audits of an alert's night are still to end."""
    schedule = shared.store.named(alert.name).schedule
    moment = alert.window.until or alert.raised_at
    return schedule.others_due(moment, shared.settings.alerts.group_wait)


def send_due(settings: Settings, channels: Sequence[Channel]) -> None:
    """Send any model's held alerts that need wait no longer. Those that fail stay queued."""
    with open_store(settings) as store:
        released = [shared.release_due() for shared in shared_channels(settings, store, channels)]
    if any(released):
        with suppress(DeliveryError):
            deliver(settings, channels)


def held_until(settings: Settings) -> datetime | None:
    """Return the time by which all of this model's held alerts are due, or None if it has none."""
    with open_store(settings) as store:
        channels = shared_channels(settings, store, channels_of(settings))
        held = [alert for shared in channels for alert in shared.queue.held()]
    times = [alert.raised_at for alert in held if alert.name == settings.name]
    return min(times) + settings.alerts.group_wait if times else None


@contextmanager
def sending_when_due(files: Sequence[str], warn: Callable[[str], object]) -> Iterator[None]:
    """Send these models' held alerts as they fall due, and all that are left at the end."""
    sender, is_over = _Sender(files, warn), Event()

    def keep_looking() -> None:
        while not is_over.wait(_SECONDS_BETWEEN_LOOKS):
            sender.send()

    thread = Thread(target=copy_context().run, args=[keep_looking], daemon=True)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()
        with waiting_for(None):
            sender.send()


@contextmanager
def audited_together(
    files: Sequence[str], warn: Callable[[str], object]
) -> Iterator[Iterator[str]]:
    """Yield the files, to be audited in turn. Alerts wait for the files that are still to come."""
    unfinished = dict(_readable(files))

    def in_turn() -> Iterator[str]:
        for file in files:
            yield file
            unfinished.pop(file, None)

    def awaited(shared: SharedChannel, _: Alert) -> set[str]:
        return {other.name for other in list(unfinished.values()) if _shares(other, shared)}

    with waiting_for(awaited), sending_when_due(files, warn):
        yield in_turn()


class _Sender:
    """Tries each due batch once for each model in it. A failure is left to the next audit."""

    def __init__(self, files: Sequence[str], warn: Callable[[str], object]) -> None:
        self._files, self._warn = files, warn
        self._tried: set[tuple[str, str]] = set()

    def send(self) -> None:
        for _, settings in _readable(self._files):
            try:
                if due := self._due(settings) - self._tried:
                    self._tried |= due
                    deliver(settings, channels_of(settings))
            except DeliveryError as error:
                self._warn(f"{settings.name}: {error.message}")
            except InputError:  # the store is unusable, which the model's own audit reports
                continue
            except Exception as error:  # the other models' alerts must still be sent
                self._warn(f"{settings.name}: {public_text(error)}")

    def _due(self, settings: Settings) -> set[tuple[str, str]]:
        """Return the channel and the id of each of a model's alerts that can be sent now."""
        if not (channels := channels_of(settings)) or not store_exists(settings):
            return set()
        due = set()
        with open_store(settings) as store:
            for shared in shared_channels(settings, store, channels):
                if own := {alert.id for alert in store.outbox.alerts_for(shared.channel)}:
                    shared.release_due()
                    ids = {alert.id for batch in shared.queue.released() for alert in batch.alerts}
                    due |= {(shared.channel.target, alert_id) for alert_id in ids & own}
        return due


def _readable(files: Sequence[str]) -> Iterator[tuple[str, Settings]]:
    for file in files:
        with suppress(InputError):  # its own audit reports that
            yield file, load_settings(file)


def _shares(other: Settings, shared: SharedChannel) -> bool:
    """Return whether another model has the same store and the same channel."""
    with suppress(InputError):
        has_channel = any(one.target == shared.channel.target for one in channels_of(other))
        return has_channel and store_url(other) == store_url(shared.settings)
    return False
