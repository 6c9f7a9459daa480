"""Lets a week's audits add up, where each can afford to explain only a few rows."""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta

from xdl_monitor.data.sample import Sample
from xdl_monitor.explainers.pick import global_importance
from xdl_monitor.results import AuditResult, WeekImportance, digest
from xdl_monitor.results.redaction import MIN_SHARING
from xdl_monitor.store import Store

_WEEK = timedelta(days=7)
_MAX_EARLIER_AUDITS = 13
_MAX_FEATURES = 50


def in_own_order(sample: Sample, recorded_ids: Sequence[str]) -> Sample:
    """Shuffle a sample by its window, or give it the order that a stored audit recorded.

    The first rows are the ones explained. As drawn, they are nearly the same in windows that
    overlap.
    """
    if recorded_ids:
        return sample.sorted_by({row: place for place, row in enumerate(recorded_ids)}.get)
    if (until := sample.window.until) is None:
        return sample
    return sample.sorted_by(lambda row: digest([until.timestamp(), row]))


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
