"""Lists the sections of the compliance report on a period, in order."""

from dataclasses import replace

from xdl_dashboards.report.blocks import Document, Section
from xdl_dashboards.report.content import Report
from xdl_dashboards.report.sections import (
    appendix,
    behaviour,
    checks,
    finding_lives,
    scope,
    settings,
    summary,
)


def report_document(report: Report) -> Document:
    """Lay out the compliance report on a period, which `xdl report` writes."""
    sections = [scope.model(report), scope.data(report), finding_lives.for_period(report)]
    if latest := report.latest:
        sections += [
            checks.overview(latest, report.audits),
            *behaviour.sections(latest, report.audits),
            *checks.evidence_sections(latest),
        ]
    sections += [settings.for_period(report), appendix.methods(report), appendix.record(report)]
    last = [appendix.sign_off(), scope.audits(report)]
    # The index cites sections by number, so number them first with a placeholder in its place.
    numbered = _number_sections([*sections, Section("index", "", [appendix.DISCLAIMER]), *last])
    index = appendix.index(report, numbered)
    return Document(
        kind_of_report="Model monitoring report",
        title=report.name,
        subtitle=summary.subtitle(report),
        opening=summary.first_page(report),
        sections=_number_sections([*sections, index, *last]),
        footer=f"Head of the record: {report.record.head}",
        has_contents=True,
    )


def _number_sections(sections: list[Section]) -> list[Section]:
    """Drop the empty sections, and number the others."""
    kept = (section for section in sections if section.blocks)
    return [
        replace(section, title=f"{number}. {section.title}")
        for number, section in enumerate(kept, 1)
    ]
