"""Splits a result into a record that reveals no row of traffic, and blobs that hold the rest.

The record refers to each blob by its hash. So a blob can be withheld or erased without changing the
record.
"""

import hashlib
from collections import Counter
from collections.abc import Callable

from pydantic import TypeAdapter

from xdl_monitor.results.attribution import Attribution
from xdl_monitor.results.audit import AuditResult, Failure
from xdl_monitor.results.evidence import Evidence, WithheldEvidence, subject_of
from xdl_monitor.results.explanations import Anchor, Explanation, Importance, RuleBook
from xdl_monitor.results.record import Record
from xdl_monitor.results.rows import RowCounts

MIN_SHARING = 3
"""How many rows must share a word, value or rule before showing it cannot identify one of them."""

_EVIDENCE: TypeAdapter[Evidence] = TypeAdapter(Evidence)


class _RowFields(Record):
    """The fields of an `AuditResult` that can reveal single rows."""

    sampled_ids: tuple[str, ...]
    rows: RowCounts
    importance: tuple[Importance, ...]
    explanations: tuple[Explanation, ...]
    picks: tuple[str, ...]
    anchors: tuple[Anchor, ...]
    rule_book: RuleBook
    shown_rows: dict[str, Evidence]
    failures: tuple[Failure, ...] = ()
    attributions: tuple[Attribution, ...] = ()
    larger_ids: tuple[str, ...] = ()


def content_hash(content: str) -> str:
    return hashlib.sha256(content.encode()).hexdigest()


def split_blobs(result: AuditResult) -> tuple[AuditResult, dict[str, str]]:
    """Return the record without row-level data, and each blob's content by its hash."""
    blobs = {item.sha256: item.content for item in result.artefacts() if item.content}
    if result.withheld or not result.rows.sampled:
        return result, blobs

    def add_blob(record: Record) -> str:
        content = record.canonical_json()
        blobs[content_hash(content)] = content
        return content_hash(content)

    def withhold(block: Evidence) -> Evidence:
        if isinstance(block, WithheldEvidence) or not block.holds_traffic:
            return block
        return WithheldEvidence(
            title=block.title, subject=subject_of(block), sha256=add_blob(block)
        )

    withheld = add_blob(_RowFields.model_validate(dict(result)))
    record = result.model_copy(update=dict(_anonymize(result)) | {"withheld": withheld})
    return record.with_evidence(withhold), blobs


def without_rows(result: AuditResult) -> AuditResult:
    """Return the part of a result that may go where it cannot be erased, such as a dashboard."""
    return split_blobs(result)[0]


def restore_blobs(record: AuditResult, find: Callable[[str], str | None]) -> AuditResult:
    """Undo `split_blobs`, as far as `find` can still give the content for each hash."""

    def restore(block: Evidence) -> Evidence:
        content = find(block.sha256) if isinstance(block, WithheldEvidence) else None
        return _EVIDENCE.validate_json(content) if content else block

    if content := record.withheld and find(record.withheld):
        row_fields = _RowFields.model_validate_json(content)
        stored = {name: getattr(row_fields, name) for name in row_fields.model_fields_set}
        record = record.model_copy(update=stored | {"withheld": None})
    return record.with_evidence(restore)


def blobs_of(record: AuditResult) -> set[str]:
    """Return the hashes of the blobs that a record refers to."""
    withheld = (block.sha256 for block in record.blocks() if isinstance(block, WithheldEvidence))
    fitted = (artefact.sha256 for artefact in record.artefacts() if artefact.key)
    return {*withheld, *fitted, *filter(None, [record.withheld])}


def _anonymize(result: AuditResult) -> _RowFields:
    """Reduce the row-level fields to what they say about the model as a whole."""
    rejections = tuple(rejection.without_examples() for rejection in result.rows.rejections)
    anchors, rule_book = _shared_rules(result)
    return _RowFields(
        sampled_ids=(),
        larger_ids=(),
        rows=result.rows.model_copy(update={"rejections": rejections}),
        importance=_shared_importance(result),
        explanations=(),
        picks=(),
        attributions=(),
        anchors=anchors,
        rule_book=rule_book,
        shown_rows={},
        failures=tuple(failure.model_copy(update={"detail": ""}) for failure in result.failures),
    )


def _shared_importance(result: AuditResult) -> tuple[Importance, ...]:
    """Drop the words that few explanations use. Columns and regions quote no row, so they stay."""
    # An `Importance` has just a name, so the kind decides. Any other kind may name a row's content.
    if result.settings.get("traffic", {}).get("kind", "table") in ("table", "image", "question"):
        return result.importance
    uses = Counter(
        name
        for explanation in result.explanations
        for name in {name for weight in explanation.weights for name in weight.features}
    )
    return tuple(item for item in result.importance if uses[item.feature] >= MIN_SHARING)


def _shared_rules(result: AuditResult) -> tuple[tuple[Anchor, ...], RuleBook]:
    """Cut the rule book at the first rule that few rows meet, and replace row ids by numbers."""
    anchors: list[Anchor] = []
    for number, anchor in enumerate(result.rule_book_anchors(), start=1):
        if round((anchor.coverage or 0) * result.rows.sampled) < MIN_SHARING:
            break
        anchors.append(anchor.model_copy(update={"row": f"rule {number}"}))
    cumulative = result.rule_book.cumulative_coverage[: len(anchors)]
    rule_book = RuleBook(
        rows=tuple(anchor.row for anchor in anchors),
        coverage=cumulative[-1] if cumulative else 0,
        cumulative_coverage=cumulative,
    )
    return tuple(anchors), rule_book
