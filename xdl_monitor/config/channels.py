"""The places that alerts go to."""

import hashlib
from dataclasses import dataclass, field

from xdl_monitor.config.settings import Settings
from xdl_monitor.errors import without_passwords


@dataclass(frozen=True)
class Channel:
    """`label` names it in messages and `target` in the outbox. Neither reveals the `url`."""

    label: str
    target: str
    url: str = field(default="", repr=False)
    is_for_critical: bool = False


PREFECT_EVENTS = Channel("Prefect", "prefect")


def channels_of(settings: Settings) -> list[Channel]:
    """A URL in both lists is one channel. Its `target` outlasts a change of its secret."""
    channels: dict[str, Channel] = {}
    for key in ("urls", "critical_urls"):
        for index, url in enumerate(getattr(settings.alerts, key)):
            twins = sum(without_passwords(other) == without_passwords(url) for other in channels)
            target = hashlib.sha256(f"{without_passwords(url)} {twins}".encode()).hexdigest()[:12]
            label, is_for_critical = f"alerts.{key}[{index}]", key == "critical_urls"
            channels.setdefault(url, Channel(label, f"url:{target}", url, is_for_critical))
    return list(channels.values())
