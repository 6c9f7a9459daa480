"""The result of one audit."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

from xdl_monitor.errors import InputError
from xdl_monitor.results import wording
from xdl_monitor.results.checks import CheckResult, Finding
from xdl_monitor.results.explanations import Anchor, Explanation, Importance, RuleBook
from xdl_monitor.results.record import Record

EXAMPLES_KEPT = 3


class Window(Record):
    """From `since` up to, but not including, `until`. Both are None for a log without times."""

    since: datetime | None = None
    until: datetime | None = None

    def __str__(self) -> str:
        if self.since is None or self.until is None:
            return "the whole log"
        whole_days = all(f"{end:%H%M%S%f}" == "0" * 12 for end in (self.since, self.until))
        pattern = "%Y-%m-%d" if whole_days else "%Y-%m-%d %H:%M"
        return f"{self.since:{pattern}} to {self.until:{pattern}} UTC"


class ModelInfo(Record):
    """Which model was audited, and the device that ran it. A Python function has no hash."""

    sha256: str | None
    device: Literal["cpu", "cuda"]
    output: Literal["probabilities", "logits", "scores", "value"]
    classes: tuple[str, ...]
    features: tuple[str, ...]


class Rejection(Record):
    reason: str
    count: int
    examples: tuple[str, ...]

    def __str__(self) -> str:
        rows = wording.count(self.count, "row")
        return f"In {rows}, {self.reason} (such as {'; '.join(self.examples)})."


class RowCounts(Record):
    """How many rows the window held, how many were audited, and how many could not be used."""

    in_window: int
    sampled: int
    rejected: int = 0
    rejections: tuple[Rejection, ...] = ()

    def rejecting(self, reason: str, rows: Sequence[str]) -> "RowCounts":
        """These counts after some sampled rows, described in `rows`, proved unusable."""
        rejection = Rejection(reason=reason, count=len(rows), examples=tuple(rows[:EXAMPLES_KEPT]))
        return RowCounts(
            in_window=self.in_window,
            sampled=self.sampled - len(rows),
            rejected=self.rejected + len(rows),
            rejections=(*self.rejections, rejection),
        )

    def require_most_usable(self) -> None:
        """Refuse to audit what is left when most rows were rejected: it is not the traffic."""
        if self.rejected > self.sampled:
            worst = max(self.rejections, key=lambda rejection: rejection.count)
            raise InputError(f"Most rows of the traffic cannot be used. {worst}")


class Cost(Record):
    """A step's wall-clock time, the part of it spent in the model, and the rows that it scored."""

    seconds: float
    model_seconds: float
    queries: int


class Failure(Record):
    step: str
    reason: str


class AuditResult(Record):
    """Everything that one audit found; `docs/results.md` describes each field.

    `id` depends on the model, the sampled rows and the settings, so a repeat has the same one.
    """

    format: Literal[1] = 1
    id: str
    name: str
    status: Literal["complete", "incomplete"]
    seed: int
    revision: int = 1
    version: str
    window: Window
    model: ModelInfo
    rows: RowCounts
    importance: tuple[Importance, ...]
    explanations: tuple[Explanation, ...]
    picks: tuple[str, ...]
    anchors: tuple[Anchor, ...]
    rule_book: RuleBook
    checks: tuple[CheckResult, ...]
    findings: tuple[Finding, ...]
    warnings: tuple[str, ...]
    failures: tuple[Failure, ...]
    cost: dict[str, Cost]
    settings: dict[str, Any]

    def picked_explanations(self) -> list[Explanation]:
        by_row = {explanation.row: explanation for explanation in self.explanations}
        return [by_row[row] for row in self.picks]

    def rule_book_anchors(self) -> list[Anchor]:
        by_row = {anchor.row: anchor for anchor in self.anchors}
        return [by_row[row] for row in self.rule_book.rows]
