"""An audit in a notebook: its verdict, first findings, main features, and what it did not see."""

import re

from xdl_dashboards.inventory.content import TONES
from xdl_dashboards.report.blocks import (
    Banner,
    Block,
    Card,
    Fold,
    Paragraph,
    Span,
    Table,
    Text,
    badge,
)
from xdl_dashboards.report.sections import behaviour, findings
from xdl_dashboards.status import ModelStatus
from xdl_dashboards.wording import formatting, measure_text
from xdl_monitor.results import AuditResult
from xdl_monitor.results.wording import count, series

_MAX_OPEN = 3
_MAX_CARDS = 6
_MAX_FEATURES = 10
# The reason for skipping a check names the setting that it lacks. This is how `assess` takes it.
_ARGUMENTS = {
    "traffic.label": "outcomes=y",
    "reference.source": "reference=X_earlier, reference_outcomes=y_earlier",
    "policy.protected": 'protected=["column"]',
    "policy.forbidden": 'settings={"policy": {"forbidden": ["column"]}}',
    "traffic.prediction": 'settings={"traffic": {"prediction": "column"}}',
}
_SETTING = re.compile("|".join(map(re.escape, _ARGUMENTS)))
_POLICY_IN_PYTHON = 'From Python, set policy.key with settings={"policy": {"key": ...}}.'
_MORE = 'For all of it, call .save_report("audit.html"). For tables, call .to_frame("findings").'


def audit_blocks(result: AuditResult) -> list[Block]:
    status = ModelStatus.from_result(result)
    cards = [findings.short_card(item) for item in findings.items(result, ())]
    names_policy = any("policy" in finding.advice for finding in result.findings[:_MAX_CARDS])
    return [
        Banner(status.verdict, "", TONES[status.level]),
        Paragraph(_scope(result), "quiet"),
        *(Paragraph(caveat, "caveat") for caveat in formatting.audit_caveats(result)),
        *_findings(cards),
        *([Paragraph(_POLICY_IN_PYTHON, "quiet")] if names_policy else []),
        *_reliance(result),
        *_unexamined(result),
        Fold("Each check's verdict", _verdicts(result)),
        Paragraph(_MORE, "quiet"),
    ]


def _scope(result: AuditResult) -> str:
    rows = result.rows
    if result.window.until or rows.sampled < rows.in_window:
        scope = f"{formatting.scope(result)}."
    else:
        scope = f"{count(rows.sampled, 'row')}."
    accuracy = (
        f"{what}: {value} ({ends})." for what, value, ends in measure_text.accuracy_rows(result)
    )
    return " ".join([scope, *list(accuracy)[:2]])


def _findings(cards: list[Card]) -> list[Block]:
    """Return the first card and the first few faults' in full, and the next ones folded."""
    blocks: list[Block] = []
    for rank, card in enumerate(cards[:_MAX_CARDS]):
        is_open = rank == 0 or (rank < _MAX_OPEN and card.tone != "info")
        blocks.append(card if is_open else Fold(card.title, card.blocks))
    if rest := cards[_MAX_CARDS:]:
        blocks.append(Paragraph(f"And {len(rest):,} more."))
    return blocks


def _reliance(result: AuditResult) -> list[Block]:
    if not result.importance:
        return []
    heading = Paragraph("What the model relies on", "heading")
    return [heading, *behaviour.importance_chart(result, _MAX_FEATURES)]


def _unexamined(result: AuditResult) -> list[Block]:
    """List the questions that were left open, with what would let each be answered."""
    is_from_assess = bool(result.index_labels) or not result.model.sha256
    questions: dict[str, list[str]] = {argument: [] for argument in _ARGUMENTS.values()}
    for check in result.applicable_checks:
        if check.status == "skipped":
            setting = _SETTING.search(check.reason) if is_from_assess else None
            need = _ARGUMENTS[setting[0]] if setting else check.reason
            questions.setdefault(need, []).append(check.question)
    rows: list[list[Text]] = [
        [" ".join(asked), Span(need, "code") if need in _ARGUMENTS.values() else need]
        for need, asked in questions.items()
        if asked
    ]
    if result.switched_off:
        rows.append([f"Switched off: {series(result.switched_off)}.", "Remove checks.only."])
    table = Table(["Question", "Pass to assess" if is_from_assess else "Why not"], rows)
    return [Paragraph("What was not examined", "heading"), table] if rows else []


def _verdicts(result: AuditResult) -> list[Block]:
    rows: list[list[Text]] = [
        [
            check.question,
            badge(result.shown_status(check)),
            " ".join([check.reason, *check.caveats]),
        ]
        for check in result.applicable_checks
    ]
    return [Table(["Check", "Verdict", "Why"], rows)]
