"""The sections on the checks: an overview of their verdicts, and the evidence for each."""

from collections.abc import Collection, Sequence

from xdl_dashboards.charts import svg
from xdl_dashboards.report.blocks import (
    BREAK,
    Block,
    Chart,
    Fold,
    Paragraph,
    Section,
    Span,
    Table,
    Text,
    badge,
)
from xdl_dashboards.report.content import AuditLine
from xdl_dashboards.report.sections import measures
from xdl_dashboards.report.sections.evidence import evidence_cards
from xdl_dashboards.wording import formatting, measure_text
from xdl_monitor.results import AuditResult, CheckResult, Evidence
from xdl_monitor.results.wording import series

_WORST_FIRST = ("failed", "flagged", "inconclusive", "noted", "passed", "untested", "skipped")
_MEANINGS = {
    "failed": "it stopped with an error",
    "flagged": "it found something wrong",
    "inconclusive": "the evidence could not settle it",
    "noted": "all that it flagged is a note, which is worth knowing and no alarm",
    "skipped": "it lacks a setting or some data, so it cleared nothing",
    "passed": "it looked, and the evidence clears the model",
    "untested": "it had nothing to test, so it counts neither way",
}


def overview(result: AuditResult, audits: Sequence[AuditLine] = ()) -> Section:
    """Return the table of verdicts, with a timeline if there are several `audits`."""
    status_of = result.shown_status
    checks = sorted(result.applicable_checks, key=lambda c: _WORST_FIRST.index(status_of(c)))
    rows: list[list[Text]] = [
        [[name_or_link(check), BREAK, check.question], badge(status_of(check)), _why(check)]
        for check in checks
    ]
    key = (f"{name.capitalize()}: {_MEANINGS[name]}." for name in map(status_of, checks))
    blocks: list[Block] = [Paragraph(caveat, "caveat") for caveat in formatting.all_caveats(result)]
    if rows:
        blocks.append(Paragraph(" ".join(dict.fromkeys(key)), "quiet"))
        blocks.append(Table(["Check", "Verdict", "Why"], rows))
    if result.switched_off:
        blocks.append(Paragraph(f"Switched off by checks.only: {series(result.switched_off)}."))
    if not result.accuracy:
        why = "the true outcomes are too few, or no fair sample of the traffic"
        blocks.append(Paragraph(f"Accuracy was not assessed: {why}."))
    dated = [(a.window.since or a.at, a.shown_checks) for a in audits if a.shown_checks]
    if len(dated) > 1:
        title = "Verdicts of every audit in the period"
        lead = Paragraph(f"This table and the appendices are of the latest audit, {result.id}.")
        blocks = [
            lead,
            *blocks,
            Paragraph(title, "heading"),
            Chart(svg.draw_timeline(dated), title),
        ]
    return Section("checks", "Checks", blocks)


def limits_of_verdict(caveats: str) -> list[Block]:
    text: Text = [Span("Limits of this verdict. ", "bold"), caveats]
    return [Paragraph(text, "quiet")] if caveats else []


def evidence_sections(result: AuditResult, shown: Collection[Evidence] = ()) -> list[Section]:
    """Return each check's details, less the evidence that is `shown` elsewhere."""
    return [
        Section(
            f"check-{check.name}",
            f"The {check.name} check",
            _details(measure_text.as_shown(check, result), shown),
            badge(result.shown_status(check)),
        )
        for check in result.checks
        if _has_evidence(check)
    ]


def _why(check: CheckResult) -> str:
    """Return a check's reason, and how it could pass if some of its tests are inconclusive."""
    verdicts = [measure.verdict for measure in check.measures]
    if check.status != "passed" or "inconclusive" not in verdicts:
        return check.reason
    return f"{check.reason} A few inconclusive tests do not stop a pass, but they clear nothing."


def _has_evidence(check: CheckResult) -> bool:
    return bool(check.measures) and check.status != "skipped"


def name_or_link(check: CheckResult) -> Span:
    name = check.name.capitalize()
    return Span(name, "link", f"check-{check.name}") if _has_evidence(check) else Span(name, "bold")


def _details(check: CheckResult, shown: Collection[Evidence]) -> list[Block]:
    everything = measures.measures_with_glossary(check.measures, check.glossary)
    for artefact in check.artefacts:
        origin = f"The {artefact.role} for {artefact.subject}: {artefact.origin}"
        everything.append(Paragraph(f"{origin}, SHA-256 {artefact.sha256}", "quiet"))
    return [
        Paragraph([Span(f"{check.question} ", "bold"), _why(check)]),
        *evidence_cards(block for block in check.evidence if block not in shown),
        *measures.judged(check),
        Fold("All measures", everything),
    ]
