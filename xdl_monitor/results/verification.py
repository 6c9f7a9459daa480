"""The answer to `xdl verify`."""

from typing import Literal

from xdl_monitor.results.record import Record


class Integrity(Record):
    """`head` is the hash that stands for all the `records` of the chain, if it has any."""

    records: int
    head: str | None
    problems: tuple[str, ...]


class Rerun(Record):
    """`differences` are between the inputs if any changed, and otherwise between the results."""

    audit: str
    outcome: Literal["same", "inputs_changed", "result_differs"]
    differences: tuple[str, ...]


class Verification(Integrity):
    rerun: Rerun | None = None

    @property
    def has_passed(self) -> bool:
        return not self.problems and (self.rerun is None or self.rerun.outcome == "same")
