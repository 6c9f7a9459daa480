"""Writes anchors' rules, and how the searches for them ended."""

from collections import Counter

from xdl_monitor.results import (
    Anchor,
    AuditResult,
    Condition,
)
from xdl_monitor.results.wording import count, number, with_interval


def anchor_outcomes(result: AuditResult) -> str:
    """Say how the anchor searches ended, with the commonest outcome first."""
    outcomes = Counter(anchor.outcome for anchor in result.anchors)
    wordings = {
        "rule": "{:,} have a rule that is shown to hold",
        "empty": "for {:,} no condition is needed, as the model nearly always answers so",
        "not_reached": "for {:,} no rule held often enough",
        "budget": "for {:,} the search ran out of queries",
    }
    parts = [wordings[outcome].format(rows) for outcome, rows in outcomes.most_common()]
    return f"Of {count(len(result.anchors), 'row')} searched, {'; '.join(parts)}."


def rule_conditions(anchor: Anchor) -> list[str]:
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
