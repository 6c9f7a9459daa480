"""Builds a snapshot's page: what is new, each finding with its evidence, and then the rest.

Evidently shows titles, tables and counters literally. On a phone it cuts tables off, so prose is
Markdown, which only `_prose` may write users' text into.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from xdl_dashboards.board.cards import heading
from xdl_dashboards.charts import specs
from xdl_dashboards.finding_evidence import evidence_for
from xdl_dashboards.status import ModelStatus
from xdl_dashboards.wording import consequences, formatting, measure_text, rule_text
from xdl_evidently import figures, layout
from xdl_evidently.ids import project_id
from xdl_evidently.layout import Json
from xdl_monitor.results import AuditResult, Evidence, Finding, TrackedFinding
from xdl_monitor.results.wording import cell, percent, series

MAX_FEATURES = 12
_MAX_BLOCKS = 4
_MAX_IN_FULL = 5
_NOT_PASSED = ("flagged", "failed", "inconclusive", "noted", "untested", "skipped")
_Widgets = list[Json]


def page(audit: AuditResult, status: ModelStatus) -> _Widgets:
    """Return an audit's page. Whatever backs no finding is folded away, to keep it short."""
    caveats = formatting.audit_caveats(audit)
    return [
        layout.counter({formatting.scope(audit): formatting.headline(audit)}),
        *_prose("What is new", [("", status.changes)] if status.changes else []),
        *_findings(audit, status),
        *_prose("Take care", [("", caveat) for caveat in caveats]),
        *_prose("What the checks found", _answers(audit)),
        *_tabs("How the model behaves", _behaviour_tabs(audit)),
        *_folded("In detail", [*_check_details(audit), *_further_views(audit)]),
    ]


def signpost(audit: AuditResult, status: ModelStatus) -> _Widgets:
    """Return an audit's page in "All models". Only a snapshot can hold a link, and no panel."""
    # The address is relative, since a service may be served under a prefix.
    link = f"## [Open this model's dashboard](../../{project_id(audit.name)})"
    headings = [("", heading(finding)) for finding in status.open_findings]
    return [
        layout.counter({f"{audit.name}, {audit.window}": status.verdict}),
        layout.markdown("", link),
        *_prose("Open after this audit", headings),
    ]


def _findings(audit: AuditResult, status: ModelStatus) -> Iterator[Json]:
    tracked = {finding.id: finding for finding in status.findings}
    headings = [heading(tracked.get(finding.id, finding)) for finding in audit.findings]
    shown: list[Evidence] = []
    for finding, title in zip(audit.findings[:_MAX_IN_FULL], headings, strict=False):
        account = list(_account(finding, tracked.get(finding.id)))
        evidence = evidence_for(finding, audit)
        if not all(map(_can_show, evidence)):
            account.append(("Examples:", "Real rows are shown only in the audit's report."))
        yield from _prose(title, account)
        if finding.severity == "info":
            continue
        for block in filter(_can_show, evidence):
            if block not in shown:
                shown.append(block)
                yield from _evidence(block.title, block)
    rest = zip(headings[_MAX_IN_FULL:], audit.findings[_MAX_IN_FULL:], strict=True)
    yield from _prose("More findings", [(title, f"{f.body} {f.advice}") for title, f in rest])


def _account(finding: Finding, tracked: Finding | None) -> Iterator[tuple[str, str]]:
    yield "", " ".join([finding.body, *consequences.extent(finding, finding.summary)])
    yield "What to do.", finding.advice
    if isinstance(tracked, TrackedFinding):
        yield "How sure.", consequences.certainty(tracked)
    yield "Measured:", f"{measure_text.evidence(finding)}."
    yield from (("It also explains:", effect.title) for effect in finding.effects[:_MAX_BLOCKS])


def _answers(audit: AuditResult) -> list[tuple[str, str]]:
    """Return what each check that did not pass found, the gravest first, and then the others."""
    statuses = [(audit.shown_status(check), check) for check in audit.applicable_checks]
    answers = [
        (f"{check.name}: {status}.", f"{check.question} {check.reason}")
        for wanted in _NOT_PASSED
        for status, check in statuses
        if status == wanted
    ]
    if passed := [check.name for status, check in statuses if status == "passed"]:
        answers.append(("Passed:", f"{series(passed)}."))
    return answers


