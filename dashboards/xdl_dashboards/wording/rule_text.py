"""Writes anchors' rules, and how much of the model they describe."""

from xdl_monitor.results import Anchor, AuditResult, Condition
from xdl_monitor.results.wording import count, number, percent, with_interval

BOOK_COLUMNS = "If", "The model answers", "How often", "Share of rows", "Outcome agrees"


def book_extent(result: AuditResult) -> str:
    """Say how much traffic the rule book covers, and say so plainly if that is little."""
    book = result.rule_book
    if not book.rows:
        if all(anchor.outcome == "budget" for anchor in result.anchors):
            return "The search ran out of queries before it found a rule."
        return "No short rule was found that the model follows for more than a few rows."
    extent = (
        f"{percent(book.coverage)} of the traffic is covered by {count(len(book.rows), 'rule')}"
    )
    if book.coverage >= 0.5:
        return f"{extent.capitalize()}."
    return f"{extent.capitalize()}, so most of what the model does is not described here."


def row_rule(anchor: Anchor) -> str:
    """Return a row's rule as a sentence, unless it is too long to be worth reading."""
    if anchor.is_short:
        return anchor.summary
    if not anchor.is_certified:
        return "No rule could be shown to hold for this row."
    return f"The rule that was found has {anchor.length} conditions, too many to show."


def rule_conditions(anchor: Anchor) -> list[str]:
    if not anchor.is_short:  # the rule book of version 0.1 took rules of any length
        return [f"{anchor.length} conditions, too many to show"]
    return Condition.phrases(anchor.conditions) or ["any row"]


def rule_answer(anchor: Anchor) -> str:
    """Return the class that a rule predicts or, for a regression, its range of values."""
    if anchor.band is None:
        return str(anchor.prediction)
    return " to ".join(number(end, 4) for end in anchor.band)


def rule_accuracy(anchor: Anchor) -> str:
    """Say how often the outcome is what a rule predicts, such as "90% (85% to 94%) of 200 rows"."""
    if anchor.accuracy is None:
        return "–"
    share = with_interval(anchor.accuracy, anchor.accuracy_interval)
    return f"{share} of {count(anchor.labelled_rows or 0, 'row')}"
