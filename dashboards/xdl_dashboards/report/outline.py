"""Lays out the page on one audit: what is wrong first, and the method's exhibits folded, last."""

from collections.abc import Sequence

from xdl_dashboards.inventory.content import TONES
from xdl_dashboards.report.blocks import Banner, Document, Fold, Paragraph, Section, Span, Text
from xdl_dashboards.report.sections import behaviour, checks, findings, settings
from xdl_dashboards.status import ModelStatus
from xdl_dashboards.wording import formatting
from xdl_monitor.results import AuditResult

_UNFOLDED = ("accuracy", "importance")


def audit_document(result: AuditResult, status: ModelStatus | None = None) -> Document:
    """Lay out the page on one result. A `status` from the store adds what came before it."""
    status = status or ModelStatus.from_result(result)
    items, exhibits = findings.items(result, status.findings), behaviour.sections(result)
    shown = findings.evidence_shown(items)
    sections = [
        findings.section(items),
        checks.overview(result),
        *(section for section in exhibits if section.id in _UNFOLDED),
        _folded("details", "Each check in detail", checks.evidence_sections(result, shown)),
        _folded("method", "How the model decides", [s for s in exhibits if s.id not in _UNFOLDED]),
        settings.for_audit(result),
    ]
    news: Text = [Span("What is new. ", "bold"), status.changes]
    queries = sum(cost.queries for cost in result.cost.values())
    device = "GPU" if result.model.device == "cuda" else "CPU"
    return Document(
        kind_of_report="Model audit",
        title=result.name,
        subtitle=formatting.scope(result),
        opening=[
            Banner(status.verdict, status.reasons, TONES[status.level]),
            *findings.in_brief(items, status.findings),
            *([Paragraph(news)] if status.changes else []),
            *checks.limits_of_verdict(status.caveats),
        ],
        sections=[section for section in sections if section.blocks],
        footer=f"Audit {result.id}, revision {result.revision}, seed {result.seed}, by xdl-monitor "
        f"{result.version}. {queries:,} model queries on the {device}. Model SHA-256 "
        f"{result.model.sha256 or 'unknown'}",
        has_contents=True,
    )


def _folded(id: str, title: str, sections: Sequence[Section]) -> Section:
    folds = [
        Fold([section.title, " ", section.badge or ""], section.blocks, id=section.id)
        for section in sections
        if section.blocks
    ]
    return Section(id, title, folds)