def _check_details(audit: AuditResult) -> Iterator[tuple[str, _Widgets]]:
    for check in (measure_text.as_shown(check, audit) for check in audit.checks):
        if check.status in ("passed", "skipped"):  # the audit's report has these in full
            continue
        charts = [
            layout.graph(chart.x_label, figures.draw_intervals(chart))
            for group in specs.measures_with_verdicts(check).values()
            if (chart := specs.interval_chart(group))
        ]
        shown = charts or _table("Measures", *measure_text.measure_table(check.measures))
        # A shortcut's picture stands with its finding.
        blocks = _blocks([block for block in check.evidence if block.kind != "outcomes"])
        yield f"The {check.name} check", [*shown, *blocks]


def _behaviour_tabs(audit: AuditResult) -> Iterator[tuple[str, _Widgets]]:
    if audit.importance:
        yield "Relies on", [_importance(audit)]
    columns = ["Measure", "Value", "Interval"]
    yield "Accuracy", _table("Where outcomes are known", columns, measure_text.accuracy_rows(audit))
    yield "Rules", _rule_book(audit) if audit.anchors else []


def _further_views(audit: AuditResult) -> Iterator[tuple[str, _Widgets]]:
    yield "Examples", _examples(audit)
    for summary in audit.summaries:
        measures = _table(summary.title, *measure_text.measure_table(summary.measures))
        yield summary.title, [*measures, *_blocks(summary.evidence)]


def _rule_book(audit: AuditResult) -> _Widgets:
    rows = [
        (
            " and ".join(rule_text.rule_conditions(anchor)),
            rule_text.rule_answer(anchor),
            percent(anchor.traffic_precision or 0),
            percent(anchor.coverage or 0),
            rule_text.rule_accuracy(anchor),
        )
        for anchor in audit.rule_book_anchors()
    ]
    title = f"Rule book. {rule_text.book_extent(audit)}"
    return _table(title, rule_text.BOOK_COLUMNS, rows)


def _importance(audit: AuditResult) -> Json:
    warning = " (unreliable)" if audit.has_unreliable_explanations else ""
    flagged = formatting.features_at_fault(audit)
    bars = specs.importance_bars(audit.importance[:MAX_FEATURES], flagged)
    return layout.graph(f"What the model relies on{warning}", figures.draw_bars(bars))


def _examples(audit: AuditResult) -> _Widgets:
    """Show the texts or images behind the main features, and the first few picked explanations."""
    picked = [
        widget
        for one in audit.picked_explanations()[:_MAX_BLOCKS]
        if one.row in audit.shown_rows
        for widget in _evidence(f"Row {one.row}: {cell(one.prediction)}", audit.shown_rows[one.row])
    ]
    return [*_blocks(list(audit.features_shown().values())), *picked]


def _blocks(blocks: Sequence[Evidence]) -> _Widgets:
    return [widget for block in blocks[:_MAX_BLOCKS] for widget in _evidence(block.title, block)]


def _can_show(block: Evidence) -> bool:
    return block.kind not in ("withheld", "pairs")  # only reports show exemplars


def _evidence(title: str, block: Evidence) -> _Widgets:
    if block.kind == "table":
        note = [("", block.note)] if block.note and block.rows else []
        return [*_table(title, block.columns, block.rows), *_prose("", note)]
    if block.kind == "outcomes":
        figure = figures.draw_outcomes(specs.outcome_chart(block))
    elif block.kind == "series":
        figure = figures.draw_lines(specs.line_chart(block))
    elif block.kind == "text" or block.kind == "pictures":
        figure = figures.draw_media(block)
    else:
        return []
    return [layout.graph(title, figure)]


def _tabs(title: str, tabs: Iterable[tuple[str, _Widgets]]) -> _Widgets:
    filled = [(name, parts) for name, parts in tabs if parts]
    return [layout.tabs(title, filled)] if filled else []


def _folded(title: str, topics: Iterable[tuple[str, _Widgets]]) -> _Widgets:
    """Return a list of topics that open at a click. As tabs, they would not fit on a phone."""
    rows = [({"topic": name}, parts) for name, parts in topics if parts]
    columns = [{"title": "Open a row to see it", "field": "topic"}]
    return [layout.folding_table(title, columns, rows, len(rows))] if rows else []


def _prose(title: str, paragraphs: Sequence[tuple[str, str]]) -> _Widgets:
    """Return paragraphs, each a bold lead, which may be empty, and its text."""
    markdown = "\n\n".join(
        f"**{_literal(lead)}** {_literal(text)}" if lead else _literal(text)
        for lead, text in paragraphs
    )
    return [layout.markdown(title, markdown)] if paragraphs else []


def _literal(text: str) -> str:
    """Escape all ASCII punctuation, and join the lines, so that nothing is read as Markdown."""
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", " ".join(text.split()))


def _table(title: str, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> _Widgets:
    return [layout.table(title, columns, rows)] if rows else []
