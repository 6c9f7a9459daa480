"""What earlier audits hand on to a new one."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from xdl_monitor.results.audit import AuditResult
from xdl_monitor.results.segments import OpenSegment


@dataclass(frozen=True)
class AuditHistory:
    """All that an audit knows of the past. The default is that of a first audit.

    Attributes
    ----------
    watched
        The features with an unresolved finding. They are tested whatever their importance,
        so that the finding can resolve.
    query_budgets
        The number of queries that recent audits could afford, by the model's hash.
    fingerprints
        The answers by which recent audits knew the model of an endpoint.
    audits
        The earlier audits to compare with, oldest first. Some may be of an earlier model.
    unresolved
        The subjects that have an open warning, or worse, from a check that reads the baseline.
    broken
        Those of them whose finding is of the `inputs` check.
    questioned
        The features that have an open finding of the `leak` check.
    segments
        The segments that have an open finding.
    accepted_drift
        For each feature whose drift a person accepted, the id of the audit that they accepted.
    artefacts
        The content of saved oracles and generators, and of the marks and colours of images, by key.
    """

    watched: tuple[str, ...] = ()
    query_budgets: Mapping[str | None, int] = field(default_factory=dict)
    audits: tuple[AuditResult, ...] = ()
    unresolved: tuple[str, ...] = ()
    broken: tuple[str, ...] = ()
    questioned: tuple[str, ...] = ()
    accepted_drift: Mapping[str, str] = field(default_factory=dict)
    artefacts: Mapping[str, str] = field(default_factory=dict)
    fingerprints: tuple[tuple[float, ...], ...] = ()
    segments: tuple[OpenSegment, ...] = ()
