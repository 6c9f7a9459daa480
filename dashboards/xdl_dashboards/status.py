"""Summarises a model's state in the few sentences that head its dashboard."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

from xdl_dashboards.report.changes import describe_changes, setting_changes
from xdl_dashboards.report.content import OverallStatus
from xdl_dashboards.report.finding_states import findings_in_period
from xdl_dashboards.report.period import Period, live_results
from xdl_dashboards.report.verdict import conclude
from xdl_dashboards.wording import consequences, formatting
from xdl_monitor.results import AuditResult, Finding, TrackedFinding
from xdl_monitor.store import AuditSummary, Store


@dataclass(frozen=True)
class ModelStatus:
    """A model's verdict after one audit, the reasons for it, and what has changed.

    `verdict` is the `level` in words. `findings` are tracked ones if there is a store.
    """

    level: OverallStatus
    verdict: str
    reasons: str
    changes: str
    findings: Sequence[Finding]

    @property
    def open_findings(self) -> list[Finding]:
        return [f for f in self.findings if not isinstance(f, TrackedFinding) or f.is_open]

    @classmethod
    def from_result(cls, result: AuditResult) -> Self:
        """Summarise one result alone. Without a store, all its findings count as open."""
        reasons = [*_list_faults(result.findings), f"Audited: {result.window}."]
        severities = {finding.severity for finding in formatting.faults(result.findings)}
        level: OverallStatus = "not_in_order" if "critical" in severities else "needs_attention"
        if not severities:
            level = conclude((), [result]).status
        return cls(level, formatting.headline(result), " ".join(reasons), "", result.findings)

    @classmethod
    def from_store(cls, audit_id: str, history: Sequence[AuditSummary], store: Store) -> Self:
        """Summarise a stored audit in the light of its `history`, which is oldest first."""
        period = Period.for_audit(history, audit_id, with_versions=True)
        compared = store.records(filter(None, [period.baseline_id(), audit_id]))
        *baseline, result = compared
        live = live_results(period, store) or [result]
        findings = findings_in_period(period, live, store, period.closed_at(datetime.now(UTC)))
        verdict = conclude(findings, live)
        open_findings = [finding for finding in findings if finding.is_open]
        reasons = [*verdict.reasons, f"Audited: {result.window}."]
        reasons[1:1] = _list_faults(open_findings)
        if baseline:
            edits = setting_changes(compared, {audit.id: audit.at for audit in period.audits})
            changes = [*describe_changes(period, baseline[0], result, findings, edits)]
            new = [finding for finding in findings if finding.since >= period.audits[0].at]
            changes[1:1] = _list_faults(new, "New")
        else:
            changes = ["This is the first audit."]
        return cls(verdict.status, verdict.title, " ".join(reasons), " ".join(changes), findings)


def _list_faults(findings: Sequence[Finding], lead: str = "At fault") -> list[str]:
    """Return a sentence that names the faults, or nothing if there are none."""
    faults = formatting.faults(findings)
    return [f"{lead}: {consequences.labels(faults)}."] if faults else []
