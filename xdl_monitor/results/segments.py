"""What a later audit is told of a segment that has an unresolved finding."""

from collections.abc import Iterable

from xdl_monitor.results.checks import Finding
from xdl_monitor.results.explanations import Condition
from xdl_monitor.results.record import Record


class OpenSegment(Record):
    """An unresolved finding's `subject` and `conditions`, and whether it is more than a note."""

    subject: str
    conditions: tuple[Condition, ...]
    is_warning: bool


def open_segments(findings: Iterable[Finding]) -> tuple[OpenSegment, ...]:
    """Return the findings' segments in order of their subjects."""
    return tuple(
        OpenSegment(subject=f.subject, conditions=f.conditions, is_warning=f.is_at_least("warning"))
        for f in sorted(findings, key=lambda finding: finding.subject)
        if f.about == "segment"
    )
