"""Delivers what waits in the store's outbox: reports, alerts and dashboard snapshots."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from xdl_flows.delivery.views import update_view
from xdl_monitor.config import Channel, Settings
from xdl_monitor.errors import DeliveryError
from xdl_monitor.results import Alert
from xdl_monitor.store import Store, open_store

if TYPE_CHECKING:
    from xdl_flows.delivery.dispatch import ChannelOutcomes


def deliver(settings: Settings, channels: Sequence[Channel] = ()) -> None:
    """Bring the reports, the dashboard and these channels up to date.

    One that fails does not hold up the others. `DeliveryError` then lists every failure.
    """
    with open_store(settings) as store, store.exclusive("delivering"):
        store.outbox.readdress(channels)
        # Reports go first, as alerts link to them. A dashboard's service may be slow.
        views = {"report": update_view(store, "report", settings)}
        outcomes = _send_alerts(store, channels, settings)
        if settings.dashboard.enabled:
            views["dashboard"] = update_view(store, "dashboard", settings)
        errors = [error for error in views.values() if error]
        problems = [error.message for error in errors]
        if channels:
            problems += _report_failed_deliveries(store, outcomes, views, settings)
    if problems:
        raise DeliveryError(
            " ".join([*problems, "The next audit will try again."]),
            detail=" ".join(error.detail for error in errors if error.detail),
        )


def queue_alerts(alerts: Sequence[Alert], settings: Settings, channels: Sequence[Channel]) -> None:
    if alerts and channels:
        with open_store(settings) as store:
            for alert in alerts:
                store.outbox.report(alert, channels)


def _send_alerts(
    store: Store, channels: Sequence[Channel], settings: Settings
) -> "ChannelOutcomes":
    if not channels:
        return {}
    from xdl_flows.delivery.dispatch import dispatch  # Apprise takes a while to import

    return dispatch(store, settings, channels)


def _report_failed_deliveries(
    store: Store,
    outcomes: "ChannelOutcomes",
    views: Mapping[str, DeliveryError | None],
    settings: Settings,
) -> list[str]:
    """Tell the working channels about failed deliveries. Return each channel's problems."""
    from xdl_flows.delivery import undelivered

    failures = {view: error.message if error else None for view, error in views.items()}
    working = undelivered.queue_notices(store.outbox, settings.name, outcomes, failures)
    rounds = outcomes, _send_alerts(store, working, settings)
    return [
        line
        for by_channel in rounds
        for channel, outcome in by_channel.items()
        for line in undelivered.describe_outcome(channel, outcome)
    ]
