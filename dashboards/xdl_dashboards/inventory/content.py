"""What the inventory says of each model, and the order of their verdicts."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Literal

from xdl_monitor.results import Finding, Record, Severity, Window

Verdict = Literal[
    "broken",
    "not_in_order",
    "failed",
    "needs_attention",
    "no_traffic",
    "overdue",
    "never_audited",
    "not_assessed",
    "reservations",
    "in_order",
]
TONES: dict[Verdict, str] = {
    "broken": "failed",
    "not_in_order": "critical",
    "failed": "failed",
    "needs_attention": "warning",
    "no_traffic": "warning",
    "overdue": "warning",
    "never_audited": "warning",
    "not_assessed": "warning",
    "reservations": "",
    "in_order": "passed",
}
"""Each verdict, worst first, with the severity or check status whose colour it takes."""
_COUNTED_AS = {
    "needs_attention": "in need of attention",
    "no_traffic": "without traffic",
    "reservations": "with reservations",
}


class OpenFinding(Record):
    """An open warning or critical finding, in brief."""

    id: str
    kind: str
    subject: str
    shown_subject: str
    severity: Severity


class InventoryLine(Record):
    """One model's state.

    Attributes
    ----------
    name, file
        The audit's name and its file. A file that cannot be read has its location as its name.
    verdict, reasons
        The worst of the report's verdict and of what keeps the model from being audited, and why.
    open_findings
        The findings that count towards the verdict, the most severe first.
    last_window, last_audit, audited_at
        The newest window that was audited, that audit's id, and when it was recorded.
    freshness, due_at
        Whether the next audit is overdue, and when it is or was due.
    owner, purpose, version
        `report.owner`, `report.purpose`, and the versions in service or else the model's hash.
    """

    name: str
    file: str
    verdict: Verdict
    reasons: tuple[str, ...]
    open_findings: tuple[OpenFinding, ...] = ()
    last_window: Window | None = None
    last_audit: str | None = None
    audited_at: datetime | None = None
    freshness: Literal["fresh", "overdue", "unknown"] = "unknown"
    due_at: datetime | None = None
    owner: str | None = None
    purpose: str | None = None
    version: str | None = None

    @property
    def needs_explaining(self) -> bool:
        """Whether only its first reason, and no other field, says what is wrong."""
        return self.verdict in ("broken", "failed", "no_traffic", "not_assessed")

    @property
    def last_date(self) -> datetime | None:
        """The last window's end or, for a log without times, when it was audited."""
        return (self.last_window and self.last_window.until) or self.audited_at


def rank(verdict: Verdict) -> int:
    """Return a verdict's place, where 0 is the worst."""
    return list(TONES).index(verdict)


def in_brief(findings: Iterable[Finding]) -> tuple[OpenFinding, ...]:
    """Return the warnings and critical findings, the latter first."""
    faults = (finding for finding in findings if finding.is_at_least("warning"))
    ordered = sorted(faults, key=lambda finding: finding.severity != "critical")
    return tuple(OpenFinding.model_validate(finding, from_attributes=True) for finding in ordered)


def worst_first(lines: Iterable[InventoryLine]) -> list[InventoryLine]:
    """Sort by verdict, then by the number of critical and of all findings, then by name."""

    def key(line: InventoryLine) -> tuple[int, int, int, str]:
        critical = sum(finding.severity == "critical" for finding in line.open_findings)
        return rank(line.verdict), -critical, -len(line.open_findings), line.name

    return sorted(lines, key=key)


def tally(lines: Iterable[InventoryLine]) -> str:
    """Count the models of each verdict, as in "1 broken, 29 in order"."""
    return tally_verdicts([line.verdict for line in lines])


def tally_verdicts(verdicts: Sequence[Verdict]) -> str:
    counts = ((verdicts.count(v), _COUNTED_AS.get(v, v.replace("_", " "))) for v in TONES)
    return ", ".join(f"{number} {words}" for number, words in counts if number)
