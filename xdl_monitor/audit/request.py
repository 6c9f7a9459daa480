"""What an audit is asked to do."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

_MAX_AGE_OF_LIVE_WINDOW = timedelta(days=2)


@dataclass(frozen=True)
class Request:
    """Which window to audit, and how.

    Attributes
    ----------
    until
        The end of the window, or None for just after the newest row.
    is_unattended
        Whether a schedule asked. An empty window is then recorded, and is no error.
    is_quiet
        Whether to send no alerts, as in a backfill. A later audit announces what is still open.
    """

    until: datetime | None = None
    is_unattended: bool = False
    is_quiet: bool = False

    @property
    def is_live(self) -> bool:
        """Whether it asks how the model is doing now, rather than about a past window."""
        if self.until is None or self.is_unattended:
            return True
        until = self.until if self.until.tzinfo else self.until.replace(tzinfo=UTC)
        return abs(until - datetime.now(UTC)) < _MAX_AGE_OF_LIVE_WINDOW
