"""Alerts that an audit failed."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from xdl_flows.delivery import lost_store
from xdl_flows.delivery.outbox import deliver, queue_alerts
from xdl_monitor.config import Channel, Settings
from xdl_monitor.errors import DeliveryError
from xdl_monitor.store.operational_alerts import operational_alert
from xdl_monitor.traffic.spec import SourceSpec
from xdl_monitor.traffic.windows import window_ending


def alert_failure(
    settings: Settings, until: datetime | None, reason: str, channels: Sequence[Channel]
) -> None:
    """Tell the channels that an audit failed, even if the store is unusable."""
    window = window_ending(until, SourceSpec.of_traffic(settings))
    alert = operational_alert(settings.name, "failed", window, reason, datetime.now(UTC))
    try:
        queue_alerts([alert], settings, channels)
        with suppress(DeliveryError):
            deliver(settings, channels)
    except Exception:
        lost_store.alert_without_store(alert, settings, channels)
