"""Records of which rows an audit read: their window, their counts and the rejected ones."""

from collections.abc import Iterable
from datetime import datetime
from itertools import islice
from typing import ClassVar, Self

from xdl_monitor.errors import InputError
from xdl_monitor.results import wording
from xdl_monitor.results.record import Record


class Window(Record):
    """The period of traffic that an audit covers.

    It runs from `since` up to, but not including, `until`. Both are None for a log without times.
    """

    since: datetime | None = None
    until: datetime | None = None

    def __str__(self) -> str:
        if self.since is None or self.until is None:
            return "the whole log"
        whole_days = all(f"{end:%H%M%S%f}" == "0" * 12 for end in (self.since, self.until))
        pattern = "%Y-%m-%d" if whole_days else "%Y-%m-%d %H:%M"
        return f"{self.since:{pattern}} to {self.until:{pattern}} UTC"


class Rejection(Record):
    """The rows that could not be used for one reason.

    `count` is how many there were. `examples` names a few of them, and may quote their cells.
    `feature` is the column at fault, if that is known.
    """

    EXAMPLES: ClassVar[int] = 3

    reason: str
    count: int
    examples: tuple[str, ...]
    feature: str | None = None

    @classmethod
    def of(
        cls, reason: str, count: int, examples: Iterable[str], feature: str | None = None
    ) -> Self:
        """Build a rejection that keeps only the first few `examples`."""
        first = tuple(islice(examples, cls.EXAMPLES))
        return cls(reason=reason, count=count, examples=first, feature=feature)

    def without_examples(self) -> Self:
        return self.model_copy(update={"examples": ()})

    def as_error(self, consequence: str) -> InputError:
        """Return an error that opens with `consequence`, and has the examples as its detail."""
        examples = f"Such as {'; '.join(self.examples)}." if self.examples else ""
        return InputError(f"{consequence} {self.without_examples()}", detail=examples)

    def __str__(self) -> str:
        rows = wording.count(self.count, "row")
        examples = f" (such as {'; '.join(self.examples)})" if self.examples else ""
        return f"In {rows}, {self.reason}{examples}."


class RowCounts(Record):
    """How many rows the window held, how many were audited, and how many could not be used.

    Attributes
    ----------
    in_window
        The rows in the window. Copies of one id count once, and the further copies are rejected.
    sampled
        The rows that were audited.
    rejected, rejections
        How many rows could not be used, and why. Broken lines, times and ids are counted over
        everything that was read; other faults only over the sample.
    outside_window
        The log's dated rows outside the window, or None if they were not counted.
    fingerprint
        A short hash of each of the first sampled rows, to tell new rows from old ones.
    lost_share
        The estimated share of the window's rows that could not be used, not counting copies.
    usable_share
        The share of the rows drawn from `in_window` that could be audited.
    newest
        The time, to the minute, of the last row before the window's end.
    has_stopped
        Whether the log had been silent for unusually long when it was audited.
    """

    in_window: int
    sampled: int
    rejected: int = 0
    rejections: tuple[Rejection, ...] = ()
    outside_window: int | None = None
    fingerprint: str = ""
    lost_share: float = 0.0
    usable_share: float = 1.0
    newest: datetime | None = None
    has_stopped: bool = False

    @property
    def usable(self) -> int:
        """About how many of the window's rows the audited ones stand for."""
        return round(self.in_window * self.usable_share)
