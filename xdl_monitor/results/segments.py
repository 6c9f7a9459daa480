"""What a later audit is told of a segment that has an unresolved finding."""

from xdl_monitor.results.explanations import Condition
from xdl_monitor.results.record import Record


class OpenSegment(Record):
    """An unresolved finding's `subject` and `conditions`, and whether it is more than a note."""

    subject: str
    conditions: tuple[Condition, ...]
    is_warning: bool
