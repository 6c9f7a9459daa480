"""The records that everything else passes around."""

from xdl_monitor.results.audit import AuditResult, Cost, Failure, ModelInfo, RowCounts, Window
from xdl_monitor.results.checks import (
    SEVERITIES,
    CheckResult,
    Evidence,
    Finding,
    Measure,
    Severity,
    TableEvidence,
    Verdict,
    WithheldEvidence,
)
from xdl_monitor.results.explanations import (
    Anchor,
    Condition,
    Explanation,
    Importance,
    RuleBook,
    Weight,
)
from xdl_monitor.results.record import Record, digest
from xdl_monitor.results.sample import Column, ColumnKind, Floats, Inputs, Ints, Mask, Sample

__all__ = [
    "SEVERITIES",
    "Anchor",
    "AuditResult",
    "CheckResult",
    "Column",
    "ColumnKind",
    "Condition",
    "Cost",
    "Evidence",
    "Explanation",
    "Failure",
    "Finding",
    "Floats",
    "Importance",
    "Inputs",
    "Ints",
    "Mask",
    "Measure",
    "ModelInfo",
    "Record",
    "RowCounts",
    "RuleBook",
    "Sample",
    "Severity",
    "TableEvidence",
    "Verdict",
    "Weight",
    "Window",
    "WithheldEvidence",
    "digest",
]
