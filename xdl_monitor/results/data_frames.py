"""Lays out parts of a result as data frames, whose columns do not depend on what was found."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

from xdl_monitor.errors import InputError, listing
from xdl_monitor.results.checks import Finding, Measure
from xdl_monitor.results.explanations import Condition
from xdl_monitor.results.impact import Impact

if TYPE_CHECKING:
    from xdl_monitor.results.audit import AuditResult

_Rows = Iterator[dict[str, Any]]


def as_frame(result: "AuditResult", name: str) -> pd.DataFrame:
    if not isinstance(name, str) or name not in _FRAMES:
        raise InputError(f"A result has no table {name!r}. Choose from {listing(_FRAMES)}.")
    rows_of, columns = _FRAMES[name]
    rows = list(rows_of(result))
    return pd.DataFrame(
        {
            column: pd.Series([row[column] for row in rows], dtype=_TYPES.get(column, object))
            for column in columns.split()
        }
    ).infer_objects()


def _importance(result: "AuditResult") -> _Rows:
    return (dict(item) for item in result.importance)


def _findings(result: "AuditResult") -> _Rows:
    for cause in result.findings:
        for finding in (cause, *cause.effects):
            cause_id = None if finding is cause else cause.id
            impact = finding.impact or Impact()
            yield dict(impact) | dict(finding) | _ends(finding) | {"cause": cause_id}


def _measures(result: "AuditResult") -> _Rows:
    parts = [(part.name, part.measures) for part in result.checks_and_summaries()]
    for check, measures in [("accuracy", result.accuracy), *parts]:
        for measure in measures:
            yield dict(measure) | _ends(measure) | {"check": check}


def _anchors(result: "AuditResult") -> _Rows:
    in_book = set(result.rule_book.rows)
    for anchor in result.anchors:
        yield dict(anchor) | {
            "row": result.index_labels.get(anchor.row, anchor.row),
            "rule": " and ".join(Condition.phrases(anchor.conditions)),
            "is_certified": anchor.is_certified,
            "is_in_rule_book": anchor.row in in_book,
        }


def _ends(estimated: Finding | Measure) -> dict[str, float | None]:
    lower, upper = estimated.interval or (None, None)
    return {"lower": lower, "upper": upper}


_FRAMES: dict[str, tuple[Callable[["AuditResult"], _Rows], str]] = {
    "importance": (_importance, "feature importance"),
    "findings": (
        _findings,
        "id severity kind subject qualifier summary advice measure estimate lower upper threshold "
        "decisions loss_change cause",
    ),
    "measures": (_measures, "check name subject qualifier value lower upper threshold verdict"),
    "anchors": (
        _anchors,
        "row prediction rule precision precision_lower traffic_precision coverage accuracy outcome "
        "is_certified is_in_rule_book",
    ),
}
# Stated, so that a column keeps its type when it has no value.
_TYPES: dict[str, type] = {
    **dict.fromkeys(("importance", "estimate", "value", "lower", "upper", "threshold"), float),
    **dict.fromkeys(("decisions", "loss_change", "coverage", "accuracy"), float),
    **dict.fromkeys(("precision", "precision_lower", "traffic_precision"), float),
    **dict.fromkeys(("is_certified", "is_in_rule_book"), bool),
}
