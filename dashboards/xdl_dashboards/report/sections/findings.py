"""The findings section, of a single audit's report."""

from xdl_dashboards import consequences, formatting
from xdl_dashboards.report.blocks import Block, Card, Paragraph, Section, Span, badge
from xdl_dashboards.report.sections.evidence import evidence_blocks
from xdl_monitor.results import AuditResult, Finding
from xdl_monitor.results.wording import subject_label


def for_audit(result: AuditResult) -> Section:
    """Return a card for each subject that has findings."""
    cards = []
    for subject, findings in result.findings_by_subject().items():
        blocks: list[Block] = []
        for finding in findings:
            kind = Span(f" {finding.kind.capitalize()}. ", "bold")
            link = Span("evidence", "link", f"check-{finding.kind}")
            blocks += [
                Paragraph([badge(finding.severity), kind, finding.summary]),
                *_consequences(finding),
                Paragraph([Span("What to do. ", "bold"), finding.advice]),
                Paragraph([f"{formatting.evidence(finding)} · ", link], "quiet"),
            ]
        blocks += (
            evidence_blocks(result.shown_features[subject])
            if subject in result.shown_features
            else []
        )
        cards.append(Card(_subject_title(findings[0]), blocks, findings[0].severity))
    return Section("findings", "Findings", cards)


def _consequences(finding: Finding) -> list[Block]:
    """Return the finding's related features and harm, and a point for each of its effects."""
    extent = consequences.extent(finding, finding.summary)
    blocks: list[Block] = [Paragraph(" ".join(extent))] if extent else []
    if finding.effects:
        blocks.append(Paragraph(Span("Effects", "bold")))
    for effect in finding.effects:
        kind = Span(f" {effect.kind.capitalize()}. ", "bold")
        blocks.append(Paragraph([badge(effect.severity), kind, effect.summary], "point"))
    return blocks


def _subject_title(finding: Finding) -> str:
    if finding.about == "model":
        return "The model as a whole"
    return subject_label(finding.subject, finding.about, starts=True)
