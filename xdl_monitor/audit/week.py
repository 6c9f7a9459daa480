"""Lets a week's audits add up, where each can afford to explain only a few rows."""

from collections import Counter
from datetime import timedelta

from xdl_monitor.explainers.pick import global_importance
from xdl_monitor.results import AuditResult, WeekImportance
from xdl_monitor.results.redaction import MIN_SHARING
from xdl_monitor.store import Store

_WEEK = timedelta(days=7)
_MAX_EARLIER_AUDITS = 13
_MAX_FEATURES = 50


def with_week(result: AuditResult, store: Store) -> AuditResult:
    """Add the importance over the rows that the last week's audits of this model explained."""
    if (until := result.window.until) is None or not result.explanations:
        return result
    # Of one window's revisions, the last is kept.
    by_end = {
        end: entry.id
        for entry in store.earlier(until, result.id)
        if (end := entry.window.until) and until - _WEEK < end < until
        if entry.model_sha256 == result.model.sha256
    }
    earlier = map(store.get, list(by_end.values())[-_MAX_EARLIER_AUDITS:])
    audits = [audit for audit in earlier if audit.explanations and _is_alike(audit, result)]
    if not audits:
        return result
    explanations = (item for audit in (*audits, result) for item in audit.explanations)
    # A log without ids can give another row the same number on another day.
    by_row = {(item.row, round(item.score, 3)): item for item in explanations}
    weights = (item.weights for item in by_row.values())
    uses = Counter(name for own in weights for name in {f for w in own for f in w.features})
    # This stays in the record, which is never erased.
    importance = global_importance(list(by_row.values()), ())
    shared = [item for item in importance if uses[item.feature] >= MIN_SHARING]
    week = WeekImportance(
        audits=len(audits) + 1, rows=len(by_row), importance=tuple(shared[:_MAX_FEATURES])
    )
    return result.model_copy(update={"week": week if shared else None})


def _is_alike(one: AuditResult, other: AuditResult) -> bool:
    """Return whether two audits' weights mean the same, whatever amounts of work they had."""
    amounts = dict.fromkeys(["rows", "samples", "picks"])
    first, second = (
        (audit.version, audit.settings["model"], audit.settings["explain"] | amounts)
        for audit in (one, other)
    )
    return first == second
