"""What is kept of each audit, and the JSON-lines file that holds it."""

import time
from collections.abc import Callable, Iterable
from datetime import date
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, field_serializer

from benchmarks.real.cases import Case
from xdl_monitor import AuditResult, Finding


class Found(BaseModel):
    """The part of a finding by which it is judged."""

    kind: str
    subject: str
    related: list[str] = []
    severity: str
    summary: str
    effects: list["Found"] = []

    @classmethod
    def of(cls, finding: Finding) -> Self:
        return cls.model_validate(finding, from_attributes=True)

    @property
    def features(self) -> list[str]:
        """The features that it names. Those of its effects are not blamed, and do not count."""
        return [name for name in (self.subject, *self.related) if name != "model"]


class Drift(BaseModel):
    """Evidently's verdict on a whole window, and the columns in which it found drift."""

    in_dataset: bool
    columns: list[str]


class Audit(BaseModel):
    """One audit: what was done to the window, and what came of it.

    Attributes
    ----------
    until
        The end of the window, in a replay.
    culprits, decisions_changed
        The columns that a fault changed, and the share of decisions that it changed.
    loss_ratio
        The window's loss over that of the same rows without the fault or, if there is no fault,
        over that of the held-out reference.
    checks, failures
        Each check's status, and the errors of the audit or of its steps.
    pages, other_alerts
        The findings that it queued as opened or worsened, and the events of its other alerts.
    evidently
        None if Evidently was not run, or refused the window.
    seconds
        The processor time that the audit took.
    """

    case: Case
    until: date | None = None
    culprits: list[str] = []
    decisions_changed: float = 0.0
    loss_ratio: float = 1.0
    findings: list[Found] = []
    checks: dict[str, str] = {}
    failures: list[str] = []
    pages: list[Found] = []
    other_alerts: list[str] = []
    evidently: Drift | None = None
    seconds: float = 0.0

    @field_serializer("case")
    def _with_names(self, case: Case) -> dict[str, Any]:
        return case._asdict()

    @property
    def alarms(self) -> list[Found]:
        """The findings that are warnings or worse."""
        return [found for found in self.findings if found.severity != "info"]

    def run(self, audit: Callable[[], AuditResult]) -> None:
        """Run the audit and note its result. An error is noted too, so that the others go on."""
        start = time.process_time()
        try:
            result = audit()
        except Exception as error:
            self.failures = [repr(error)]
        else:
            self.findings = [Found.of(finding) for finding in result.findings]
            self.checks = {check.name: check.status for check in result.checks}
            self.failures = [f"{failure.step}: {failure.reason}" for failure in result.failures]
        self.seconds = time.process_time() - start


def read(path: Path) -> list[Audit]:
    lines = path.read_text().splitlines() if path.exists() else []
    return [Audit.model_validate_json(line) for line in lines]


def append(path: Path, audits: Iterable[Audit]) -> None:
    """Add a case's audits in one write, so that a run that is stopped leaves only whole cases."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write("".join(f"{audit.model_dump_json()}\n" for audit in audits))
