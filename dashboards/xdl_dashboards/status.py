"""Summarises a model's state in the few sentences that head its dashboard."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

from xdl_dashboards.report.changes import describe_changes, setting_changes
from xdl_dashboards.report.content import OverallStatus
from xdl_dashboards.report.finding_states import Events, findings_in_period
from xdl_dashboards.report.period import Period, live_results
from xdl_dashboards.report.verdict import conclude
from xdl_dashboards.wording import consequences, formatting
from xdl_monitor.results import AuditResult, Finding, TrackedFinding
from xdl_monitor.store import AuditSummary, Store


@dataclass(frozen=True)
class ModelStatus:
    """A model's verdict after one audit, the reasons for it, and what has changed.

    `verdict` is the `level` in words. Without a store there are no `reasons`, `changes` or
    `caveats`, and `findings` are not tracked ones.
    """

    level: OverallStatus
    verdict: str
    reasons: str
    changes: str
    findings: Sequence[Finding]
    caveats: str = ""

    @property
    def open_findings(self) -> list[Finding]:
        return [f for f in self.findings if not isinstance(f, TrackedFinding) or f.is_open]

    @classmethod
    def from_result(cls, result: AuditResult) -> Self:
        """Summarise one result alone. Without a store, all its findings count as open."""
        severities = {finding.severity for finding in formatting.faults(result.findings)}
        level: OverallStatus = "not_in_order" if "critical" in severities else "needs_attention"
        if not severities:
            level = conclude((), [result]).status
        return cls(level, formatting.headline(result), "", "", result.findings)

    @classmethod
    def from_store(
        cls,
        audit_id: str,
        history: Sequence[AuditSummary],
        store: Store,
        events: Events | None = None,
    ) -> Self:
        """Summarise a stored audit in the light of its `history`, which is oldest first.

        Whoever summarises many audits can read the findings' `events` once, and pass them.
        """
        period = Period.for_audit(history, audit_id, with_versions=True)
        compared = store.records(filter(None, [period.baseline_id(), audit_id]))
        *baseline, result = compared
        live = live_results(period, store) or [result]
        as_of = period.closed_at(datetime.now(UTC))
        findings = findings_in_period(period, live, store, as_of, events)
        verdict = conclude(findings, live)
        if baseline:
            edits = setting_changes(compared, {audit.id: audit.at for audit in period.audits})
            changes = [*describe_changes(period, baseline[0], result, findings, edits)]
            if new := [f for f in formatting.faults(findings) if f.since >= period.audits[0].at]:
                changes.insert(1, f"New: {consequences.labels(new)}.")
        else:
            changes = ["This is the first audit."]
        told, caveats = " ".join(changes), " ".join(verdict.caveats)
        return cls(verdict.status, verdict.title, verdict.grounds, told, findings, caveats)
