"""Lists the sections of the report on one audit, in order."""

from xdl_dashboards import formatting
from xdl_dashboards.report.blocks import Document
from xdl_dashboards.report.sections import (
    behaviour,
    checks,
    findings,
    settings,
    summary,
)
from xdl_monitor.results import AuditResult


def audit_document(result: AuditResult) -> Document:
    """Lay out the report on one result, which `xdl audit` writes."""
    sections = [
        findings.for_audit(result),
        checks.overview(result),
        *behaviour.sections(result),
        *checks.evidence_sections(result),
        settings.for_audit(result),
    ]
    queries = sum(cost.queries for cost in result.cost.values())
    device = "GPU" if result.model.device == "cuda" else "CPU"
    return Document(
        kind_of_report="Model audit",
        title=result.name,
        subtitle=formatting.scope(result),
        opening=[summary.headline(result)],
        sections=[section for section in sections if section.blocks],
        footer=f"Audit {result.id}, revision {result.revision}, seed {result.seed}, by xdl-monitor "
        f"{result.version}. {queries:,} model queries on the {device}. Model SHA-256 "
        f"{result.model.sha256 or 'unknown'}",
    )
