"""Detects a store that has been emptied, and sends alerts while the store is unusable."""

from collections.abc import Sequence
from contextlib import suppress

from xdl_flows.delivery.views import has_reports
from xdl_monitor.config import Channel, Settings
from xdl_monitor.errors import InputError
from xdl_monitor.locations import AnyPath, write_atomically
from xdl_monitor.results import Alert, digest
from xdl_monitor.store import stored_audits
from xdl_monitor.store.outbox import recipients

EMPTIED = (
    "The store holds no audit of this name, but report.folder has reports of earlier ones. It was "
    "deleted, emptied or replaced, so the earlier findings, decisions and baselines are unknown."
)


def is_emptied(settings: Settings) -> bool:
    """Return whether reports show that there were audits, yet the store has none."""
    # Reports are looked for first, as another process may be recording the very first audit.
    return has_reports(settings) and not stored_audits(settings)


def alert_without_store(alert: Alert, settings: Settings, channels: Sequence[Channel]) -> None:
    """Send an alert directly, once to each channel for each outage.

    A marker file records who has been told. If it cannot be written, they are told every time.
    """
    from xdl_flows.delivery.dispatch import send_directly, with_file

    alert = with_file(alert, settings)
    notified: list[str] = []
    with suppress(OSError, InputError, UnicodeError):
        notified = _marker_file(settings).read_text().split()
    due = [channel for channel in recipients(alert, channels) if channel.target not in notified]
    reached = send_directly(alert, due)
    # If no usual recipient was reached, try the rest: paging someone is better than silence.
    if not notified and not any(channel.url for channel in reached):
        reached += send_directly(alert, [channel for channel in channels if channel not in due])
    with suppress(OSError, InputError):
        write_atomically(
            _marker_file(settings), " ".join([*notified, *(channel.target for channel in reached)])
        )


def clear_outage(settings: Settings) -> None:
    """Forget who was told of an outage, so that the next one is reported again."""
    with suppress(OSError, InputError):
        _marker_file(settings).unlink(missing_ok=True)


def _marker_file(settings: Settings) -> AnyPath:
    return settings.resolve(".xdl") / f"store-down-{digest(settings.name)[:12]}"
