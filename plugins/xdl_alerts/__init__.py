"""Words alerts and sends them through Apprise, and calls the heartbeat."""

from xdl_alerts.sending import SendingError, beat, check_channel, send

__all__ = ["SendingError", "beat", "check_channel", "send"]
