"""The first page: the verdict, what was found, and what was done about it."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator

from xdl_dashboards.inventory.content import TONES
from xdl_dashboards.report.blocks import (
    BREAK,
    Banner,
    Block,
    Card,
    Facts,
    Paragraph,
    Span,
    Table,
    Text,
)
from xdl_dashboards.report.compliance import cells, scope, stories, trends
from xdl_dashboards.report.content import ModelFigures, Report, ReportedFinding
from xdl_dashboards.report.sections.checks import limits_of_verdict
from xdl_dashboards.report.verdict import counted_checks
from xdl_dashboards.wording import consequences, formatting, topics
from xdl_monitor.results.wording import count, series

_KEY_FIGURES = ("auc", "accuracy", "r_squared", "mean_absolute_error")
_MAX_IN_FULL = 3
_MAX_LISTED = 5
_MAX_LENGTH = 420


def subtitle(report: Report) -> str:
    period = "all of the log" if report.period.since == report.period.until else str(report.period)
    return f"{period[0].upper()}{period[1:]}. Made on {report.made_at:%Y-%m-%d}."


def first_page(report: Report) -> list[Block]:
    verdict = report.verdict
    facts: list[tuple[str, Text]] = [
        ("Purpose", _shorten(report.purpose or "Not stated", 220)),
        ("Owner", _shorten(report.owner or "Not stated", 100)),
        ("Evidence", _describe_evidence(report)),
    ]
    if report.figures:
        facts += scope.cut_off(report.figures[-1])
    for model in report.figures:
        whose = f"Of {model.model}: " if len(report.figures) > 1 else ""
        facts += [(name, whose + text) for name, text in _key_figures(model)]
    limit = "It rests on the checks in this report, and is not a finding of compliance."
    return [
        Banner(verdict.title, verdict.grounds, TONES[verdict.status]),
        Facts(facts),
        *_findings(report),
        *_unexamined(report),
        *limits_of_verdict(" ".join([*verdict.caveats, limit])),
    ]


def _describe_evidence(report: Report) -> str:
    audited = [audit for audit in report.audits if audit.rows_sampled]
    if not (latest := report.latest):
        return "None"
    rows = f"{latest.rows.sampled:,} of {count(latest.rows.in_window, 'row')}"
    return f"{count(len(audited), 'audit')}. The latest sampled {rows} from {latest.window}."


def _key_figures(model: ModelFigures) -> Iterator[tuple[str, str]]:
    if (recorded := model.recorded) is None:
        yield "Performance", f"The figures were not recorded. {cells.TOO_OLD}"
        return
    if now := recorded.performance:
        told = []
        for measure in [*filter(None, map(now.measure, _KEY_FIGURES))][:2]:
            text = f"{cells.label((measure.name, None), model)} {cells.in_line(measure)}"
            if then := recorded.reference and recorded.reference.measure(measure.name):
                text += f", against {cells.value_and_interval(then)[0]} on the reference"
            told.append(f"{text}.")
        basis = f"From {now.rows:,} outcomes of {cells.dates(model.outcome_window)}."
        yield "Performance", " ".join([*told, basis])
    else:
        yield "Performance", _shorten(f"It cannot be stated. {recorded.why_no_performance}", 260)
    if recorded.stability:
        output = recorded.stability[0]
        text = f"{cells.label((output.name, None), model)} {cells.in_line(output)}"
        text += f": {trends.shift(output)} shift."
        for column in recorded.columns_by_shift()[:1]:
            name = _shorten(column.subject, 60)
            text += f" Of the columns, {name} moved most, {cells.in_line(column)}."
        yield "Stability", text


def _findings(report: Report) -> list[Block]:
    """Tell the most pressing faults in full, and list the other findings."""
    heading = Paragraph("What is or was wrong", "heading")
    faults = [f for f in report.findings if f.worst_severity != "info" and not f.cause]
    faults.sort(key=lambda finding: finding.severity == "info")
    others = [finding for finding in report.findings if finding not in faults]
    in_full = faults[: _MAX_IN_FULL if len(faults) <= _MAX_IN_FULL else _MAX_IN_FULL - 1]
    rest = [*faults[len(in_full) :], *others]
    blocks: list[Block] = [heading, *(_card(finding, report) for finding in in_full)]
    if not faults:
        found = "The checks that were made found no fault."
        blocks.append(Paragraph(found if report.latest else "Nothing was audited."))
    if rows := [_row(finding) for finding in rest[:_MAX_LISTED]]:
        blocks.append(Table(["", "Also found" if faults else "Notes", "When"], rows))
    if unlisted := rest[_MAX_LISTED:]:
        still_open = formatting.severity_counts(finding for finding in unlisted if finding.is_open)
        where = Span("Findings and decisions", "link", "findings")
        more = f" has {len(unlisted)} more. Open: {still_open or 'none'}."
        blocks.append(Paragraph([where, more]))
    return blocks


def _card(finding: ReportedFinding, report: Report) -> Card:
    advice = "" if finding.state == "resolved" else _shorten(finding.advice, _MAX_LENGTH)
    shown = f"{finding.summary} {advice}"
    told = [
        ("When", stories.when(finding)),
        ("How sure", stories.certainty(finding, report)),
        ("Cost", stories.cost(finding, consequences.at_a_glance(finding, shown))),
        ("What was done", stories.response(finding)),
        ("What to do", advice),
    ]
    facts = Facts([(name, _shorten(text, _MAX_LENGTH)) for name, text in told if text])
    body = [Paragraph(_shorten(stories.body(finding), _MAX_LENGTH))] if finding.body else []
    title = [*stories.badges(finding), _shorten(finding.title, _MAX_LENGTH)]
    return Card(title, [*body, facts], finding.severity if finding.is_open else "")


def _row(finding: ReportedFinding) -> list[Text]:
    end = finding.resolved_at or finding.last_seen
    until = f"to {end:%Y-%m-%d}" if finding.state == "resolved" else "onwards"
    when: Text = [consequences.onset(finding), BREAK, until]
    return [stories.badges(finding, BREAK), _shorten(finding.title, 200), when]


def _unexamined(report: Report) -> list[Block]:
    """Say what each skipped check lacks, if they are most of the checks."""
    checks = counted_checks(report.latest) if report.latest else []
    names_by_reason = defaultdict(list)
    for check in checks:
        if check.status == "skipped":
            names_by_reason[_shorten(check.reason, 200)].append(topics.looked_for(check.name))
    if not names_by_reason or 2 * report.verdict.checks_settled >= len(checks):
        return []
    points = (
        Paragraph([Span(f"{series(names).capitalize()}. ", "bold"), reason], "point")
        for reason, names in names_by_reason.items()
    )
    return [Paragraph("What went unexamined, and why", "heading"), *points]


def _shorten(text: str, max_length: int) -> str:
    """Shorten after a sentence, or else a word, or, if the first word is too long, within it."""
    short = textwrap.shorten(text, max_length, placeholder=" …")
    if short.endswith(" …") and (end := short.rfind(". ")) > max_length // 2:
        return f"{short[: end + 1]} …"
    return f"{text[: max_length - 1]}…" if short == "…" else short
