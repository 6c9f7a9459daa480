"""Lists the sections of the compliance report on a period, in order."""

from dataclasses import replace

from xdl_dashboards.report.blocks import Document, Paragraph, Section, Table
from xdl_dashboards.report.compliance import (
    appendix,
    finding_lives,
    groups,
    performance,
    scope,
    summary,
    trends,
)
from xdl_dashboards.report.content import Report
from xdl_dashboards.report.sections import behaviour, checks, settings

_MAX_NAME = 30
_APPENDICES = Section(
    "appendices",
    "Appendices",
    [Paragraph("The evidence behind each check, the methods' exhibits, and the record.")],
)


def report_document(report: Report) -> Document:
    """Lay out the compliance report on a period, which `xdl report` writes."""
    body, appendices = _numbered(_body(report), ""), _appendices(report)
    # The index cites sections by number, and comes last so that it moves none of them.
    index = appendix.index(report, [*filter(_is_evidence, body), *_numbered(appendices, "A")])
    name = report.name if len(report.name) <= _MAX_NAME else f"{report.name[:_MAX_NAME]}…"
    return Document(
        kind_of_report="Model monitoring report",
        title=report.name,
        subtitle=summary.subtitle(report),
        opening=summary.first_page(report),
        sections=[*body, _APPENDICES, *_numbered([*appendices, index], "A")],
        footer=f"{name}. Head of the record: {report.record.head}",
        has_contents=True,
    )


def _body(report: Report) -> list[Section]:
    """Return what a validator reads, and then signs."""
    sections = [scope.model(report), scope.data(report), finding_lives.section(report)]
    if latest := report.latest:
        protected = latest.settings.get("policy", {}).get("protected", ())
        sections += [
            *performance.sections(report.figures),
            groups.section(report.figures, protected),
            trends.over_time(report),
            trends.stability(report),
            checks.overview(latest, report.audits),
        ]
    return [*sections, appendix.limits(), appendix.sign_off(report)]


def _appendices(report: Report) -> list[Section]:
    sections = []
    if latest := report.latest:
        exhibits = (section for section in behaviour.sections(latest) if section.id != "accuracy")
        sections += [*checks.evidence_sections(latest), *exhibits]
    return [
        *sections,
        settings.for_period(report),
        appendix.methods(report),
        appendix.record(report),
        scope.audits(report),
    ]


def _is_evidence(section: Section) -> bool:
    """Return False for a section of figures that says only why it has none."""
    has_table = any(isinstance(block, Table) for block in section.blocks)
    return has_table or section.id not in ("accuracy", "groups", "over-time", "stability")


def _numbered(sections: list[Section], prefix: str) -> list[Section]:
    """Drop the empty sections, and number the others."""
    kept = (section for section in sections if section.blocks)
    return [
        replace(section, title=f"{prefix}{number}. {section.title}")
        for number, section in enumerate(kept, 1)
    ]
