"""The sections on how the model behaves: accuracy, importance, rules and explanations."""

from xdl_dashboards.charts import specs, svg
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
)
from xdl_dashboards.report.sections.evidence import evidence_cards
from xdl_dashboards.report.sections.measures import measures_with_glossary
from xdl_dashboards.report.sections.picked_rows import picked_rows
from xdl_dashboards.wording import formatting, measure_text, rule_text
from xdl_monitor.results import Anchor, AuditResult, Summary
from xdl_monitor.results.wording import count, percent

_MAX_FEATURES_CHARTED = 20


def sections(result: AuditResult) -> list[Section]:
    return [
        Section("accuracy", "Accuracy", _accuracy(result) if result.accuracy else []),
        Section("importance", "What the model relies on", _importance(result)),
        Section("rule-book", "Rule book", _rule_book(result)),
        Section("explanations", "Picked explanations", picked_rows(result)),
        *(
            Section(summary.name.replace("_", "-"), summary.title, _summary(summary))
            for summary in result.summaries
        ),
    ]


def _summary(summary: Summary) -> list[Block]:
    measures = (
        measures_with_glossary(summary.measures, summary.glossary) if summary.measures else []
    )
    return [Paragraph(summary.lead, "quiet"), *measures, *evidence_cards(summary.evidence)]


def _reliability_warning(result: AuditResult) -> list[Block]:
    return (
        [Paragraph(formatting.UNRELIABLE, "caveat")] if result.has_unreliable_explanations else []
    )


def _accuracy(result: AuditResult) -> list[Block]:
    rows = measure_text.accuracy_rows(result)
    return [Table(["On rows with a true outcome", "Value", "Interval"], rows)]


def importance_chart(result: AuditResult, max_features: int) -> list[Block]:
    """Return a bar for each of the most important features, and how to read them."""
    top, total = (result.week or result).importance[:max_features], len(result.importance)
    lead = (
        "A longer bar means that the feature changes more of the model's answers, and by more. "
        "That alone is no fault."
    )
    if week := result.week:
        lead += f" The bars rest on {week.rows:,} rows, from the last week's {week.audits} audits."
    elif total > len(top):
        lead += f" These are the first {len(top)} of {total:,}."
    bars = specs.importance_bars(top, formatting.features_at_fault(result))
    return [
        *_reliability_warning(result),
        Paragraph(lead, "quiet"),
        Chart(svg.draw_bars(bars), "Importance of each feature"),
    ]


def _importance(result: AuditResult) -> list[Block]:
    if not result.importance:
        return []
    at_fault = formatting.features_at_fault(result)  # their findings show their examples
    examples = [block for name, block in result.features_shown().items() if name not in at_fault]
    return [
        *importance_chart(result, _MAX_FEATURES_CHARTED),
        *([Fold("Examples", evidence_cards(examples), is_printed=True)] if examples else []),
    ]


def _rule_book(result: AuditResult) -> list[Block]:
    if not (rules := result.rule_book_anchors()):
        return [Paragraph(rule_text.book_extent(result))] if result.anchors else []
    has_outcomes = any(rule.accuracy is not None for rule in rules)
    columns = list(rule_text.BOOK_COLUMNS)
    rows: list[list[Text]] = [
        [
            _conditions(rule),
            result.model.class_label(rule_text.rule_answer(rule))
            if result.model.classes
            else rule_text.rule_answer(rule),
            _noted(rule.traffic_precision, f"{percent(rule.precision or 0)} if altered"),
            _noted(rule.coverage, f"{percent(so_far)} so far"),
            *([_agreement(rule)] if has_outcomes else []),
        ]
        for rule, so_far in zip(rules, result.rule_book.cumulative_coverage, strict=True)
    ]
    note = (
        "“How often” is how often the model gives that answer to real rows that meet the rule, and "
        "to such rows with their other parts altered. The second figure is certified to be at "
        f"least {percent(result.settings['anchors']['precision'])} (anchors). Rules overlap, and "
        "“so far” is the share of rows that meet this rule or one above it."
    )
    if has_outcomes:
        note += " “Outcome agrees” is how often that answer came true, with its interval."
    return [
        Paragraph(rule_text.book_extent(result)),
        Table(columns if has_outcomes else columns[:-1], rows),
        Paragraph(note, "quiet"),
    ]


def _noted(share: float | None, note: str) -> Text:
    """Return a share with a note under it. Brackets set that apart where a phone joins lines."""
    bracketed = f"({note})".splitlines()
    lines = (part for line in bracketed for part in (BREAK, Span(f" {line}", "quiet")))
    return [percent(share or 0), *lines]


def _agreement(rule: Anchor) -> Text:
    if rule.accuracy is None:
        return "–"
    interval = " to ".join(percent(end or 0) for end in rule.accuracy_interval or ())
    return _noted(rule.accuracy, f"{interval}\nof {count(rule.labelled_rows or 0, 'row')}")


def _conditions(anchor: Anchor) -> Text:
    first, *rest = (Span(phrase, "code") for phrase in rule_text.rule_conditions(anchor))
    return [first, *(part for phrase in rest for part in (" and ", phrase))]
